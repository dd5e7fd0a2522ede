//! Plays a day of frames as fast as it can, with the recorder on. It fails if a job is wrongly skipped,
//! or if memory or the thread count grows.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, ensure};
use clap::Parser;
use framewise::{
    Deferred, JobError, JobHandle, Level, Priority, Scheduler, Spawner, Unit, blocking, checkpoint,
};

const MINUTE: u64 = 60 * 60;
const HOUR: u64 = 60 * MINUTE;
/// Memory grows until the record of panics is full, which takes five hours at one a frame.
const WARM_UP_HOURS: u64 = 6;
/// One frame in this many has a bit of everything. The others only stream tiles.
const HEAVY_EVERY: u64 = 256;
const CANCELS_IN_A_FRAME: usize = 8;
const STAND_INS: usize = 3;
/// Small, so that the rings are full when the warm-up ends.
const RING: usize = 2048;
/// Over the default run, a leak of one byte in every three frames exceeds this.
const ALLOWED_GROWTH: u64 = 1 << 20;

/// Plays hours of frames as fast as it can, and fails if a job is wrongly skipped or anything grows.
#[derive(Parser)]
struct Options {
    /// How long to play, at 60 frames to the second
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    hours: u64,

    /// Stop early, after the hour in which this many million jobs have run
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    millions: Option<u64>,

    /// The worker seats
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(..=1024))]
    workers: u16,
}

/// The closures that have been dropped, whether they ran or were skipped. A parallel job or a loop
/// counts once. Relaxed: it is read after the shutdown, and otherwise only paces the run.
static ENDED: AtomicU64 = AtomicU64::new(0);
static SCHEDULED: AtomicU64 = AtomicU64::new(0);

/// Goes with one job, and counts it.
struct Ticket;

impl Ticket {
    fn new() -> Self {
        SCHEDULED.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        ENDED.fetch_add(1, Relaxed);
    }
}

/// A job's closure that calls `f`, and is counted.
fn counted<R>(f: impl FnOnce() -> R) -> impl FnOnce() -> R {
    let ticket = Ticket::new();
    move || {
        let _ticket = ticket;
        f()
    }
}

/// Each job needs up to six earlier ones, so some need links.
fn graph(jobs: &Spawner, random: &mut fastrand::Rng) -> Result<(), JobError> {
    let mut handles = Vec::with_capacity(300);
    for _ in 0..handles.capacity() {
        let priority = [Priority::High, Priority::Normal, Priority::Low][random.usize(..3)];
        let edges = random.usize(..=handles.len().min(6));
        let before = (0..edges).map(|_| handles[random.usize(..handles.len())]);
        let node = jobs.job("node").priority(priority).after_all(before);
        handles.push(node.spawn(counted(|| ())));
    }
    jobs.complete(jobs.combine(&handles))
}

/// More children than the ring has slots, so they overflow.
fn burst(jobs: &Spawner, children: usize) {
    jobs.scope(|s| {
        s.job("parent").spawn(counted(|| {
            (0..children).for_each(|_| _ = s.job("child").spawn(counted(|| ())));
        }));
    });
}

fn loops(jobs: &Spawner) -> anyhow::Result<()> {
    const PASSES: u64 = 20;
    let mut values = [0; 256];
    jobs.scope(|s| {
        let values = s.share(&mut values);
        for _ in 0..PASSES {
            let tickets = [Ticket::new(), Ticket::new()];
            s.job("pass").with(values.write()).spawn(move |values| {
                let _for_this_job_and_its_loop = tickets;
                jobs.job("loop").batch(64).for_each(values, |v| *v += 1);
            });
            s.job("fork").spawn(counted(|| _ = jobs.join(|| (), || ())));
        }
    });
    ensure!(values == [PASSES; 256], "a loop missed an element");
    Ok(())
}

