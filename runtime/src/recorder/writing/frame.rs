//! Frames, as the engine sees them (R7).

use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use framewise_trace::format::{MarkKind, SiteId, ThreadId};

use super::thread_log::{Entered, ThreadLog};
use crate::recorder::Recorder;
use crate::recorder::names::name::Name;
use crate::recorder::storage::frame_table::{Summary, Waited};
use crate::recorder::time::clock::{Ticks, whole_nanos};

const NO_PHASE: u64 = u64::MAX;

/// One frame of the engine. It ends when this is dropped, on whichever thread that happens.
///
/// Frames may overlap. Work belongs to the frame that its thread has [entered](Frame::enter), or
/// else to the newest one, and a job's children belong to the job's frame.
#[must_use = "the frame ends when this is dropped"]
pub struct Frame {
    recorder: Recorder,
    summary: Summary,
    phase: AtomicU64,
}

/// Keeps a thread in a [`Frame`] until it is dropped.
#[must_use = "the thread leaves the frame when this is dropped"]
pub struct EnteredFrame {
    /// The thread's log, and the frame that it was in before.
    way_back: Option<(ThreadLog, Option<Entered>)>,
}

impl Recorder {
    /// Begins a frame. Frames are numbered from 0.
    pub fn begin_frame(&self) -> Frame {
        self.begin(None)
    }

    /// Begins a frame with the engine's own number, which traces and file names then use.
    pub fn begin_frame_numbered(&self, number: u64) -> Frame {
        self.begin(Some(number))
    }

    /// Sets how long a frame may take before it is late, for the frames that begin from now on.
    pub fn set_frame_budget(&self, budget: Duration) {
        // Relaxed: the number stands alone.
        self.0.budget.store(whole_nanos(budget), Ordering::Relaxed);
    }

    /// Says that no frame is due for a while, as in an editor or a minimised window.
    ///
    /// The time from the newest frame's end until the next begins is then neither late nor a stall,
    /// and is left out of the frame rate.
    pub fn pause_frames(&self) {
        // Relaxed: the flag stands alone.
        self.0.paused.store(true, Ordering::Relaxed);
    }

    fn begin(&self, number: Option<u64>) -> Frame {
        if let Some(flight) = &self.0.flight
            && self.0.frames.begun() == 0
        {
            flight.first_frame_begins();
        }
        let log = self.engine_log();
        let (thread, start) = self.frame_boundary(log.as_ref());
        if let Some(log) = &log {
            log.waits.take(start, start);
            self.0.roll_call.take(&self.0, log, false);
        }
        self.0.pace.frame_began(start);
        let sequence = self.0.frames.next_sequence();
        let probe = self.0.probe.upgrade();
        let summary = Summary {
            sequence,
            number: number.unwrap_or(sequence),
            start,
            end: None,
            begin_thread: thread,
            end_thread: thread,
            // Relaxed: the number stands alone.
            budget: self.0.budget.load(Ordering::Relaxed),
            phase: None,
            guard: probe.is_some_and(|probe| probe.frame_guard()),
            // Relaxed: the flag stands alone.
            after_pause: self.0.paused.swap(false, Ordering::Relaxed),
            waited: Waited::default(),
        };
        self.0.frames.store(&summary);
        if let Some(flight) = &self.0.flight {
            flight.frame_began(&self.0.frames, &summary);
        }
        Frame {
            recorder: self.clone(),
            summary,
            phase: AtomicU64::new(NO_PHASE),
        }
    }

    fn frame_boundary(&self, log: Option<&ThreadLog>) -> (ThreadId, Ticks) {
        let now = self.0.clock.checked_now();
        log.map_or((ThreadId(0), now), |log| {
            log.end_sums();
            log.scheduling.start_afresh();
            (log.thread(), log.boundary(now))
        })
    }
}

impl Frame {
    /// The number given to [`Recorder::begin_frame_numbered`], or else the count of earlier frames.
    pub fn number(&self) -> u64 {
        self.summary.number
    }

    /// Names the part of the game that this frame belongs to, such as "loading". Budgets can differ
    /// by phase, and the flight recorder can leave a phase out.
    #[track_caller]
    pub fn set_phase(&self, phase: impl Into<Name>) {
        let site = self.recorder.site(phase.into(), Location::caller()).id();
        // Relaxed: it is read only by `drop`, which owns the frame.
        self.phase.store(site.0.into(), Ordering::Relaxed);
        self.recorder.0.frames.store(&Summary {
            phase: Some(site),
            ..self.summary
        });
    }

    /// Makes this the calling thread's frame, even once newer frames have begun.
    ///
    /// A render thread that finishes frame 9 while frame 10 is simulated enters frame 9.
    pub fn enter(&self) -> EnteredFrame {
        let way_back = self.recorder.engine_log().map(|log| {
            let outer = log.enter(self.summary.index(), self.recorder.now());
            (log, outer)
        });
        EnteredFrame { way_back }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        let shared = &self.recorder.0;
        let log = self.recorder.engine_log();
        let (end_thread, now) = self.recorder.frame_boundary(log.as_ref());
        let end = now.max(self.summary.start);
        let waited = (log.as_ref()).map(|log| log.waits.take(self.summary.start, end));
        if shared.frames.newest() == Some(self.summary.index()) {
            shared.pace.newest_frame_ended(end);
        }
        if let Some(log) = log
            && let Some(probe) = shared.probe.upgrade()
        {
            let backlog = MarkKind::Backlog(probe.backlog());
            log.mark_in(Some(self.summary.index()), backlog, end);
            let length = end - self.summary.start;
            shared
                .roll_call
                .take(shared, &log, length / 5 > self.summary.budget / 4);
        }
        let summary = Summary {
            end: Some(end),
            end_thread,
            waited: waited.unwrap_or_default(),
            phase: u32::try_from(*self.phase.get_mut()).ok().map(SiteId),
            ..self.summary
        };
        shared.frames.store(&summary);

        let frame = summary.to_frame(&shared.clock);
        shared.profilers.end_frame(&frame, end);
        if let Some(flight) = &shared.flight {
            flight.frame_ended(&summary);
        }
    }
}

impl Drop for EnteredFrame {
    fn drop(&mut self) {
        if let Some((log, outer)) = &self.way_back {
            log.leave(*outer);
        }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut frame = f.debug_struct("Frame");
        frame.field("number", &self.number());
        frame.finish_non_exhaustive()
    }
}

impl fmt::Debug for EnteredFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnteredFrame").finish_non_exhaustive()
    }
}
