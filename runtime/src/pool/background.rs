//! How much of the pool the background tier may have (T5, W5, G4), and how much of it is waiting.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::Pool;
use super::census::Crew;

use crate::jobs::slot::Slot;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use crate::sync::handshake_after_rmw;

/// With idle workers, ordinary ones take background items again once those have finished none
/// for this long.
pub(crate) const STARVED_AFTER: Duration = Duration::from_secs(1);

const RUNNING: u32 = 1;
const ASIDE: u32 = 1 << 16;

/// Relaxed throughout: the counts guard no data, and whoever frees a place passes a handshake
/// before it looks for threads that want one.
pub(crate) struct BackgroundLimits {
    /// The pool's threads with a background job: those running, and above them those aside.
    places: CachePadded<AtomicU32>,
    most_running: u32,
    most_threads: u32,
    backlog: CachePadded<AtomicI64>,
    /// The items that have been run, not counting those that were skipped.
    items_run: std::sync::atomic::AtomicU64,
    /// When the idle threads last finished an item, or the backlog last began.
    progress: AtomicU64,
    /// Whether ordinary workers have had to step in since. They then go on until an idle thread
    /// shows that it is back, rather than wait all over again for each item.
    is_starved: std::sync::atomic::AtomicBool,
    /// What `progress` counts from. It is read late, because some targets have no clock.
    origin: OnceLock<Instant>,
    /// Waits, from outside the tier, that need a background job. Kept only with idle workers.
    awaited: AtomicU32,
}

impl BackgroundLimits {
    pub(crate) fn new(workers: usize, max_threads: usize) -> Self {
        let most_running = workers.saturating_sub(1).max(1);
        let stand_ins = max_threads - workers;
        // Within the stand-ins, so that frame work keeps a thread for each seat; and short of all
        // of them where there are plenty, so that frame jobs can block too.
        let most_threads = stand_ins
            .min(most_running + stand_ins.div_ceil(2))
            .max(most_running);
        Self {
            places: CachePadded::default(),
            most_running: most_running as u32,
            most_threads: most_threads as u32,
            backlog: CachePadded::default(),
            items_run: 0.into(),
            is_starved: false.into(),
            progress: AtomicU64::new(0),
            origin: OnceLock::new(),
            awaited: AtomicU32::new(0),
        }
    }

    /// In nanoseconds.
    fn now(&self) -> u64 {
        self.origin.get_or_init(Instant::now).elapsed().as_nanos() as u64
    }

    fn allows_continuing(&self, places: u32) -> bool {
        places % ASIDE < self.most_running
    }

    pub(super) fn has_place(&self) -> bool {
        self.allows_continuing(self.places.load(Relaxed))
    }

    fn try_take_place(&self, allows: impl Fn(u32) -> bool) -> bool {
        let take = |now| allows(now).then_some(now + RUNNING);
        self.places.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(crate) fn try_take_place_to_continue(&self) -> bool {
        self.try_take_place(|places| self.allows_continuing(places))
    }

    fn has_timed_out(&self) -> bool {
        self.now().saturating_sub(self.progress.load(Relaxed)) > STARVED_AFTER.as_nanos() as u64
    }

    pub(crate) fn free_place(&self) {
        self.places.fetch_sub(RUNNING, Relaxed);
    }

    fn backlog(&self) -> u32 {
        self.backlog.load(Relaxed).clamp(0, i64::from(u32::MAX)) as u32
    }
}

/// The ordinary threads that have a background job, running or aside.
fn threads_in(places: u32) -> usize {
    (places % ASIDE + places / ASIDE) as usize
}

/// Lets ordinary workers take background items for as long as it lives.
pub(crate) struct BackgroundAwaited<'a>(&'a BackgroundLimits);

impl Drop for BackgroundAwaited<'_> {
    fn drop(&mut self) {
        // Relaxed: see `BackgroundLimits`.
        self.0.awaited.fetch_sub(1, Relaxed);
    }
}

impl Pool {
    /// The background items that are ready and have not started.
    pub(crate) fn backlog(&self) -> u32 {
        self.background.backlog()
    }

    /// Whether one more thread may go on with background work.
    pub(crate) fn has_background_place(&self) -> bool {
        self.background.has_place()
    }

    pub(crate) fn try_take_background_place(&self) -> bool {
        (self.background).try_take_place(|places| self.allows_starting_background(places))
    }

    fn allows_starting_background(&self, places: u32) -> bool {
        self.background.allows_continuing(places)
            && threads_in(places) < self.background_cap() + self.overseer.extra_threads()
    }

    /// The ordinary threads that the tier may have. The idle workers' stand-ins come out of it.
    fn background_cap(&self) -> usize {
        let idle_stand_ins = match self.limits.idle_workers {
            0 => 0,
            _ => self.idle_stand_ins(self.threads.census.now()),
        };
        let left = (self.background.most_threads as usize).saturating_sub(idle_stand_ins);
        left.max(self.background.most_running as usize)
    }

