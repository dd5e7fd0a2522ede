//! Rules W3 to W5: stepping aside, continuing, and stand-in threads.

use std::sync::Arc;
use std::time::Duration;

use framewise::Priority::{Background, High, Normal};
use framewise_trace::format::{MarkKind, SpanKind};

use crate::support::*;

#[test]
fn outside_a_job_the_free_functions_do_the_plain_thing() {
    framewise::checkpoint();
    assert_eq!(
        (
            framewise::blocking(|| 7),
            framewise::current_seat(),
            framewise::is_cancelled()
        ),
        (7, None, false)
    );
    assert!(framewise::current().is_none());
}

#[test]
fn w3_blocking_gives_up_the_seat_and_the_background_place() {
    with_workers(SOME_WORKERS, |workers| {
        for priority in [Normal, Background] {
            let (jobs, gate) = (scheduler(workers), Gate::new());
            let _open = gate.opener();
            (0..workers + 2).for_each(|_| spawn_blocked(&jobs, priority, &gate, &Order::new()));
            gate.await_arrivals(workers + 2);
            let seats = jobs.job("other").priority(priority).spawn_task(|| {
                (
                    framewise::blocking(framewise::current_seat),
                    framewise::current_seat(),
                )
            });
            jobs.wait(&seats).unwrap();
            assert!(matches!(seats.complete(), Ok((None, Some(seat))) if seat < workers));
            assert_eq!(
                spans(&jobs)
                    .iter()
                    .filter(|span| span.kind == SpanKind::Blocking)
                    .count(),
                workers + 3
            );
            assert!(
                marks(&jobs)
                    .iter()
                    .any(|mark| matches!(mark, MarkKind::SeatTaken(_)))
            );
        }
    });
}

#[test]
fn w3_a_waiter_steps_aside_when_other_work_becomes_ready_and_not_before() {
    with_workers([1], |workers| {
        let (settings, threads) = count_threads(builder(workers));
        let jobs = settings.build().unwrap();
        let signal = jobs.signal("signal");
        let handle = signal.handle();
        let waiter = jobs
            .job("waiter")
            .spawn(move || framewise::current().unwrap().wait(handle).unwrap());
        eventually(|| !items(&jobs, "waiter").is_empty() && parked(&jobs) == 1);
        // Work of a lower tier does not count.
        let background = jobs.job("background").priority(Background).spawn(|| ());
        await_parked(&jobs, 1);
        assert_eq!((threads.most(), jobs.is_completed(background)), (1, false));

        jobs.wait(jobs.job("setter").spawn(|| signal.set()))
            .unwrap();
        jobs.wait(waiter).unwrap();
        assert_eq!(threads.most(), 2);
    });
}

#[test]
fn w3_a_join_keeps_its_seat_from_new_work_but_not_from_a_job_that_can_continue() {
    with_workers([2], |workers| {
        let (jobs, order, io, half) = (scheduler(workers), Order::new(), Gate::new(), Gate::new());
        let _open = (io.opener(), half.opener());
        spawn_blocked(&jobs, Normal, &io, &order);
        io.await_arrivals(1);
        let first = Gate::new();
        let (own, stolen) = (first.job(), half.job());
        jobs.job("joiner")
            .spawn(move || _ = framewise::join(own, stolen));
        half.await_arrivals(1);

        let new = order.spawn(&jobs, "new", High);
        let seats_given = || {
            marks(&jobs)
                .iter()
                .filter(|mark| matches!(mark, MarkKind::SeatGiven(_)))
                .count()
        };
        let before = seats_given();
        first.open();
        await_parked(&jobs, 1);
        assert!(seats_given() == before && !jobs.is_completed(new));
        io.open();
        jobs.wait(new).unwrap();
        assert_eq!(order.get(), ["continued", "new"]);
    });
}

#[test]
fn w4_a_job_back_from_blocking_goes_before_new_jobs_of_its_tier() {
    with_workers([1], |workers| {
        for (priority, new_priority, expected) in [
            (Normal, High, ["continued", "new"]),
            (Background, Background, ["continued", "new"]),
            (Background, Normal, ["new", "continued"]),
        ] {
            let (jobs, order, io) = (scheduler(workers), Order::new(), Gate::new());
            spawn_blocked(&jobs, priority, &io, &order);
            io.await_arrivals(1);
            let held = hold_workers(&jobs, 1, Normal);
            order.spawn(&jobs, "new", new_priority);
            io.open();
            await_seat_wait(&jobs);
            drop(held);
            eventually(|| order.get().len() == 2);
            assert_eq!(order.get(), expected);
        }
    });
}

