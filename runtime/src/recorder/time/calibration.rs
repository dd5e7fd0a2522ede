//! Learns the counter's rate from readings taken in passing, so that nobody waits for it.

use framewise_trace::format::Nanos;

use super::source::Source;

/// A stretch gives a rough rate once it is this many times as long as its ends are uncertain.
const ROUGH: u64 = 1_000;
/// The same for the rate that is used, which is then at most 0.02% too low.
const FINE: u64 = 5_000;
/// A counter that spoils this many attempts is not worth more.
const MOST_ATTEMPTS: u32 = 8;

/// A reading of the counter, between two of the OS's clock.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) before: Nanos,
    pub(super) counter: u64,
    pub(super) after: Nanos,
}

impl Reading {
    pub(super) fn take(source: &impl Source) -> Self {
        Self {
            before: source.os(),
            counter: source.counter(),
            after: source.os(),
        }
    }

    /// An interrupt or a cold cache may spoil one reading, but hardly three.
    pub(super) fn best_of_three(source: &impl Source) -> Self {
        let mut readings = [(); 3].map(|()| Self::take(source));
        readings.sort_unstable_by_key(Self::width);
        readings[0]
    }

    fn width(&self) -> Nanos {
        self.after.saturating_sub(self.before)
    }

    fn is_far_from(&self, later: &Self, times_the_doubt: u64) -> bool {
        let doubt = (self.width() + later.width()).max(1);
        later.before.saturating_sub(self.after) / times_the_doubt >= doubt
    }

    /// The least that the rate can be. `None` if the counter is slower than 1 GHz, or stepped back.
    fn rate_until(&self, later: &Self) -> Option<u64> {
        let nanos = u128::from(later.before.checked_sub(self.after)?);
        let counts = u128::from(later.counter.checked_sub(self.counter)?);
        (nanos << 64).checked_div(counts)?.try_into().ok()
    }
}

pub(super) enum Rate {
    /// Nanoseconds for 2⁶⁴ counts.
    Known(u64),
    NotYet,
    Never,
}

/// Two stretches must agree, because the counter may jump in either.
#[derive(Default)]
pub(super) struct Calibration {
    first: Option<Reading>,
    middle: Option<Reading>,
    spoiled: u32,
}

impl Calibration {
    pub(super) fn add(&mut self, last: Reading) -> Rate {
        let first = *self.first.get_or_insert(last);
        let Some(middle) = self.middle else {
            self.middle = first.is_far_from(&last, ROUGH).then_some(last);
            return Rate::NotYet;
        };
        if !middle.is_far_from(&last, ROUGH) || !first.is_far_from(&last, FINE) {
            return Rate::NotYet;
        }
        let halves = first.rate_until(&middle).zip(middle.rate_until(&last));
        let agree = halves.is_some_and(|(a, b)| a.abs_diff(b) < a / ROUGH * 2);
        if let Some(rate) = first.rate_until(&last).filter(|_| agree) {
            return Rate::Known(rate);
        }
        (self.first, self.middle) = (Some(last), None);
        self.spoiled += 1;
        match self.spoiled < MOST_ATTEMPTS {
            true => Rate::NotYet,
            false => Rate::Never,
        }
    }
}
