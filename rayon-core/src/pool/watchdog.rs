//! Keeps rayon's promise that a task starts while the pool has a thread to spare.
//!
//! A library may block on a channel or a barrier until a task has run. The scheduler cannot know,
//! and may have no seat for that task. One thread watches for tasks that stay put, and gives them to
//! reserve threads. It sleeps while no pool has any.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Sender, channel};
use std::sync::{LazyLock, Weak};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use super::Pool;
use super::mail::LONGEST_WAKE;
use super::queue::{End, Queue};
use crate::host::Host;
use crate::names::Label;
use crate::task::{Call, Class, Kind, Task};

/// How often it looks while a spawned task or a broadcast is waiting, and otherwise.
const QUICK_TICK: Duration = Duration::from_millis(1);
const SLOW_TICK: Duration = Duration::from_millis(50);
/// How long a queue stands still before it counts as stuck.
const PATIENCE: Duration = Duration::from_millis(100);
/// The same where a mistake would cost a frame: one long background element must not count.
const GREAT_PATIENCE: Duration = Duration::from_secs(5);
/// How long a spawned task waits for the frame thread's place, if its spawner holds none.
const KEPT_FOR: Duration = Duration::from_millis(25);
/// How far back it looks for a spawned task of another source than those that are running.
const NEWEST: usize = 64;

/// Relaxed: the watchdog looks under each queue's lock after it clears a flag, which orders them.
#[derive(Default)]
pub(super) struct Watch {
    is_kept: AtomicBool,
    is_close: AtomicBool,
    /// The last tick in which a spawner did its work. It only limits a rate.
    hurried_in: AtomicU64,
}

static WATCHDOG: LazyLock<Sender<Weak<Pool>>> = LazyLock::new(|| {
    let (sender, news) = channel::<Weak<Pool>>();
    let body = move || {
        let mut pools: Vec<Watched> = Vec::new();
        let mut last_look = Instant::now();
        loop {
            let is_close = pools.iter().any(Watched::is_close);
            let tick = if is_close { QUICK_TICK } else { SLOW_TICK };
            let new = match pools.is_empty() {
                true => news.recv().ok(),
                false => (news.recv_timeout(tick.saturating_sub(last_look.elapsed()))).ok(),
            };
            if let Some(pool) = new.filter(|new| !pools.iter().any(|old| old.pool.ptr_eq(new))) {
                let queues = HashMap::new();
                pools.push(Watched { pool, queues });
            }
            if last_look.elapsed() >= tick {
                last_look = Instant::now();
                pools.retain_mut(|watched| watched.look(last_look));
            }
        }
    };
    // Where no thread can be started there are no reserves to call on either.
    let _ = thread::Builder::new()
        .name("rayon watchdog".into())
        .spawn(body);
    sender
});

impl Pool {
    #[inline]
    pub(super) fn keep_watch(&self) {
        self.raise(&self.watch.is_kept);
    }

