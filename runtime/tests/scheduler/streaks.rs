//! Rules T and W4 again, for a seat that is running job after job from a long queue. It then has
//! entries in its inbox.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use framewise::Priority::{Background, High, Low, Normal};
use framewise::{Scope, Spawner};

use crate::support::*;

const MOST_ROUNDS: usize = 5000;

/// A job that reschedules itself until `done`. It fails if that never comes.
fn repeat_until<'s>(
    s: &'s Scope<'s, '_>,
    local: bool,
    done: &'s (impl Fn() -> bool + Sync),
    round: usize,
) {
    s.job("again").prefer_local(local).spawn(move || {
        assert!(round < MOST_ROUNDS, "something starved");
        if !done() {
            repeat_until(s, local, done, round + 1);
        }
    });
}

/// Leaves the one worker held in the first job of a long queue, and so with a full inbox.
fn hold_worker_with_an_inbox<'s>(s: &'s Scope<'s, '_>, gate: &Gate, ran: &'s AtomicUsize) {
    let held = hold_workers(s.spawner(), 1, Normal);
    s.spawner().job("long").spawn(gate.job());
    (0..40).for_each(|_| _ = s.job("queued").spawn(|| _ = ran.fetch_add(1, SeqCst)));
    drop(held);
    gate.await_arrivals(1);
}

#[test]
fn t1_a_streak_of_own_jobs_does_not_starve_the_shared_queue() {
    let (jobs, ran) = (scheduler(0), AtomicBool::new(false));
    let done = || ran.load(SeqCst);
    jobs.scope(|s| {
        s.job("start").spawn(|| repeat_until(s, true, &done, 0));

        s.job("shared").spawn(|| ran.store(true, SeqCst));
    });
    let start = |name| items(&jobs, name)[0].start;
    assert!(start("again") < start("shared"));
}

#[test]
fn t1_what_a_held_worker_has_fetched_is_taken_by_others_even_if_they_are_busy() {
    with_workers([1], |workers| {
        for is_busy in [false, true] {
            let (jobs, gate, ran) = (scheduler(workers), Gate::new(), AtomicUsize::new(0));
            let _open = gate.opener();
            let done = || ran.load(SeqCst) == 40;
            jobs.scope(|s| {
                hold_worker_with_an_inbox(s, &gate, &ran);
                if is_busy {
                    repeat_until(s, false, &done, 0);
                }
            });
            assert!(done());
        }
    });
}

#[test]
fn t1_the_shared_queue_does_not_starve_jobs_that_may_block() {
    with_workers([1], |workers| {
        let (jobs, ran) = (scheduler(workers), AtomicBool::new(false));
        let done = || ran.load(SeqCst);
        let (signal, held) = (jobs.signal("end"), hold_workers(&jobs, 1, Normal));
        let end = signal.handle();
        jobs.scope(|s| {
            repeat_until(s, false, &done, 0);
            s.job("io").may_block().spawn(|| {
                ran.store(true, SeqCst);
                signal.set();
            });
            drop(held);
            // The worker must be the only taker.
            jobs.wait(end).unwrap();
        });
    });
}

fn complete_all(jobs: &Spawner, order: &Order, all: &[(&'static str, framewise::Priority)]) {
    let spawn = |&(name, priority)| order.spawn(jobs, name, priority);
    let handles: Vec<_> = all.iter().map(spawn).collect();
    jobs.complete(jobs.combine(&handles)).unwrap();
}

#[test]
fn t2_the_weights_hold_in_a_streak() {
    let (jobs, order) = (scheduler(0), Order::new());
    let three = [("low", Low), ("normal", Normal), ("high", High)];
    complete_all(&jobs, &order, &three.repeat(100));
    for window in order.get()[..200].windows(8) {
        let count = |(what, _)| window.iter().filter(|name| **name == what).count();
        assert_eq!(three.map(count), [1, 3, 4], "{window:?}");
    }
}

#[test]
fn t4_the_share_breaks_into_a_streak() {
    let (jobs, order) = (scheduler(0), Order::new());
    // The debt must not fall due just as an inbox runs out.
    complete_all(&jobs, &order, &[("frame", Normal); 5]);
    order.spawn(&jobs, "background", Background);
    complete_all(&jobs, &order, &[("frame", Normal); 200]);
    assert_eq!(order.get()[64], "background");
}

#[test]
fn w4_a_job_that_can_continue_breaks_into_a_streak() {
    with_workers([1], |workers| {
        let (jobs, order, io, third) = (scheduler(workers), Order::new(), Gate::new(), Gate::new());
        let _open = (io.opener(), third.opener());
        spawn_blocked(&jobs, Normal, &io, &order);
        io.await_arrivals(1);
        let held = hold_workers(&jobs, 1, Normal);
        (0..2).for_each(|_| _ = order.spawn(&jobs, "before", Normal));
        jobs.job("third").spawn(third.job());
        (0..40).for_each(|_| _ = order.spawn(&jobs, "after", Normal));
        drop(held);
        third.await_arrivals(1);
        io.open();
        await_seat_wait(&jobs);
        third.open();
        eventually(|| order.get().len() == 43);
        assert_eq!(order.get()[..4], ["before", "before", "continued", "after"]);
    });
}
