//! Decides when a frame has run well past its usual time.
//!
//! It learns from a few looks at each frame, so the frame's own thread does nothing for it. A frame
//! is long if it has worked for longer than most do, its marked waits aside. It is also long if the
//! next frame is overdue, which covers a slow present and whatever lies between frames.

use std::collections::VecDeque;

use framewise_trace::format::Nanos;

/// The time between samples.
pub(super) const TICK: Nanos = 1_000_000;
/// However long a frame lasts, the next sample comes within this part of its age so far. So a
/// freeze cannot push its own beginning out of the store.
const THINNING: Nanos = 128;
const REMEMBERED_FRAMES: usize = 256;
/// Until this many frames have been seen, a frame is long once it is over budget.
const FEWEST_FRAMES: usize = 8;

/// The newest frame, at one look.
#[derive(Clone, Copy)]
pub(super) struct Sight {
    pub sequence: u64,
    pub start: Nanos,
    pub budget: Nanos,
    /// Since when it has been over, or its thread in a marked wait.
    pub resting_since: Option<Nanos>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Verdict {
    /// If a sample is due, the time that it stands for.
    pub sample: Option<Nanos>,
    pub next_look: Nanos,
}

#[derive(Default)]
pub(super) struct Trigger {
    frame: Option<Watched>,
    work: Recent,
    intervals: Recent,
}

struct Watched {
    sight: Sight,
    /// The work that it did before its last rest.
    worked: Nanos,
    working_since: Option<Nanos>,
    most_work: Nanos,
    longest_interval: Nanos,
    next_sample: Nanos,
}

#[derive(Default)]
struct Recent(VecDeque<Nanos>);

impl Recent {
    fn push(&mut self, value: Nanos) {
        if self.0.len() == REMEMBERED_FRAMES {
            self.0.pop_front();
        }
        self.0.push_back(value);
    }

    /// The lower quartile, which neither hitches nor a slow drift soon move.
    fn usual(&self) -> Option<Nanos> {
        let mut values: Vec<_> = self.0.iter().copied().collect();
        let quarter = values.len() / 4;
        (values.len() >= FEWEST_FRAMES).then(|| *values.select_nth_unstable(quarter).1)
    }
}

/// The most work that is ordinary: half as much again as usual, or half the way to the budget.
fn most_work(usual: Nanos, budget: Nanos) -> Nanos {
    let margin = (usual / 2 + TICK).min(budget.saturating_sub(usual) / 2);
    (usual + margin.max(usual / 8)).max(budget / 3)
}

impl Trigger {
    /// `end_of` gives the end of an earlier frame.
    pub(super) fn look(
        &mut self,
        now: Nanos,
        sight: Sight,
        end_of: impl FnOnce(u64) -> Option<Nanos>,
    ) -> Verdict {
        if let Some(last) = (self.frame).take_if(|frame| frame.sight.sequence != sight.sequence) {
            let end = end_of(last.sight.sequence).unwrap_or(sight.start);
            let frames = sight.sequence.abs_diff(last.sight.sequence);
            self.work.push(last.work_until(end));
            self.intervals
                .push(sight.start.saturating_sub(last.sight.start) / frames);
        }
        let frame = self.frame.get_or_insert_with(|| {
            let (work, budget) = (self.work.usual(), sight.budget);
            let interval = self.intervals.usual().unwrap_or(0).max(budget);
            Watched {
                sight,
                worked: 0,
                working_since: Some(sight.start),
                most_work: work.map_or(budget, |usual| most_work(usual, budget)),
                longest_interval: interval.saturating_add(interval / 8),
                next_sample: 0,
            }
        });
        match sight.resting_since {
            Some(since) => (frame.worked, frame.working_since) = (frame.work_until(since), None),
            // When a wait ended is not known, so it is taken to have lasted until now.
            None => drop(frame.working_since.get_or_insert(now)),
        }
        frame.judge(now)
    }
}

impl Watched {
    fn work_until(&self, time: Nanos) -> Nanos {
        self.worked
            + self
                .working_since
                .map_or(0, |since| time.saturating_sub(since))
    }

