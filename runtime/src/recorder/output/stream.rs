//! Streams a whole run to a file, from a thread of its own.
//!
//! The thread only reads the rings, so no frame can wait for it. When the disk is slow the rings
//! overwrite what it has not read, and the file says how much that was.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use framewise_trace::format::{Event, SaveReason, Writer};

use super::save::failed;
use crate::recorder::Recorder;
use crate::recorder::reading::tap::{Tap, lost_in};
use crate::recorder::report::RecorderReport;

/// How often a reader that must keep up looks at the rings.
pub(crate) const READ_INTERVAL: Duration = Duration::from_millis(20);
/// A reader of a killed stream trusts it up to the last flush but one, so this is well under half
/// of the second that may be lost.
const FLUSH_INTERVAL: Duration = Duration::from_millis(200);

pub(crate) struct Stream {
    path: PathBuf,
    file: File,
}

/// The file, for as long as it can be written, and a count of what it lacks.
struct Output<'a> {
    recorder: &'a Recorder,
    path: PathBuf,
    writer: Option<Writer<File>>,
    unflushed: u64,
    dropped: u64,
}

impl Stream {
    pub(crate) fn create(path: PathBuf) -> io::Result<Self> {
        let file = File::create(&path).map_err(|error| failed("record to", &path, &error))?;
        Ok(Self { path, file })
    }

    pub(crate) fn run(self, recorder: &Recorder) {
        let mut output = Output {
            recorder,
            path: self.path,
            writer: None,
            unflushed: 0,
            dropped: 0,
        };
        output.writer = output.check(Writer::new(self.file, &recorder.header()));

        let mut tap = Tap::new(&recorder.0, 0);
        let mut last_flush = Instant::now();
        while !recorder.0.savers.is_closing() {
            output.write(&tap.read());
            if last_flush.elapsed() >= FLUSH_INTERVAL {
                output.flush();
                last_flush = Instant::now();
            }
            std::thread::park_timeout(READ_INTERVAL);
        }
        output.write(&tap.finish(SaveReason::Requested));
        output.finish();
    }
}

impl Output<'_> {
    fn write(&mut self, events: &[Event]) {
        self.dropped += lost_in(events);
        self.unflushed += events.iter().filter(|event| was_recorded(event)).count() as u64;
        if let Some(writer) = &mut self.writer {
            let written = events.iter().try_for_each(|event| writer.write(event));
            self.check(written);
        }
    }

    fn flush(&mut self) {
        let flushed = self.writer.as_mut().map(Writer::flush);
        if flushed.and_then(|result| self.check(result)).is_some() {
            self.unflushed = 0;
        }
    }

    fn finish(mut self) {
        let finished = self.writer.take().map(Writer::finish);
        let report = &self.recorder.0.report;
        if finished.and_then(|result| self.check(result)).is_some() {
            let (path, reason) = (self.path.clone(), SaveReason::Requested);
            report(RecorderReport::Saved { path, reason });
        } else {
            self.dropped += self.unflushed;
        }
        if self.dropped > 0 {
            let (path, events) = (self.path, self.dropped);
            report(RecorderReport::Dropped { path, events });
        }
    }

    /// After an error the file stays as it is, readable up to its last whole chunk.
    fn check<T>(&mut self, result: io::Result<T>) -> Option<T> {
        let stop = |error| {
            self.writer = None;
            let (path, error) = (self.path.clone(), failed("record to", &self.path, &error));
            (self.recorder.0.report)(RecorderReport::Failed { path, error });
        };
        result.map_err(stop).ok()
    }
}

/// Whether the event came from a ring, rather than describing the trace.
fn was_recorded(event: &Event) -> bool {
    use Event::{Counter, Frame, Item, Log, Mark, Span, Usage};
    matches!(
        event,
        Frame(_) | Item(_) | Span(_) | Mark(_) | Counter(_) | Log(_) | Usage(_)
    )
}
