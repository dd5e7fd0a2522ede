//! Timers, counters and log lines: what the engine itself puts into a trace.

use std::fmt::{self, Display, Write};
use std::panic::Location;

use arrayvec::ArrayString;
use framewise_trace::format::{Level, SiteId, SpanKind, Unit};

use super::thread_log::{OpenTimer, ThreadLog};
use crate::recorder::Recorder;
use crate::recorder::names::name::{Name, cut};
use crate::recorder::storage::lane::MAX_LINE_BYTES;
use crate::recorder::storage::record::Amount;

/// Records the time from its creation until it is dropped.
///
/// It stays on the thread that made it. Timers may overlap in any way.
#[must_use = "the timer stops when this is dropped"]
pub struct Timer {
    running: Option<(ThreadLog, OpenTimer)>,
}

/// A named amount, which any thread can set or add to.
#[derive(Clone, Debug)]
pub struct Counter {
    recorder: Recorder,
    site: SiteId,
    unit: Unit,
}

impl Recorder {
    /// Times a stretch of the engine's own code, on any thread.
    #[track_caller]
    pub fn timer(&self, name: impl Into<Name>) -> Timer {
        self.timer_at(name.into(), Location::caller())
    }

    pub(crate) fn timer_at(&self, name: Name, at: &'static Location<'static>) -> Timer {
        self.begin_timer(SpanKind::Timer(self.site(name, at).id()))
    }

    /// Marks a wait for something outside the scheduler, such as a GPU fence, so that a
    /// late frame is blamed on that rather than on the engine's code.
    #[track_caller]
    pub fn external_wait(&self, name: impl Into<Name>) -> Timer {
        let site = self.site(name.into(), Location::caller());
        self.begin_timer(SpanKind::External(site.id()))
    }

    /// Marks a wait that only holds the frame rate down: for vsync, or in a frame limiter.
    ///
    /// It does not count against the frame's budget, and is blamed only if it runs past the refresh
    /// that was due.
    #[track_caller]
    pub fn pacing_wait(&self, name: impl Into<Name>) -> Timer {
        let site = self.site(name.into(), Location::caller());
        self.begin_timer(SpanKind::Pacing(site.id()))
    }

    pub(super) fn begin_timer(&self, kind: SpanKind) -> Timer {
        let running = self.engine_log().map(|log| {
            let timer = log.begin_timer(kind, self.now());
            (log, timer)
        });
        Timer { running }
    }

    /// A counter. Those with the same name are one counter in the trace.
    #[track_caller]
    pub fn counter(&self, name: impl Into<Name>, unit: Unit) -> Counter {
        Counter {
            recorder: self.clone(),
            site: self.site(name.into(), Location::caller()).id(),
            unit,
        }
    }

    /// Records a log line with its frame, thread and job. It allocates nothing, and cuts the line
    /// at 2,048 bytes.
    pub fn log(&self, level: Level, message: impl Display) {
        if let Some(log) = self.engine_log() {
            let mut line = Line::default();
            // An error means that the line is full, or that `message` gave up. Keep what there is.
            let _ = write!(line, "{message}");
            log.log(level, &line.0, self.now());
        }
    }
}

impl Counter {
    /// Sets a level, such as the memory in use.
    pub fn set(&self, value: f64) {
        self.record(false, value);
    }

    /// Adds to the frame's total, such as the draw calls made.
    ///
    /// Call it as often as you like: a thread that adds much in one frame records the sum.
    pub fn add(&self, value: f64) {
        self.record(true, value);
    }

    fn record(&self, adds: bool, value: f64) {
        if let Some(log) = self.recorder.engine_log() {
            let amount = Amount {
                site: self.site,
                unit: self.unit,
                adds,
                value,
            };
            log.count(amount, self.recorder.now());
        }
    }
}

impl Timer {
    /// One that records nothing.
    pub(crate) const IDLE: Timer = Timer { running: None };
}

impl Drop for Timer {
    fn drop(&mut self) {
        if let Some((log, timer)) = &self.running {
            log.end_timer(timer, log.now());
        }
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").finish_non_exhaustive()
    }
}

/// A log line on the stack. One that is cut ends in an ellipsis.
#[derive(Default)]
struct Line(ArrayString<MAX_LINE_BYTES>);

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const ELLIPSIS: char = '…';
        if self.0.try_push_str(text).is_ok() {
            return Ok(());
        }
        self.0.push_str(cut(text, self.0.remaining_capacity()));
        let kept = cut(&self.0, MAX_LINE_BYTES - ELLIPSIS.len_utf8()).len();
        self.0.truncate(kept);
        self.0.push(ELLIPSIS);
        Err(fmt::Error)
    }
}
