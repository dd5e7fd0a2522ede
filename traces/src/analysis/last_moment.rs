//! What was going on when a trace was saved for a crash, an exit or a panic.

use super::{Lane, Trace};
use crate::format::{Level, Log, SaveReason, SiteId, ThreadId};

/// The end of a trace that was saved for a crash, an exit or a panic.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LastMoment {
    /// In words, such as "a stack overflow" or "a panic".
    pub cause: String,
    /// The thread that it happened on, if that had recorded anything.
    pub thread: Option<ThreadId>,
    /// The innermost job on that thread.
    pub job: Option<SiteId>,
    /// The cause, the job, the thread and the frame.
    pub sentence: String,
    /// What each thread was in, outermost first, with the thread that it happened on leading.
    pub threads: Vec<(ThreadId, Vec<String>)>,
}

impl Trace {
    /// `None` if the trace was saved for any other reason.
    pub fn last_moment(&self) -> Option<LastMoment> {
        let (cause, thread) = match (self.crash(), self.save_reason()) {
            (Some(crash), _) => (crash.cause.clone(), crash.thread),
            (None, Some(SaveReason::Panic)) => {
                let is_panic = |log: &&Log| {
                    log.level == Level::Error && log.message.starts_with("panicked at ")
                };
                let message = self.logs().iter().rfind(is_panic);
                ("a panic".to_owned(), message.map(|log| log.thread))
            }
            _ => return None,
        };
        let lane = thread.and_then(|thread| self.lane(thread));
        let open_item = |lane: Lane| lane.entries().rfind(|e| e.is_open() && e.is_item())?.site();
        let job = lane.and_then(open_item);

        let mut sentence = format!("The trace ends with {cause}");
        sentence.extend(job.map(|job| format!(" in the job {}", self.placed(job))));
        sentence.extend(lane.map(|lane| format!(", on the thread \"{}\"", lane.name())));
        sentence.extend(self.frames().last().map(|frame| {
            let when = if frame.open { "in" } else { "after" };
            format!(", {when} frame {}", frame.number)
        }));
        sentence.push('.');

        let open = |lane: Lane| (lane.thread(), self.open_on(lane));
        let mut threads: Vec<_> = self.lanes().map(open).collect();
        threads.sort_by_key(|(other, _)| Some(*other) != thread);
        Some(LastMoment {
            cause,
            thread,
            job,
            sentence,
            threads,
        })
    }

    fn open_on(&self, lane: Lane) -> Vec<String> {
        let entries = lane.entries().filter(|entry| entry.is_open());
        let entries = entries.map(|entry| match entry.site() {
            Some(site) if entry.is_item() => (entry.start(), self.placed(site)),
            _ => (entry.start(), entry.name().to_owned()),
        });
        let timers = lane.timers().iter().filter(|timer| timer.open);
        let timers = timers.map(|timer| (timer.start, self.placed(timer.site)));
        let mut open: Vec<_> = entries.chain(timers).collect();
        open.sort_by_key(|&(start, _)| start);
        open.into_iter().map(|(_, text)| text).collect()
    }

    fn placed(&self, id: SiteId) -> String {
        let site = self.site(id).filter(|site| !site.file.is_empty());
        let place = site.map(|site| format!(" ({}:{})", site.file, site.line));
        format!("\"{}\"{}", self.name(id), place.unwrap_or_default())
    }
}
