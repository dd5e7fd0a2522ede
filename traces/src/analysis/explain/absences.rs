//! When a thread was off its core with no recorded reason, for a timeline to draw.

use std::ops::Range;

use crate::analysis::model::Shape;
use crate::analysis::model::off_core::{NOTICEABLE, off_core};
use crate::analysis::{Entry, Lane};
use crate::format::{Nanos, ThreadRole};

/// Some time in which a thread was off its core for a part. Samples tell how long, but not when.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Absence {
    /// The time.
    pub time: Range<Nanos>,
    /// How much of it the thread slept, outside parks, `blocking` and marked waits.
    pub asleep: Nanos,
    /// How much of it the OS gave the core to something else.
    pub preempted: Nanos,
    /// How much was one or the other, on a platform that cannot tell.
    pub either: Nanos,
}

impl Lane<'_> {
    /// The absences in its items and, for one of the engine's threads, in its own code, in order.
    pub fn absences(self) -> Vec<Absence> {
        let is_code = |entry: Option<Entry<'_>>| match entry {
            Some(entry) => matches!(entry.shape(), Shape::Item(_)),
            None => self.role() == ThreadRole::Outside,
        };
        let mut absences = Vec::new();
        for [before, after] in self.usage().array_windows() {
            let used = after.cpu.saturating_sub(before.cpu);
            if (after.time - before.time).saturating_sub(used) < NOTICEABLE {
                continue;
            }
            let code = self.stretches(before.time..after.time);
            for stretch in code.filter(|s| s.time.end - s.time.start >= NOTICEABLE) {
                if is_code(stretch.entry) {
                    let unmarked = self.outside_marked_waits(stretch.time);
                    absences.extend(unmarked.filter_map(|time| self.absence(time)));
                }
            }
        }
        absences
    }

    fn absence(self, time: Range<Nanos>) -> Option<Absence> {
        let off = off_core(self, time.clone());
        (off.asleep + off.preempted + off.either >= NOTICEABLE).then_some(Absence {
            time,
            asleep: off.asleep,
            preempted: off.preempted,
            either: off.either,
        })
    }

    /// The pieces of `time`, in order.
    fn outside_marked_waits(self, time: Range<Nanos>) -> impl Iterator<Item = Range<Nanos>> {
        let waits = self.timers_in(time.clone()).filter(|timer| timer.external);
        let mut waits: Vec<_> = waits.map(|wait| wait.start..wait.end).collect();
        waits.reverse();
        waits.push(time.end..time.end);
        let mut from = time.start;
        waits.into_iter().filter_map(move |wait| {
            let piece = from..wait.start;
            from = from.max(wait.end);
            (!piece.is_empty()).then_some(piece)
        })
    }
}
