//! Who was waiting for what when the trace ended.

use super::Moment;
use super::ender::{LONGEST_CHAIN, pending};
use super::mail::mailbox;
use super::words::{Time, named, thread};
use crate::analysis::model::Shape;
use crate::analysis::report::counted;
use crate::analysis::{Entry, FrameInfo, Lane, Trace};
use crate::format::{JobId, Nanos, Wait, WaitCall};

/// How many of the jobs in a chain of pending ones are named.
const NAMED_LINKS: usize = 4;

/// What one thread was in the middle of when the trace ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stall {
    /// The thread, and its innermost open item or span.
    pub span: Moment,
    /// What it was doing, and what that was waiting for.
    pub sentence: String,
}

/// One for each thread that was not idle, and for the frame's own thread in any case.
pub(super) fn stalls(trace: &Trace, frame: &FrameInfo) -> Vec<Stall> {
    let of_lane = |lane| stall(lane, frame);
    trace.lanes().filter_map(of_lane).collect()
}

fn stall(lane: Lane<'_>, frame: &FrameInfo) -> Option<Stall> {
    let (trace, end) = (lane.trace(), frame.end);
    let last = lane.entries().next_back();
    let mut open = last.into_iter().flat_map(Entry::outwards);
    let entry = open.find(|entry| entry.is_open() && *entry.shape() != Shape::Park);
    let timer = (lane.timers_in(end.saturating_sub(1)..end)).find(|timer| timer.open);
    let timer = timer.filter(|timer| entry.is_none_or(|entry| entry.start() <= timer.start));

    let (start, doing) = match (timer, entry) {
        (Some(timer), _) => {
            let doing = ["in the timer", "waiting for"][usize::from(timer.external)];
            (timer.start, format!("{doing} {}", named(trace, timer.site)))
        }
        (None, Some(entry)) => (entry.start(), doing(entry)),
        (None, None) if frame.runs_on(lane.thread()) => {
            let since = last.and_then(|last| last.outwards().last()).map(Entry::end);
            let since = since.unwrap_or(0).clamp(frame.start, end);
            (since, "in its own code".to_owned())
        }
        (None, None) => return None,
    };
    let (who, time) = (
        thread(trace, lane.thread()),
        Time(end.saturating_sub(start)),
    );
    let mut sentence = format!("For {time}, {who} has been {doing}");
    let job = entry.and_then(Entry::owner);
    let outer = job.filter(|&job| timer.is_some() || Some(job) != entry);
    if let Some(site) = outer.and_then(Entry::site) {
        sentence += &format!(", in the job {}", named(trace, site));
    }
    sentence.push('.');
    if let Some(target) = entry.and_then(Entry::wait).and_then(|wait| wait.target) {
        sentence += &hold_up(trace, target, end);
    }
    let span = Moment {
        thread: lane.thread(),
        time: start..end.max(start),
        entry: entry.map(Entry::id),
    };
    Some(Stall { span, sentence })
}

fn doing(entry: Entry<'_>) -> String {
    let trace = entry.lane().trace();
    let job = entry.site().map(|site| named(trace, site));
    match (entry.shape(), entry.wait(), job) {
        (Shape::Item(_), _, Some(job)) => format!("running {job}"),
        (
            _,
            Some(Wait {
                call: WaitCall::Scope,
                ..
            }),
            _,
        ) => "waiting for the jobs of a scope".into(),
        (_, Some(_), Some(job)) => format!("waiting for {job}"),
        (Shape::Blocking, ..) => "inside `blocking`".into(),
        (Shape::SeatWait, ..) => "waiting for a seat".into(),
        (Shape::MakeRoom, ..) => "waiting for a free job slot".into(),
        (Shape::Checkpoint, ..) => "in a checkpoint".into(),
        _ => "waiting for jobs".into(),
    }
}

/// Follows an awaited job through its dependencies to what is running, ready or never set.
fn hold_up(trace: &Trace, mut job: JobId, now: Nanos) -> String {
    let running = |job| trace.items_of(job).find(|item| item.is_open());
    let mut links = Vec::new();
    let state = loop {
        if let Some(item) = running(job) {
            break format!("is running on {}", thread(trace, item.lane().thread()));
        }
        let Some(stuck) = pending(trace, job).filter(|_| links.len() < LONGEST_CHAIN) else {
            break "has not finished".into();
        };
        let site_of = |job| {
            running(job)
                .and_then(Entry::site)
                .or(pending(trace, job).map(|p| p.site))
        };
        let next = (stuck.waits_for.iter()).find_map(|&job| Some((job, site_of(job)?)));
        match (next, stuck.ready) {
            (Some((next, site)), _) => {
                links.push(site);
                job = next;
            }
            (None, Some(ready)) => {
                let time = Time(now.saturating_sub(ready));
                break match mailbox(trace, job) {
                    Some(mailbox) => format!("has stood for {time} in {mailbox}"),
                    None => format!("has been ready for {time}, and no thread has taken it"),
                };
            }
            (None, None) if stuck.waits_for.is_empty() => {
                break "is a signal that nobody has set".into();
            }
            (None, None) => break "depends on jobs that have not finished".into(),
        }
    };
    let mut text = " That".to_owned();
    let skipped = links.len().saturating_sub(NAMED_LINKS);
    if skipped > 0 {
        text += &format!(", through {},", counted(skipped, "other job"));
    }
    for &site in &links[skipped..] {
        text += &format!(" depends on {}, which", named(trace, site));
    }
    format!("{text} {state}.")
}
