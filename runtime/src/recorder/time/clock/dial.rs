//! One thread's view of the clock, whose times never step back.
//!
//! It keeps its own copy of what turns a count into a time. So the two tests that keep its times in
//! order are also the ones that keep them within the trusted stretch, and an item pays for them once.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::{Clock, Machine, Source, TRUSTED_FOR, Ticks, scale};

pub(crate) struct Dial<S = Machine> {
    clock: Arc<Clock<S>>,
    latest: Cell<Ticks>,
    /// The clock's, as they were when this last asked it.
    rate: Cell<u64>,
    offset: Cell<u64>,
    trusted_until: Cell<Ticks>,
}

impl<S: Source> Dial<S> {
    pub(crate) fn new(clock: Arc<Clock<S>>, latest: Ticks) -> Self {
        Self {
            clock,
            latest: Cell::new(latest),
            rate: Cell::new(0),
            offset: Cell::new(0),
            trusted_until: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn latest(&self) -> Ticks {
        self.latest.get()
    }

    /// Moves a time from elsewhere up to the latest, or the latest up to it.
    #[inline(always)]
    pub(crate) fn advance(&self, now: Ticks) -> Ticks {
        self.latest.set(now.max(self.latest()));
        self.latest()
    }

    /// The time, which becomes the latest.
    #[inline(always)]
    pub(crate) fn now(&self) -> Ticks {
        let now = self.counted().unwrap_or_else(|| self.ask());
        self.latest.set(now);
        now
    }

    #[inline(always)]
    fn counted(&self) -> Option<Ticks> {
        let rate = Some(self.rate.get()).filter(|&rate| rate != 0)?;
        let time = scale(self.clock.source.counter(), rate).wrapping_add(self.offset.get());
        // A time equal to the latest may be from a counter that has stopped.
        (time > self.latest() && time < self.trusted_until.get()).then_some(time)
    }

    #[cold]
    #[inline(never)]
    fn ask(&self) -> Ticks {
        let clock = &*self.clock;
        let now = clock.now();
        // The orderings are those of `Clock::now`, for its reasons.
        self.rate.set(clock.rate.load(Acquire));
        self.offset.set(clock.offset.load(Relaxed));
        let checked = clock.checked.load(Relaxed);
        self.trusted_until.set(checked + TRUSTED_FOR);
        now.max(self.latest())
    }
}
