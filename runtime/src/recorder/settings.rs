//! The recorder's part of the builder.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, io};

use super::report::RecorderReport;
use crate::recorder::output::flight::FlightRecorder;
use crate::{Builder, Stream};

const DEFAULT_RING_EVENTS: usize = 1 << 15;
/// A stream must ride out the pauses of its thread and of the disk.
const STREAMING_RING_EVENTS: usize = 1 << 18;
/// Ten minutes at 240 Hz.
const DEFAULT_RING_FRAMES: usize = 10 * 60 * 240;
/// A gibibyte for each ring.
const MAX_RING_SIZE: usize = 1 << 24;

const RECORD_VARIABLE: &str = "FRAMEWISE_RECORD";
const HITCHES_VARIABLE: &str = "FRAMEWISE_HITCHES";
const CRASHES_VARIABLE: &str = "FRAMEWISE_CRASHES";
/// Where crashes go if nothing names a folder.
const DEFAULT_FOLDER: &str = "hitches";
const STACKS_VARIABLE: &str = "FRAMEWISE_STACKS";

pub(super) type ReportHandler = Arc<dyn Fn(RecorderReport) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct RecorderConfig {
    pub(crate) recording: bool,
    pub(super) frame_budget: Duration,
    pub(super) ring_events: Option<usize>,
    ring_frames: Option<usize>,
    pub(super) stream: Option<Stream>,
    pub(super) flight: Option<FlightRecorder>,
    pub(super) stacks: bool,
    allow_environment: bool,
    pub(super) os_clock: bool,
    pub(super) profilers: bool,
    pub(super) profiler_frames: bool,
    pub(super) report: ReportHandler,
}

impl Default for RecorderConfig {
    fn default() -> Self {
        Self {
            recording: true,
            frame_budget: Duration::from_nanos(framewise_trace::lateness::DEFAULT_BUDGET),
            ring_events: None,
            ring_frames: None,
            stream: None,
            flight: None,
            stacks: false,
            allow_environment: false,
            os_clock: false,
            profilers: true,
            profiler_frames: true,
            report: Arc::new(RecorderReport::print_if_problem),
        }
    }
}

impl RecorderConfig {
    /// Applies the environment, and refuses settings that cannot work.
    pub(super) fn resolve(mut self) -> io::Result<Self> {
        let allowed = self.allow_environment;
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        if let Some(path) = allowed.then_some(RECORD_VARIABLE).and_then(variable) {
            self.stream = Some(Stream::redirected(self.stream, path.into()));
            self.recording = true;
        }
        if let Some(folder) = allowed.then_some(HITCHES_VARIABLE).and_then(variable) {
            let flight = self.flight.unwrap_or_else(|| FlightRecorder::new(&folder));
            self.flight = Some(flight.moved_to(folder.into()));
            self.recording = true;
        }

        let invalid = |message| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        if let Some(switch) = allowed.then_some(CRASHES_VARIABLE).and_then(variable) {
            match switch.to_string_lossy().trim() {
                "0" => self.flight = self.flight.map(|flight| flight.on_crash(false)),
                "1" => {
                    let flight = self.flight.unwrap_or(FlightRecorder::new(DEFAULT_FOLDER));
                    self.flight = Some(flight.on_crash(true));
                    self.recording = true;
                }
                other => {
                    return invalid(format!(
                        "{CRASHES_VARIABLE} is {other:?}, but must be 1 or 0"
                    ));
                }
            }
        }
        if let Some(value) = allowed.then_some(STACKS_VARIABLE).and_then(variable) {
            self.stacks = match value.to_str().map(str::trim) {
                Some("1") => true,
                Some("0") => false,
                _ => {
                    return invalid(format!(
                        "{STACKS_VARIABLE} is {value:?}, but must be 1 or 0"
                    ));
                }
            };
        }
        if !self.recording && (self.stream.is_some() || self.flight.is_some()) {
            return invalid("record_to and flight_recorder need recording to be on".to_owned());
        }
        let sizes = [
            ("ring_events", self.ring_events()),
            ("ring_frames", self.ring_frames()),
        ];
        for (setting, size) in sizes {
            if !(1..=MAX_RING_SIZE).contains(&size) {
                return invalid(format!(
                    "{setting} is {size}, but must be from 1 to {MAX_RING_SIZE}"
                ));
            }
        }
        Ok(self)
    }

