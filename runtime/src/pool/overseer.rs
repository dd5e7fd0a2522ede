//! Going past the thread cap when nothing else stands in the way of progress (W7).
//!
//! Nobody can know who will set a signal, or feed a blocked job: it may be a job that is still
//! queued, with no thread left to run it. So this goes by time. Once ready work has stood behind the
//! cap for long enough, it allows more threads; at the hard limit it fails waits instead.
//!
//! All the threads that could notice may be inside `blocking`, so it has a thread of its own, which
//! starts when the cap is first reached. Its atomics are Relaxed: it samples them, again and again.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::Pool;
use super::census::Crew;
use super::seat::SeatKind;
use super::sleepers::{Interest, Interests};
use super::start::Duty;
use crate::jobs::route::Runner;
use crate::jobs::state::Tier;
use crate::lock::Mutex;
use crate::sync::{park_for, thread};
use crate::{BuildError, RecorderReport};

/// How many threads there may be beyond `max_threads`, unless the user says.
pub(crate) const EMERGENCY_THREADS: usize = 4096;
/// How long work stands behind the cap first, if every thread is in an open-ended wait.
pub(crate) const SHORT_PATIENCE: Duration = Duration::from_millis(250);
/// The same, if a job is blocked or running, and so will most likely free a thread by itself.
pub(crate) const LONG_PATIENCE: Duration = Duration::from_secs(1);
/// The same, before waits are failed.
pub(crate) const LAST_PATIENCE: Duration = Duration::from_secs(5);
/// The cap is back in force this long after it was last raised.
const RAISED_FOR: Duration = Duration::from_secs(2);
const LARGEST_RAISE: usize = 64;
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
const BETWEEN_RAISES: Duration = Duration::from_millis(1);
/// So that a game which does this in every frame is not flooded.
const BETWEEN_REPORTS: Duration = Duration::from_secs(60);

/// What a thread that steps aside is waiting for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Absence {
    /// A call or a job that is under way, and is expected to end by itself.
    #[default]
    Bounded,
    /// Something that a queued job may have to bring about, such as a signal.
    OpenEnded,
}

#[derive(Default)]
pub(super) struct Overseer {
    /// The threads that are allowed beyond `max_threads` just now.
    extra: AtomicUsize,
    /// Counts the jobs that stepped aside for the first time. Each shows that the queue has moved.
    newcomers: AtomicU64,
    newest_is_open_ended: AtomicBool,
    /// Counts the ends of absences.
    comebacks: AtomicU64,
    /// The threads whose absence is open-ended.
    open_ended: AtomicUsize,
    /// The extra outside threads of a pool with no workers.
    rescuers: AtomicUsize,
    /// `None` if the OS refused it.
    thread: OnceLock<Option<thread::Thread>>,
    is_needed: AtomicBool,
    jam: Mutex<Option<Jam>>,
    news: Mutex<News>,
    has_news: AtomicBool,
}

/// A time for which the pool is at its cap.
struct Jam {
    /// Since when the cap has held up ready work, with the queue not moving.
    still_since: Instant,
    turnover: u64,
    /// Those that have been seen, or that this has caused.
    comebacks: u64,
    /// Once it has begun to act, and until a job comes back by itself: when it last did so.
    acted: Option<Instant>,
    raised: Option<Instant>,
    next_raise: usize,
    is_failing_waits: bool,
}

/// Reports wait here, since the user's callback must not run in the middle of a hand-over.
#[derive(Default)]
struct News {
    waiting: Vec<RecorderReport>,
    /// When each kind was last sent.
    sent: Vec<(std::mem::Discriminant<RecorderReport>, Instant)>,
}

impl Overseer {
    pub(super) fn extra_threads(&self) -> usize {
        self.extra.load(Relaxed)
    }

    fn report(&self, report: RecorderReport) {
        let (mut news, kind) = (self.news.lock(), std::mem::discriminant(&report));
        news.sent.retain(|(_, at)| at.elapsed() < BETWEEN_REPORTS);
        if news.sent.iter().all(|&(sent, _)| sent != kind) {
            news.sent.push((kind, Instant::now()));
            news.waiting.push(report);
            self.has_news.store(true, Relaxed);
        }
    }

    pub(super) fn report_refusal(&self, error: &BuildError) {
        let cause = error.to_string();
        self.report(RecorderReport::OutOfThreads { cause });
    }

    pub(super) fn wake(&self) {
        self.thread
            .get()
            .into_iter()
            .flatten()
            .for_each(thread::Thread::unpark);
    }
}

impl Pool {
    fn emergency_threads(&self) -> usize {
        (self.threads.config.emergency_threads).unwrap_or(EMERGENCY_THREADS)
    }

