//! The event model.
//!
//! A record's fields are fixed by the format version, so the structs can be built by anyone.
//! New facts arrive as new variants, which older readers skip.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::measures::{
    KernelWork, LockWait, Memory, Module, OtherThread, SlowElements, Stack, Transfers,
};
use super::structure::{Awaited, Batch, Fork, LibraryTask, Scheduled};

/// Nanoseconds. As a moment, they count from the start of the recorder.
pub type Nanos = u64;

/// Names one job for the whole run. The batches of a parallel job share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobId(pub NonZeroU64);

/// Refers to a [`Site`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SiteId(pub u32);

/// Refers to a [`Thread`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ThreadId(pub u32);

/// Counts frames from 0 in the order they began, whatever numbers the engine gave them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FrameIndex(pub u32);

/// One record of a trace. Records may come in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// Defines a name.
    Site(Site),
    /// Defines a thread.
    Thread(Thread),
    /// One of the engine's own keys. A later value replaces an earlier one.
    Key(Key),
    /// A frame.
    Frame(Frame),
    /// A plain job, or one batch of a parallel job.
    Item(Item),
    /// Time that a thread spent on something other than running an item.
    Span(Span),
    /// Something that happened at one moment.
    Mark(Mark),
    /// A counter's value.
    Counter(Counter),
    /// A log line.
    Log(Log),
    /// A thread's use of the processor so far.
    Usage(Usage),
    /// Events that were overwritten or dropped.
    Lost(Lost),
    /// A job that had not started when the trace ended.
    Pending(Pending),
    /// The end of the recording. A stream that was killed has none.
    End(End),
    /// Says that a loss was of one kind of detail, and so cuts no frame.
    LostOnly(LostOnly),
    /// What ended the process.
    Crash(Crash),
    /// The file in which a rotated stream goes on.
    NextFile(NextFile),
    /// Page faults, time in the kernel and time without a core.
    KernelWork(KernelWork),
    /// Reads and writes.
    Transfers(Transfers),
    /// The process's memory.
    Memory(Memory),
    /// Processor time used beside the scheduler.
    OtherThread(OtherThread),
    /// A wait for a lock.
    LockWait(LockWait),
    /// A loop's stragglers.
    SlowElements(SlowElements),
    /// Defines a module.
    Module(Module),
    /// A sample of a stack.
    Stack(Stack),
    /// How a frame was paced.
    Pacing(Pacing),
    /// A job's dependencies and its scope.
    Scheduled(Scheduled),
    /// The end of a scope, or a wait that was over before it began.
    Awaited(Awaited),
    /// A batch's range.
    Batch(Batch),
    /// One of the largest joins of a recursion.
    Fork(Fork),
    /// An item that rayon forked or ran.
    LibraryTask(LibraryTask),
}

impl Event {
    /// Whether it had not ended when the trace did.
    pub fn is_open(&self) -> bool {
        match self {
            Event::Frame(frame) => frame.end.is_none(),
            Event::Item(item) => item.end.is_none(),
            Event::Span(span) => span.end.is_none(),
            _ => false,
        }
    }

    /// When it began and ended; for one that is still open, when it began. It is `None` for what
    /// describes the trace rather than a stretch of it, such as a name or a loss.
    pub fn period(&self) -> Option<(Nanos, Nanos)> {
        super::chunk::period(self)
    }
}

/// A name, with the place in the engine's source that used it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// What other events call it.
    pub id: SiteId,
    /// The name of a job, timer, counter or phase. Several sites may have one name.
    pub name: String,
    /// The source file.
    pub file: String,
    /// The line in it.
    pub line: u32,
}

/// A thread that recorded something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// What other events call it.
    pub id: ThreadId,
    /// Its name.
    pub name: String,
    /// Why it exists.
    pub role: ThreadRole,
}

/// Why a thread exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ThreadRole {
    /// The engine owns it.
    Outside,
    /// The scheduler started it with a worker seat.
    Worker,
    /// The scheduler started it to take the seat of a job that stepped aside.
    StandIn,
    /// It runs background items at the lowest OS priority.
    IdleWorker,
}

