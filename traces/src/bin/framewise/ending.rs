//! How a trace that was saved for a crash, an exit or a panic ends.

use std::path::Path;

use framewise_trace::analysis::report::Column::Text;
use framewise_trace::analysis::report::Report;
use framewise_trace::analysis::{LastMoment, Trace};
use framewise_trace::format::ThreadId;
use serde_json::{Value, json};

const LAST_LINES: usize = 5;

pub struct Ending(Trace, LastMoment);

impl Ending {
    /// `part` is whatever has been read of the file, and may lack its items and log lines.
    pub fn of(path: &Path, part: &Trace) -> Option<Ending> {
        part.last_moment()?;
        // Such a file holds no more than the rings did.
        let trace = Trace::open(path).ok()?;
        trace.last_moment().map(|moment| Ending(trace, moment))
    }

    pub fn report(&self) -> Report {
        let Ending(trace, moment) = self;
        let mut report = Report::default();
        report.heading(&moment.sentence);
        let row = |(thread, open): &(ThreadId, Vec<String>)| {
            let open = (!open.is_empty()).then(|| open.join(" > "));
            let open = open.unwrap_or_else(|| "no job, wait or timer".into());
            [self.name(*thread).to_owned(), open]
        };
        report.table(
            [Text("thread"), Text("was in")],
            moment.threads.iter().map(row),
        );
        let lines = &trace.logs()[trace.logs().len().saturating_sub(LAST_LINES)..];
        if !lines.is_empty() {
            report.heading("The last log lines");
            report.lines(lines.iter().map(|log| {
                let (level, thread) = (log.level.key(), self.name(log.thread));
                format!("{level}, {thread}: {}", log.message)
            }));
        }
        report
    }

    pub fn as_json(&self) -> Value {
        let Ending(trace, moment) = self;
        let thread = |(id, open): &(_, Vec<String>)| json!({ "name": self.name(*id), "in": open });
        json!({
            "cause": moment.cause,
            "job": moment.job.map(|job| trace.name(job)),
            "thread": moment.thread.map(|thread| self.name(thread)),
            "text": moment.sentence,
            "threads": moment.threads.iter().map(thread).collect::<Value>(),
        })
    }

    fn name(&self, thread: ThreadId) -> &str {
        self.0.lane(thread).map_or("", |lane| lane.name())
    }
}