    fn judge(&mut self, now: Nanos) -> Verdict {
        let age = now.saturating_sub(self.sight.start);
        let mut left = self.longest_interval.saturating_sub(age);
        if self.working_since.is_some() {
            left = left.min(self.most_work.saturating_sub(self.work_until(now)));
        }
        let period = TICK.max(age / THINNING);
        let sample = (left == 0 && now >= self.next_sample).then_some(period);
        if sample.is_some() {
            self.next_sample = now + period;
        }
        // A frame that begins just after this look cannot be long before the next.
        let at_latest = (self.sight.budget / 3).max(TICK);
        let wait = left.max(self.next_sample.saturating_sub(now));
        Verdict {
            sample,
            next_look: now + wait.min(at_latest),
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::ops::Range;

    use super::*;

    const MS: Nanos = 1_000_000;
    const BUDGET: Nanos = 16 * MS;

    /// In milliseconds from its start: its marked wait, its end, and the next frame's start.
    type Shape = (Range<Nanos>, Nanos, Nanos);

    /// Plays 300 usual frames and an odd one. Returns the times of the odd one's samples, in
    /// milliseconds, having checked that the last 200 usual ones had none and few looks.
    fn samples(usual: Shape, odd: Shape) -> Vec<Nanos> {
        let (mut trigger, mut now, mut looks, mut taken) = (Trigger::default(), 0, 0, Vec::new());
        let period = usual.2 * MS;
        while now < 300 * period + odd.2 * MS {
            let sequence = (now / period).min(300);
            let (wait, end, _) = if sequence == 300 { &odd } else { &usual };
            let start = sequence * period;
            let age = (now - start) / MS;
            let ended = (age >= *end).then_some(*end);
            let resting = wait.contains(&age).then_some(wait.start).or(ended);
            let resting_since = resting.map(|time| start + time * MS);
            let sight = Sight {
                sequence,
                start,
                budget: BUDGET,
                resting_since,
            };
            let verdict = trigger.look(now, sight, |frame| Some(frame * period + usual.1 * MS));
            assert!(
                verdict.sample.is_none() || !(100..300).contains(&sequence),
                "{sequence} {age}"
            );
            taken.extend(verdict.sample.filter(|_| sequence == 300).map(|_| age));
            looks += u64::from((100..300).contains(&sequence));
            now = verdict.next_look + 50_000;
        }
        assert!(looks <= 200 * (2 + period / (BUDGET / 3)), "{looks}");
        taken
    }

    #[test]
    fn long_work_is_sampled_early_wherever_the_present_stands() {
        let inside = samples((2..16, 16, 16), (18..32, 32, 32));
        let after = samples((0..0, 2, 16), (0..0, 18, 32));
        for taken in [inside, after] {
            assert!(taken[0] == 5 && taken[11] <= 17, "{taken:?}");
        }
    }

    #[test]
    fn a_slow_present_or_a_stall_between_frames_is_sampled_once_the_next_is_overdue() {
        assert_eq!(samples((2..16, 16, 16), (2..48, 48, 48))[0], 18);
        assert_eq!(samples((0..0, 2, 16), (0..0, 2, 48))[0], 18);
    }

    #[test]
    fn ordinary_frames_of_any_rhythm_are_left_alone() {
        let unmarked_present = (0..0, 16, 16);
        let fence_first = (0..13, 16, 16);
        let capped_at_30_hz = (0..0, 33, 33);
        let unthrottled = (0..0, 1, 1);
        for usual in [unmarked_present, fence_first, capped_at_30_hz, unthrottled] {
            assert!(samples(usual, (0..0, 60, 60)).len() > 15);
        }
    }

    #[test]
    fn a_freeze_is_sampled_ever_more_thinly() {
        let taken = samples((0..0, 2, 16), (0..0, 60_000, 60_000));
        assert!(taken.len() < 1000 && taken.last() > Some(&59_000));
    }
}