    /// A pool's own threads need no watching: one is woken for each task.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.threads != super::Threads::Own
    }

    pub fn watch_closely(&self) {
        if self.is_watched() {
            self.raise(&self.watch.is_close);
        }
    }

    #[inline]
    fn raise(&self, flag: &AtomicBool) {
        if !flag.load(Relaxed) && !flag.swap(true, Relaxed) {
            let _ = WATCHDOG.send(self.this.clone());
        }
    }

    /// How long work of this class is stuck before a place is spent on it, or by it on other work.
    pub(super) fn patience(&self, index: Option<usize>, class: Class) -> Duration {
        let is_kept = index.is_some() && index == self.kept();
        match is_kept || (class.is_background() && Host::engine().is_some()) {
            true => GREAT_PATIENCE,
            false => PATIENCE,
        }
    }

    /// Whether a frame may be about to wait for a task of this call, which no worker is free for.
    pub fn lacks_a_seat_for(&self, call: &Call) -> bool {
        let is_frame_work = call.host.is_engine && !call.class.is_background();
        self.is_watched() && is_frame_work && !call.host.foreign.has_idle_worker()
    }

    /// It does so once in a tick, so that a burst of tasks does not take a thread for each.
    pub fn start_spawned_now(&self, call: &Call) {
        let tick = call.host.now().div_duration_f64(QUICK_TICK) as u64;
        if self.watch.hurried_in.swap(tick, Relaxed) != tick {
            let queues = self.queues_from(0, call.class);
            queues.for_each(|queue| self.start_spawned(queue, Duration::ZERO));
        }
    }

    /// Starts a spawned task that the seats have not got to in `time`, unless others from its source are
    /// running. So each source advances, and none takes more than one thread beyond the seats.
    fn start_spawned(&self, queue: &Queue, time: Duration) {
        let overdue = |task: &Task| {
            let Kind::Spawned {
                at,
                label,
                from_inside,
            } = task.header().kind
            else {
                return None;
            };
            let host = task.header().call.host;
            let age = host.now().saturating_sub(at);
            let is_overdue = age >= time && (!host.is_engine || label.running.load(Relaxed) == 0);
            is_overdue.then_some((label, from_inside || age >= KEPT_FOR))
        };
        let Some((label, may_borrow)) = queue.find_among_newest(NEWEST, overdue) else {
            return;
        };
        let kept = || self.kept().filter(|&kept| may_borrow && self.claim(kept));
        if let Some(index) = self.claim_spare().or_else(kept) {
            self.send_to_reserve(index, queue.take(End::Oldest, |task| is_from(task, label)));
        }
    }

    /// Gives a queue's tasks to every free place that has waited long enough.
    fn unstick(&self, queue: &Queue, class: Class, stuck_for: Duration) {
        for index in (0..self.size()).rev() {
            let is_due = stuck_for >= self.patience(Some(index), class);
            if is_due && !queue.seems_empty() && self.claim(index) {
                self.send_to_reserve(index, queue.take(End::Oldest, |_| true));
            }
        }
    }
}

fn is_from(task: &Task, source: &Label) -> bool {
    matches!(task.header().kind, Kind::Spawned { label, .. } if ptr::eq(label, source))
}

struct Watched {
    pool: Weak<Pool>,
    /// By its address, the stamp of each queue that had tasks, and when that was first seen.
    queues: HashMap<usize, (u64, Instant)>,
}

impl Watched {
    fn is_close(&self) -> bool {
        (self.pool.upgrade()).is_some_and(|pool| pool.watch.is_close.load(Relaxed))
    }

    /// Returns whether the pool still needs watching.
    fn look(&mut self, now: Instant) -> bool {
        let Some(pool) = self.pool.upgrade() else {
            return false;
        };
        pool.watch.is_kept.store(false, Relaxed);
        pool.watch.is_close.store(false, Relaxed);
        let before = std::mem::take(&mut self.queues);
        let mut still_for = |queue: &Queue| {
            let (address, stamp) = (ptr::from_ref(queue).addr(), queue.stamp()?);
            let same = before.get(&address).filter(|seen| seen.0 == stamp);
            let since = same.map_or(now, |seen| seen.1);
            self.queues.insert(address, (stamp, since));
            Some(now - since)
        };
        let mut is_close = false;
        for class in Class::all() {
            for queue in pool.queues_from(0, class) {
                let Some(time) = still_for(queue) else {
                    continue;
                };
                if class.is_detached() {
                    is_close = true;
                    pool.start_spawned(queue, QUICK_TICK);
                }
                pool.unstick(queue, class, time);
            }
        }
        if let Some(time) = (pool.places.iter())
            .filter_map(|at| still_for(&at.mail))
            .max()
        {
            is_close = true;
            let nobody_comes = time > Duration::ZERO && !pool.expects_courier(Host::get());
            if nobody_comes || time >= LONGEST_WAKE {
                pool.deliver();
            }
        }
        // Never to false: a pusher may have raised a flag since, and been taken for known.
        pool.watch.is_close.fetch_or(is_close, Relaxed);
        pool.watch
            .is_kept
            .fetch_or(!self.queues.is_empty(), Relaxed);
        !self.queues.is_empty()
    }
}
