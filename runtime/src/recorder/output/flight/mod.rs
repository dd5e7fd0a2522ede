//! The flight recorder: saves the frames around a hitch, a stall, a panic or a crash by itself.

#[cfg_attr(
    not(all(
        feature = "crashes",
        any(
            target_os = "linux",
            target_os = "android",
            target_os = "macos",
            windows
        )
    )),
    path = "crash/unavailable.rs"
)]
mod crash;
mod folder;
mod late;
mod panics;
mod rate_limit;
mod saving;
mod stalls;
mod watcher;

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_queue::ArrayQueue;
use framewise_trace::format::{Nanos, SaveReason, ThreadId};

use super::disk::failed;
use super::ending::{self, Ending};
use crate::recorder::names::name::Name;
use crate::recorder::names::site::Site;
use crate::recorder::report::RecorderReport;
use crate::recorder::storage::frame_table::Summary;
use crate::recorder::storage::lane::Running;
use crate::recorder::storage::lanes::os_thread;
use crate::recorder::{Recorder, Ticks};
use panics::Panics;
use rate_limit::RateLimit;

/// More saves than this are never waiting for their turn.
const MAX_WAITING_SAVES: usize = 64;
/// An open frame that this many later ones have passed was leaked.
const MOST_FRAMES_IN_FLIGHT: u64 = 8;
/// A trace starts this much before its first frame, to have each thread's usage from before it.
const LEAD_IN: Duration = Duration::from_millis(1);

/// Settings for saving a trace of each hitch, stall and panic, off the frame thread.
///
/// ```
/// use std::time::Duration;
///
/// let flight = framewise::FlightRecorder::new("hitches")
///     .min_interval(Duration::from_secs(30))
///     .skip_phase("loading");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FlightRecorder {
    folder: PathBuf,
    frames_before: u64,
    frames_after: u64,
    min_interval: Duration,
    max_bytes: u64,
    stall_after: Option<Duration>,
    on_panic: bool,
    on_crash: bool,
    skipped_phases: Vec<Name>,
}

impl FlightRecorder {
    /// Saves into `folder`, which is created when the scheduler is built.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            frames_before: 120,
            frames_after: 30,
            min_interval: Duration::from_secs(10),
            max_bytes: 256 << 20,
            stall_after: Some(Duration::from_secs(5)),
            on_panic: true,
            on_crash: false,
            skipped_phases: Vec::new(),
        }
    }

    /// How many earlier frames a trace holds, if the rings still do. The default is 120.
    pub fn frames_before(mut self, frames: u32) -> Self {
        self.frames_before = frames.into();
        self
    }

    /// How many more frames to wait for after a late one, for up to two seconds. The default is 30.
    pub fn frames_after(mut self, frames: u32) -> Self {
        self.frames_after = frames.into();
        self
    }

    /// The least time between two late frames that are saved, and likewise between two panics.
    /// The default is ten seconds.
    ///
    /// A worse event does not wait, such as a frame half as long again as the last one saved.
    pub fn min_interval(mut self, interval: Duration) -> Self {
        self.min_interval = interval;
        self
    }

    /// The most that the flight recorder's files in the folder may add up to. The default is 256 MiB.
    ///
    /// The oldest go first. The newest is always kept, and no other file is ever touched.
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// Saves when a frame has not ended for this long, or none has followed it, unless frames have
    /// [paused](Recorder::pause_frames). `None` turns it off. The default is five
    /// seconds. The trace shows what each thread is in, and which jobs wait for which.
    pub fn stall_after(mut self, time: impl Into<Option<Duration>>) -> Self {
        self.stall_after = time.into();
        self
    }

    /// Whether to save when any thread panics, also under `panic = "abort"`. It is on by default.
    ///
    /// This adds a panic hook, which calls the one that was set before. A thread that panics
    /// waits for the save, unless it is in a job, where the process is sure to survive.
    pub fn on_panic(mut self, on: bool) -> Self {
        self.on_panic = on;
        self
    }

    /// Whether to save when the process crashes, or exits in the middle of a frame or a job. It is
    /// off by default, because JITs and crash reporters want the same signals.
    ///
    /// A crash needs the Cargo feature `crashes`. The handler passes it on to the one that was
    /// there before. If it cannot be installed, that is [reported](RecorderReport::Failed).
    pub fn on_crash(mut self, on: bool) -> Self {
        self.on_crash = on;
        self
    }

    /// Ignores late and stalled frames of this [phase](crate::Frame::set_phase).
    pub fn skip_phase(mut self, phase: impl Into<Name>) -> Self {
        self.skipped_phases.push(phase.into());
        self
    }

    pub(crate) fn moved_to(self, folder: PathBuf) -> Self {
        Self { folder, ..self }
    }

    fn skips(&self, frame: &Summary) -> bool {
        let phase = frame.phase.map(|site| Site::by_id(site).name().into());
        phase.is_some_and(|phase| self.skipped_phases.contains(&phase))
    }
}

/// A save to be made.
#[derive(Clone, Copy)]
struct Trigger {
    reason: SaveReason,
    /// The frame that the trace is about. There is none before the first frame.
    frame: Option<Summary>,
    /// When the trace ends, if that is not when it is saved.
    cut: Option<Ticks>,
    /// The one that called `exit`.
    thread: Option<ThreadId>,
}

/// A running flight recorder.
pub(crate) struct Flight {
    settings: FlightRecorder,
    triggers: ArrayQueue<Trigger>,
    watcher: OnceLock<Thread>,
    late_frames: RateLimit,
    panics: Panics,
}