    /// Finds a thread for the seat of one that has just stepped aside, for the first time in its
    /// job if it `is_newcomer`.
    pub(crate) fn replace_thread(&self, crew: Crew, absence: Absence, is_newcomer: bool) {
        let (overseer, is_open_ended) = (&self.overseer, absence == Absence::OpenEnded);
        if crew == Crew::Idle {
            // If there is none to be had, the tier has just become the ordinary workers'.
            self.ensure_stand_in(crew);
            return self.wake_for_ready_background();
        }
        overseer
            .open_ended
            .fetch_add(usize::from(is_open_ended), Relaxed);
        if is_newcomer {
            overseer.newcomers.fetch_add(1, Relaxed);
            overseer.newest_is_open_ended.store(is_open_ended, Relaxed);
        }
        // Loom has no time.
        if (!self.ensure_stand_in(crew) || self.is_at_cap()) && !cfg!(loom) {
            self.summon_overseer();
        }
    }

    /// Ends what `replace_thread` began.
    pub(crate) fn end_absence(&self, crew: Crew, absence: Absence) {
        if crew == Crew::Ordinary {
            let overseer = &self.overseer;
            (overseer.open_ended).fetch_sub(usize::from(absence == Absence::OpenEnded), Relaxed);
            overseer.comebacks.fetch_add(1, Relaxed);
        }
    }

    fn summon_overseer(&self) {
        let start = || {
            let started = self.body().start_overseer().ok()?;
            let thread = started.handle.thread().clone();
            self.threads.enlist(Crew::Ordinary, started);
            Some(thread)
        };
        // SeqCst: either this thread finds the overseer about to sleep, or it finds the new counts.
        let was_needed = self
            .overseer
            .is_needed
            .swap(true, std::sync::atomic::Ordering::SeqCst);
        self.overseer.thread.get_or_init(start);
        if !was_needed {
            self.overseer.wake();
        }
    }

    /// Whether the OS refused the overseer its thread, so that sleeping waiters must look instead.
    pub(crate) fn lacks_overseer(&self) -> bool {
        matches!(self.overseer.thread.get(), Some(None))
    }

    pub(super) fn oversee(&self) {
        // SeqCst: see `summon_overseer`.
        let was_summoned = || {
            self.overseer
                .is_needed
                .swap(false, std::sync::atomic::Ordering::SeqCst)
        };
        while !self.is_stopped() {
            let pause = self.look_at_cap();
            self.deliver_reports();
            match pause {
                Some(pause) => park_for(pause),
                None if was_summoned() => {}
                None => thread::park(),
            }
        }
    }

    /// Keeps `report` for `deliver_reports`, unless one of its kind was made lately.
    pub(crate) fn report(&self, report: RecorderReport) {
        self.overseer.report(report);
    }

    /// Passes on what there is to report. The caller is not in the middle of a sleep or a hand-over.
    #[inline]
    pub(crate) fn deliver_reports(&self) {
        if self.overseer.has_news.load(Relaxed) && self.overseer.has_news.swap(false, Relaxed) {
            let waiting = std::mem::take(&mut self.overseer.news.lock().waiting);
            waiting
                .into_iter()
                .for_each(|report| self.body().report(report));
        }
    }

    /// Whether a seat lacks a thread, or the background tier may have no more.
    fn is_at_cap(&self) -> bool {
        self.threads.census.now().available(Crew::Ordinary) < self.limits.workers
            || self.background_lacks_threads()
    }

    /// Whether work is ready and has a seat, which no thread will come to soon.
    fn cap_holds_up_work(&self) -> bool {
        let available = self.threads.census.now().available(Crew::Ordinary);
        let lacks_thread =
            available < self.limits.workers && available <= self.background_running();
        let background_is_held = || {
            (lacks_thread || self.background_lacks_threads())
                && self.has_background_place()
                && self.background_is_for_workers()
                && self.has_ready(Tier::Background, Runner::Any)
        };
        self.vacancies(SeatKind::Worker) > 0
            && ((lacks_thread && self.has_ready(Tier::Frame, Runner::Any)) || background_is_held())
    }

    fn patience(&self, jam: &Jam) -> Duration {
        let overseer = &self.overseer;
        let aside = self.threads.census.now().aside(Crew::Ordinary);
        match jam.acted {
            // The last new thread went the way of the others, and so may the next.
            Some(_) if overseer.newest_is_open_ended.load(Relaxed) => Duration::ZERO,
            None if overseer.open_ended.load(Relaxed) == aside
                && self.background_running() == 0 =>
            {
                SHORT_PATIENCE
            }
            _ => LONG_PATIENCE,
        }
    }