/// One of the engine's own facts about the run, such as the build or the map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    /// What the fact is.
    pub key: String,
    /// Its value.
    pub value: String,
}

/// A frame. Frames may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// What other events call it.
    pub index: FrameIndex,
    /// What the engine calls it.
    pub number: u64,
    /// When it began.
    pub start: Nanos,
    /// When it ended; `None` if it was still open.
    pub end: Option<Nanos>,
    /// The thread that began it.
    pub begin_thread: ThreadId,
    /// The thread that ended it; the one that began it while it is open.
    pub end_thread: ThreadId,
    /// How long it may take.
    pub budget: Nanos,
    /// Its phase, such as "loading".
    pub phase: Option<SiteId>,
    /// Whether the frame guard was on.
    pub guard: bool,
}

/// How a frame was paced, if the engine said. It is kept as long as the [`Frame`] is, so it holds
/// for a frame whose spans are lost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pacing {
    /// The frame.
    pub frame: FrameIndex,
    /// When it began.
    pub start: Nanos,
    /// The time in it that the thread that ended it spent in pacing waits.
    pub waited: Nanos,
    /// Whether frames had paused before it, so that it was not due.
    pub after_pause: bool,
}

/// How urgent a job is. The first three make up the frame tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Priority {
    /// Offered 4 of every 8 frame turns.
    High,
    /// Offered 3 of every 8 frame turns.
    Normal,
    /// Offered 1 of every 8 frame turns.
    Low,
    /// Runs when no frame item is ready, and as the fairness share.
    Background,
}

/// A plain job, or one batch of a parallel job.
///
/// The items and spans of one thread nest: any two are apart, or one holds the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The thread that ran it.
    pub thread: ThreadId,
    /// Its job.
    pub job: JobId,
    /// The job's name, and where it was scheduled.
    pub site: SiteId,
    /// The engine's tag.
    pub tag: Option<u64>,
    /// The job's priority.
    pub priority: Priority,
    /// The seat that it started on; `None` if an outside thread ran its own work with no seat.
    pub seat: Option<u16>,
    /// When its job became ready.
    pub ready: Nanos,
    /// When it started.
    pub start: Nanos,
    /// When it ended; `None` if it was still running.
    pub end: Option<Nanos>,
    /// Where the seat found it.
    pub source: Source,
    /// Whether it was taken as the fairness share.
    pub share: bool,
    /// The seat's debt just before it was taken, from 0 to 64.
    pub debt: u8,
    /// Whether it is a batch of a parallel job.
    pub batch: bool,
    /// Whether it panicked.
    pub panicked: bool,
    /// The frame that scheduled it, which is the frame it belongs to.
    pub frame: Option<FrameIndex>,
    /// The frame that was current on its thread when it started.
    pub ran_in: Option<FrameIndex>,
    /// What made it ready.
    pub released_by: Release,
}

/// Where a seat found an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Source {
    /// On its own deque.
    Own,
    /// On the shared queue.
    Shared,
    /// On the deque of this seat.
    Stolen(u16),
    /// Nowhere: the thread was waiting for this very job, and ran it.
    Claimed,
}

/// What made a job ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Release {
    /// This outside thread scheduled it with nothing left to wait for, or set its signal.
    Thread(ThreadId),
    /// This job scheduled it with nothing left to wait for, or set its signal.
    Parent(JobId),
    /// This job was the last of its dependencies to finish. A combined handle is looked through.
    Dependency(JobId),
}

/// Time that a thread spent on something other than running an item.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The thread.
    pub thread: ThreadId,
    /// When it started.
    pub start: Nanos,
    /// When it ended; `None` if it was still open.
    pub end: Option<Nanos>,
    /// The frame that it belongs to.
    pub frame: Option<FrameIndex>,
    /// What the thread was doing.
    pub kind: SpanKind,
}

