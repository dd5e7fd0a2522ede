//! The kinds of cause, and what is said of one.

use std::fmt;
use std::ops::Range;

use super::Evidence;
use crate::analysis::{Call, EntryId};
use crate::format::{Nanos, SiteId, ThreadId};

/// Why a frame was late. `docs/explain.md` says how each is recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum CauseKind {
    /// A job on the path computed for longer than it usually does.
    SlowJob,
    /// There were many more items of a job than usual.
    MoreWork,
    /// The frame thread ran a background item that it was not waiting for.
    BackgroundOnFrameThread,
    /// Frame items stood ready while workers were inside long background items.
    WorkersInBackground,
    /// The frame completed a background handle instead of polling it.
    WaitedOnBackground,
    /// A frame job depended on a background job.
    BackgroundDependency,
    /// A job on the path was inside `blocking`.
    WaitedOnBlocking,
    /// A job on the path slept in the kernel without `blocking`.
    UndeclaredBlocking,
    /// The OS gave the core to something else.
    Preempted,
    /// Scheduling had to make room.
    RingFull,
    /// The frame waited for something outside the scheduler: a marked wait, or a signal.
    ExternalWait,
    /// The frame thread spent the time in its own code.
    OutsideJobs,
    /// A job stood ready while jobs that blocked or waited held all of `max_threads`.
    OutOfThreads,
    /// A job panicked.
    Panic,
    /// A job or timer touched fresh memory, or pages that had to be read in.
    PageFaults,
    /// A job or timer read or wrote much, in the kernel or waiting for the disk.
    FileIo,
    /// A job or timer was in the kernel for some other reason.
    Kernel,
    /// A job or timer waited for a lock that another job or thread held.
    LockHeld,
    /// A parallel job's items took turns on a lock.
    LockConvoy,
    /// One of a job's many items or elements took the time.
    Straggler,
    /// A job or timer slept while threads outside the scheduler computed for it.
    WaitedOnThreads,
    /// A job or timer wrote a flood of log lines.
    Logging,
    /// A job or timer has slowed little by little since the trace began.
    Trend,
}

impl CauseKind {
    /// Every kind.
    pub const ALL: &[CauseKind] = &[
        Self::SlowJob,
        Self::MoreWork,
        Self::BackgroundOnFrameThread,
        Self::WorkersInBackground,
        Self::WaitedOnBackground,
        Self::BackgroundDependency,
        Self::WaitedOnBlocking,
        Self::UndeclaredBlocking,
        Self::Preempted,
        Self::RingFull,
        Self::ExternalWait,
        Self::OutsideJobs,
        Self::OutOfThreads,
        Self::Panic,
        Self::PageFaults,
        Self::FileIo,
        Self::Kernel,
        Self::LockHeld,
        Self::LockConvoy,
        Self::Straggler,
        Self::WaitedOnThreads,
        Self::Logging,
        Self::Trend,
    ];

    /// Its name in JSON and in the manual, such as `slow-job`.
    pub fn key(self) -> &'static str {
        match self {
            Self::SlowJob => "slow-job",
            Self::MoreWork => "more-work",
            Self::BackgroundOnFrameThread => "background-on-frame-thread",
            Self::WorkersInBackground => "workers-in-background",
            Self::WaitedOnBackground => "waited-on-background",
            Self::BackgroundDependency => "background-dependency",
            Self::WaitedOnBlocking => "waited-on-blocking",
            Self::UndeclaredBlocking => "undeclared-blocking",
            Self::Preempted => "preempted",
            Self::RingFull => "ring-full",
            Self::ExternalWait => "external-wait",
            Self::OutsideJobs => "outside-jobs",
            Self::OutOfThreads => "out-of-threads",
            Self::Panic => "panic",
            Self::PageFaults => "page-faults",
            Self::FileIo => "file-io",
            Self::Kernel => "kernel",
            Self::LockHeld => "lock-held",
            Self::LockConvoy => "lock-convoy",
            Self::Straggler => "straggler",
            Self::WaitedOnThreads => "waited-on-threads",
            Self::Logging => "logging",
            Self::Trend => "trend",
        }
    }
}

impl fmt::Display for CauseKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.key())
    }
}

/// One reason why a frame took longer than ordinary ones.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cause {
    /// What kind of reason it is.
    pub kind: CauseKind,
    /// The job to blame. Outside jobs it is the timer, and for `external-wait` the wait.
    pub job: Option<String>,
    /// Where that job was scheduled, or that timer started.
    pub site: Option<SiteId>,
    /// The time that it added to the frame.
    pub time: Nanos,
    /// Where to look: the longest stretch of it.
    pub span: Moment,
    /// What happened, with the place in the source.
    pub sentence: String,
    /// What to do about it.
    pub remedy: String,
    /// Where exactly it lay, and the figures of its mechanism.
    pub evidence: Evidence,
    /// Its most telling stack, innermost first. Only a frame's first cause has one, and only if
    /// stacks were sampled.
    pub stack: Vec<Call>,
    /// The engine's own line in that stack, and what it called.
    pub stack_sentence: Option<String>,
}

impl Cause {
    /// Its sentence, its stack's if it has one, and its remedy.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let lines = [
            Some(&self.sentence),
            self.stack_sentence.as_ref(),
            Some(&self.remedy),
        ];
        lines.into_iter().flatten().map(String::as_str)
    }
}

/// Some time on one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moment {
    /// The thread.
    pub thread: ThreadId,
    /// The time.
    pub time: Range<Nanos>,
    /// The item or span there, unless the thread was in the engine's own code.
    pub entry: Option<EntryId>,
}