#[test]
fn w4_a_background_job_that_can_continue_is_the_share() {
    with_workers([1], |workers| {
        let (jobs, order, io) = (scheduler(workers), Order::new(), Gate::new());
        spawn_blocked(&jobs, Background, &io, &order);
        io.await_arrivals(1);
        let held = hold_workers(&jobs, 1, Normal);
        (0..100).for_each(|_| _ = order.spawn(&jobs, "frame", Normal));
        io.open();
        await_seat_wait(&jobs);
        drop(held);
        eventually(|| order.get().len() == 101);
        assert_eq!(
            order.get().iter().position(|&name| name == "continued"),
            Some(63)
        );
    });
}

#[test]
fn w4_whoever_ends_a_wait_hands_over_its_seat_before_taking_a_new_job() {
    with_workers([1; 20], |workers| {
        let (jobs, order, gate) = (scheduler(workers), Order::new(), Gate::new());
        let signal = jobs.signal("signal");
        let (handle, continued, held) = (signal.handle(), order.job("continued"), gate.job());
        jobs.job("waiter").spawn(move || {
            (
                framewise::current().unwrap().wait(handle).unwrap(),
                continued(),
            )
                .1
        });
        jobs.job("setter").spawn(move || (held(), signal.set()).1);
        gate.await_arrivals(1);
        let new = order.spawn(&jobs, "new", High);
        gate.open();
        jobs.wait(new).unwrap();
        assert_eq!(order.get(), ["continued", "new"]);
    });
}

#[test]
fn w4_a_background_job_continues_only_within_t5() {
    with_workers([2], |workers| {
        let (jobs, order, io) = (scheduler(workers), Order::new(), Gate::new());
        spawn_blocked(&jobs, Background, &io, &order);
        io.await_arrivals(1);
        let held = hold_workers(&jobs, 1, Background);
        io.open();
        await_seat_wait(&jobs);
        jobs.wait(order.spawn(&jobs, "frame", Normal)).unwrap();
        await_parked(&jobs, 1);
        assert_eq!(order.get(), ["frame"]);
        drop(held);
        eventually(|| order.get().len() == 2);
    });
}

#[test]
fn w5_a_thousand_blocking_jobs_overlap_up_to_the_thread_limit_and_compute_within_the_seats() {
    with_workers(SOME_WORKERS, |workers| {
        let (settings, threads) = count_threads(builder(workers).max_threads(64));
        let (jobs, first_wave) = (settings.build().unwrap(), Gate::new());
        let (blocked, computing) = (Arc::new(Gauge::default()), Arc::new(Gauge::default()));
        let spawn = |_| {
            let (blocked, computing, first_wave) =
                (blocked.clone(), computing.clone(), first_wave.clone());
            jobs.job("load").spawn(move || {
                computing.during(std::thread::yield_now);
                framewise::blocking(|| {
                    blocked.during(|| {
                        (
                            first_wave.meet(64),
                            std::thread::sleep(Duration::from_millis(10)),
                        )
                            .1
                    })
                });
                computing.during(std::thread::yield_now);
            })
        };
        jobs.wait(jobs.combine(&(0..1000).map(spawn).collect::<Vec<_>>()))
            .unwrap();
        assert_eq!((blocked.most(), threads.most()), (64, 64));
        assert!(computing.most() <= workers);
    });
}

#[test]
fn w5_stand_ins_are_reused_and_then_retire() {
    with_workers([2], |workers| {
        let (settings, threads) = count_threads(builder(workers));
        let jobs = settings.build().unwrap();
        for _ in 0..100 {
            jobs.wait(
                jobs.job("load")
                    .spawn(|| framewise::blocking(std::thread::yield_now)),
            )
            .unwrap();
        }
        eventually(|| threads.most() > workers && threads.now() == workers);
        assert_eq!(threads.most(), workers + 1);
        let all = Gate::new();
        jobs.wait(
            jobs.job("whole pool")
                .spawn_parallel(workers, move |_| all.meet(workers)),
        )
        .unwrap();
    });
}

#[test]
fn w5_blocked_background_jobs_leave_threads_for_frame_work() {
    with_workers(SOME_WORKERS, |workers| {
        for stand_ins in [1, 2, 16, 40] {
            let (jobs, io) = (
                builder(workers)
                    .max_threads(workers + stand_ins)
                    .build()
                    .unwrap(),
                Gate::new(),
            );
            let _open = io.opener();
            (0..100).for_each(|_| spawn_blocked(&jobs, Background, &io, &Order::new()));
            io.await_arrivals(stand_ins.div_ceil(2));
            for _ in 0..100 {
                jobs.wait(jobs.job("frame").spawn(|| ())).unwrap();
            }
            // With as many stand-ins as may run background work at once, every seat has a thread.
            let (seats, all) = (
                if stand_ins + 1 >= workers { workers } else { 1 },
                Gate::new(),
            );
            jobs.wait(
                jobs.job("frame")
                    .spawn_parallel(seats, move |_| all.meet(seats)),
            )
            .unwrap();
        }
    });
}
