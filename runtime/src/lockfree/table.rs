//! An array that grows without moving.

use std::sync::OnceLock;

const FIRST_GROWTH: usize = if cfg!(loom) { 1 } else { 16 };
const GROWTHS: usize = 24;

/// An array whose elements stay where they are, and stay valid, until it is dropped. So a stale
/// index can always be looked at, and a generation in the element says whether it still applies.
pub(crate) struct Table<T> {
    initial: Box<[T]>,
    /// Each is twice as long as the one before.
    grown: [OnceLock<Box<[T]>>; GROWTHS],
}

impl<T: Default> Table<T> {
    pub(crate) fn new(initial: usize) -> Self {
        Self {
            initial: defaults(initial),
            grown: std::array::from_fn(|_| OnceLock::new()),
        }
    }

    /// The element at `index`, which comes into being when it is first asked for.
    #[inline]
    pub(crate) fn get(&self, index: u32) -> &T {
        match self.initial.get(index as usize) {
            Some(element) => element,
            None => self.get_grown(index as usize - self.initial.len()),
        }
    }

    #[cold]
    fn get_grown(&self, offset: usize) -> &T {
        let growth = (offset / FIRST_GROWTH + 1).ilog2();
        let length = FIRST_GROWTH << growth;
        let segment = self.grown[growth as usize].get_or_init(|| defaults(length));
        &segment[offset - (length - FIRST_GROWTH)]
    }
}

fn defaults<T: Default>(count: usize) -> Box<[T]> {
    std::iter::repeat_with(T::default).take(count).collect()
}
