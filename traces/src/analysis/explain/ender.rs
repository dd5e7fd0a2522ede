//! Finds what ended a wait, and where a frame changed threads.

use std::ops::Range;

use crate::analysis::{Activity, Entry, FrameInfo, Lane, Trace};
use crate::format::{JobId, Mark, MarkKind, Nanos, Pending, SiteId, Wait, WaitCall};

/// Two things this close together on different threads are taken to be cause and effect.
pub(super) const PROMPT: Nanos = 200_000;

/// How many entries of a lane are searched for the last one that a scope waited for.
const SCOPE_LOOK_BACK: usize = 64;

/// How many pending jobs are followed in search of one that is running.
pub(super) const LONGEST_CHAIN: usize = 64;

/// What a wait came down to.
pub(super) enum Ender<'t> {
    Item(Entry<'t>),
    /// A signal, and where and when it was set, if it was.
    Signal(SiteId, Option<(Lane<'t>, Nanos)>),
}

pub(super) fn ender<'t>(span: Entry<'t>, wait: &Wait) -> Option<Ender<'t>> {
    let trace = span.lane().trace();
    let jobs = || wait.ended_by.into_iter().chain(wait.target);
    let holds_the_wait = |item: &Entry<'t>| span.outwards().any(|outer| outer == *item);
    let named = jobs().find_map(|job| trace.last_item_of(job, span.time()));
    // An item's end may be recorded a moment after its waiter has seen it finish.
    let named = named.filter(|item| !holds_the_wait(item) && item.end() <= span.end() + PROMPT);
    let exact = !matches!(wait.call, WaitCall::Scope | WaitCall::Shutdown);
    if let Some(item) = named
        && (exact || item.end() + PROMPT >= idle_until(span))
    {
        return Some(Ender::Item(item));
    }
    for lane in trace.lanes() {
        let mut set = signals(lane, span.start()..span.end() + PROMPT);
        if let Some((mark, _, site)) = set.rfind(|set| jobs().any(|job| job == set.1)) {
            return Some(Ender::Signal(site, Some((lane, mark.time))));
        }
    }
    if let Some(blocker) = wait.target.and_then(|job| still_pending(trace, job)) {
        return Some(blocker);
    }
    let likely = trace.lanes().filter_map(|lane| last_relevant(lane, span));
    let candidates = likely.filter(|item| !holds_the_wait(item)).chain(named);
    candidates.max_by_key(|item| item.end()).map(Ender::Item)
}

/// The end of a wait, or the start of the item that its thread was still running then.
fn idle_until(span: Entry<'_>) -> Nanos {
    let lane = span.lane();
    let last = lane.first_from(span.end()).checked_sub(1);
    let child = last.and_then(|last| {
        let mut outwards = lane.at(last).outwards();
        outwards.find(|entry| entry.parent() == Some(span))
    });
    let busy = child.filter(|child| child.is_item() && child.end() + PROMPT >= span.end());
    busy.map_or(span.end(), Entry::start)
}

/// The last item of the wait's own frame and tier to end on a lane during the wait.
fn last_relevant<'t>(lane: Lane<'t>, span: Entry<'t>) -> Option<Entry<'t>> {
    let waiter = span.owner().map_or(Activity::FrameWork, Entry::activity);
    let recent = (0..lane.first_from(span.end())).rev().take(SCOPE_LOOK_BACK);
    let relevant = |item: &Entry<'t>| {
        item.is_item()
            && item.activity() == waiter
            && item.frame() == span.frame()
            && (span.start()..=span.end()).contains(&item.end())
    };
    let candidates = recent.flat_map(|index| lane.at(index).outwards().take(4));
    candidates.filter(relevant).max_by_key(|item| item.end())
}

