//! Jobs that stepped aside and can continue, waiting for a seat (W4).
//!
//! Whoever ends a job's wait puts it in line there and then, before taking anything new. So the job
//! is ahead of new ones from that moment, however long its own thread takes to wake.

use crossbeam_utils::CachePadded;

use super::Pool;
use super::census::Crew;
use super::ready::Hints;
use super::seat::{HeldSeat, SeatKind};
use super::sleepers::Interest;
use crate::jobs::route::Runner;
use crate::jobs::state::Tier;
use crate::lockfree::Fifo;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::{handshake, handshake_after_rmw};

/// Where a thread waits for a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Line {
    /// A thread of the pool with a frame job somewhere on its stack.
    Frame,
    /// One with only background jobs. It needs a place under T5 too.
    Background,
    /// An outside thread.
    Helper,
    /// An idle thread.
    Idle,
}

impl Line {
    pub(crate) const ALL: [Line; 4] = [Line::Frame, Line::Background, Line::Helper, Line::Idle];
}

pub(super) struct Continuers {
    lines: [Fifo; 4],
    /// Raised after a push and lowered before a pop, so a pop never finds its line empty.
    lengths: CachePadded<[AtomicU32; 4]>,
}

impl Continuers {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            lines: std::array::from_fn(|_| Fifo::new(threads)),
            lengths: CachePadded::default(),
        }
    }

    #[inline]
    fn any(&self, line: Line) -> bool {
        // Relaxed: a caller that must not miss one has passed a handshake.
        self.lengths[line as usize].load(Relaxed) != 0
    }

    fn pop(&self, line: Line) -> Option<u32> {
        // Acquire: pairs with the increment in `join_line`, so that the push is visible.
        self.lengths[line as usize]
            .fetch_update(Acquire, Relaxed, |n| n.checked_sub(1))
            .ok()?;
        // It can miss only while a line of more threads than it has room for is growing.
        let popped = std::iter::repeat_with(|| self.lines[line as usize].pop())
            .flatten()
            .next();
        popped.map(|index| index as u32)
    }
}

/// A thread that was taken from a line, and must be given a seat.
#[must_use]
pub(crate) struct Continuer {
    index: u32,
    line: Line,
}

/// A worker that was called from its rest, and must be given a seat.
#[must_use]
pub(crate) struct CalledWorker(u32);

impl Pool {
    #[inline(always)]
    pub(crate) fn has_continuer(&self, line: Line) -> bool {
        self.continuers.any(line)
    }

    #[inline(always)]
    pub(crate) fn has_any_continuer(&self) -> bool {
        self.has_continuer(Line::Frame)
            | self.has_continuer(Line::Background)
            | self.has_continuer(Line::Helper)
    }

    /// Puts thread `me` in `line`, because it can continue.
    pub(crate) fn stand_in_line(&self, me: u32, line: Line) {
        self.sleepers.mark_in_line(me);
        self.join_line(me, line);
    }

    pub(super) fn join_line(&self, index: u32, line: Line) {
        self.continuers.lines[line as usize].push(u64::from(index), |_| true, || usize::MAX / 2);
        // SeqCst: releases the push, and is the write of the handshake with whoever vacates a seat.
        self.continuers.lengths[line as usize].fetch_add(1, SeqCst);
        handshake_after_rmw();
        match line {
            Line::Helper => self.fill_helper_seats(),
            Line::Idle => self.serve_line(Line::Idle, SeatKind::Idle),
            Line::Background => self.fill_worker_seats(),
            Line::Frame => {
                self.hints.raise(Hints::CONTINUER);
                self.fill_worker_seats();
            }
        }
    }

    /// Takes the first thread in `line`, with a background place if it needs one.
    #[inline(always)]
    pub(crate) fn next_continuer(&self, line: Line) -> Option<Continuer> {
        self.continuers
            .any(line)
            .then(|| self.pop_continuer(line))
            .flatten()
    }

    fn pop_continuer(&self, line: Line) -> Option<Continuer> {
        if line == Line::Background && !self.background.try_take_place_to_continue() {
            return None;
        }
        let index = self.continuers.pop(line);
        if index.is_none() && line == Line::Background {
            self.background.free_place();
            self.offer_background_place();
        }
        index.map(|index| Continuer { index, line })
    }

    pub(crate) fn seat_continuer(&self, continuer: Continuer, seat: HeldSeat<'_>) {
        self.count_back(continuer.line);
        self.sleepers.grant(continuer.index, seat);
    }

