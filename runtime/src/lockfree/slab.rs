//! Reusing the elements of a [`Table`].

use crossbeam_utils::CachePadded;

use super::Table;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU32, AtomicU64};

const INDEX_BITS: u32 = 24;
const INDEX_MASK: u64 = (1 << INDEX_BITS) - 1;

/// A stack of indices, linked through a word that the caller keeps for each.
#[derive(Default)]
pub(crate) struct FreeStack {
    /// The top index plus one, under a count of changes: a top that left and came back differs.
    head: CachePadded<AtomicU64>,
}

impl FreeStack {
    pub(crate) fn push(&self, index: u32, link: &AtomicU32) {
        // Release: whoever pops the index sees its link, and all that its last user did.
        let _ = self.head.fetch_update(Release, Relaxed, |head| {
            link.store((head & INDEX_MASK) as u32, Relaxed);
            Some(replace_top(head, index + 1))
        });
    }

    /// Only while no other thread uses the stack.
    pub(crate) fn clear(&self) {
        // Relaxed: whatever keeps the others away orders it.
        self.head.store(0, Relaxed);
    }

    pub(crate) fn pop<'a>(&self, link_of: impl Fn(u32) -> &'a AtomicU32) -> Option<u32> {
        let top = |head: u64| ((head & INDEX_MASK) as u32).checked_sub(1);
        // Acquire: pairs with `push`. A stale link is harmless, because the exchange then fails.
        let head = self.head.fetch_update(Acquire, Acquire, |head| {
            Some(replace_top(head, link_of(top(head)?).load(Relaxed)))
        });
        top(head.ok()?)
    }
}

fn replace_top(head: u64, top: u32) -> u64 {
    (head | INDEX_MASK).wrapping_add(1) | (u64::from(top) & INDEX_MASK)
}

/// Lends out elements by index, and makes more when none is free.
pub(crate) struct Slab<T> {
    elements: Table<(T, AtomicU32)>,
    free: FreeStack,
    made: AtomicU32,
}

impl<T: Default> Slab<T> {
    pub(crate) fn new(initial: usize) -> Self {
        Self {
            elements: Table::new(initial),
            free: FreeStack::default(),
            made: AtomicU32::new(0),
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> &T {
        &self.elements.get(index).0
    }

    pub(crate) fn take(&self) -> u32 {
        self.free
            .pop(|index| &self.elements.get(index).1)
            .unwrap_or_else(|| {
                // Relaxed: the count only hands out distinct numbers.
                let index = self.made.fetch_add(1, Relaxed);
                if u64::from(index) >= INDEX_MASK {
                    out_of_indices();
                }
                index
            })
    }

    /// The same, unless that would make more than about `most` elements.
    pub(crate) fn take_within(&self, most: u32) -> Option<u32> {
        let reused = self.free.pop(|index| &self.elements.get(index).1);
        reused.or_else(|| (self.high_water() < most).then(|| self.take()))
    }

    pub(crate) fn give_back(&self, index: u32) {
        self.free.push(index, &self.elements.get(index).1);
    }

    /// Every index that was ever lent is below this.
    pub(crate) fn high_water(&self) -> u32 {
        // Relaxed: a caller that must see a new element has passed a handshake with its user.
        self.made.load(Relaxed)
    }
}

/// Unwinding from the middle of scheduling could not be undone, so this ends the process, as
/// running out of memory does.
#[cold]
fn out_of_indices() -> ! {
    eprintln!("framewise: more than 16 million tasks, scopes or threads are in use at once");
    std::process::abort()
}
