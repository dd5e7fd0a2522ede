//! Game code with its own copy of Framewise and of the standard library, as any `cdylib` has.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use framewise::{JobHandle, Level, Scheduler, Spawner, Task, Unit};

/// Says why this library cannot use the scheduler, if it cannot.
#[unsafe(no_mangle)]
pub fn attach(jobs: &Spawner, refused: &mut dyn FnMut(&str)) {
    if let Err(error) = jobs.attach() {
        refused(&error.to_string());
    }
}

/// Whether scheduling a job panics.
#[unsafe(no_mangle)]
pub fn scheduling_panics(jobs: &Spawner) -> bool {
    catch_unwind(AssertUnwindSafe(|| jobs.job("refused").spawn(|| ()))).is_err()
}

/// A frame that uses every kind of name.
#[unsafe(no_mangle)]
pub fn frame(jobs: &Spawner) {
    let (frame, recorder) = (jobs.begin_frame(), jobs.recorder());
    frame.set_phase("plugin phase");
    let _timer = recorder.timer("plugin timer");
    recorder.counter("plugin counter", Unit::Count).add(1.0);
    let job = jobs.job("first edition").spawn(|| {
        let jobs = framewise::current().expect("a job has a scheduler");
        assert!(framewise::current_seat().is_some());
        jobs.recorder().log(Level::Info, "from the plugin");
    });
    jobs.wait(job).unwrap();
}

/// Saves a trace with this library's code.
#[unsafe(no_mangle)]
pub fn save(jobs: &Spawner, file: &mut Vec<u8>) {
    jobs.recorder().write_to(file).unwrap();
}

/// Whether library code finds a scheduler.
#[unsafe(no_mangle)]
pub fn has_scheduler() -> bool {
    framewise::current().is_some()
}

/// Waits of every kind, on the host's threads and on ones that start for them. Returns 4,950.
#[unsafe(no_mangle)]
pub fn wait_in_every_way(jobs: &Spawner) -> usize {
    fn sum(range: std::ops::Range<usize>) -> usize {
        if range.len() == 1 {
            return range.start;
        }
        let middle = range.start.midpoint(range.end);
        let (a, b) = framewise::join(|| sum(range.start..middle), || sum(middle..range.end));
        a + b
    }
    // These can meet only if stand-ins take the workers' seats.
    let everyone = Barrier::new(4);
    let meet = || framewise::blocking(|| _ = everyone.wait());
    jobs.scope(|s| (0..4).for_each(|_| _ = s.job("meet").may_block().spawn(meet)));

    let signal = jobs.signal("later");
    let (later, spawner) = (signal.handle(), jobs.spawner());
    let waiter = jobs
        .job("waiter")
        .spawn(move || spawner.wait(later).unwrap());
    std::thread::sleep(Duration::from_millis(20));
    signal.set();
    jobs.wait(waiter).unwrap();

    let total = AtomicUsize::new(0);
    (jobs.job("loop").batch(1)).for_each(0..100, |n| _ = total.fetch_add(n, Relaxed));
    assert_eq!(
        jobs.job("sum").spawn_task(|| sum(0..100)).complete(),
        Ok(4950)
    );
    total.into_inner()
}

/// Completes a job of the host's, and says whether it succeeded.
#[unsafe(no_mangle)]
pub fn complete(jobs: &Spawner, job: JobHandle) -> bool {
    jobs.complete(job).is_ok()
}

/// A job that panics.
#[unsafe(no_mangle)]
pub fn spawn_panic(jobs: &Spawner) -> JobHandle {
    jobs.job("broken").spawn(|| panic!("planted in the plugin"))
}

/// A task for the host to collect.
#[unsafe(no_mangle)]
pub fn spawn_task(jobs: &Spawner) -> Task<String> {
    jobs.job("greet").spawn_task(|| "hello".to_owned())
}

/// Uses a scheduler of its own beside the host's. Returns how many jobs ran on the right one.
#[unsafe(no_mangle)]
pub fn with_own_scheduler(hosts: &Spawner) -> usize {
    let own = Scheduler::builder()
        .workers(0)
        .helper_seats(5)
        .profilers(false);
    let (own, right) = (own.build().unwrap(), Arc::new(AtomicUsize::new(0)));
    for jobs in [&own, hosts, &own, hosts] {
        let (seats, right) = (jobs.seat_count(), right.clone());
        let job = jobs.job("either").spawn(move || {
            let is_right = framewise::current().unwrap().seat_count() == seats;
            right.fetch_add(is_right.into(), Relaxed);
        });
        jobs.complete(job).unwrap();
    }
    right.load(Relaxed)
}
