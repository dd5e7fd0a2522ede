//! The state that all of a scheduler's threads share.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use framewise_trace::format::{Nanos, Pending, Settings};

use crate::jobs::failures::Failures;
use crate::jobs::group::Group;
use crate::jobs::key::Key;
use crate::jobs::state::Phase;
use crate::jobs::store::SlotStore;
use crate::lockfree::Pool;
use crate::pool::background::{Background, STARVED_AFTER};
use crate::pool::continuers::Continuers;
use crate::pool::ready::{Hints, SharedQueues};
use crate::pool::seat::Seats;
use crate::pool::sleepers::Sleepers;
use crate::pool::threads::{ThreadConfig, Threads};
use crate::recorder::{Probe, Recorder, RecorderConfig, Ticks};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicI32};
use crate::{BuildError, JobError};

/// Outside threads that are planned for, beyond one for each helper seat. More work too.
const OTHER_THREADS: usize = if cfg!(loom) { 0 } else { 4 };

/// The settings, and the times that follow from them in the clock's own unit.
pub(crate) struct Limits {
    pub(crate) workers: usize,
    pub(crate) idle_workers: usize,
    pub(crate) max_threads: usize,
    /// The workers that may spin at once.
    pub(crate) spinners: i32,
    /// The halves of its joins that a job keeps on offer.
    pub(crate) offered_halves: i32,
    pub(crate) microsecond: Ticks,
    pub(crate) starved_after: Ticks,
}

pub(crate) struct Core {
    /// Tells this scheduler's handles from another's.
    pub(crate) id: u64,
    pub(crate) limits: Limits,
    pub(crate) recorder: Recorder,
    pub(crate) slots: SlotStore,
    pub(crate) groups: Pool<Group>,
    pub(crate) failures: Failures,
    pub(crate) shared: SharedQueues,
    pub(crate) hints: Hints,
    pub(crate) seats: Seats,
    pub(crate) sleepers: Sleepers,
    /// The workers that are looking for an item, or have been woken to.
    pub(crate) searching: CachePadded<AtomicI32>,
    pub(crate) continuers: Continuers,
    pub(crate) background: Background,
    pub(crate) threads: Threads,
    /// Relaxed throughout: a thread may act on the old value for a moment.
    guard: AtomicBool,
    pub(super) stopped: AtomicBool,
    pub(super) cancelling: AtomicBool,
    this: Weak<Core>,
    _probe: Arc<CoreProbe>,
}

impl Core {
    /// Starts no thread of the pool.
    pub(crate) fn new(
        settings: Settings,
        threads: ThreadConfig,
        recorder: RecorderConfig,
    ) -> Result<Arc<Core>, BuildError> {
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        let [workers, helpers, idle_workers, capacity, max_threads] = [
            settings.workers,
            settings.helper_seats,
            settings.idle_workers,
            settings.capacity,
            settings.max_threads,
        ]
        .map(|setting| setting as usize);
        let seats = workers + helpers + idle_workers;
        let all_threads = max_threads + helpers + idle_workers + OTHER_THREADS;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);

