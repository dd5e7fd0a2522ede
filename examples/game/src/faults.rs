//! Faults that can be planted from the command line.
//!
//! To add one, give it a variant and a row of [`TABLE`], and ask [`strike`] where it would happen.

use std::hint::black_box;
use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    SlowJob,
    SlowPresent,
    SlowEvents,
    Freeze,
    LongSearch,
    Straggler,
    Drift,
    FreshPages,
    GrowingVec,
    Leak,
    CachedRead,
    DiskRead,
    Convoy,
    LockHeld,
    RecordedLock,
    LibraryWait,
    BusyPool,
    LogFlood,
    ScriptPanic,
    RayonFirst,
    RayonLast,
    SyncedSave,
    SleepPoll,
    JobStorm,
    Unload,
    Subprocess,
    StatStorm,
    WaitedBake,
    SlowUpload,
    SlowPoll,
    MixerLock,
    RareHitches,
    SlowFrameThread,
    RenamedJob,
    SlowBlocking,
    Segfault,
    Abort,
    StackOverflow,
    OutOfMemory,
    Panic,
    Exit,
}

#[derive(Clone, Copy)]
enum When {
    /// In frames 100, 300, 500 and so on.
    Rarely,
    Always,
}

#[derive(Clone, Copy)]
enum Size {
    /// So that it is a hitch at any refresh rate.
    Refreshes(f64),
    Millis(f64),
    Fatal,
}

use {Size::*, When::*};

#[rustfmt::skip]
const TABLE: &[(&str, Fault, When, Size, &str)] = &[
    ("slow-job", Fault::SlowJob, Rarely, Refreshes(1.5), "The job \"navigate\" searches again and again."),
    ("slow-present", Fault::SlowPresent, Rarely, Refreshes(1.5), "The driver holds up the present."),
    ("slow-events", Fault::SlowEvents, Rarely, Refreshes(1.5), "The event pump blocks, after the frame."),
    ("freeze", Fault::Freeze, Rarely, Millis(2000.0), "The same, for far longer."),
    ("long-search", Fault::LongSearch, Rarely, Refreshes(1.5), "One \"squad\" job searches the whole map, inside a timer."),
    ("straggler", Fault::Straggler, Rarely, Refreshes(1.5), "One element of the loop \"cloth\" takes very long."),
    ("drift", Fault::Drift, Always, Millis(0.2), "The job \"decals\" is slower in each frame than in the last."),
    ("fresh-pages", Fault::FreshPages, Rarely, Refreshes(1.5), "The job \"particles\" fills large new buffers."),
    ("growing-vec", Fault::GrowingVec, Rarely, Refreshes(1.5), "The job \"replay\" pushes onto a large `Vec`."),
    ("leak", Fault::Leak, Always, Millis(0.0), "The job \"history\" keeps 400 KiB more in each frame."),
    ("cached-read", Fault::CachedRead, Rarely, Refreshes(1.5), "The job \"level\" reads a file that is in the cache."),
    ("disk-read", Fault::DiskRead, Rarely, Refreshes(1.5), "The same, from the disk."),
    ("convoy", Fault::Convoy, Rarely, Refreshes(1.5), "The loop \"contacts\" works under one lock."),
    ("lock-held", Fault::LockHeld, Rarely, Refreshes(1.5), "The job \"quests\" waits for a lock that \"autosave\" holds."),
    ("recorded-lock", Fault::RecordedLock, Rarely, Refreshes(1.5), "The same for \"text\" and \"repack atlas\", with Framewise's mutex."),
    ("library-wait", Fault::LibraryWait, Rarely, Refreshes(1.5), "The job \"video\" waits for a decoder's own thread."),
    ("busy-pool", Fault::BusyPool, Rarely, Refreshes(3.0), "A pool of shader compilers takes the cores."),
    ("log-flood", Fault::LogFlood, Rarely, Refreshes(1.5), "The job \"agents\" logs line after line."),
    ("script-panic", Fault::ScriptPanic, Rarely, Refreshes(1.5), "The job \"mod script\" panics, and a crash reporter takes backtraces."),
    ("rayon-first", Fault::RayonFirst, Rarely, Refreshes(1.5), "The first element of a `par_iter` in the job \"foliage\" takes very long."),
    ("rayon-last", Fault::RayonLast, Rarely, Refreshes(1.5), "The same for the last."),
    ("synced-save", Fault::SyncedSave, Rarely, Refreshes(1.5), "The job \"save game\" writes a file and syncs it."),
    ("sleep-poll", Fault::SleepPoll, Rarely, Refreshes(1.5), "The job \"lobby\" sleeps until a reply comes."),
    ("job-storm", Fault::JobStorm, Rarely, Refreshes(1.5), "An explosion schedules a job \"debris\" for each splinter."),
    ("unload", Fault::Unload, Rarely, Refreshes(1.5), "The frame thread frees a whole region, inside a span."),
    ("subprocess", Fault::Subprocess, Rarely, Refreshes(1.5), "The job \"shaders\" runs another program."),
    ("stat-storm", Fault::StatStorm, Rarely, Refreshes(1.5), "The job \"hot reload\" asks for the date of every file."),
    ("waited-bake", Fault::WaitedBake, Rarely, Refreshes(1.5), "The frame thread completes the background job \"navmesh\"."),
    ("slow-upload", Fault::SlowUpload, Rarely, Refreshes(1.5), "The mail \"mesh upload\" overruns its time slice."),
    ("slow-poll", Fault::SlowPoll, Rarely, Refreshes(1.5), "The future \"dialogue\" computes without yielding."),
    ("mixer-lock", Fault::MixerLock, Rarely, Refreshes(1.5), "The job \"sounds\" waits for a lock that the audio thread holds."),
    ("rare-hitches", Fault::RareHitches, Rarely, Refreshes(9.0), "The job \"cull\" has a long hitch."),
    ("slow-frame-thread", Fault::SlowFrameThread, Always, Millis(1.0), "The frame thread does more, in no job or timer."),
    ("renamed-job", Fault::RenamedJob, Always, Millis(1.0), "The job \"animate\" is called \"pose\", and is slower."),
    ("slow-blocking", Fault::SlowBlocking, Always, Millis(3.0), "Reading a texture takes longer, inside `blocking`."),
    ("segfault", Fault::Segfault, Rarely, Fatal, "The job \"navigate\" writes through a bad pointer."),
    ("abort", Fault::Abort, Rarely, Fatal, "It aborts."),
    ("stack-overflow", Fault::StackOverflow, Rarely, Fatal, "It recurses without end."),
    ("out-of-memory", Fault::OutOfMemory, Rarely, Fatal, "It asks for more memory than there is."),
    ("panic", Fault::Panic, Rarely, Fatal, "It panics."),
    ("exit", Fault::Exit, Rarely, Fatal, "It calls `process::exit`."),
];

