//! The one rule for which frames are late. `docs/late-frames.md` states it for users.
//!
//! The analysis applies it to a whole trace, and the flight recorder to the frames so far. It is
//! public only so that the runtime can share it.

mod rhythm;
mod slot;
#[cfg(test)]
mod tests;

use crate::format::{Nanos, SiteId};
use slot::Slot;

/// The budget of an engine that has set none. It stands for one refresh of the display.
pub const DEFAULT_BUDGET: Nanos = 16_667_000;

/// How many earlier frames are enough to judge a frame by.
pub const HISTORY: usize = 2 * rhythm::HELD_FOR;

/// A delay that is made up within this many frames was the thread's, and not the picture's.
pub const CATCH_UP: usize = 3;

/// How many frames on each side show what is usual.
const AROUND: usize = 30;

/// Among fewer frames than this, a verdict that rests on what is usual may yet change.
const ENOUGH_TO_TELL: usize = 16;

/// The most that a driver was seen to shift its wait by, and a little more. Where no wait is
/// marked, a longer delay is taken for work.
const DRIVER_JITTER: Nanos = 3_000_000;

/// The refresh rates above 60 Hz that displays have.
const FAST_DISPLAYS: [u64; 10] = [72, 75, 85, 90, 120, 144, 165, 175, 240, 360];

/// What the rule needs to know of a frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// When it began.
    pub start: Nanos,
    /// When it ended, or the present if it is open.
    pub end: Nanos,
    /// When the next began; `None` if that is not known, or frames paused first.
    pub next_start: Option<Nanos>,
    /// Its budget.
    pub budget: Nanos,
    /// Its phase.
    pub phase: Option<SiteId>,
    /// The time in it that the thread that ended it spent in marked waits, of both kinds.
    pub waited: Nanos,
    /// The part of that in pacing waits.
    pub paced: Nanos,
    /// The time between it and the next that lies in timers and marked waits.
    pub marked_between: Nanos,
}

/// What the rule says of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// By how much it was late; 0 if it was on time.
    pub overrun: Nanos,
    /// The time that it had until the next frame was due.
    pub period: Nanos,
    /// Whether it held up the next frame. A frame can be over its budget and not do so.
    pub missed: bool,
    /// Whether there is no need to wait for more frames before acting on a late one.
    pub settled: bool,
}

/// Judges frames, given in the order that they began.
pub fn judge(frames: &[Timing]) -> Vec<Verdict> {
    judge_from(frames, 0)
}

/// The same for the frames from `first` on. Those before only show what is usual.
pub fn judge_from(frames: &[Timing], first: usize) -> Vec<Verdict> {
    let slots = slot::slots(frames);
    let verdict = |(at, rhythm)| Judged { slots: &slots, at }.verdict(rhythm);
    let rhythms = rhythm::rhythms(&slots).into_iter();
    rhythms.enumerate().skip(first).map(verdict).collect()
}

/// One frame among its neighbours.
struct Judged<'a> {
    slots: &'a [Slot],
    at: usize,
}

