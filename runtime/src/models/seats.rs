//! Giving up a seat and getting one back (W3, W4, J7).
//!
//! There is one seat of the kind in question, and its holders write plain memory. So loom fails a
//! model in which two hold it at once, or it changes hands without release and acquire.

use super::harness::{Gate, Plain, check, outside, pool, with};
use crate::{Builder, Priority, blocking};

fn with_a_stand_in() -> Builder {
    pool(1).max_threads(2)
}

/// `max_threads` makes room for the second outside thread's record.
fn one_helper_seat() -> Builder {
    pool(0).max_threads(1)
}

#[test]
fn a_blocked_job_gets_its_seat_back_from_a_stand_in() {
    check(1, || {
        with(with_a_stand_in(), |jobs| {
            let (seat, gate) = (Plain::default(), Gate::default());
            let (sit, wait) = (seat.adder(), gate.waiter());
            let blocker = jobs.job("blocker").priority(Priority::High);
            let blocker = blocker.spawn(move || _ = (sit(), blocking(wait), sit()));
            let (sit, open) = (seat.adder(), gate.opener());
            jobs.job("opener").spawn(move || _ = (open(), sit()));
            jobs.wait(blocker).unwrap();
            assert_eq!(seat.get(), 3);
        });
    });
}

#[test]
fn a_blocked_background_job_gets_a_seat_and_a_place_back() {
    check(1, || {
        with(with_a_stand_in(), |jobs| {
            let (seat, gate) = (Plain::default(), Gate::default());
            let (inner, sit) = (jobs.spawner(), seat.adder());
            let (also_sit, open) = (seat.adder(), gate.opener());
            let blocker = jobs.job("blocker").priority(Priority::Background);
            let blocker = blocker.spawn(move || {
                let opener = inner.job("opener").priority(Priority::Normal);
                opener.spawn(move || _ = (open(), also_sit()));
                blocking(gate.waiter());
                sit();
            });
            jobs.wait(blocker).unwrap();
            assert_eq!(seat.get(), 2);
        });
    });
}

#[test]
fn a_waiter_steps_aside_for_work_that_becomes_ready() {
    check(1, || {
        with(with_a_stand_in(), |jobs| {
            let (seat, signal) = (Plain::default(), jobs.signal("go"));
            let (inner, go, sit) = (jobs.spawner(), signal.handle(), seat.adder());
            let waiter = jobs.job("waiter").spawn(move || {
                sit();
                inner.wait(go).unwrap();
                sit();
            });
            let sit = seat.adder();
            jobs.job("setter").spawn(move || _ = (signal.set(), sit()));
            jobs.wait(waiter).unwrap();
            assert_eq!(seat.get(), 3);
        });
    });
}

#[test]
fn two_outside_threads_take_turns_on_one_helper_seat() {
    check(2, || {
        with(one_helper_seat(), |jobs| {
            let seat = Plain::default();
            let [mine, theirs] = [(); 2].map(|()| jobs.job("sit").spawn(seat.adder()));
            let other = outside(jobs, move |jobs| jobs.complete(theirs).unwrap());
            jobs.complete_only(mine).unwrap();
            other.join().unwrap();
            assert_eq!(seat.get(), 2);
        });
    });
}

#[test]
fn a_blocked_outside_thread_gets_the_helper_seat_back() {
    check(2, || {
        with(one_helper_seat(), |jobs| {
            let seat = Plain::default();
            let sit = seat.adder();
            let blocker = move || _ = (sit(), blocking(|| ()), sit());
            let mine = jobs.job("blocker").spawn(blocker);
            let theirs = jobs.job("sit").spawn(seat.adder());
            let other = outside(jobs, move |jobs| jobs.complete_only(theirs).unwrap());
            jobs.complete_only(mine).unwrap();
            other.join().unwrap();
            assert_eq!(seat.get(), 3);
        });
    });
}
