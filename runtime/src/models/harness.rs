//! Running a model, and the probes that models are written with.

use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::{env, fmt};

use loom::sync::{Condvar, Mutex};

use crate::sync::atomic::STALE_LOADS_LEFT;
use crate::sync::{UnsafeCell, thread};
use crate::{Builder, Scheduler, Spawner};

/// Far more steps than any model takes, so only a thread that spins for ever reaches it.
const MOST_STEPS: usize = 20_000;

/// Runs `model` in every order with at most `preemptions`, and one load of an out-of-date value.
pub(super) fn check(preemptions: usize, model: impl Fn() + Copy + Send + Sync + 'static) {
    end_at_first_panic();
    let extra = |name| env::var(name).map_or(0, |text| text.parse().expect("a whole number"));
    let preemptions = preemptions + extra("FRAMEWISE_EXTRA_PREEMPTIONS");
    let stale_loads = 1 + extra("FRAMEWISE_EXTRA_STALE_LOADS");
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound = Some(preemptions);
    loom.max_branches = MOST_STEPS;
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&runs);
    loom.check(move || {
        counted.fetch_add(1, Relaxed);
        STALE_LOADS_LEFT.set(stale_loads);
        // The stack of loom's first thread cannot be enlarged.
        spawn(model);
    });
    report(format_args!("{runs:?} runs, bound {preemptions}"));
}

/// Not `eprintln`, whose output the test harness would hold back.
fn report(what: fmt::Arguments<'_>) {
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "{}: {what}", test.name().unwrap_or(""));
}

/// The scheduler catches panics in jobs, and would catch loom's reports with them.
fn end_at_first_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            report(format_args!("FAILED, {panic}"));
            std::process::exit(101);
        }));
    });
}

/// A scheduler with as few atomics as will do, and no stand-ins.
pub(super) fn pool(workers: usize) -> Builder {
    Scheduler::builder()
        .recording(false)
        .capacity(2)
        .workers(workers)
        .max_threads(workers)
}

/// A scheduler whose jobs run on `threads` outside threads, each with a seat.
pub(super) fn helpers(threads: usize) -> Builder {
    pool(0).helper_seats(threads)
}

/// Runs `model`, and then shuts down in one order only, to keep the search small.
///
/// A shutdown runs whatever is still queued, so `model` must itself wait for its jobs.
pub(super) fn with(settings: Builder, model: impl FnOnce(&Spawner)) {
    let jobs = settings.build().unwrap();
    model(&jobs);
    loom::stop_exploring();
}

/// Runs `f` in one order only, so that the search is spent on what follows.
pub(super) fn set_up<R>(f: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = f();
    loom::explore();
    result
}

/// Returns when the threads that exist have all gone as far as they can.
pub(super) fn let_others_sleep() {
    // Loom runs the oldest thread that can run, so a new one goes last.
    set_up(|| spawn(|| ()).join().unwrap());
}

pub(super) fn spawn<T: Send + 'static>(
    f: impl FnOnce() -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    thread::Builder::new().spawn(f).unwrap()
}

/// Starts another outside thread.
pub(super) fn outside(
    jobs: &Spawner,
    f: impl FnOnce(&Spawner) + Send + 'static,
) -> thread::JoinHandle<()> {
    let jobs = jobs.spawner();
    spawn(move || f(&jobs))
}

/// A count in plain memory. Loom fails the model if a write is not ordered with every other use.
#[derive(Clone)]
pub(super) struct Plain(Arc<Count>);

struct Count(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and stops at the access that would be a race.
unsafe impl Sync for Count {}

impl Default for Plain {
    fn default() -> Self {
        Self(Arc::new(Count(UnsafeCell::new(0))))
    }
}

impl Plain {
    pub(super) fn get(&self) -> u32 {
        // SAFETY: see `Sync` above.
        self.0.0.with(|count| unsafe { *count })
    }

    pub(super) fn add_one(&self) {
        // SAFETY: see `Sync` above.
        self.0.0.with_mut(|count| unsafe { *count += 1 });
    }

    /// A job that adds one.
    pub(super) fn adder(&self) -> impl Fn() + Send + Sync + use<> {
        let this = self.clone();
        move || this.add_one()
    }
}

/// Holds threads until it is opened, without the scheduler knowing.
#[derive(Clone, Default)]
pub(super) struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    /// A job that opens the gate.
    pub(super) fn opener(&self) -> impl Fn() + Send + Sync + use<> {
        let this = self.clone();
        move || {
            let mut open = this.0.0.lock().unwrap();
            *open = true;
            this.0.1.notify_all();
        }
    }

    /// A job that ends once the gate is open.
    pub(super) fn waiter(&self) -> impl Fn() + Send + Sync + use<> {
        let this = self.clone();
        move || this.wait()
    }

    pub(super) fn wait(&self) {
        let mut open = self.0.0.lock().unwrap();
        while !*open {
            open = self.0.1.wait(open).unwrap();
        }
    }
}
