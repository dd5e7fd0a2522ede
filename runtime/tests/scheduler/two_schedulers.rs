//! Rule W8: waits that pass through a second scheduler.

use framewise::Priority::High;
use framewise::Spawner;

use crate::support::*;

/// Goes back and forth between the two, and waits at each step.
fn bounce(here: Spawner, there: Spawner, steps: u32) {
    if let Some(steps) = steps.checked_sub(1) {
        let next = there.clone();
        let job = there
            .job("bounce")
            .may_block()
            .spawn(move || bounce(next, here, steps));
        there.complete(job).unwrap();
    }
}

#[test]
fn w8_a_wait_in_another_scheduler_gives_up_the_seat() {
    with_workers([0, 1, 2], |workers| {
        // More than the cap, too.
        for (chains, max_threads) in [(3, 64), (20, 4)] {
            let build = || {
                keep_reports(builder(workers).max_threads(max_threads))
                    .0
                    .build()
                    .unwrap()
            };
            let (a, b) = (build(), build());
            let start = |_| {
                let (here, there) = (a.spawner(), b.spawner());
                a.job("start")
                    .may_block()
                    .spawn(move || bounce(here, there, 4))
            };
            a.complete(a.combine(&(0..chains).map(start).collect::<Vec<_>>()))
                .unwrap();
        }
    });
}

#[test]
fn w8_a_join_in_another_scheduler_gives_up_the_seat() {
    with_workers([1], |workers| {
        let (a, b, both) = (scheduler(workers), scheduler(workers), Gate::new());
        let (back, there) = (a.spawner(), b.spawner());
        let job = a.job("joiner").spawn(move || {
            let half = || {
                (
                    both.meet(2),
                    back.wait(back.job("back").spawn(|| ())).unwrap(),
                )
            };
            there.join(|| both.meet(2), half);
        });
        a.wait(job).unwrap();
    });
}

#[test]
fn w8_a_job_that_waits_in_another_scheduler_runs_nothing_unrelated_there() {
    with_workers([0, 1], |workers| {
        let (a, b, order) = (scheduler(0), scheduler(workers), Order::new());
        let _held = hold_workers(&b, workers, High);
        order.spawn(&b, "unrelated", High);
        a.scope(|s| {
            s.job("waiter")
                .spawn(|| b.complete(b.job("own").spawn(order.job("own"))).unwrap());
        });
        assert_eq!(order.get(), ["own"]);
    });
}
