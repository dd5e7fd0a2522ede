//! The events that say how work hangs together, so that it can be replayed on other threads.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::{JobId, Nanos, ThreadId, WaitCall};

/// Names one scope for the whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScopeId(pub NonZeroU64);

/// A job was scheduled, or a handle made that stands for several. Several of these for one job add
/// up.
///
/// A job with no dependencies has one only if it is its thread's first such job since a frame began
/// or ended there, or differs from the one before in `scope` or `may_block`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scheduled {
    /// The thread that scheduled it.
    pub thread: ThreadId,
    /// When. In a long burst only every eighth reads the clock, and the others repeat its time.
    pub time: Nanos,
    /// The job.
    pub job: JobId,
    /// The scope that waits for it.
    pub scope: Option<ScopeId>,
    /// Whether it is left to the workers.
    pub may_block: bool,
    /// Whether it is a node of a reusable graph. Then nobody scheduled it, and `thread` and `time`
    /// are those of its turn.
    pub in_graph: bool,
    /// What it depends on, finished or not. More than four are gathered in handles of their own.
    pub after: [Option<JobId>; 4],
}

/// A thread came to the end of a scope, or asked to wait for a job that had finished already. With
/// other threads or other timings it might have had to wait.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Awaited {
    /// The thread.
    pub thread: ThreadId,
    /// When.
    pub time: Nanos,
    /// The call.
    pub call: WaitCall,
    /// What for.
    pub target: Awaitable,
}

/// What a thread can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Awaitable {
    /// A job, a signal, or a handle that stands for several.
    Job(JobId),
    /// All the jobs of a scope.
    Scope(ScopeId),
}

/// The indices that one item of a parallel job ran.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// The item's thread.
    pub thread: ThreadId,
    /// The item's start.
    pub start: Nanos,
    /// Its job.
    pub job: JobId,
    /// The first index.
    pub first: u64,
    /// How many indices.
    pub count: u64,
    /// How the job was being cut.
    pub cut: BatchCut,
}

/// How a parallel job is cut into batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BatchCut {
    /// This many indices each.
    Fixed(u32),
    /// A share of what remains, but at least this many.
    Tapered(u32),
    /// By time, under the frame guard.
    Timed,
    /// Not at all: its caller ran it alone, as it was short or there were no workers.
    Alone,
}

/// A `join` that took 10 µs or more, and whose second half was put on offer. Only the few largest
/// of a recursion are. The rest show in the counts of joins, which run from the start of the item.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    /// The thread that called it.
    pub thread: ThreadId,
    /// When the second half was put on offer.
    pub offered: Nanos,
    /// When the first half ended.
    pub rejoined: Nanos,
    /// When both had.
    pub end: Nanos,
    /// The second half's job, if another thread took it.
    pub stolen: Option<JobId>,
    /// The joins whose first half had ended by `offered`; `None` if this one had begun earlier.
    pub joins_by_offer: Option<u32>,
    /// The same by `rejoined`, this one among them.
    pub joins_by_rejoin: u32,
    /// The same by `end`.
    pub joins_by_end: u32,
}

/// Says that an item was a task of a library with queues of its own, such as rayon.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LibraryTask {
    /// The item's thread.
    pub thread: ThreadId,
    /// A time at the item's end.
    pub time: Nanos,
    /// Its job.
    pub job: JobId,
    /// Whether it was a half of a join, or the first join of a recursion.
    pub half: bool,
    /// The joins that it made, on its own thread.
    pub joins: u32,
    /// Whether those were an iterator's, which splits further for more threads.
    pub splits_further: bool,
}
