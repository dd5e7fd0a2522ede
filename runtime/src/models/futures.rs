//! Waking, awaiting and cancelling against a future that is being put down.

use std::future::{pending, poll_fn};
use std::task::Poll;

use super::harness::{Plain, check, helpers, outside, pool, spawn, with};

/// The second poll must come, and must see what the waker wrote.
#[test]
fn a_wake_that_races_the_end_of_a_poll_is_not_lost() {
    for wait in [crate::Spawner::complete, crate::Spawner::complete_only] {
        check(2, move || {
            with(helpers(2), |jobs| {
                let (data, mut waker) = (Plain::default(), None);
                let future = jobs.job("future").spawn_future(poll_fn(move |context| {
                    if let Some(thread) = waker.take() {
                        return Poll::Ready((data.get(), thread));
                    }
                    let (write, wakes) = (data.adder(), context.waker().clone());
                    waker = Some(spawn(move || (write(), wakes.wake()).1));
                    Poll::Pending
                }));
                wait(jobs, future.handle()).unwrap();
                let (seen, thread) = future.complete().unwrap();
                assert_eq!(seen, 1);
                thread.join().unwrap();
            });
        });
    }
}

#[test]
fn an_await_that_races_the_end_of_its_job_is_woken() {
    check(2, || {
        with(helpers(1), |jobs| {
            let (signal, data) = (jobs.signal("go"), Plain::default());
            let (set, write) = ((&signal).into_future(), data.adder());
            let setter = spawn(move || (write(), signal.set()));
            jobs.block_on(set).unwrap();
            assert_eq!(data.get(), 1);
            setter.join().unwrap();
        });
    });
}

/// Only the waiter can run the awaited job, and it learns of that from the other thread's poll.
#[test]
fn a_waiter_that_parks_finds_what_a_future_begins_to_await() {
    check(1, || {
        with(helpers(2), |jobs| {
            let main = jobs.mailbox("main");
            let mail = jobs.job("mail").priority(crate::Priority::Background);
            let mail = mail.on(&main.address()).spawn_task(|| 1);
            let future = jobs.job("future").spawn_future(mail);
            let handle = future.handle();
            let poller = outside(jobs, move |jobs| jobs.complete(handle).unwrap());
            assert_eq!(future.complete(), Ok(Ok(1)));
            poller.join().unwrap();
        });
    });
}

#[test]
fn a_cancellation_that_races_a_poll_ends_the_future() {
    check(2, || {
        with(helpers(2), |jobs| {
            let future = jobs.job("future").spawn_future(pending::<()>());
            let handle = future.handle();
            let canceller = outside(jobs, move |jobs| jobs.cancel(handle));
            future.complete().unwrap_err();
            canceller.join().unwrap();
        });
    });
}

#[test]
fn a_shutdown_that_races_a_poll_cancels_the_future() {
    check(1, || {
        let jobs = pool(1).build().unwrap();
        let future = jobs.job("future").spawn_future(pending::<()>());
        drop(jobs);
        assert!(future.is_completed());
    });
}
