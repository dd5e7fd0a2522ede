//! The second halves of the joins that one job is in the middle of.

use std::cell::Cell;
use std::panic::Location;
use std::ptr;

use crate::jobs::key::Key;
use crate::sync::atomic::AtomicI32;

/// The joins in progress in one job.
pub(crate) struct Halves {
    pub(crate) newest: Cell<*const Header>,
    /// How many more to put on offer. Relaxed throughout: it only paces the offers.
    pub(crate) wanted: AtomicI32,
    /// How many fewer are offered, for lack of takers.
    pub(crate) withheld: Cell<i32>,
}

impl Halves {
    #[inline]
    pub(super) fn new(wanted: i32) -> Self {
        Self {
            newest: Cell::new(ptr::null()),
            wanted: AtomicI32::new(wanted),
            withheld: Cell::new(0),
        }
    }
}

/// The part of a half that does not depend on its types.
pub(crate) struct Header {
    pub(crate) older: *const Header,
    /// Set once it is on offer. Those on offer are always the oldest in the list.
    pub(crate) key: Cell<Option<Key>>,
    pub(crate) kind: &'static Kind,
    pub(crate) at: &'static Location<'static>,
}

pub(crate) struct Kind {
    /// Runs the half that the header begins. Returns the message if it panicked.
    pub(crate) run: unsafe fn(*const Header) -> Option<String>,
}
