//! Faults: real mistakes, committed on request.
//!
//! A fault only changes the [`Plan`] that every frame follows. It adds no name, log line or key of
//! its own, so the analysis has to find it from what the threads did.

mod crowd;
mod kind;

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use framewise::Spawner;

use crate::config::CAPACITY;
use crate::lighting::Sky;
use crowd::Crowd;
pub use kind::{Fault, FaultKind};

/// How long a fault may take to get the threads where it needs them. Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(20);

/// What one frame does differently from an ordinary one. The default is nothing.
#[derive(Default)]
pub struct Plan {
    pub scripts: Effort,
    pub grid: Effort,
    pub sort: Effort,
    pub extra_sight_lines: usize,
    pub extra_probes: usize,
    pub long_bake: Option<(Duration, Consumer)>,
    pub upload: Upload,
    pub replay_needs_worker: bool,
    pub gpu_busy: Duration,
    trap: Option<Trap>,
    crowd: Option<Crowd>,
}

/// How long a piece of work is made to take.
#[derive(Clone, Copy, Default)]
pub enum Effort {
    #[default]
    Usual,
    /// It is done again and again for this long.
    Repeated(Duration),
    /// Its thread offers the core to others for this long. Left alone, the OS might let a short
    /// frame finish within one time slice.
    Yielding(Duration),
}

impl Effort {
    pub fn run(self, mut work: impl FnMut()) {
        work();
        match self {
            Self::Usual => {}
            Self::Repeated(time) => repeat_for(time, work),
            Self::Yielding(time) => repeat_for(time, thread::yield_now),
        }
    }
}

fn repeat_for(time: Duration, mut work: impl FnMut()) {
    let mut more = lasting(time);
    while more() {
        work();
    }
}

/// Who waits for a long bake.
#[derive(Clone, Copy, PartialEq)]
pub enum Consumer {
    FrameThread,
    SightLines,
}

/// How the replay reaches the server, and with what latency.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Upload {
    #[default]
    InBackground,
    Blocking(Duration),
    Undeclared(Duration),
}

/// Answers `true` until `time` after it was first asked.
pub fn lasting(time: Duration) -> impl FnMut() -> bool + Send + 'static {
    let mut start = None;
    move || start.get_or_insert_with(Instant::now).elapsed() < time
}

impl Plan {
    /// Sets a fault up, just before its frame begins. It lasts half as long again as the budget.
    pub fn prepare(
        fault: Fault,
        budget: Duration,
        jobs: &Spawner,
        sky: &Sky,
    ) -> anyhow::Result<Self> {
        let time = budget.mul_f32(1.5);
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = jobs.worker_count() + 1;
        let fans_to_fill_time =
            || time.div_duration_f32(fan_cost(sky)) as usize * threads.min(cores);
        if jobs.worker_count() == 0 {
            // The frame thread runs the backlog too, which would be a second fault in a long frame.
            // Running it now must not make the last frame late instead.
            jobs.pause_frames();
            jobs.complete(sky.bake(jobs, || false))?;
        }
        let mut plan = Self::default();
        match fault.kind {
            FaultKind::SlowJob if fault.frame.is_multiple_of(2) => {
                plan.grid = Effort::Repeated(time)
            }
            FaultKind::SlowJob => plan.sort = Effort::Repeated(time),
            FaultKind::MoreWork => plan.extra_sight_lines = fans_to_fill_time(),
            FaultKind::BackgroundOnFrameThread => plan.trap = Some(Trap::set(jobs, sky, time)),
            FaultKind::WorkersInBackground => {
                // Where the bakes crowd the cores, the frame thread's own work takes longer too.
                occupy_workers(jobs, sky, time * threads.div_ceil(cores) as u32)?;
                plan.replay_needs_worker = true;
            }
            FaultKind::WaitedOnBackground => plan.long_bake = Some((time, Consumer::FrameThread)),
            FaultKind::BackgroundDependency => plan.long_bake = Some((time, Consumer::SightLines)),
            FaultKind::WaitedOnBlocking => plan.upload = Upload::Blocking(time),
            FaultKind::UndeclaredBlocking => plan.upload = Upload::Undeclared(time),
            FaultKind::Preempted => {
                plan.crowd = Some(Crowd::gather(6 * cores).context("cannot start rival threads")?);
                plan.grid = Effort::Yielding(time);
            }
            FaultKind::RingFull => plan.extra_probes = CAPACITY + fans_to_fill_time(),
            FaultKind::ExternalWait => plan.gpu_busy = time,
            FaultKind::OutsideJobs => plan.scripts = Effort::Repeated(time),
        }
        Ok(plan)
    }