/// One `--fault`.
#[derive(Clone)]
pub struct Planted {
    fault: Fault,
    when: When,
    /// If there are any, they replace `when`.
    frames: Vec<u64>,
    size: Size,
}

static PLAN: OnceLock<(Vec<Planted>, Duration)> = OnceLock::new();
/// Relaxed: a job learns of its frame by being scheduled.
static FRAME: AtomicU64 = AtomicU64::new(BEFORE_THE_FIRST);
const BEFORE_THE_FIRST: u64 = u64::MAX;

pub fn plant(faults: &[Planted], refresh_period: Duration) {
    PLAN.get_or_init(|| (faults.to_vec(), refresh_period));
}

pub fn planted() -> impl Iterator<Item = Fault> {
    let plan = PLAN.get().into_iter().flat_map(|(plan, _)| plan);
    plan.map(|planted| planted.fault)
}

/// The frame lasts until the next is entered.
pub fn enter_frame(number: u64) {
    FRAME.store(number, Ordering::Relaxed);
}

/// How long this fault should take, if it strikes in this frame.
pub fn strike(fault: Fault) -> Option<Duration> {
    strike_in(FRAME.load(Ordering::Relaxed), fault)
}

/// How long it should take from now, if it strikes in the next frame.
pub fn strike_next(fault: Fault) -> Option<Duration> {
    let next = FRAME.load(Ordering::Relaxed).wrapping_add(1);
    Some(strike_in(next, fault)? + PLAN.get()?.1)
}

fn strike_in(frame: u64, fault: Fault) -> Option<Duration> {
    let (plan, refresh_period) = PLAN.get()?;
    let planted = (plan.iter()).find(|planted| planted.fault == fault && planted.is_due(frame))?;
    Some(match planted.size {
        Refreshes(count) => refresh_period.mul_f64(count),
        Millis(count) => Duration::from_secs_f64(count / 1e3),
        Fatal => Duration::ZERO,
    })
}

/// Repeats `work` for as long as the fault should take, so that it is as large on any machine.
pub fn repeat<T>(fault: Fault, mut work: impl FnMut() -> T) {
    if let Some(time) = strike(fault) {
        let start = Instant::now();
        while start.elapsed() < time {
            black_box(work());
        }
    }
}

pub fn help() -> String {
    let row = |&(name, _, when, size, what): &(&str, Fault, When, Size, &str)| {
        let when = match when {
            Rarely => "frames 100, 300, ..",
            Always => "every frame",
        };
        let size = match size {
            Refreshes(count) => format!("{count} refreshes"),
            Millis(count) => format!("{count} ms"),
            Fatal => "fatal".to_owned(),
        };
        format!("\n  {name:20} {what} [{when}; {size}]")
    };
    format!("Faults:{}", TABLE.iter().map(row).collect::<String>())
}

impl Planted {
    fn is_due(&self, frame: u64) -> bool {
        match self.when {
            _ if !self.frames.is_empty() => self.frames.contains(&frame),
            Rarely => frame % 200 == 100,
            Always => frame != BEFORE_THE_FIRST,
        }
    }
}

impl FromStr for Planted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (text, millis) = split(text, '=');
        let (name, frames) = split(text, '@');
        let &(_, fault, when, size, _) = (TABLE.iter().find(|row| row.0 == name))
            .ok_or_else(|| format!("there is no fault \"{name}\"; --help lists them"))?;
        let frame = |text: &str| {
            (text.trim().parse()).map_err(|_| format!("\"{text}\" is not a frame's number"))
        };
        let time = |text: &str| match text.trim().parse() {
            Ok(count @ 0.0..=1e9) => Ok(Millis(count)),
            _ => Err(format!("\"{text}\" is not a number of milliseconds")),
        };
        let frames = frames.into_iter().flat_map(|list| list.split(','));
        Ok(Self {
            fault,
            when,
            frames: frames.map(frame).collect::<Result<_, _>>()?,
            size: millis.map_or(Ok(size), time)?,
        })
    }
}

/// The text before `separator`, and the text after it if it is there.
fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    (text.split_once(separator)).map_or((text, None), |(head, tail)| (head, Some(tail)))
}
