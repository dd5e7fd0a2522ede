//! A list that only grows, and that is read and added to with no lock.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

pub(super) struct List<T>(AtomicPtr<Node<T>>);

struct Node<T> {
    value: T,
    next: *const Node<T>,
}

impl<T: Sync + 'static> List<T> {
    pub(super) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The newest value that is wanted.
    #[inline(always)]
    pub(super) fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<&'static T> {
        // Acquire pairs with the Release in `push`. Every later push continues that release
        // sequence, so all the nodes behind the head are visible too.
        let mut next = self.0.load(Ordering::Acquire).cast_const();
        // SAFETY: a pointer here is null, or is to a node that is never changed or freed.
        while let Some(node) = unsafe { next.as_ref() } {
            if is_wanted(&node.value) {
                return Some(&node.value);
            }
            next = node.next;
        }
        None
    }

    pub(super) fn push(&self, value: T) -> &'static T {
        let next = ptr::null();
        let node = Box::into_raw(Box::new(Node { value, next }));
        // Release publishes the node. Relaxed: the old head is only stored, not followed.
        self.0.update(Ordering::Release, Ordering::Relaxed, |head| {
            // SAFETY: no other thread has the node until the exchange succeeds.
            unsafe { (*node).next = head };
            node
        });
        // SAFETY: from now on the node is never changed or freed.
        unsafe { &(*node).value }
    }
}
