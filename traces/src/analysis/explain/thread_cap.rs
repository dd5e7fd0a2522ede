//! Recognises a job that stood ready because `max_threads` left a seat with no thread.

use super::path::Step;
use crate::analysis::model::Shape;
use crate::analysis::model::off_core::NOTICEABLE;
use crate::analysis::{Entry, Lane};
use crate::format::{Nanos, ThreadRole, WaitCall};

/// If the cap held up `step`, a span in which one of the threads was kept from taking its job.
pub(super) fn held_thread<'t>(step: &Step<'t>) -> Option<Entry<'t>> {
    // A nested item was claimed by a waiter, which had a thread already.
    let is_unstarted = |delayed: Entry<'_>| delayed.is_item() && delayed.depth() == 0;
    if step.duration() < NOTICEABLE || !step.delayed.is_some_and(is_unstarted) {
        return None;
    }
    let middle = step.time.start + step.duration() / 2;
    let here = aside_at(step.lane, middle);
    let is_yet_to_start = step.lane.role() == ThreadRole::StandIn && step.entry.is_none();
    if here.is_none() && !is_yet_to_start {
        return None;
    }
    let trace = step.lane.trace();
    let settings = &trace.header().settings;
    let stand_ins = settings.max_threads.checked_sub(settings.workers)?;
    let mut aside = trace.lanes().filter_map(|lane| aside_at(lane, middle));
    let one_too_many = aside.nth(stand_ins as usize)?;
    Some(here.unwrap_or(one_too_many))
}

/// The span in which a job keeps a thread of the pool at `time`, without its seat.
fn aside_at(lane: Lane<'_>, time: Nanos) -> Option<Entry<'_>> {
    if !matches!(lane.role(), ThreadRole::Worker | ThreadRole::StandIn) {
        return None;
    }
    let innermost = lane
        .entry_at(time)
        .filter(|entry| entry.owner().is_some())?;
    let gives_up_its_seat = |span: &Entry<'_>| match span.wait() {
        Some(wait) => !matches!(wait.call, WaitCall::Join | WaitCall::Loop),
        None => *span.shape() == Shape::Blocking,
    };
    let mut spans = innermost.outwards().take_while(|entry| !entry.is_item());
    spans.find(gives_up_its_seat)
}