/// More blocked jobs than stand-ins, and a wait inside a job.
fn blocked(jobs: &Spawner) {
    jobs.scope(|s| {
        for _ in 0..=STAND_INS {
            let load = s.job("load").may_block();
            let load = load.spawn(counted(|| blocking(thread::yield_now)));
            s.job("use").spawn(counted(move || {
                jobs.wait(load).expect("the load cannot fail");
                jobs.recorder().log(Level::Info, "loaded");
            }));
        }
    });
}

fn failures(jobs: &Spawner) -> anyhow::Result<()> {
    // Unlike `panic!`, this prints nothing.
    let panics = counted::<()>(|| resume_unwind(Box::new("on purpose")));
    let panicked = jobs.job("panics").spawn(panics);
    let signal = jobs.signal("never set");
    let cancelled = jobs.job("cancelled").after(&signal).spawn(counted(|| ()));
    jobs.cancel(cancelled);
    drop(signal);
    for cause in [panicked, cancelled] {
        let skip = |before, _| jobs.job("skipped").after(before).spawn(counted(|| ()));
        let outcome = jobs.complete((0..10).fold(cause, skip));
        let was_skipped = matches!(outcome, Err(JobError::DependencyFailed { .. }));
        ensure!(was_skipped, "a job after a failure gave {outcome:?}");
    }
    Ok(())
}

/// Starts new background work when the last has been handed over.
fn background(jobs: &Spawner, bake: &mut Deferred<()>) -> Result<(), JobError> {
    bake.poll().transpose()?;
    if !bake.is_pending() {
        let job = |name| jobs.job(name).priority(Priority::Background);
        let ticket = Ticket::new();
        let slices = job("slices").spawn_parallel(64, move |_| {
            let _ticket = &ticket;
            checkpoint();
        });
        let tiles = (0..50).map(|_| job("tile").after(slices).spawn(counted(checkpoint)));
        bake.start(job("bake").after_all(tiles).spawn_task(counted(|| ())));
    }
    Ok(())
}

/// Handles that the game keeps, and schedules jobs after, long after they have finished.
#[derive(Default)]
struct Kept {
    /// A success, a cancellation and a panic from each of the last frames, oldest first.
    recent: VecDeque<[JobHandle; 3]>,
    /// A success from each minute of the run.
    old: Vec<JobHandle>,
}

/// Loads that are asked for and cancelled, one that succeeds, and one that panics.
fn stream(jobs: &Spawner) -> [JobHandle; 3] {
    let read = jobs.signal("read");
    let load = || jobs.job("load").after(&read);
    let cancelled = [(); CANCELS_IN_A_FRAME].map(|()| load().spawn(counted(|| ())));
    cancelled.iter().for_each(|load| jobs.cancel(load));
    let loaded = load().spawn(counted(|| ()));
    let panicked = load().spawn(counted::<()>(|| resume_unwind(Box::new("bad tile"))));
    read.set();
    let all = [loaded, cancelled[0], panicked];
    for load in cancelled.iter().chain(&all) {
        let _ = jobs.complete(load);
    }
    all
}

fn use_old_handles(
    jobs: &Spawner,
    random: &mut fastrand::Rng,
    kept: &mut Kept,
) -> anyhow::Result<()> {
    let after = |before| jobs.complete(jobs.job("use").after(before).spawn(counted(|| ())));
    let [loaded, cancelled, panicked] = kept.recent[random.usize(..kept.recent.len())];
    let old = kept.old[random.usize(..kept.old.len())];
    jobs.complete(loaded)
        .context("a success of the last minutes was forgotten")?;
    after(if random.bool() { loaded } else { old }).context("a job after a success was skipped")?;
    let outcome = after(if random.bool() { cancelled } else { panicked });
    let was_skipped = matches!(outcome, Err(JobError::DependencyFailed { .. }));
    ensure!(was_skipped, "a job after a failure gave {outcome:?}");
    Ok(())
}

