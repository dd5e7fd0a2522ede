//! Saving what the rings hold.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use framewise_trace::format::{Event, SaveReason, write_trace};
use tempfile::NamedTempFile;

use crate::recorder::Recorder;
use crate::recorder::reading::tap::Tap;

const SCRATCH_PREFIX: &str = ".framewise-";
const SCRATCH_SUFFIX: &str = ".fwtrace.part";

impl Recorder {
    /// Saves what the rings hold now as a `.fwtrace` file, while jobs go on running.
    ///
    /// The file is replaced in one step, so a failed save leaves the old one as it was. This takes
    /// milliseconds: call it from a background job, or use a [`FlightRecorder`](crate::FlightRecorder).
    ///
    /// # Errors
    /// If recording is off, or the file cannot be written. The error names the path.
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

/// Says what could not be done to which path, and keeps the error's kind.
pub(crate) fn failed(action: &str, path: &Path, error: &io::Error) -> io::Error {
    let message = format!("cannot {action} {}: {error}", path.display());
    io::Error::new(error.kind(), message)
}

/// Puts what `write` writes at `path`, whole or not at all.
pub(crate) fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // Renaming onto a link, a pipe or a device would destroy it rather than write to it.
    if fs::metadata(path).is_ok_and(|target| !target.is_file()) {
        return write(&mut File::create(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut file = scratch_file_in(path.parent().unwrap_or(&path))?;
    write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|e| e.error)
}

/// A hidden file with ordinary permissions, which is deleted unless it is persisted.
pub(crate) fn scratch_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(SCRATCH_PREFIX).suffix(SCRATCH_SUFFIX);
    builder.make_in(folder, |path| File::create_new(path))
}

pub(crate) fn is_scratch_name(name: &str) -> bool {
    name.starts_with(SCRATCH_PREFIX) && name.ends_with(SCRATCH_SUFFIX)
}