/// What a thread was doing during a [`Span`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SpanKind {
    /// Waiting for jobs. The items that it ran meanwhile, and its parks, nest inside.
    Wait(Wait),
    /// Asleep in the scheduler: for lack of work, or inside a wait.
    Park,
    /// Inside `blocking`.
    Blocking,
    /// Able to continue after a wait or `blocking`, and waiting to be handed a seat.
    SeatWait,
    /// Scheduling found every job slot in use, and ran jobs to free one. They nest inside.
    MakeRoom,
    /// A `checkpoint` that found frame items waiting. They nest inside.
    Checkpoint,
    /// One of the engine's timers. Timers need not nest with anything.
    Timer(SiteId),
    /// The engine marked a wait for something outside, such as vsync. It need not nest either.
    External(SiteId),
    /// The same, for a wait that only keeps the frame rate down.
    Pacing(SiteId),
}

/// A wait for jobs. One that is over before it starts is not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// The call that waited.
    pub call: WaitCall,
    /// The awaited job; `None` for a scope or a shutdown.
    pub target: Option<JobId>,
    /// Its name.
    pub target_site: Option<SiteId>,
    /// Its priority.
    pub priority: Priority,
    /// The job whose end ended the wait, where known. A combined handle is looked through.
    pub ended_by: Option<JobId>,
}

/// The call behind a [`Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum WaitCall {
    /// `complete`, or taking a task's value.
    Complete,
    /// `complete_only`.
    CompleteOnly,
    /// `wait`.
    Wait,
    /// The end of a `scope`.
    Scope,
    /// A `join` whose second half was stolen.
    Join,
    /// A parallel loop or reduction.
    Loop,
    /// `run`, waiting for its turn at declared data.
    Run,
    /// A `Deferred` finishing stalled work on its caller.
    Deferred,
    /// A shutdown draining the queues.
    Shutdown,
}

/// Something that happened at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// The thread that it happened on.
    pub thread: ThreadId,
    /// When.
    pub time: Nanos,
    /// The frame that it belongs to.
    pub frame: Option<FrameIndex>,
    /// What happened.
    pub kind: MarkKind,
}

/// What happened at a [`Mark`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MarkKind {
    /// The thread entered the mark's frame, which another thread may have begun.
    FrameEntered,
    /// The thread gave this seat to another.
    SeatGiven(u16),
    /// The thread was handed this seat.
    SeatTaken(u16),
    /// Every job slot was in use, and a job of this name overflowed to the heap.
    Overflow(SiteId),
    /// A job failed.
    Failed(JobId, SiteId, Failure),
    /// Someone asked to cancel this job.
    CancelAsked(JobId, SiteId),
    /// This signal was set.
    SignalSet(JobId, SiteId),
    /// A `Deferred` handed over the result of this job.
    DeferredReady(JobId, SiteId),
    /// The backlog was this many items.
    Backlog(u32),
    /// This job became ready in the mailbox of this name, for only this thread to run.
    Posted(JobId, SiteId, ThreadId),
}

/// Why a job failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Failure {
    /// It panicked.
    Panicked,
    /// It was skipped because something that it depends on failed.
    DependencyFailed,
    /// It was cancelled, or was a signal dropped unset.
    Cancelled,
    /// A wait for it could never have ended.
    Deadlock,
}

/// A value of one of the engine's counters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// The thread that gave it.
    pub thread: ThreadId,
    /// When.
    pub time: Nanos,
    /// The frame that it belongs to.
    pub frame: Option<FrameIndex>,
    /// The counter's name.
    pub site: SiteId,
    /// What it counts.
    pub unit: Unit,
    /// Whether `value` adds to the frame's total, rather than setting a level.
    pub adds: bool,
    /// The amount. It may be negative or not a number.
    pub value: f64,
}

/// What a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Unit {
    /// Things.
    Count,
    /// Bytes.
    Bytes,
    /// Nanoseconds.
    Nanoseconds,
    /// Hundredths of a whole.
    Percent,
}

