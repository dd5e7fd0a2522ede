//! A first-in, first-out queue that allocates only beyond its capacity.

use super::bounded::Bounded;
use crate::sync::deque::{Injector, Steal};
use crate::sync::handshake;

/// A queue of values that may go stale while they wait.
pub(crate) struct Fifo {
    bounded: Bounded,
    /// The oldest values, moved out of `bounded` when it was full.
    evicted: Injector<u64>,
}

impl Fifo {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            bounded: Bounded::new(capacity),
            evicted: Injector::new(),
        }
    }

    /// Ends with a `SeqCst` read-modify-write. A full queue first sheds the values that `is_live`
    /// rejects, so its memory is bounded by `most_live`, the most that can be live at once.
    #[inline(always)]
    pub(crate) fn push(
        &self,
        value: u64,
        is_live: impl Fn(u64) -> bool,
        most_live: impl Fn() -> usize,
    ) {
        if !self.bounded.push(value) {
            self.push_when_full(value, is_live, most_live());
        }
    }

    #[cold]
    #[inline(never)]
    fn push_when_full(&self, value: u64, is_live: impl Fn(u64) -> bool, most_live: usize) {
        self.evict(&is_live, most_live);
        while !self.bounded.push(value) {
            self.evict(&is_live, most_live);
        }
    }

    fn evict(&self, is_live: &dyn Fn(u64) -> bool, most_live: usize) {
        let keep = |value: Option<u64>| {
            if let Some(value) = value.filter(|&value| is_live(value)) {
                self.evicted.push(value);
            }
        };
        keep(self.pop_bounded_if(|_| true));
        if self.evicted.len() > 2 * most_live {
            keep(self.pop_evicted());
            keep(self.pop_evicted());
        }
        // The values were out of sight for a moment: the pusher's wake-up must cover them too.
        handshake();
    }

    fn pop_evicted(&self) -> Option<u64> {
        if self.evicted.is_empty() {
            return None;
        }
        std::iter::repeat_with(|| self.evicted.steal())
            .find(|steal| !steal.is_retry())
            .and_then(Steal::success)
    }

    fn pop_bounded_if(&self, wanted: impl Fn(u64) -> bool) -> Option<u64> {
        let mut value = [0];
        (self.bounded.pop_into(&mut value, wanted) == 1).then_some(value[0])
    }

    pub(crate) fn pop(&self) -> Option<u64> {
        self.pop_evicted().or_else(|| self.pop_bounded_if(|_| true))
    }

    /// Pops the oldest value into `values[0]`, and more if the queue is long. Returns the count.
    #[inline]
    pub(crate) fn pop_into(&self, values: &mut [u64]) -> usize {
        match self.pop_evicted() {
            Some(value) => {
                values[0] = value;
                1
            }
            None => self.bounded.pop_into(values, |_| true),
        }
    }

    /// Drops the stale values at the front.
    pub(crate) fn trim(&self, is_live: impl Fn(u64) -> bool) {
        while self.pop_bounded_if(|value| !is_live(value)).is_some() {}
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.bounded.is_empty() && self.evicted.is_empty()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn keeps_its_order_beyond_its_capacity_and_over_many_laps() {
        let fifo = Fifo::new(4);
        for length in [1, 3, 4, 5, 100, 2] {
            (0..length).for_each(|value| fifo.push(value, |_| true, || 100));
            assert!(std::iter::from_fn(|| fifo.pop()).eq(0..length));
            assert!(fifo.is_empty());
        }
    }

    #[test]
    fn values_that_go_stale_after_eviction_do_not_pile_up() {
        let fifo = Fifo::new(4);
        for value in 0..10_000 {
            fifo.push(value, |old| old == 0 || old + 10 > value, || 11);
        }
        let left: Vec<u64> = std::iter::from_fn(|| fifo.pop()).collect();
        assert!(left.len() < 50, "{} left", left.len());
        assert!(left.contains(&0) && (9_990..10_000).all(|live| left.contains(&live)));
    }

    #[test]
    fn a_batch_takes_at_most_half() {
        let fifo = Fifo::new(64);
        (0..20).for_each(|value| fifo.push(value, |_| true, || 64));
        let mut values = [0; 16];
        assert_eq!(fifo.pop_into(&mut values), 8);
        assert!(values[..8].iter().copied().eq(0..8));
    }
}
