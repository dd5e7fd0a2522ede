//! Tells computing from sleeping and from being preempted.

use std::ops::Range;

use super::{Lane, Shape, overlap, scale};
use crate::format::{Nanos, Usage};

/// Less time than this, off the core or in all, is not looked into.
pub(crate) const NOTICEABLE: Nanos = 50_000;

/// About as long as an OS keeps a ready thread waiting at one go.
const TIME_SLICE: Nanos = 4_000_000;

/// A park that is shorter may have ended before the thread slept.
const SURE_PARK: Nanos = 100_000;
/// The same for `blocking` and a marked wait, in which the engine's own code may compute.
const SURE_WAIT: Nanos = 500_000;

/// The part of some time that a thread did not spend computing, or may not have.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OffCore {
    pub asleep: Nanos,
    /// How often it fell asleep.
    pub sleeps: u64,
    pub preempted: Nanos,
    /// Asleep or preempted: the platform counts no context switches.
    pub either: Nanos,
    /// Not between two samples.
    pub unsampled: Nanos,
}

/// For a time in which the thread had no recorded reason to leave its core.
pub(crate) fn off_core(lane: Lane<'_>, time: Range<Nanos>) -> OffCore {
    let mut off = OffCore::default();
    if time.end - time.start < NOTICEABLE {
        return off;
    }
    off.unsampled = time.end - time.start;
    for [before, after] in lane.samples_around(&time) {
        let shared = overlap(&time, &(before.time..after.time));
        off.unsampled -= shared;
        off.add(lane, before, after, shared);
    }
    off
}

impl OffCore {
    /// Adds the share that falls to `shared` nanoseconds between two samples.
    fn add(&mut self, lane: Lane<'_>, before: &Usage, after: &Usage, shared: Nanos) {
        let elapsed = after.time - before.time;
        let missing = elapsed.saturating_sub(after.cpu.saturating_sub(before.cpu));
        if missing < NOTICEABLE {
            return;
        }
        let recorded = RecordedSleep::of(lane, before.time..after.time);
        let awake = elapsed.saturating_sub(recorded.time).max(shared).max(1);
        let off = scale(missing.saturating_sub(recorded.time), shared, awake).min(shared);
        let measured = lane.trace().measures.of(lane.thread());
        let mut work = measured.kernel.during(&(before.time..after.time));
        let queued = work.find(|(time, _)| *time == (before.time..after.time));
        let queued = queued.and_then(|(_, work)| work.queued);
        let (Some(before), Some(after)) = (before.switches, after.switches) else {
            return self.either += off;
        };
        let switches = after.voluntary.saturating_sub(before.voluntary);
        let forced = after.involuntary.saturating_sub(before.involuntary);
        // A brief wait may have made no switch. Then one is left for a long absence, as long as
        // preemption can be told apart.
        let may_have_slept =
            switches > recorded.sure && off >= SURE_WAIT && (forced == 0 || queued.is_some());
        let voluntary = (switches.saturating_sub(recorded.count)).max(may_have_slept.into());
        // With no switch at all, a hypervisor took the core. With both kinds and no count of the
        // queueing, a sleep may be of any length, and a preemption is mostly a time slice or less.
        let preempted = match (voluntary, queued) {
            (0, _) => off,
            (_, Some(queued)) => scale(queued, shared, awake).min(off),
            (_, None) => scale(off, forced, forced.saturating_add(voluntary))
                .min(forced.saturating_mul(TIME_SLICE)),
        };
        // Rounded, so that one sleep between samples a little wider than the time still counts.
        let sleeps = scale(voluntary.saturating_mul(2), shared, awake).div_ceil(2);
        self.sleeps = self.sleeps.saturating_add(sleeps);
        self.preempted += preempted;
        self.asleep += off - preempted;
    }
}

/// How long and how often a thread was parked, blocked or in a marked wait.
#[derive(Default)]
struct RecordedSleep {
    time: Nanos,
    count: u64,
    /// Of the count, those that were too long to have kept the core.
    sure: u64,
}

impl RecordedSleep {
    fn of(lane: Lane<'_>, time: Range<Nanos>) -> Self {
        let spans = lane.stretches(time.clone()).filter_map(|stretch| {
            let sure_from = match stretch.entry?.shape() {
                Shape::Park | Shape::SeatWait => SURE_PARK,
                Shape::Blocking => SURE_WAIT,
                _ => return None,
            };
            Some((stretch.time, sure_from))
        });
        let waits = lane.timers_in(time.clone()).filter(|timer| timer.external);
        let mut all = Self::default();
        for (sleep, sure_from) in spans.chain(waits.map(|wait| (wait.start..wait.end, SURE_WAIT))) {
            let length = overlap(&sleep, &time);
            all.time = all.time.saturating_add(length);
            all.count += 1;
            all.sure += u64::from(length >= sure_from);
        }
        all
    }
}
