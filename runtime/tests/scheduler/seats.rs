//! Rule J7: seats, and scratch values for each.

use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::*;

#[test]
fn j7_running_items_have_different_seats_and_helper_seats_are_for_outside_threads() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = builder(workers).helper_seats(2).build().unwrap();
        let (all, seats) = (Gate::new(), Arc::new(Mutex::new(Vec::new())));
        let noted = seats.clone();
        let job = jobs.job("all").spawn_parallel(workers + 2, move |_| {
            noted
                .lock()
                .unwrap()
                .push((framewise::current_seat().unwrap(), on_pool_thread()));
            all.meet(workers + 2);
        });
        thread::scope(|s| (0..3).for_each(|_| _ = s.spawn(|| jobs.complete(job).unwrap())));
        seats.lock().unwrap().sort();
        assert_eq!(
            *seats.lock().unwrap(),
            (0..jobs.seat_count())
                .map(|seat| (seat, seat < workers))
                .collect::<Vec<_>>()
        );
        assert_eq!(framewise::current_seat(), None);
    });
}

#[test]
fn j7_a_thread_with_no_helper_seat_runs_only_its_own_work_and_takes_the_next_free_seat() {
    with_workers([0], |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let held = jobs.job("held").spawn(gate.job());
        thread::scope(|s| {
            let _open = gate.opener();
            s.spawn(|| jobs.complete(held).unwrap());
            gate.await_arrivals(1);
            assert_eq!(
                jobs.join(framewise::current_seat, framewise::current_seat),
                (None, None)
            );
            jobs.job("own")
                .batch(1)
                .for_each(0..4, |_| assert_eq!(framewise::current_seat(), None));

            let queued = jobs.job("queued").spawn_task(framewise::current_seat);
            let handle = queued.handle();
            let jobs = &jobs;
            s.spawn(move || jobs.complete_only(handle).unwrap());
            let waiter = s.spawn(|| queued.complete());
            await_parked(jobs, 2);
            assert!(!jobs.is_completed(handle));
            gate.open();
            assert_eq!(waiter.join().unwrap(), Ok(Some(0)));
        });
    });
}

#[test]
fn j7_a_second_user_of_a_seat_gets_another_scratch_value() {
    let jobs = scheduler(0);
    let mut scratch = jobs.per_seat(Vec::new);
    jobs.scope(|s| {
        s.job("outer").spawn(|| {
            let mut mine = scratch.checkout();
            mine.push("outer");
            jobs.scope(|s| _ = s.job("inner").spawn(|| scratch.checkout().push("inner")));
        });
        s.job("next").spawn(|| scratch.checkout().push("next"));
    });
    assert_eq!(
        scratch.iter_mut().map(std::mem::take).collect::<Vec<_>>(),
        [vec!["outer", "next"], vec!["inner"]]
    );
}