/// A log line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// The thread that wrote it.
    pub thread: ThreadId,
    /// When.
    pub time: Nanos,
    /// The frame that it belongs to.
    pub frame: Option<FrameIndex>,
    /// The job that wrote it, and that job's name.
    pub job: Option<(JobId, SiteId)>,
    /// How serious it is.
    pub level: Level,
    /// The text.
    pub message: String,
}

/// How serious a log line is. The most serious sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Level {
    /// Something failed.
    Error,
    /// Something may be wrong.
    Warn,
    /// Ordinary news.
    Info,
    /// Detail for developers.
    Debug,
    /// The finest detail.
    Trace,
}

impl Level {
    /// Its name in lower case.
    pub fn key(self) -> &'static str {
        match self {
            Level::Error => "error",
            Level::Warn => "warn",
            Level::Info => "info",
            Level::Debug => "debug",
            Level::Trace => "trace",
        }
    }
}

/// A thread's running totals, from the OS. A platform that has none records none.
///
/// A sample is taken as an item, span or frame starts or ends, if the thread's last one is old.
/// So two samples closely bracket anything long, and short items pay nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The thread.
    pub thread: ThreadId,
    /// When.
    pub time: Nanos,
    /// The time that it has spent on a core.
    pub cpu: Nanos,
    /// Its context switches, where the platform counts them.
    pub switches: Option<Switches>,
}

/// How often a thread has left its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    /// To sleep.
    pub voluntary: u64,
    /// Because the OS took the core.
    pub involuntary: u64,
}

/// Events that were overwritten or dropped. A frame that overlaps `from..to` is cut, unless a
/// [`LostOnly`] narrows the loss.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lost {
    /// Whose ring lost them; `None` for frame summaries, whose loss cuts no other frame.
    pub thread: Option<ThreadId>,
    /// Exactly how many.
    pub count: u64,
    /// None of them was written before this.
    pub from: Nanos,
    /// None of them was written after this.
    pub to: Nanos,
}

/// Narrows a [`Lost`], which the trace holds as well, to one kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LostOnly {
    /// A copy of the loss.
    pub lost: Lost,
    /// What all of the lost events were.
    pub detail: Detail,
}

/// A kind of event without which a frame can still be explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Detail {
    /// The engine's timers. External waits are not among them.
    Timers,
    /// The values of counters.
    Counters,
    /// Log lines.
    Logs,
    /// Samples of a thread's processor time.
    Usage,
    /// Dependencies, ranges and forks, which only a replay needs.
    Structure,
}

/// A job that had not started when the trace ended.
///
/// A file holds one with very many dependencies as several, each with a part of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// The job.
    pub job: JobId,
    /// Its name.
    pub site: SiteId,
    /// Its priority.
    pub priority: Priority,
    /// When it became ready; `None` if it had not, or if it is a signal.
    pub ready: Option<Nanos>,
    /// The unfinished jobs that it depends on.
    pub waits_for: Vec<JobId>,
}

/// The end of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// When. Whatever is open lasted at least until then.
    pub time: Nanos,
    /// Why the trace was saved.
    pub reason: SaveReason,
}

/// Why a trace was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SaveReason {
    /// The engine asked, or a stream reached its end.
    Requested,
    /// This frame was late.
    LateFrame(FrameIndex),
    /// For the set time, this frame had not ended, or had ended and had no successor.
    Stalled(FrameIndex),
    /// A thread panicked.
    Panic,
    /// The process crashed. A [`Crash`] says how.
    Crash,
    /// The process exited in the middle of a frame or a job.
    Exit,
    /// A stream reached its size, and goes on in the [`NextFile`].
    Rotated,
}

/// What ended the process, at the time of the trace's [`End`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crash {
    /// The thread that it happened on; `None` if that thread had recorded nothing.
    pub thread: Option<ThreadId>,
    /// In words, such as "a segmentation fault at address 0x10".
    pub cause: String,
}

/// The file in which a rotated stream goes on. It exists by the time that this can be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextFile {
    /// Its name, in the same folder.
    pub name: String,
}