    /// Sees the fault through, once the frame has waited for its jobs.
    pub fn conclude(&mut self, jobs: &Spawner, sky: &Sky) -> anyhow::Result<()> {
        self.crowd = None;
        let mut patient = lasting(PATIENCE);
        // The frame thread was never idle and its share was not due. A few more items make it due.
        while self.trap.as_ref().is_some_and(Trap::is_set) {
            ensure!(patient(), "the frame thread took no background item");
            jobs.complete(sky.sight_lines(jobs, 8, None))?;
        }
        Ok(())
    }
}

/// The least time that a fan of rays takes here.
fn fan_cost(sky: &Sky) -> Duration {
    let time = |fan| {
        let start = Instant::now();
        sky.cast_fan(fan);
        start.elapsed()
    };
    (0..16)
        .map(time)
        .min()
        .unwrap_or_default()
        .max(Duration::from_micros(1))
}

/// Returns once every worker is inside a bake, each of which then goes on for `time`.
///
/// Rule T5 keeps one worker out of the background tier, but not when a frame job waits for the
/// bake (W2), so each is asked for by a light probe.
fn occupy_workers(jobs: &Spawner, sky: &Sky, time: Duration) -> anyhow::Result<()> {
    let (started, starts) = mpsc::channel();
    let gathering = Arc::new(());
    for _ in 0..jobs.worker_count() {
        let (mut started, gathering) = (Some(started.clone()), Arc::downgrade(&gathering));
        let mut more = lasting(time);
        sky.probe_after_bake(jobs, move || {
            started.take().map(|started| started.send(()));
            gathering.strong_count() > 0 || more()
        });
    }
    (0..jobs.worker_count())
        .try_for_each(|_| starts.recv_timeout(PATIENCE))
        .context("not every worker could be given a background job")
}

/// Keeps bakes in the backlog until the frame thread takes one. That one is long.
struct Trap(Arc<Bait>);

struct Bait {
    /// Every access is relaxed: only the frame thread writes it, and it publishes nothing.
    wanted: AtomicBool,
    frame_thread: ThreadId,
    time: Duration,
    jobs: Spawner,
    sky: Sky,
}

impl Trap {
    fn set(jobs: &Spawner, sky: &Sky, time: Duration) -> Self {
        let bait = Arc::new(Bait {
            wanted: AtomicBool::new(true),
            frame_thread: thread::current().id(),
            time,
            jobs: jobs.clone(),
            sky: sky.clone(),
        });
        // As many as the seats, so that one is always left over.
        (0..jobs.seat_count()).for_each(|_| bait.clone().offer());
        Self(bait)
    }

    fn is_set(&self) -> bool {
        self.0.wanted.load(Ordering::Relaxed)
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        self.0.wanted.store(false, Ordering::Relaxed);
    }
}

impl Bait {
    fn offer(self: Arc<Self>) {
        let (bait, mut taken, mut more) = (self.clone(), false, lasting(self.time));
        self.sky.bake(&self.jobs, move || {
            if thread::current().id() == bait.frame_thread {
                taken |= bait.wanted.swap(false, Ordering::Relaxed);
            } else if bait.wanted.load(Ordering::Relaxed) {
                bait.clone().offer();
            }
            taken && more()
        });
    }
}
