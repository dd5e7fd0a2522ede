//! Tells computing from sleeping and from being preempted.

use std::ops::Range;

use super::{Lane, Shape, overlap, scale};
use crate::format::{Nanos, Usage};

/// Less time than this, off the core or in all, is not looked into.
pub(crate) const NOTICEABLE: Nanos = 50_000;

/// About as long as an OS keeps a ready thread waiting at one go.
const TIME_SLICE: Nanos = 4_000_000;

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
        let (slept, sleeps) = recorded_sleep(lane, before.time..after.time);
        let awake = elapsed.saturating_sub(slept).max(shared).max(1);
        let off = scale(missing.saturating_sub(slept), shared, awake).min(shared);
        let measured = lane.trace().measures.of(lane.thread());
        let mut work = measured.kernel.during(&(before.time..after.time));
        let queued = work.find(|(time, _)| *time == (before.time..after.time));
        let queued = queued.and_then(|(_, work)| work.queued);
        let (Some(before), Some(after)) = (before.switches, after.switches) else {
            return self.either += off;
        };
        let voluntary = (after.voluntary.saturating_sub(before.voluntary)).saturating_sub(sleeps);
        let forced = after.involuntary.saturating_sub(before.involuntary);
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

/// How long and how often the thread was parked, blocked or in a marked wait.
fn recorded_sleep(lane: Lane<'_>, time: Range<Nanos>) -> (Nanos, u64) {
    let asleep = |shape: &Shape| matches!(shape, Shape::Park | Shape::Blocking | Shape::SeatWait);
    let stretches = lane.stretches(time.clone());
    let spans = stretches.filter(|s| s.entry.is_some_and(|entry| asleep(entry.shape())));
    let waits = lane.timers_in(time.clone()).filter(|timer| timer.external);
    let sleeps = (spans.map(|stretch| stretch.time)).chain(waits.map(|wait| wait.start..wait.end));
    sleeps.fold((0, 0), |(total, count): (Nanos, u64), sleep| {
        (total.saturating_add(overlap(&sleep, &time)), count + 1)
    })
}
