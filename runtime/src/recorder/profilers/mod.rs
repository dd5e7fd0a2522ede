//! Passes the recorder's events on, as they happen, to the profilers that are compiled in.

// With a profiler left out, some of what it would be told is never read.
#![cfg_attr(not(all(feature = "tracy-bare", feature = "puffin")), allow(dead_code))]

#[cfg(feature = "puffin")]
mod puffin;
#[cfg(feature = "tracy-bare")]
mod tracy;

use std::cell::RefCell;
use std::fmt::Write;

use arrayvec::ArrayString;
use framewise_trace::format::{self, Level, MarkKind, Priority, Source, SpanKind};

use crate::recorder::names::site::Site;
use crate::recorder::settings::RecorderConfig;
use crate::recorder::storage::record::{Amount, ItemStart, Record};
use crate::recorder::time::clock::Ticks;

const ANY_COMPILED_IN: bool = cfg!(any(feature = "tracy-bare", feature = "puffin"));

/// Something that is happening on the calling thread.
#[derive(Clone, Copy)]
pub(super) enum Live<'a> {
    BeginItem {
        item: ItemStart,
        frame_number: Option<u64>,
        now: Ticks,
    },
    BeginSpan {
        kind: SpanKind,
        now: Ticks,
    },
    /// The innermost item or span ends.
    End {
        now: Ticks,
    },
    Mark(MarkKind),
    /// A timer or an external wait has ended.
    Timer(Record),
    Counter(Amount),
    Log {
        level: Level,
        text: &'a str,
    },
}

trait Profiler: Send + Sync {
    /// Called on a thread before its first event.
    fn follow(&self, thread: &format::Thread) -> Box<dyn Follower>;

    fn end_frame(&self, frame: &format::Frame, now: Ticks);
}

/// A profiler's state for one thread.
trait Follower {
    fn tell(&mut self, event: Live<'_>);
}

pub(super) struct Profilers(Vec<Box<dyn Profiler>>);

#[derive(Default)]
pub(super) struct Followers(RefCell<Vec<Box<dyn Follower>>>);

type StartProfiler = fn(marks_frames: bool) -> Box<dyn Profiler>;

const COMPILED_IN: &[StartProfiler] = &[
    #[cfg(feature = "tracy-bare")]
    tracy::start,
    #[cfg(feature = "puffin")]
    puffin::start,
];

impl Profilers {
    pub(super) fn start(config: &RecorderConfig) -> Self {
        let wanted = COMPILED_IN.iter().filter(|_| config.profilers);
        let start = |start: &StartProfiler| start(config.profiler_frames);
        Self(wanted.map(start).collect())
    }

    pub(super) fn any(&self) -> bool {
        !self.0.is_empty()
    }

    pub(super) fn follow(&self, thread: &format::Thread) -> Followers {
        let followers = self.0.iter().map(|profiler| profiler.follow(thread));
        Followers(RefCell::new(followers.collect()))
    }

    pub(super) fn end_frame(&self, frame: &format::Frame, now: Ticks) {
        for profiler in &self.0 {
            profiler.end_frame(frame, now);
        }
    }
}

impl Followers {
    /// Compiles to nothing when no profiler is compiled in.
    #[inline]
    pub(super) fn tell<'a>(&self, event: impl FnOnce() -> Live<'a>) {
        // It is borrowed if a profiler logs, which is not worth telling it about.
        if ANY_COMPILED_IN
            && let Ok(mut followers) = self.0.try_borrow_mut()
            && !followers.is_empty()
        {
            let event = event();
            for follower in followers.iter_mut() {
                follower.tell(event);
            }
        }
    }
}

/// The text on an item's zone or scope. It fits the 127 bytes that puffin keeps.
fn describe(item: &ItemStart, frame_number: Option<u64>) -> ArrayString<127> {
    let mut text = ArrayString::new();
    text.push_str(match item.priority {
        Priority::High => "High",
        Priority::Normal => "Normal",
        Priority::Low => "Low",
        _ => "Background",
    });
    // At their longest these parts add up to 105 bytes, so no write fails.
    if let Some(number) = frame_number {
        let _ = write!(text, ", frame {number}");
    }
    if let Source::Stolen(victim) = item.source {
        let _ = write!(text, ", stolen from seat {victim}");
    }
    if item.share {
        text.push_str(", fairness share");
    }
    if let Some(tag) = item.tag {
        let _ = write!(text, ", tag {tag}");
    }
    text
}

/// A span's name and text. A park has none: profilers show an idle thread as a gap.
fn label(kind: SpanKind) -> Option<(&'static str, &'static str)> {
    Some(match kind {
        SpanKind::Wait(wait) => {
            let target = wait.target_site.map(|site| Site::by_id(site).short_name());
            ("wait", target.unwrap_or_default())
        }
        SpanKind::Blocking => ("blocking", ""),
        SpanKind::SeatWait => ("wait for a seat", ""),
        SpanKind::MakeRoom => ("make room", ""),
        SpanKind::Checkpoint => ("checkpoint", ""),
        _ => return None,
    })
}