    /// Counts a thread as aside. This comes before anyone can put it in `line`, whose server
    /// counts it back.
    pub(crate) fn count_aside(&self, line: Line) {
        match line {
            // With no helper seat to show it, a shutdown must still know of this job.
            Line::Helper => _ = self.busy.enter(Crew::Ordinary),
            Line::Idle => self.threads.census.step_aside(Crew::Idle),
            _ => self.threads.census.step_aside(Crew::Ordinary),
        }
    }

    /// Ends a thread's time aside. A seat is held for it.
    pub(crate) fn count_back(&self, line: Line) {
        match line {
            // Vacating that seat will rouse a shutdown that is waiting.
            Line::Helper => _ = self.busy.leave(Crew::Ordinary),
            Line::Idle => self.threads.census.come_back(Crew::Idle),
            _ => self.threads.census.come_back(Crew::Ordinary),
        }
    }

    /// Leaves `seat` vacant, and offers it to whoever needs one.
    #[inline]
    pub(crate) fn vacate(&self, kind: SeatKind, seat: HeldSeat<'_>) {
        self.seats.vacate(kind, seat);
        match kind {
            SeatKind::Helper => self.fill_helper_seats(),
            SeatKind::Idle => {
                self.serve_line(Line::Idle, kind);
                self.wake_for_ready_background();
            }
            SeatKind::Worker => {
                self.fill_worker_seats();
                self.wake_for_all_ready(1);
            }
        }
    }

    /// Picks a resting worker to take over from the calling stand-in, if every seat then still has
    /// a thread. The user may have pinned the workers to their cores, but not the stand-ins.
    pub(crate) fn call_worker_back(&self) -> Option<CalledWorker> {
        let is_spare =
            self.sleepers.any(Interest::OwnSeat) && self.has_spare_thread(Crew::Ordinary);
        is_spare
            .then(|| self.sleepers.call_worker())
            .flatten()
            .map(CalledWorker)
    }

    /// It wakes as a searcher, like any thread that is roused for work.
    pub(crate) fn seat_worker(&self, worker: CalledWorker, seat: HeldSeat<'_>) {
        self.start_searching();
        self.sleepers.grant(worker.0, seat);
    }

    /// Gives vacant worker seats to jobs that can continue. The caller has passed a handshake.
    pub(crate) fn fill_worker_seats(&self) {
        while let Some(line) = self.line_to_serve() {
            let Some(seat) = self.seats.take(SeatKind::Worker, 0) else {
                break;
            };
            match self.next_continuer(line) {
                Some(continuer) => self.seat_continuer(continuer, seat),
                None => {
                    self.seats.vacate(SeatKind::Worker, seat);
                    self.wake_for_all_ready(1);
                }
            }
        }
        if self.continuers.any(Line::Frame) || self.continuers.any(Line::Background) {
            self.rouse_all(Interest::Continuers);
        }
    }

    fn line_to_serve(&self) -> Option<Line> {
        if self.continuers.any(Line::Frame) {
            return Some(Line::Frame);
        }
        if !self.continuers.any(Line::Background) || !self.background.has_place() {
            return None;
        }
        // A free thread takes the frame items first, and passes the seat on when they are gone or
        // the share is due.
        let vacant = self.seats.vacancies(SeatKind::Worker);
        if vacant > 0
            && self.threads.census.now().available(Crew::Ordinary) + vacant > self.limits.workers
            && self.has_ready(Tier::Frame, Runner::Any)
        {
            self.wake_for(Tier::Frame, 1);
            return None;
        }
        Some(Line::Background)
    }

    /// The same for helper seats. One that is left over is offered to a thread that has work.
    #[inline]
    fn fill_helper_seats(&self) {
        if self.continuers.any(Line::Helper) {
            self.serve_line(Line::Helper, SeatKind::Helper);
        }
        self.offer_helper_seat();
    }

    #[cold]
    fn serve_line(&self, line: Line, kind: SeatKind) {
        let mut has_vacated = false;
        while self.continuers.any(line) {
            let Some(seat) = self.seats.take(kind, 0) else {
                return self.rouse_all(Interest::Continuers);
            };
            match self.next_continuer(line) {
                Some(continuer) => self.seat_continuer(continuer, seat),
                None => {
                    self.seats.vacate(kind, seat);
                    has_vacated = true;
                }
            }
        }
        // An item may have come while the seat was taken, and so have woken nobody.
        if has_vacated && kind == SeatKind::Idle {
            self.wake_for_ready_background();
        }
    }

    /// Tells whoever could use it that a background place, or a thread for one, has come free.
    pub(crate) fn offer_background_place(&self) {
        handshake();
        self.fill_worker_seats();
        self.wake_for_ready_background();
    }

    /// The caller has passed a handshake.
    pub(super) fn wake_for_ready_background(&self) {
        if self.has_ready(Tier::Background, Runner::Any) {
            self.wake_for(Tier::Background, 1);
        }
    }
}
