//! How edges, ranges and forks are packed into a row. There may be one for each job, so they are
//! packed by hand.
//!
//! Word 0 is the time of writing. Word 1 has the kind in its low byte, and small fields above that.

use std::num::NonZeroU64;

use framewise_trace::format::{
    Awaitable, Awaited, Batch, BatchCut, Event, Fork, JobId, LibraryTask, Scheduled, ScopeId,
    ThreadId, WaitCall,
};

use super::rows::Words;
use crate::recorder::time::clock::{Clock, Ticks};

const SCHEDULED: u64 = 0;
const AWAITED: u64 = 1;
const BATCH: u64 = 2;
const FORK: u64 = 3;
const LIBRARY_TASK: u64 = 4;

/// The calls that are recorded as [`Awaited`], in the order of their declaration.
const CALLS: [WaitCall; 7] = [
    WaitCall::Complete,
    WaitCall::CompleteOnly,
    WaitCall::Wait,
    WaitCall::Scope,
    WaitCall::Join,
    WaitCall::Loop,
    WaitCall::Run,
];

/// What many jobs in a row have in common: their scope, and whether they may block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Company(u64);

impl Company {
    /// Differs from that of any job.
    pub(crate) const UNKNOWN: Company = Company(u64::MAX);

    /// These lie above a scope's id, which has 56 bits.
    const MAY_BLOCK: u64 = 1 << 56;
    const IN_GRAPH: u64 = 1 << 57;

    #[inline(always)]
    pub(crate) fn new(scope: Option<ScopeId>, may_block: bool) -> Self {
        let scope = scope.map_or(0, |scope| scope.0.get());
        if may_block {
            std::hint::cold_path();
            return Self(scope | Self::MAY_BLOCK);
        }
        Self(scope)
    }

    /// The same, for a node of a reusable graph.
    #[inline(always)]
    pub(crate) fn in_graph(self) -> Self {
        Self(self.0 | Self::IN_GRAPH)
    }
}

/// A moment in a `join`, and the count of its item's joins then.
#[derive(Clone, Copy)]
pub(crate) struct ForkMoment {
    pub(crate) time: Ticks,
    pub(crate) joins: Option<u32>,
}

#[inline(always)]
fn word(job: Option<JobId>) -> u64 {
    job.map_or(0, |job| job.0.get())
}

#[inline(always)]
pub(crate) fn scheduled(now: Ticks, job: JobId, of: Company, after: [Option<JobId>; 4]) -> Words {
    let [a, b, c, d] = after;
    let (job, after) = (job.0.get(), [word(a), word(b), word(c), word(d)]);
    [
        now, SCHEDULED, job, of.0, after[0], after[1], after[2], after[3],
    ]
}

pub(crate) fn awaited(now: Ticks, call: WaitCall, target: Awaitable) -> Words {
    let (job, scope) = match target {
        Awaitable::Scope(scope) => (0, scope.0.get()),
        Awaitable::Job(job) => (job.0.get(), 0),
        _ => (0, 0),
    };
    [now, AWAITED | (call as u64) << 8, job, scope, 0, 0, 0, 0]
}

#[inline(always)]
pub(crate) fn batch(start: Ticks, job: JobId, first: u64, count: u64, cut: BatchCut) -> Words {
    let (cut, size): (u64, u32) = match cut {
        BatchCut::Fixed(size) => (0, size),
        BatchCut::Tapered(size) => (1, size),
        BatchCut::Timed => (2, 0),
        _ => (3, 0),
    };
    let (kind, job) = (BATCH | cut << 8, job.0.get());
    [start, kind, job, first, count, size.into(), 0, 0]
}

pub(crate) fn fork(stolen: Option<JobId>, [offer, rejoin, end]: [ForkMoment; 3]) -> Words {
    let joins = |moment: ForkMoment| moment.joins.map_or(u64::MAX, u64::from);
    [
        end.time,
        FORK,
        word(stolen),
        offer.time,
        rejoin.time,
        joins(offer),
        joins(rejoin),
        joins(end),
    ]
}

pub(crate) fn library_task(now: Ticks, job: JobId, half: bool, joins: u32, splits: bool) -> Words {
    let (job, half, splits) = (job.0.get(), half.into(), splits.into());
    [now, LIBRARY_TASK, job, half, joins.into(), splits, 0, 0]
}

/// `None` for a row that says nothing.
pub(crate) fn to_event(words: Words, thread: ThreadId, clock: &Clock) -> Option<Event> {
    let [time, kind, job, a, b, c, d, e] = words;
    let id = |word| NonZeroU64::new(word).map(JobId);
    let (time, small) = (clock.nanos(time), (kind >> 8) as usize);
    Some(match kind & 0xFF {
        SCHEDULED => Event::Scheduled(Scheduled {
            thread,
            time,
            job: id(job)?,
            scope: NonZeroU64::new(a % Company::MAY_BLOCK).map(ScopeId),
            may_block: a & Company::MAY_BLOCK != 0,
            in_graph: a & Company::IN_GRAPH != 0,
            after: [b, c, d, e].map(id),
        }),
        AWAITED => Event::Awaited(Awaited {
            thread,
            time,
            call: *CALLS.get(small)?,
            target: match id(job) {
                Some(job) => Awaitable::Job(job),
                None => Awaitable::Scope(ScopeId(NonZeroU64::new(a)?)),
            },
        }),
        BATCH => Event::Batch(Batch {
            thread,
            start: time,
            job: id(job)?,
            first: a,
            count: b,
            cut: match small {
                0 => BatchCut::Fixed(c as u32),
                1 => BatchCut::Tapered(c as u32),
                2 => BatchCut::Timed,
                _ => BatchCut::Alone,
            },
        }),
        FORK => Event::Fork(Fork {
            thread,
            offered: clock.nanos(a),
            rejoined: clock.nanos(b),
            end: time,
            stolen: id(job),
            joins_by_offer: u32::try_from(c).ok(),
            joins_by_rejoin: d as u32,
            joins_by_end: e as u32,
        }),
        _ => Event::LibraryTask(LibraryTask {
            thread,
            time,
            job: id(job)?,
            half: a == 1,
            joins: b as u32,
            splits_further: c == 1,
        }),
    })
}
