//! The background limit (T5). Of two workers, one is reserved.

use std::sync::Arc;

use super::harness::{Gate, check, pool, set_up, spawn, with};
use crate::pool::background::BackgroundLimits;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::Relaxed;
use crate::{JobBuilder, Priority, Spawner};

fn background(jobs: &Spawner) -> JobBuilder<'_, 'static> {
    jobs.job("background").priority(Priority::Background)
}

#[test]
fn two_workers_run_one_background_job_at_a_time() {
    check(1, || {
        with(pool(2), |jobs| {
            let running = Arc::new(AtomicU32::new(0));
            let job = move || {
                // Relaxed: the limit promises no order, and the probe must add none.
                assert_eq!(running.fetch_add(1, Relaxed), 0, "two at once");
                running.fetch_sub(1, Relaxed);
            };
            for handle in [job.clone(), job].map(|job| background(jobs).spawn(job)) {
                jobs.wait(handle).unwrap();
            }
        });
    });
}

/// Two workers seldom reach for the place in the same moment, so this starts from there.
#[test]
fn two_threads_that_reach_for_the_last_place_do_not_both_get_it() {
    check(3, || {
        let limit = Arc::new(BackgroundLimits::new(2, 4));
        let shared = limit.clone();
        let continuer = spawn(move || shared.try_take_place_to_continue());
        assert_ne!(
            limit.try_take_place_to_continue(),
            continuer.join().unwrap()
        );
    });
}

/// The first job's worker frees its place and goes on to a frame job that never returns by itself,
/// so the second needs the other worker, which may have just found the place taken.
#[test]
fn a_freed_place_reaches_the_reserved_worker() {
    check(1, || {
        with(pool(2).capacity(3), |jobs| {
            let gate = Gate::default();
            let (inner, open) = (jobs.spawner(), gate.opener());
            let signal = jobs.signal("go");
            let first = background(jobs)
                .after(&signal)
                .spawn(move || _ = background(&inner).spawn(open));
            let held = jobs.job("held").after(first).spawn(gate.waiter());
            signal.set();
            jobs.wait(held).unwrap();
        });
    });
}

#[test]
fn a_background_job_leaves_the_reserved_worker_to_the_frame() {
    check(1, || {
        with(pool(2).capacity(3), |jobs| {
            let gate = Gate::default();
            background(jobs).spawn(gate.waiter());
            background(jobs).spawn(gate.waiter());
            jobs.job("frame").spawn(gate.opener());
            gate.wait();
        });
    });
}

/// The frame job leaves the reserved worker searching, so the second job wakes nobody, and yet
/// that worker may not take it. The place comes free meanwhile, and its holder goes on to `held`.
#[test]
fn a_background_job_scheduled_while_only_the_reserved_worker_is_awake_is_run() {
    check(1, || {
        with(pool(2).capacity(4), |jobs| {
            let [started, first_ends, awake, second_ran] = [(); 4].map(|()| Gate::default());
            let held = set_up(|| {
                let (start, wait) = (started.opener(), first_ends.waiter());
                let first = background(jobs).spawn(move || _ = (start(), wait()));
                started.wait();
                jobs.job("held").after(first).spawn(second_ran.waiter())
            });
            set_up(|| jobs.job("frame").spawn(awake.opener()));
            awake.wait();
            background(jobs).spawn(second_ran.opener());
            first_ends.opener()();
            second_ran.wait();
            set_up(|| jobs.wait(held).unwrap());
        });
    });
}