impl Judged<'_> {
    fn verdict(&self, rough_rhythm: Nanos) -> Verdict {
        let slot = &self.slots[self.at];
        let over_budget = slot.work.saturating_sub(slot.budget);
        let jitter = (over_budget > 0).then(|| self.vsync_jitter()).flatten();
        let (overran, missed) = match jitter {
            Some(jitter) if !self.fell_behind(slot.budget, jitter) => (0, None),
            _ => (over_budget, self.missed_period(rough_rhythm)),
        };

        let is_certain =
            overran > 0 && jitter.is_none() || missed.is_some_and(|period| slot.skipped(period));
        let has_followers = self.slots.len() > self.at + CATCH_UP + 1;
        Verdict {
            overrun: overran.max(missed.map_or(0, |period| slot.length.saturating_sub(period))),
            period: missed.unwrap_or(slot.allowed(rough_rhythm)),
            missed: missed.is_some(),
            settled: slot.work.saturating_sub(slot.waited) > slot.budget.saturating_mul(3) / 2
                || self.slots.len() >= ENOUGH_TO_TELL && (is_certain || has_followers),
        }
    }

    /// For a frame over its budget: if that may be the doing of a wait for vsync inside it, the
    /// longest lasting delay that is no missed vsync.
    fn vsync_jitter(&self) -> Option<Nanos> {
        let Slot {
            work,
            waited,
            budget,
            ..
        } = self.slots[self.at];
        if waited > 0 && self.usual(|slot| slot.waited) >= budget / 20 {
            let was_ready = work - waited <= budget;
            let is_paced = || self.keeps_to(budget, 0.05, 3) || self.averages(budget);
            return (was_ready && is_paced()).then_some(budget / 2);
        }
        let has_no_gap = self.usual(|slot| slot.work) >= self.usual(|slot| slot.length) / 10 * 9;
        (has_no_gap && self.keeps_to(budget, 0.005, 8) && !self.is_in_slow_streak())
            .then_some(DRIVER_JITTER.min(budget / 2))
    }

    /// The period that the frame missed, if it broke the loop's rhythm and that matters.
    fn missed_period(&self, rough_rhythm: Nanos) -> Option<Nanos> {
        let slot = &self.slots[self.at];
        if slot.length <= rough_rhythm.saturating_add(rough_rhythm / 4) {
            return None;
        }
        let in_step = |length: &Nanos| length.abs_diff(rough_rhythm) <= rough_rhythm / 4;
        let lengths = self.around().map(|slot| slot.length).filter(in_step);
        let rhythm = median(lengths).unwrap_or(rough_rhythm);
        if !self.fell_behind(rhythm, rhythm / 2) {
            return None;
        }
        let period = self.fast_display(rhythm).unwrap_or(slot.allowed(rhythm));
        (slot.length > period).then_some(period)
    }

    /// The refresh period, where the engine set no budget and waits for a display above 60 Hz.
    fn fast_display(&self, rhythm: Nanos) -> Option<Nanos> {
        let is_paced = || self.usual(|slot| slot.idles().into()) > 0;
        let periods = FAST_DISPLAYS.map(|hertz| 1_000_000_000 / hertz);
        let nearest = periods.into_iter().min_by_key(|p| p.abs_diff(rhythm))?;
        (self.slots[self.at].budget == DEFAULT_BUDGET
            && nearest.abs_diff(rhythm) < rhythm / 10
            && is_paced()
            && self.keeps_to(nearest, 0.003, ENOUGH_TO_TELL)
            && self.stays_in_phase(nearest))
        .then_some(nearest)
    }

    /// Whether frames some way apart begin at the same point of a period. A display takes back
    /// each delay, while a loop that merely sleeps for about as long wanders off.
    fn stays_in_phase(&self, period: Nanos) -> bool {
        const APART: usize = 8;
        let turns = |slot: &Slot| slot.length as f64 / period as f64;
        let turns: Vec<_> = self.around().map(turns).collect();
        let agreement = |turns: &[f64]| (std::f64::consts::TAU * turns.iter().sum::<f64>()).cos();
        let stretches = turns.windows(APART);
        stretches.clone().map(agreement).sum::<f64>() > 0.5 * stretches.len() as f64
    }

    /// Whether the frame put the loop more than `tolerance` behind, and the next ones did not make
    /// up for it. A thread that wakes late from vsync is back in step after its next present.
    fn fell_behind(&self, period: Nanos, tolerance: Nanos) -> bool {
        let slot = &self.slots[self.at];
        let following = self.slots[self.at..].windows(2).take(CATCH_UP);
        let following = following.map_while(|pair| pair.iter().all(|s| s.whole).then(|| &pair[1]));
        let allowance = self.rest_of_a_miss(period);
        let mut behind = self.backlog(period, tolerance) - i128::from(allowance);
        slot.skipped(period) && (allowance == 0 || slot.length / 2 >= period)
            || [slot].into_iter().chain(following).all(|slot| {
                behind += slot.excess(period);
                behind > tolerance.into()
            })
    }

    /// How far behind the last few frames had put the loop, if that was too little to count. A
    /// refresh can be lost in several steps.
    fn backlog(&self, period: Nanos, tolerance: Nanos) -> i128 {
        let earlier = self.slots[..self.at].iter().rev().take(CATCH_UP);
        let (mut sum, mut most) = (0, 0);
        for slot in earlier.take_while(|slot| slot.whole) {
            sum += slot.excess(period);
            most = most.max(sum);
        }
        let counts = tolerance == period / 2 && most <= tolerance.into();
        if counts { most } else { 0 }
    }

    /// After a late frame, the next may begin between two refreshes. The time until it is back in
    /// step is part of the same miss.
    fn rest_of_a_miss(&self, period: Nanos) -> Nanos {
        let was_late = |slot: &&Slot| {
            slot.whole && (slot.work - slot.waited > slot.budget || slot.length / 3 > period / 2)
        };
        let before = self.slots[..self.at].last().filter(was_late);
        let past_a_refresh = before.and_then(|slot| slot.length.checked_rem(period));
        // A little past is only the usual delay in waking.
        (past_a_refresh.filter(|&past| past > period / 6)).map_or(0, |past| period - past)
    }

    /// Whether the frames around this one take a period on average. Where the wait comes first in a
    /// frame, each takes more or less by how its work differs from the last one's.
    fn averages(&self, period: Nanos) -> bool {
        let shown = || self.around().filter(|slot| !slot.skipped(period));
        let (count, total) = (shown().count(), shown().map(|slot| slot.length as f64));
        let mean = total.sum::<f64>() / count as f64;
        count >= ENOUGH_TO_TELL && (mean / period as f64 - 1.0).abs() <= 0.05
    }

    /// Whether at least `fewest` frames around this one begin on a grid of this period, within
    /// `tolerance` of it in the long run.
    fn keeps_to(&self, period: Nanos, tolerance: f64, fewest: usize) -> bool {
        let off_grid = |slot: &Slot| {
            let periods = slot.length as f64 / period.max(1) as f64;
            periods - periods.round()
        };
        let mut offsets: Vec<_> = self.around().map(off_grid).collect();
        if offsets.len() < fewest || self.usual(|slot| slot.length) < period / 2 {
            return false;
        }
        offsets.sort_by(f64::total_cmp);
        let (middle, mean) = (
            offsets[offsets.len() / 2],
            offsets.iter().sum::<f64>() / offsets.len() as f64,
        );
        let close = offsets.iter().filter(|offset| offset.abs() <= 0.15);
        // The median shrugs off a few odd frames, and in the mean all jitter cancels out.
        2 * close.count() > offsets.len() && middle.abs().min(mean.abs()) <= tolerance
    }

    /// Whether it is one of four in a row that are all clearly long. Jitter evens out sooner.
    fn is_in_slow_streak(&self) -> bool {
        let is_long = |slot: &&Slot| {
            let over = slot.work.saturating_sub(slot.budget);
            over > slot.budget / 40 && !slot.skipped(slot.budget)
        };
        let (before, from) = self.slots.split_at(self.at);
        let onwards = from.iter().take(4).take_while(is_long).count();
        onwards > 0 && onwards + before.iter().rev().take(3).take_while(is_long).count() >= 4
    }

    fn around(&self) -> impl Iterator<Item = &Slot> {
        let near = self.slots[self.at.saturating_sub(AROUND)..].iter();
        near.take(self.at.min(AROUND) + AROUND + 1)
            .filter(|slot| slot.whole)
    }

    fn usual(&self, value: impl Fn(&Slot) -> Nanos) -> Nanos {
        median(self.around().map(value)).unwrap_or(0)
    }
}

/// Of an even number, the lower of the middle two.
pub(crate) fn median(values: impl Iterator<Item = Nanos>) -> Option<Nanos> {
    let mut values: Vec<_> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}