impl Flight {
    pub(crate) fn new(mut settings: FlightRecorder) -> io::Result<Self> {
        settings.folder = folder::prepare(&settings.folder)?;
        Ok(Self {
            triggers: ArrayQueue::new(MAX_WAITING_SAVES),
            watcher: OnceLock::new(),
            late_frames: RateLimit::new(settings.min_interval),
            panics: Panics::new(settings.min_interval),
            settings,
        })
    }

    pub(crate) fn start(&self, recorder: &Recorder) -> io::Result<()> {
        let watched = recorder.clone();
        let watch = move || watcher::run(&watched);
        let thread = recorder.0.savers.start("framewise-flight", watch)?;
        self.watcher.get_or_init(|| thread);
        if self.settings.on_panic {
            panics::install_hook();
        }
        if self.settings.on_crash {
            // A crash cannot delete old files, so the next run does.
            folder::keep_to_cap(recorder, &self.settings, None);
            if let Err(error) = crash::arm(recorder, &self.settings) {
                recorder.report(self.failure("save crashes in", &error));
            }
        }
        ending::watch(recorder);
        Ok(())
    }

    pub(crate) fn first_frame_begins(&self) {
        if self.settings.on_panic {
            self.panics.look_at_hook();
        }
    }

    pub(super) fn before_closing(&self, recorder: &Recorder, ending: Ending) {
        self.panics.before_closing(recorder, self, ending);
        if ending == Ending::Exit && self.settings.on_crash {
            crash::let_a_crash_come_first();
            self.save_if_exit_is_abrupt(recorder);
        }
    }

    fn save_if_exit_is_abrupt(&self, recorder: &Recorder) {
        let frames = &recorder.0.frames;
        let recent = frames.begun().saturating_sub(MOST_FRAMES_IN_FLIGHT)..frames.begun();
        let is_open = |sequence| frames.find(sequence).is_some_and(|f| f.end.is_none());
        // The thread's locals may be gone by now, but its lane is not.
        let lane = recorder.0.lanes.of_os_thread(os_thread());
        let mut running = Running::new();
        lane.inspect(|lane| lane.copy_running(false, &mut running));
        if recent.into_iter().any(is_open) || running.iter().any(|open| open.job().is_some()) {
            self.insist_on(Trigger {
                thread: lane.map(|lane| lane.id),
                ..Trigger::in_newest_frame(SaveReason::Exit, recorder)
            });
        }
    }

    pub(super) fn after_closing(&self, recorder: &Recorder, ending: Ending, saved: io::Result<()>) {
        let is_still_wanted = match ending {
            Ending::Shutdown | Ending::Unwinding => false,
            // The abort that follows is no news, if the panic has its file.
            Ending::FatalPanic => saved.is_err() || !self.settings.on_panic,
            // Other exit handlers may yet crash.
            Ending::Exit => true,
        };
        if self.settings.on_crash && !is_still_wanted {
            crash::disarm(recorder);
        }
        // At the other endings, the callback may be the very thing that is stuck.
        if let (Err(error), Ending::Shutdown | Ending::Unwinding) = (saved, ending) {
            recorder.report(self.failure("save traces in", &error));
        }
    }

    fn failure(&self, action: &str, error: &io::Error) -> RecorderReport {
        let path = self.settings.folder.clone();
        let error = failed(action, &path, error);
        RecorderReport::Failed { path, error }
    }

    fn frame_was_late(&self, frame: &Summary, length: Nanos, now: Nanos) {
        if !self.settings.skips(frame) && self.late_frames.allows_hitch(now, length) {
            self.trigger(Trigger::about(*frame, SaveReason::LateFrame(frame.index())));
        }
    }

    fn trigger(&self, trigger: Trigger) -> bool {
        let queued = self.triggers.push(trigger).is_ok();
        self.wake_watcher();
        queued
    }

    /// If the queue is full, the oldest save gives way.
    fn insist_on(&self, trigger: Trigger) {
        let displaced = self.triggers.force_push(trigger);
        if displaced.is_some_and(|trigger| trigger.reason == SaveReason::Panic) {
            self.panics.one_is_saved();
        }
        self.wake_watcher();
    }

    fn wake_watcher(&self) {
        if let Some(watcher) = self.watcher.get() {
            watcher.unpark();
        }
    }

    fn is_watcher(&self) -> bool {
        self.watcher.get().map(Thread::id) == Some(thread::current().id())
    }

    fn window_start(&self, recorder: &Recorder, trigger: &Trigger) -> Ticks {
        let first = trigger
            .frame
            .and_then(|frame| frame.sequence.checked_sub(self.settings.frames_before))
            .and_then(|sequence| recorder.0.frames.find(sequence));
        first.map_or(0, |first| {
            first.start.saturating_sub(recorder.ticks_in(LEAD_IN))
        })
    }
}

impl Trigger {
    fn new(reason: SaveReason, frame: Option<Summary>) -> Self {
        Self {
            reason,
            frame,
            cut: None,
            thread: None,
        }
    }

    fn about(frame: Summary, reason: SaveReason) -> Self {
        Self::new(reason, Some(frame))
    }

    fn in_newest_frame(reason: SaveReason, recorder: &Recorder) -> Self {
        let frames = &recorder.0.frames;
        let mut newest_first = (frames.oldest()..frames.begun()).rev();
        Self::new(
            reason,
            newest_first.find_map(|sequence| frames.find(sequence)),
        )
    }
}

impl Recorder {
    /// Asks the [`FlightRecorder`] to save the recent frames, as for a tester's bug key.
    ///
    /// It returns at once and has no rate limit. It gives `false` if no flight recorder is running,
    /// or 64 saves are already waiting.
    pub fn request_save(&self) -> bool {
        let running = !self.0.savers.is_closing();
        self.0.flight.as_ref().is_some_and(|flight| {
            running && flight.trigger(Trigger::in_newest_frame(SaveReason::Requested, self))
        })
    }
}