    pub(super) fn ring_events(&self) -> usize {
        self.ring_events.unwrap_or(match self.stream {
            Some(_) => STREAMING_RING_EVENTS,
            None => DEFAULT_RING_EVENTS,
        })
    }

    pub(super) fn ring_frames(&self) -> usize {
        self.ring_frames.unwrap_or(DEFAULT_RING_FRAMES)
    }
}

impl fmt::Debug for RecorderConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecorderConfig")
            .field("recording", &self.recording)
            .field("frame_budget", &self.frame_budget)
            .field("ring_events", &self.ring_events())
            .field("ring_frames", &self.ring_frames())
            .field("stream", &self.stream)
            .field("flight", &self.flight)
            .finish_non_exhaustive()
    }
}

impl Builder {
    /// Whether to record into the rings. It is on by default, and cheap enough to ship.
    pub fn recording(mut self, on: bool) -> Self {
        self.recorder.recording = on;
        self
    }

    /// How long a frame may take before it is late. The default is 16.667 ms, which also
    /// stands for one refresh of a faster display.
    pub fn frame_budget(mut self, budget: Duration) -> Self {
        self.recorder.frame_budget = budget;
        self
    }

    /// Whether to take every time from the OS's clock, which adds about 40 ns to each item.
    ///
    /// By default the processor's time-stamp counter fills in between readings of that clock,
    /// where the OS trusts the counter and for as long as the two agree.
    pub fn os_clock(mut self, on: bool) -> Self {
        self.recorder.os_clock = on;
        self
    }

    /// How many items each thread's rings hold, at 64 bytes each. Other kinds of event have rings
    /// of their own, so that none crowds another out.
    ///
    /// The default is 32,768, or 262,144 with [`record_to`](Self::record_to).
    pub fn ring_events(mut self, events: usize) -> Self {
        self.recorder.ring_events = Some(events);
        self
    }

    /// How many frame summaries are kept, at 64 bytes each. The default is ten minutes at 240 Hz.
    pub fn ring_frames(mut self, frames: usize) -> Self {
        self.recorder.ring_frames = Some(frames);
        self
    }

    /// Streams the whole run to this file. It is complete once the scheduler is dropped, the
    /// process exits, or the stream is [stopped](crate::Recorder::stop_stream).
    ///
    /// A slow or full disk never stalls a frame: events are dropped, counted and
    /// [reported](Self::on_recorder_report).
    pub fn record_to(self, path: impl Into<PathBuf>) -> Self {
        self.stream(Stream::new(path))
    }

    /// [`record_to`](Self::record_to), for a stream that rotates.
    pub fn stream(mut self, stream: Stream) -> Self {
        self.recorder.stream = Some(stream);
        self
    }

    /// Saves a trace for each hitch, stall and panic.
    pub fn flight_recorder(mut self, flight: FlightRecorder) -> Self {
        self.recorder.flight = Some(flight);
        self
    }

    /// Lets whoever runs the engine turn on recording. It is off by default.
    ///
    /// `FRAMEWISE_RECORD` names a file to stream to, and `FRAMEWISE_HITCHES` a folder for the
    /// flight recorder. Each overrides the path given to the builder. `FRAMEWISE_CRASHES`, 1 or 0,
    /// overrides [`FlightRecorder::on_crash`]; if no folder is named, it is `hitches`.
    /// `FRAMEWISE_STACKS`, 1 or 0, overrides [`stacks`](Self::stacks).
    pub fn allow_environment(mut self, allow: bool) -> Self {
        self.recorder.allow_environment = allow;
        self
    }

    /// Receives news of the files that the recorder writes by itself, mostly on its own threads,
    /// and of memory or names that ran out, on the thread that needed them. By default problems
    /// are printed to standard error.
    pub fn on_recorder_report(
        mut self,
        report: impl Fn(RecorderReport) + Send + Sync + 'static,
    ) -> Self {
        self.recorder.report = Arc::new(report);
        self
    }

    /// Whether to feed Tracy and puffin, where their features are compiled in. It is on by default.
    pub fn profilers(mut self, on: bool) -> Self {
        self.recorder.profilers = on;
        self
    }

    /// Whether the end of a frame also ends Tracy's and puffin's frame. It is on by default; turn
    /// it off if the engine already marks their frames.
    pub fn profiler_frames(mut self, on: bool) -> Self {
        self.recorder.profiler_frames = on;
        self
    }
}