        let probe = Arc::new(CoreProbe::default());
        let frame_guard = settings.frame_guard;
        let recorder = Recorder::start(
            recorder,
            settings,
            Arc::downgrade(&probe) as Weak<dyn Probe>,
        )
        .map_err(|cause| BuildError::Recorder { cause })?;
        let limits = Limits {
            workers,
            idle_workers,
            max_threads,
            spinners: (workers.min(cores) / 2).max(1) as i32,
            offered_halves: if workers == 0 {
                0
            } else {
                seats.ilog2() as i32 + 2
            },
            microsecond: recorder.ticks_in(Duration::from_micros(1)).max(1),
            starved_after: recorder.ticks_in(STARVED_AFTER),
        };
        let core = Arc::new_cyclic(|this| Core {
            // Relaxed: it only hands out distinct numbers.
            id: NEXT_ID.fetch_add(1, Relaxed),
            limits,
            recorder,
            slots: SlotStore::new(capacity, seats + OTHER_THREADS),
            groups: Pool::new(if cfg!(loom) { 1 } else { 16 }),
            failures: Failures::default(),
            shared: SharedQueues::new(capacity),
            hints: Hints::default(),
            seats: Seats::new(workers, helpers, idle_workers),
            sleepers: Sleepers::new(all_threads),
            searching: CachePadded::default(),
            continuers: Continuers::new(all_threads),
            background: Background::new(workers, max_threads),
            threads: Threads::new(threads, workers),
            guard: AtomicBool::new(frame_guard),
            stopped: AtomicBool::new(false),
            cancelling: AtomicBool::new(false),
            this: this.clone(),
            _probe: Arc::clone(&probe),
        });
        probe.0.get_or_init(|| Arc::downgrade(&core));
        Ok(core)
    }

    pub(crate) fn downgrade(&self) -> Weak<Core> {
        self.this.clone()
    }

    pub(crate) fn to_arc(&self) -> Arc<Core> {
        self.this.upgrade().expect("a borrowed core has an owner")
    }

    /// False also once a shutdown has stopped them.
    #[inline]
    pub(crate) fn has_workers(&self) -> bool {
        self.limits.workers > 0 && !self.is_stopped()
    }

    #[inline]
    pub(crate) fn guard_is_on(&self) -> bool {
        self.guard.load(Relaxed)
    }

    pub(crate) fn set_guard(&self, on: bool) {
        self.guard.store(on, Relaxed);
    }

    /// How `key`'s job ended. It has finished.
    #[inline]
    pub(crate) fn outcome(&self, key: Key) -> Result<(), JobError> {
        self.failures
            .outcome(key, self.slots.get(key.index()))
            .map_err(|(error, _)| error)
    }

    #[inline]
    pub(crate) fn has_failed(&self, key: Key) -> bool {
        self.slots.get(key.index()).last_failed() >= key.generation() && self.outcome(key).is_err()
    }

    /// The same as `outcome`, for a caller that passes a failure on to the user.
    #[inline]
    pub(crate) fn collect_outcome(&self, key: Key) -> Result<(), JobError> {
        self.failures
            .outcome(key, self.slots.get(key.index()))
            .map_err(|(error, collected)| {
                collected.set();
                error
            })
    }

    fn pending(&self, to_nanos: &dyn Fn(Ticks) -> Nanos) -> Vec<Pending> {
        let unstarted = self
            .slots
            .in_flight()
            .filter(|(_, state)| !state.is(Phase::Running));
        let describe = |(key, state): (Key, crate::jobs::state::State)| {
            let slot = self.slots.get(key.index());
            let pending = Pending {
                job: key.id(),
                site: slot.site()?.id(),
                priority: state.priority(),
                ready: state.is(Phase::Ready).then(|| to_nanos(slot.release().0)),
                waits_for: self.unfinished_dependencies(key),
            };
            slot.still_holds(key).then_some(pending)
        };
        unstarted.filter_map(describe).collect()
    }
}

/// The recorder's view of the scheduler. It exists first, because the core holds the recorder.
#[derive(Default)]
struct CoreProbe(std::sync::OnceLock<Weak<Core>>);

impl CoreProbe {
    fn core(&self) -> Option<Arc<Core>> {
        self.0.get()?.upgrade()
    }
}

impl Probe for CoreProbe {
    fn backlog(&self) -> u32 {
        self.core().map_or(0, |core| core.background.backlog())
    }

    fn frame_guard(&self) -> bool {
        self.core().is_some_and(|core| core.guard_is_on())
    }

    fn pending(&self, to_nanos: &dyn Fn(Ticks) -> Nanos) -> Vec<Pending> {
        self.core()
            .map_or_else(Vec::new, |core| core.pending(to_nanos))
    }
}
