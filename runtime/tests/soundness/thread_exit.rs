//! Using a scheduler from the destructors of thread-locals, before and after its own have run.

use std::cell::RefCell;
use std::thread;

use framewise::Spawner;

use crate::props::{Drops, in_child_process, on_drop, owning};
use crate::support::{ALL_COUNTS, scheduler, with_workers};

/// Calls `f` among this thread's destructors, which run in the reverse order of first use.
fn at_thread_exit(f: impl FnOnce() + 'static) {
    thread_local!(static PENDING: RefCell<Vec<Box<dyn std::any::Any>>> = RefCell::default());
    PENDING.with_borrow_mut(|pending| pending.push(Box::new(on_drop(f))));
}

fn run_a_frame(jobs: &Spawner, drops: &Drops) {
    let _frame = jobs.begin_frame();
    jobs.scope(|s| {
        s.job("work").spawn(|| {
            framewise::blocking(|| jobs.join(owning(drops.token()), owning(drops.token())));
        });
    });
}

#[test]
fn a_thread_locals_destructor_can_schedule_and_wait() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, drops) = (scheduler(workers), Drops::default());
        for outlives_the_schedulers_own in [false, true] {
            let frame = {
                let (jobs, drops) = (jobs.spawner(), drops.clone());
                move || run_a_frame(&jobs, &drops)
            };
            let thread = thread::spawn(move || {
                if outlives_the_schedulers_own {
                    at_thread_exit(frame.clone());
                    frame();
                } else {
                    frame();
                    at_thread_exit(frame);
                }
            });
            thread.join().unwrap();
        }
        assert_eq!(drops.count(), 8);
    });
}

#[test]
fn a_scheduler_kept_in_a_thread_local_finishes_its_work() {
    with_workers(ALL_COUNTS, |workers| {
        let drops = Drops::default();
        let token = drops.token();
        let thread = thread::spawn(move || {
            at_thread_exit(|| ());
            let jobs = scheduler(workers);
            jobs.job("last").spawn(owning(token));
            at_thread_exit(owning(jobs));
        });
        thread.join().unwrap();
        assert_eq!(drops.count(), 1);
    });
}

/// glibc's `exit` runs the calling thread's destructors, with the job still on its stack.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_destructor_that_runs_as_a_job_exits_the_process_sees_no_freed_job() {
    let output = in_child_process(|| {
        at_thread_exit(|| {
            framewise::checkpoint();
            let seat = framewise::current_seat();
            println!("{seat:?} {:?}", framewise::join(|| 1, || 2));
        });
        let jobs = scheduler(0);
        let _ = jobs.complete(jobs.job("quit").spawn(|| std::process::exit(0)));
    });
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("None (1, 2)"), "{output:?}");
}

/// Windows kills the workers first, and then runs the destructors.
#[cfg(windows)]
#[test]
fn a_scheduler_in_a_thread_local_does_not_hold_up_an_exit_for_a_killed_job() {
    let output = in_child_process(|| {
        let (jobs, gate) = (scheduler(1), crate::support::Gate::new());
        jobs.job("never ends").spawn(gate.job());
        gate.await_arrivals(1);
        at_thread_exit(|| {
            drop(jobs);
            println!("dropped");
        });
        std::process::exit(7);
    });
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("dropped"));
}
