//! Records what a replay needs: every dependency, each batch's range and the shape of forks.

use std::cell::Cell;
use std::ops::Range;

use framewise_trace::format::{Awaitable, BatchCut, JobId, WaitCall};

use super::thread_log::Writer;
use crate::recorder::storage::structure::{self, Company, ForkMoment};
use crate::recorder::storage::track::Track;
use crate::recorder::time::clock::Ticks;

/// Reading the clock costs more than all the rest of an edge. So once this many jobs in a row have
/// been scheduled within `BURST_GAP` of each other, only one in `DATED_EVERY` reads it.
const BURST_AFTER: u32 = 16;
const BURST_GAP: Ticks = 4_000;
const DATED_EVERY: u32 = 8;

/// A shorter `join` is not worth sharing, and a loop of them would flood the ring.
const SHORTEST_FORK: Ticks = 10_000;

/// What a thread remembers of the jobs that it has scheduled.
pub(super) struct Scheduling {
    company: Cell<Company>,
    burst: Cell<u32>,
}

impl Scheduling {
    pub(super) fn new() -> Self {
        Self {
            company: Cell::new(Company::UNKNOWN),
            burst: Cell::new(0),
        }
    }

    /// At the edge of a frame, so that the frame's events stand alone.
    pub(super) fn start_afresh(&self) {
        self.company.set(Company::UNKNOWN);
        self.burst.set(0);
    }
}

impl Writer {
    /// For a job with no dependencies, at the latest time. Its item will say that time, and by whom
    /// it was scheduled.
    #[inline(always)]
    pub(crate) fn schedule_ready(&self, job: JobId, company: Company) {
        if self.scheduling.company.get() != company {
            self.change_company(job, company);
        }
    }

    #[cold]
    #[inline(never)]
    fn change_company(&self, job: JobId, company: Company) {
        self.scheduling.company.set(company);
        let row = structure::scheduled(self.latest(), job, company, [None; 4]);
        self.ring(Track::Graph).push(&row);
    }

    /// For a job with at least one dependency. Call it again for more than four.
    #[inline(always)]
    pub(crate) fn schedule_after(&self, job: JobId, company: Company, after: [Option<JobId>; 4]) {
        let burst = self.scheduling.burst.get().wrapping_add(1);
        self.scheduling.burst.set(burst);
        if burst < BURST_AFTER || burst.is_multiple_of(DATED_EVERY) {
            self.date_scheduling();
        }
        let row = structure::scheduled(self.latest(), job, company, after);
        self.ring(Track::Graph).push(&row);
    }

    /// For a node of a reusable graph whose turn has come. Call it again for more than four.
    #[inline(always)]
    pub(crate) fn node_after(&self, job: JobId, company: Company, after: [Option<JobId>; 4]) {
        let row = structure::scheduled(self.latest(), job, company.in_graph(), after);
        self.ring(Track::Graph).push(&row);
    }

    #[inline(never)]
    fn date_scheduling(&self) {
        let before = self.latest();
        if self.now() - before > BURST_GAP {
            self.scheduling.burst.set(0);
        }
    }

    pub(crate) fn awaited(&self, call: WaitCall, target: Awaitable) {
        self.scheduling.burst.set(0);
        let row = structure::awaited(self.now(), call, target);
        self.ring(Track::Graph).push(&row);
    }

    /// For the item that began at `start`.
    #[inline(always)]
    pub(crate) fn batch(&self, start: Ticks, job: JobId, range: &Range<usize>, cut: BatchCut) {
        let (first, count) = (range.start as u64, range.len() as u64);
        let row = structure::batch(start, job, first, count, cut);
        self.ring(Track::Batches).push(&row);
    }

    /// For a `join` that ends now, after `joins` in its item.
    pub(crate) fn fork(&self, stolen: Option<JobId>, [offer, rejoin]: [ForkMoment; 2], joins: u32) {
        let (time, joins) = (self.now(), Some(joins));
        if stolen.is_some() || time.saturating_sub(offer.time) >= SHORTEST_FORK {
            let row = structure::fork(stolen, [offer, rejoin, ForkMoment { time, joins }]);
            self.ring(Track::Forks).push(&row);
        }
    }

    /// For an item that has just ended.
    pub(crate) fn library_task(&self, job: JobId, half: bool, joins: u32, splits_further: bool) {
        let row = structure::library_task(self.latest(), job, half, joins, splits_further);
        self.ring(Track::Batches).push(&row);
    }
}
