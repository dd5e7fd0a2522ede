//! The state that all of a scheduler's threads share.

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use framewise_trace::format::Settings;
use rustc_hash::FxHashMap;

use super::cx::Cx;
use super::home::Home;
use super::lease::Leases;
use super::probe::CoreProbe;
use crate::jobs::awaits::Awaits;
use crate::jobs::failures::Failures;
use crate::jobs::group::Group;
use crate::jobs::key::{FIRST_KEYLESS_ID, Key};
use crate::jobs::state::{Flags, State, Tier};
use crate::jobs::store::SlotStore;
use crate::lock::Mutex;
use crate::lockfree::Slab;
use crate::pool::start::{NewThread, Post, ThreadBody, ThreadConfig};
use crate::pool::{Limits, OTHER_THREADS, Pool};
use crate::recorder::{Probe, Recorder, RecorderConfig, Ticks};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::uneven;
use crate::{BuildError, JobError, Level, RecorderReport, os};

// `recorder` comes first, where another build of Framewise can find it.
#[repr(C, align(128))]
pub(crate) struct Core {
    pub(crate) recorder: Recorder,
    pub(crate) home: &'static Home,
    /// Tells this scheduler's handles from another's.
    pub(crate) id: u64,
    pub(crate) slots: SlotStore,
    pub(crate) groups: Slab<Group>,
    pub(crate) failures: Failures,
    /// For jobs that are polled, a prerequisite that was found to hold each up.
    pub(crate) obstacles: Mutex<FxHashMap<Key, Key>>,
    pub(crate) awaits: Awaits,
    pub(crate) pool: Pool,
    /// In the clock's own unit.
    pub(crate) microsecond: Ticks,
    /// The halves of its joins that a job keeps on offer.
    pub(crate) offered_halves: i32,
    /// Both Relaxed throughout: a thread may act on the old value for a moment.
    guard: AtomicBool,
    cancelling: AtomicBool,
    pub(super) leases: Leases,
    keyless_ids: CachePadded<AtomicU64>,
    /// Relaxed: a handshake follows each write and comes before each read.
    shutting_down: AtomicBool,
    serve: fn(Cx<'_>, Post),
    /// The count of forks, and what it was when the scheduler was built.
    forks: (&'static std::sync::atomic::AtomicU32, u32),
    this: Weak<Core>,
    _probe: Arc<CoreProbe>,
}

impl Core {
    /// Starts no thread of the pool. Each that starts later spends its life in `serve`.
    pub(crate) fn new(
        settings: Settings,
        threads: ThreadConfig,
        recorder: RecorderConfig,
        serve: fn(Cx<'_>, Post),
    ) -> Result<Arc<Core>, BuildError> {
        let home = Home::of_this_copy();
        let limits = Limits {
            workers: settings.workers as usize,
            helper_seats: settings.helper_seats as usize,
            idle_workers: settings.idle_workers as usize,
            max_threads: settings.max_threads as usize,
            capacity: settings.capacity as usize,
        };
        if limits.workers > 0 {
            uneven::prepare();
        }
        os::after_fork(super::local::forget_last);
        let probe = Arc::new(CoreProbe::default());
        let (frame_guard, recorder_is_on) = (settings.frame_guard, recorder.recording);
        let recorder = Recorder::start(
            recorder,
            settings,
            Arc::downgrade(&probe) as Weak<dyn Probe>,
        )
        .map_err(|cause| BuildError::Recorder { cause })?;
        let core = Arc::new_cyclic(|this: &Weak<Core>| Core {
            id: home.add_scheduler(),
            home,
            microsecond: recorder.ticks_in(Duration::from_micros(1)).max(1),
            recorder,
            slots: SlotStore::new(limits.capacity, limits.seats() + OTHER_THREADS),
            groups: Slab::new(if cfg!(loom) { 1 } else { 16 }),
            failures: Failures::default(),
            obstacles: Mutex::default(),
            awaits: Awaits::default(),
            pool: Pool::new(limits, threads, this.clone()),
            offered_halves: match limits.workers {
                0 => i32::from(recorder_is_on && !cfg!(loom)),
                // Each offer is many steps, and one is enough to hold the next half back.
                _ if cfg!(loom) => 1,
                _ => limits.seats().ilog2() as i32 + 2,
            },
            guard: AtomicBool::new(frame_guard),
            cancelling: AtomicBool::new(false),
            leases: Leases::default(),
            keyless_ids: CachePadded::default(),
            shutting_down: AtomicBool::new(false),
            serve,
            forks: (os::forks(), os::forks().load(Relaxed)),
            this: this.clone(),
            _probe: Arc::clone(&probe),
        });
        probe.attach(&core);
        Ok(core)
    }

    pub(crate) fn downgrade(&self) -> Weak<Core> {
        self.this.clone()
    }

    pub(crate) fn to_arc(&self) -> Arc<Core> {
        self.this.upgrade().expect("a borrowed core has an owner")
    }

    /// The first of `count` new trace ids, for items that have no slot.
    pub(crate) fn reserve_ids(&self, count: usize) -> NonZeroU64 {
        // Relaxed: it only hands out distinct numbers.
        FIRST_KEYLESS_ID.saturating_add(self.keyless_ids.fetch_add(count as u64, Relaxed))
    }

    #[inline]
    pub(crate) fn guard_is_on(&self) -> bool {
        self.guard.load(Relaxed)
    }

    pub(crate) fn set_guard(&self, on: bool) {
        self.guard.store(on, Relaxed);
    }

    /// While it is, a future that is not ready after a poll is cancelled.
    pub(crate) fn is_shutting_down(&self) -> bool {
        self.shutting_down.load(Relaxed)
    }

    pub(crate) fn set_shutting_down(&self, is: bool) {
        self.shutting_down.store(is, Relaxed);
        crate::sync::handshake();
    }

    /// Cancels the background tier and each new signal from now on.
    pub(crate) fn cancel_background(&self) {
        self.cancelling.store(true, Relaxed);
    }

    pub(crate) fn is_cancelling(&self) -> bool {
        self.cancelling.load(Relaxed)
    }

    /// Whether its workers were left behind in the parent of this process.
    pub(super) fn is_forked(&self) -> bool {
        self.forks.0.load(Relaxed) != self.forks.1 && self.pool.has_workers()
    }

    /// Whether its threads are gone, in the middle of their jobs and with any lock held.
    pub(crate) fn is_orphaned(&self) -> bool {
        self.is_forked() || crate::os::others_were_killed()
    }

    #[inline]
    pub(crate) fn is_cancelled(&self, state: State) -> bool {
        // Relaxed: a job that misses the flag for a moment only does a little more work.
        state.has(Flags::CANCELLED)
            || (state.tier() == Tier::Background
                && !state.has(Flags::FORK | Flags::BODILESS)
                && self.cancelling.load(Relaxed))
    }

    /// Whether a job must fail without running.
    #[inline]
    pub(crate) fn is_skipped(&self, state: State) -> bool {
        state.has(Flags::POISONED) || self.is_cancelled(state)
    }

    /// Why `key`'s job, which has finished, is known to have failed.
    #[inline]
    pub(crate) fn failure_of(&self, key: Key) -> Option<JobError> {
        self.failures.of(key, self.slots.get(key.index()))
    }
}

impl ThreadBody for Core {
    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn run(&self, thread: NewThread) {
        // A thread's first use of the recorder sets its role, and the hook may log.
        let _log = self.recorder.thread_log(thread.role());
        thread.between_hooks(&self.pool, |post, report_ready| {
            self.with_pool_thread(post.role, |cx| {
                report_ready();
                (self.serve)(cx, post);
            });
        });
    }

    fn report(&self, report: RecorderReport) {
        self.recorder
            .log(Level::Warn, format_args!("framewise: {report}"));
        self.recorder.report(report);
    }
}