    fn background_places(&self) -> u32 {
        // Relaxed: see `BackgroundLimits`.
        self.background.places.load(Relaxed)
    }

    /// What the ordinary threads leave of the tier's share, for the idle workers' stand-ins.
    pub(super) fn spare_background_threads(&self) -> usize {
        let kept = threads_in(self.background_places()).max(self.background.most_running as usize);
        (self.background.most_threads as usize).saturating_sub(kept)
    }

    pub(super) fn background_running(&self) -> usize {
        (self.background_places() % ASIDE) as usize
    }

    /// Whether jobs that are aside have the threads that new background items would need.
    pub(super) fn background_lacks_threads(&self) -> bool {
        let places = self.background_places();
        places >= ASIDE
            && threads_in(places) >= self.background_cap() + self.overseer.extra_threads()
    }

    pub(super) fn background_threads_beyond_cap(&self) -> usize {
        threads_in(self.background_places()).saturating_sub(self.background_cap())
    }

    /// For a thread that the limits do not hold back. It still counts against the others.
    pub(crate) fn force_background_place(&self) {
        // Relaxed: see `BackgroundLimits`.
        self.background.places.fetch_add(RUNNING, Relaxed);
    }

    /// Nobody hears of it before `offer_background_place`.
    pub(crate) fn free_background_place(&self) {
        self.background.free_place();
    }

    /// The same, for a thread that keeps its background job while it is aside.
    pub(crate) fn set_background_aside(&self) {
        // Relaxed: see `BackgroundLimits`.
        self.background.places.fetch_add(ASIDE - RUNNING, Relaxed);
    }

    /// Ends a `set_background_aside`. The thread has a place again by now.
    pub(crate) fn bring_background_back(&self) {
        // Relaxed: see `BackgroundLimits`.
        self.background.places.fetch_sub(ASIDE, Relaxed);
        self.offer_background_place();
    }

    /// Whether the tier is the ordinary workers' to take from, or is left to the idle ones.
    pub(super) fn background_is_for_workers(&self) -> bool {
        let background = &self.background;
        let idle_threads_are_all_aside = || {
            let count = self.threads.census.now();
            count.available(Crew::Idle) == 0 && !self.may_add_stand_in(Crew::Idle, count)
        };
        // Relaxed: see `BackgroundLimits`.
        self.limits.idle_workers == 0
            || background.awaited.load(Relaxed) > 0
            || background.is_starved.load(Relaxed)
            || background.has_timed_out()
            || idle_threads_are_all_aside()
    }

    pub(crate) fn workers_may_start_background(&self) -> bool {
        self.allows_starting_background(self.background_places())
            && self.background_is_for_workers()
    }

    pub(crate) fn await_background(&self) -> BackgroundAwaited<'_> {
        // Relaxed: the offer begins with a handshake.
        self.background.awaited.fetch_add(1, Relaxed);
        self.offer_background_place();
        BackgroundAwaited(&self.background)
    }

    pub(crate) fn count_background_item(&self) {
        // Relaxed: see `BackgroundLimits`.
        self.background.items_run.fetch_add(1, Relaxed);
    }

    pub(crate) fn background_items_run(&self) -> u64 {
        // Relaxed: see `BackgroundLimits`.
        self.background.items_run.load(Relaxed)
    }

    /// For an idle thread that has finished an item, or found none.
    pub(crate) fn note_idle_progress(&self) {
        // Relaxed: see `BackgroundLimits`.
        self.background
            .progress
            .store(self.background.now(), Relaxed);
        self.background.is_starved.store(false, Relaxed);
    }

    /// For an ordinary worker that has taken a background item from the queues.
    pub(crate) fn note_background_taken(&self) {
        if self.limits.idle_workers > 0 && self.background.has_timed_out() {
            // Relaxed: see `BackgroundLimits`.
            self.background.is_starved.store(true, Relaxed);
        }
    }

    pub(crate) fn change_backlog(&self, change: i64) {
        if self.limits.idle_workers > 0 && change > 0 && self.background.backlog() == 0 {
            // Relaxed: see `BackgroundLimits`.
            self.background
                .progress
                .store(self.background.now(), Relaxed);
        }
        // SeqCst: the write of the handshake below.
        let before = self.background.backlog.fetch_add(change, SeqCst);
        if self.limits.idle_workers > 0 && before <= 0 && before + change > 0 {
            // A worker that sees a backlog sleeps with a time limit, and so notices starvation.
            handshake_after_rmw();
            self.ensure_searchers(1);
        }
    }

    /// Makes the backlog count the batches of a parallel job that has `remaining` indices left.
    pub(crate) fn recount_backlog(&self, slot: &Slot, remaining: usize) {
        let batches =
            remaining.div_ceil(slot.batches.cut().next_length(remaining, self.seat_count()));
        self.change_backlog(slot.batches.recount(batches));
    }
}
