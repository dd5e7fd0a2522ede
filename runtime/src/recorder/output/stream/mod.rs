//! Streams a run to a file, or to a row of files.
//!
//! The `pump` thread only reads the rings, so no frame can wait for it. It hands what it read to a
//! second thread, which writes the `files`. While that one is held up the rings overwrite what has
//! not been read; the pump says so at once, and the file says how much it was.

mod files;
mod part;
mod pump;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Thread};
use std::time::Duration;

use super::claim::Claim;
use super::disk::{DiskUse, failed};
use super::ending;
use crate::lock::Mutex;
use crate::recorder::report::RecorderReport;
use crate::recorder::{Recorder, Ticks};
use files::Plan;
use pump::{Pump, Reply, Request};

/// How often a reader that must keep up looks at the rings.
pub(super) const READ_INTERVAL: Duration = Duration::from_millis(20);

/// Where a stream goes. A path converts into one.
///
/// ```
/// let stream = framewise::Stream::new("soak.fwtrace").rotate_at(100 << 20).keep_newest(20);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Stream {
    path: PathBuf,
    rotate_at: Option<u64>,
    keep_newest: usize,
    /// The path is for one stream alone, not one at a time.
    inherited: bool,
}

impl Stream {
    /// Writes to this file, replacing it. If another stream is writing it, this one gets a file
    /// beside it, and [says so](RecorderReport::Diverted).
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            rotate_at: None,
            keep_newest: usize::MAX,
            inherited: false,
        }
    }

    /// Goes on in a new file when a frame begins and the file has reached this size:
    /// `run.fwtrace`, `run.2.fwtrace`, `run.3.fwtrace`. Each stands alone, and names the next.
    pub fn rotate_at(mut self, bytes: u64) -> Self {
        self.rotate_at = Some(bytes);
        self
    }

    /// Deletes all but this many of the newest complete files. The stream's first file is kept
    /// besides. By default none is deleted.
    pub fn keep_newest(mut self, files: usize) -> Self {
        self.keep_newest = files;
        self
    }

    /// For a path from the environment, which every scheduler in the process sees.
    pub(crate) fn redirected(stream: Option<Self>, path: PathBuf) -> Self {
        let settings = stream.unwrap_or_else(|| Self::new(&path));
        Self {
            path,
            inherited: true,
            ..settings
        }
    }

    fn claim(&self) -> io::Result<(Claim, PathBuf)> {
        static INHERITED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
        if !self.inherited {
            return Claim::of(&self.path);
        }
        let mut used = INHERITED.lock();
        if used.contains(&self.path) && self.path.is_file() {
            return Claim::beside(&self.path);
        }
        used.push(self.path.clone());
        Claim::of(&self.path)
    }
}

impl<P: Into<PathBuf>> From<P> for Stream {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

/// A recorder's stream, if one is running.
pub(crate) struct Streams {
    running: Mutex<Option<Running>>,
    /// Pointers, so that the host's code starts and tells apart threads, even if a plugin asks.
    start: fn(&Recorder, Stream, Ticks) -> io::Result<PathBuf>,
    flush: fn(&Streams) -> io::Result<()>,
    stop: fn(&Streams) -> io::Result<()>,
}

/// Dropping the last of these ends the stream.
#[derive(Clone)]
struct Running {
    requests: Sender<Request>,
    pump: Thread,
}

impl Streams {
    pub(crate) fn new() -> Self {
        let running = Mutex::default();
        Self {
            running,
            start,
            flush,
            stop,
        }
    }

    pub(super) fn close(&self) {
        self.running.lock().take();
    }
}

/// Streams what ends after `since`, or the whole run if that is 0.
pub(crate) fn start(recorder: &Recorder, stream: Stream, since: Ticks) -> io::Result<PathBuf> {
    let cannot = |error| failed("record to", &stream.path, &error);
    let mut running = recorder.0.streams.running.lock();
    check_can_start(recorder, running.is_some()).map_err(cannot)?;
    let (claim, path) = stream.claim().map_err(cannot)?;

    let disk = DiskUse::default();
    let plan = Plan::new(&stream, &path, recorder.header(), &disk).map_err(cannot)?;
    let (requests, received) = mpsc::channel();
    let pump = Pump::new(recorder, plan, claim, disk).map_err(cannot)?;
    let run = move || pump.run(since, &received);
    let pump = recorder.0.savers.start("framewise-stream", run);
    let pump = pump.map_err(cannot)?;
    *running = Some(Running { requests, pump });
    drop(running);

    ending::watch(recorder);
    if path != stream.path {
        let (wanted, path) = (stream.path, path.clone());
        recorder.report(RecorderReport::Diverted { wanted, path });
    }
    Ok(path)
}

fn check_can_start(recorder: &Recorder, has_stream: bool) -> io::Result<()> {
    let (kind, obstacle) = if !recorder.0.recording {
        (ErrorKind::Other, "recording is off")
    } else if recorder.0.savers.is_closing() {
        (ErrorKind::Other, "the scheduler has shut down")
    } else if has_stream {
        (ErrorKind::AlreadyExists, "a stream is running already")
    } else {
        return Ok(());
    };
    Err(io::Error::new(kind, obstacle))
}

impl Recorder {
    /// Streams the run from now on, beginning with the next frame. It returns the file's path,
    /// which is [another](Stream::new) if the one given is taken.
    ///
    /// # Errors
    /// If recording is off, a stream is running, or the file cannot be created.
    pub fn start_stream(&self, stream: impl Into<Stream>) -> io::Result<PathBuf> {
        (self.0.streams.start)(self, stream.into(), self.now())
    }

    /// Waits until all that has ended is in the stream's file, where it survives a crash or a
    /// kill. With no stream it does nothing.
    ///
    /// # Errors
    /// If the stream has failed, or the disk has held this call up for three seconds. Also in the
    /// stream's own [report callback](crate::Builder::on_recorder_report), which it would wait for.
    pub fn flush_stream(&self) -> io::Result<()> {
        (self.0.streams.flush)(&self.0.streams)
    }

    /// Ends the stream, and waits until its file is complete. Another can be started then. With no
    /// stream it does nothing, and in the stream's own report callback it does not wait.
    ///
    /// # Errors
    /// If the stream has failed, or the disk has held this call up for three seconds. It has ended
    /// all the same.
    pub fn stop_stream(&self) -> io::Result<()> {
        (self.0.streams.stop)(&self.0.streams)
    }
}

fn flush(streams: &Streams) -> io::Result<()> {
    let running = streams.running.lock().clone();
    match running {
        Some(running) if running.is_caller() => {
            let message = "a stream cannot be flushed from its own report callback";
            Err(io::Error::new(ErrorKind::Deadlock, message))
        }
        Some(running) => running.ask(Request::Flush),
        None => Ok(()),
    }
}

fn stop(streams: &Streams) -> io::Result<()> {
    let running = streams.running.lock().take();
    let other_thread = running.filter(|running| !running.is_caller());
    other_thread.map_or(Ok(()), |running| running.ask(Request::Stop))
}

impl Running {
    fn is_caller(&self) -> bool {
        self.pump.id() == thread::current().id()
    }

    fn ask(self, request: fn(Reply) -> Request) -> io::Result<()> {
        let (reply, answer) = mpsc::channel();
        // With no answer, another thread has stopped the stream first, and has its outcome.
        let _ = self.requests.send(request(reply));
        answer.recv().unwrap_or(Ok(()))
    }
}
