//! Saving what the rings hold.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use framewise_trace::format::{Event, SaveReason, write_trace};

use super::disk::failed;
use super::replace::replace_file;
use crate::recorder::Recorder;
use crate::recorder::reading::tap::Tap;

impl Recorder {
    /// Saves what the rings hold now as a `.fwtrace` file, while jobs go on running.
    ///
    /// The file is replaced in one step, so a failed save leaves the old one as it was. Its
    /// permissions, its owner and symbolic links to it are kept. This takes milliseconds:
    /// call it from a background job, or use a [`FlightRecorder`](crate::FlightRecorder).
    ///
    /// # Errors
    /// If recording is off, or the file cannot be written or has a stream. The error names the path.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let events = self.everything();
        let write = |events: Vec<Event>| {
            replace_file(path, |file| {
                write_trace(file, &self.header(), &events).map(drop)
            })
        };
        let saved = events.and_then(write);
        saved.map_err(|error| failed("save a trace to", path, &error))
    }

    /// Writes what [`Recorder::save`] would save.
    ///
    /// # Errors
    /// If recording is off, or `out` fails.
    pub fn write_to(&self, out: impl Write) -> io::Result<()> {
        write_trace(out, &self.header(), &self.everything()?).map(drop)
    }

    /// The `last` stretch of the run, as a trace that stands alone, for a live display.
    ///
    /// It holds the frames that began in that time, and the other events that ended in it or are
    /// still open. With recording off it is empty.
    pub fn snapshot(&self, last: Duration) -> Vec<Event> {
        if !self.0.recording {
            return Vec::new();
        }
        let since = self.now().saturating_sub(self.ticks_in(last));
        Tap::new(&self.0, since).finish(SaveReason::Requested)
    }

    fn everything(&self) -> io::Result<Vec<Event>> {
        if !self.0.recording {
            return Err(io::Error::other("recording is off"));
        }
        Ok(Tap::new(&self.0, 0).finish(SaveReason::Requested))
    }
}