    /// Does what the cap calls for. Returns when to look again, or `None` if it is not in the way.
    pub(crate) fn look_at_cap(&self) -> Option<Duration> {
        let (overseer, now) = (&self.overseer, Instant::now());
        let Some(mut current) = overseer.jam.try_lock() else {
            return Some(BETWEEN_LOOKS);
        };
        if overseer.extra_threads() == 0 && !self.is_at_cap() {
            *current = None;
            return None;
        }
        let turnover = overseer.newcomers.load(Relaxed) + self.background_items_run();
        let comebacks = overseer.comebacks.load(Relaxed);
        let jam = current.get_or_insert(Jam {
            still_since: now,
            turnover,
            comebacks,
            acted: None,
            raised: None,
            next_raise: 1,
            is_failing_waits: false,
        });

        let is_held_up = self.cap_holds_up_work();
        let has_moved = std::mem::replace(&mut jam.turnover, turnover) != turnover;
        let is_freed = comebacks > jam.comebacks;
        jam.comebacks = jam.comebacks.max(comebacks);
        let is_over = |acted| is_freed || (!is_held_up && now - acted > LONG_PATIENCE);
        if jam.acted.map_or(has_moved || !is_held_up, is_over) {
            (jam.still_since, jam.acted) = (now, None);
            (jam.next_raise, jam.is_failing_waits) = (1, false);
        }
        if is_held_up && now - jam.still_since >= self.patience(jam) {
            self.relieve(jam, now);
        } else if jam.raised.take_if(|at| now - *at > RAISED_FOR).is_some() {
            overseer.extra.store(0, Relaxed);
        }
        let is_busy = jam
            .acted
            .is_some_and(|acted| now - acted < 5 * BETWEEN_LOOKS);
        Some(if is_busy {
            BETWEEN_RAISES
        } else {
            BETWEEN_LOOKS
        })
    }

    fn relieve(&self, jam: &mut Jam, now: Instant) {
        let (overseer, max_threads) = (&self.overseer, self.limits.max_threads);
        let count = self.threads.census.now();
        let in_use = (self.capped_threads(count).saturating_sub(max_threads))
            .max(self.background_threads_beyond_cap());
        if !overseer.newest_is_open_ended.load(Relaxed) {
            jam.next_raise = 1;
        }
        let extra = (in_use + jam.next_raise).min(self.emergency_threads());
        overseer.extra.store(extra, Relaxed);
        jam.raised = Some(now);

        if extra > in_use && self.ensure_stand_in(Crew::Ordinary) {
            overseer.report(RecorderReport::PastThreadCap { max_threads });
            self.offer_background_place();
            jam.next_raise = (2 * jam.next_raise).min(LARGEST_RAISE);
        } else if jam.is_failing_waits || now - jam.still_since >= LAST_PATIENCE {
            self.report_hard_limit();
            jam.is_failing_waits = true;
            let failed = self.sleepers.indices().any(|thread| self.turn_down(thread));
            jam.comebacks += u64::from(failed);
        } else {
            return;
        }
        (jam.still_since, jam.acted) = (now, Some(now));
    }

    fn report_hard_limit(&self) {
        let limit = self.limits.max_threads + self.emergency_threads();
        let cause = format!("`max_threads` and `emergency_threads` allow no more than {limit}");
        self.overseer.report(RecorderReport::OutOfThreads { cause });
    }

    /// Ends the wait of `thread` with an error, if it is asleep in one that can take that.
    pub(crate) fn turn_down(&self, thread: u32) -> bool {
        let fallible = Interests::of(Interest::Fallible);
        if !self.sleepers.has(thread, fallible) {
            return false;
        }
        self.sleepers.set_turned_down(thread, true);
        let is_roused = self.rouse(thread, fallible);
        if !is_roused {
            self.sleepers.set_turned_down(thread, false);
        }
        is_roused
    }

    /// With no workers, starts a thread that runs `errand` for a job that cannot go on without.
    /// Returns false at the hard limit.
    pub(crate) fn start_rescuer(&self, errand: impl FnOnce() + Send + 'static) -> bool {
        let (overseer, limit) = (&self.overseer, self.emergency_threads());
        let one_more = |count| (count < limit).then_some(count + 1);
        if overseer
            .rescuers
            .fetch_update(Relaxed, Relaxed, one_more)
            .is_err()
        {
            self.report_hard_limit();
            return false;
        }
        let body = self.body();
        let errand = move || {
            let pool = body.pool();
            let max_threads = pool.limits.workers;
            pool.overseer
                .report(RecorderReport::PastThreadCap { max_threads });
            pool.deliver_reports();
            errand();
            pool.overseer.rescuers.fetch_sub(1, Relaxed);
            pool.threads.retire_extra();
        };
        let duty = Duty::Errand("stand-in", Box::new(errand));
        let started = self.start_thread(duty, self.threads.make_way(Crew::Ordinary));
        let started = started.inspect_err(|error| {
            overseer.rescuers.fetch_sub(1, Relaxed);
            overseer.report_refusal(error);
        });
        started
            .map(|rescuer| self.threads.enlist(Crew::Ordinary, rescuer))
            .is_ok()
    }
}