fn frame(
    jobs: &Spawner,
    random: &mut fastrand::Rng,
    bake: &mut Deferred<()>,
    kept: &mut Kept,
) -> anyhow::Result<()> {
    let frame = jobs.begin_frame();
    let (number, handles) = (frame.number(), stream(jobs));
    kept.recent.pop_front_if(|_| number >= 10 * MINUTE);
    kept.recent.push_back(handles);
    kept.old
        .extend(number.is_multiple_of(MINUTE).then_some(handles[0]));
    use_old_handles(jobs, random, kept)?;
    if number % HOUR == MINUTE {
        burst(jobs, 50_000);
    }
    if !number.is_multiple_of(HEAVY_EVERY) {
        return Ok(());
    }

    let _timer = jobs.recorder().timer("update");
    jobs.recorder().counter("frames", Unit::Count).add(1.0);
    jobs.set_frame_guard(random.bool());
    background(jobs, bake)?;
    graph(jobs, random)?;
    loops(jobs)?;
    blocked(jobs);
    failures(jobs)?;
    match number / HEAVY_EVERY % 8 {
        0 => burst(jobs, 1500),
        // A thread that ends must hand on its rings and its record.
        4 => thread::scope(|threads| threads.spawn(|| graph(jobs, random)).join())
            .expect("the graph does not panic")?,
        _ => {}
    }
    Ok(())
}

/// The resident bytes, and the threads.
fn reading() -> Option<(u64, usize)> {
    let threads = fs::read_dir("/proc/self/task").ok()?.count();
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))?;
    Some((
        1024 * line.split_whitespace().next()?.parse::<u64>().ok()?,
        threads,
    ))
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let read = || reading().context("the soak reads /proc, and so runs only on Linux");
    // One more watches the cap, and the kernel may still list a short-lived one that has been joined.
    let most_threads = read()?.1 + usize::from(options.workers) + STAND_INS + 2;
    let jobs = Scheduler::builder()
        .workers(options.workers.into())
        .max_threads(usize::from(options.workers) + STAND_INS)
        .capacity(1024)
        .ring_events(RING)
        .ring_frames(RING)
        .build()?;
    let (mut random, mut bake) = (fastrand::Rng::with_seed(1), Deferred::new());
    let (start, mut warm, mut kept) = (Instant::now(), None, Kept::default());
    let quit = jobs.signal("quit");
    let save = jobs.job("save").after(&quit).spawn_task(counted(|| ()));

    println!(
        "{:>5} {:>12} {:>8} {:>12} {:>8}",
        "hour", "jobs", "seconds", "resident KiB", "threads"
    );
    for hour in 1..=options.hours {
        if (options.millions).is_some_and(|millions| ENDED.load(Relaxed) >= millions * 1_000_000) {
            break;
        }
        for _ in 0..HOUR {
            frame(&jobs, &mut random, &mut bake, &mut kept)?;
        }
        let (bytes, threads) = read()?;
        let (ended, seconds) = (ENDED.load(Relaxed), start.elapsed().as_secs());
        println!(
            "{hour:>5} {ended:>12} {seconds:>8} {:>12} {threads:>8}",
            bytes / 1024
        );
        warm = warm.or((hour >= WARM_UP_HOURS).then_some(bytes));
        let growth = warm.map_or(0, |warm| bytes.saturating_sub(warm));
        ensure!(
            growth <= ALLOWED_GROWTH,
            "memory grew by {growth} bytes after the warm-up"
        );
        ensure!(
            threads <= most_threads,
            "there are {threads} threads, and at most {most_threads} are expected"
        );
    }

    quit.set();
    save.complete()
        .context("a job that waited for the whole run was skipped")?;
    jobs.shutdown();
    let (scheduled, ended) = (SCHEDULED.load(Relaxed), ENDED.load(Relaxed));
    ensure!(
        scheduled == ended,
        "{scheduled} jobs were scheduled, and {ended} ended"
    );
    println!("passed: each of {ended} jobs ended once");
    Ok(())
}