/// The signals that a thread set during `time`, its end included.
pub(super) fn signals(
    lane: Lane<'_>,
    time: Range<Nanos>,
) -> impl DoubleEndedIterator<Item = (&Mark, JobId, SiteId)> {
    marks_in(lane, time)
        .iter()
        .filter_map(|mark| match mark.kind {
            MarkKind::SignalSet(job, site) => Some((mark, job, site)),
            _ => None,
        })
}

/// A thread's marks during `time`, its end included.
pub(super) fn marks_in(lane: Lane<'_>, time: Range<Nanos>) -> &[Mark] {
    let marks = lane.marks();
    let marks = &marks[..marks.partition_point(|mark| mark.time <= time.end)];
    &marks[marks.partition_point(|mark| mark.time < time.start)..]
}

pub(super) fn pending(trace: &Trace, job: JobId) -> Option<&Pending> {
    let jobs = trace.pending();
    Some(&jobs[jobs.binary_search_by_key(&job, |job| job.job).ok()?])
}

/// For a job that never started, the running item or the unset signal that holds it up.
fn still_pending(trace: &Trace, job: JobId) -> Option<Ender<'_>> {
    let mut stuck = pending(trace, job)?;
    for _ in 0..LONGEST_CHAIN {
        if stuck.ready.is_none() && stuck.waits_for.is_empty() {
            return Some(Ender::Signal(stuck.site, None));
        }
        let mut items = stuck.waits_for.iter().flat_map(|&job| trace.items_of(job));
        if let Some(running) = items.find(|item| item.is_open()) {
            return Some(Ender::Item(running));
        }
        stuck = stuck
            .waits_for
            .iter()
            .find_map(|&job| pending(trace, job))?;
    }
    None
}

/// How a frame passed from the thread that began it to another, such as a render thread.
#[derive(Clone, Copy)]
pub(super) struct Handover<'t> {
    pub from: Lane<'t>,
    pub to: Lane<'t>,
    /// When the first thread was done with the frame.
    pub offered: Nanos,
    /// When the second took it up.
    pub entered: Nanos,
}

pub(super) fn handover<'t>(trace: &'t Trace, frame: &FrameInfo) -> Option<Handover<'t>> {
    let from = trace.lane(frame.begin_thread)?;
    let entry_on = |lane: Lane<'t>| {
        let mut marks = marks_in(lane, frame.time()).iter();
        let entered = |mark: &&Mark| mark.kind == MarkKind::FrameEntered;
        let mark = marks.find(|mark| entered(mark) && mark.frame == Some(frame.index));
        mark.map(|mark| (lane, mark.time))
    };
    let next = trace.frames().get(frame.position + 1);
    let moved_on = next.filter(|next| next.begin_thread == frame.begin_thread);
    let moved_on = moved_on.map(|next| next.start);
    let (to, entered) = if frame.open {
        moved_on?;
        let others = trace.lanes().filter(|&lane| lane != from);
        others.filter_map(entry_on).max_by_key(|entry| entry.1)?
    } else {
        let to = trace.lane(frame.end_thread).filter(|&to| to != from)?;
        entry_on(to).unwrap_or((to, frame.end))
    };
    let mut offered = moved_on.map_or(entered, |time| time.min(entered));

    // The handing over is not recorded. If the second thread came straight from the frame before,
    // this one had been waiting since the first thread's last work on it.
    let previous = trace.frames()[..frame.position].last();
    if previous.is_some_and(|previous| previous.end.abs_diff(entered) < PROMPT) {
        let last_entry = from.first_from(offered).checked_sub(1);
        let last_entry = last_entry.and_then(|last| from.at(last).outwards().last());
        let timers = from.timers_in(frame.start..offered);
        let ends = timers
            .filter(|timer| !timer.external)
            .map(|timer| timer.end);
        let last_work = ends.chain(last_entry.map(Entry::end)).max();
        if let Some(time) = last_work.filter(|&time| time > frame.start) {
            offered = offered.min(time);
        }
    }
    Some(Handover {
        from,
        to,
        offered,
        entered,
    })
}
