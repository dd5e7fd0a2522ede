//! Rules G: protecting the frame.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use framewise::Priority::{Background, Normal};
use framewise::{Scheduler, Spawner};
use framewise_trace::format::SpanKind;

use crate::support::*;

fn guarded(workers: usize) -> Scheduler {
    builder(workers).frame_guard(true).build().unwrap()
}

fn run_frame_items(jobs: &Spawner, count: usize) {
    jobs.scope(|s| (0..count).for_each(|_| _ = s.job("frame").spawn(|| ())));
}

fn on_idle_thread() -> bool {
    thread::current()
        .name()
        .is_some_and(|name| name.starts_with("fw-idle"))
}

#[test]
fn g1_the_frame_thread_pays_the_share_only_without_the_guard() {
    with_workers([1], |workers| {
        let jobs = builder(workers)
            .capacity(64)
            .frame_guard(true)
            .build()
            .unwrap();
        let _held = hold_workers(&jobs, 1, Normal);
        let background = jobs.job("background").priority(Background).spawn(|| ());
        // More than the ring holds, so that it makes room too.
        run_frame_items(&jobs, 300);
        assert!(!jobs.is_completed(background));
        jobs.set_frame_guard(false);
        run_frame_items(&jobs, 1);
        assert!(jobs.is_completed(background));
    });
}

#[test]
fn g1_the_frame_thread_runs_the_background_work_that_it_needs_and_no_other() {
    with_workers([1], |workers| {
        let (jobs, order) = (guarded(workers), Order::new());
        let _held = hold_workers(&jobs, 1, Normal);
        order.spawn(&jobs, "unrelated", Background);
        let first = order.spawn(&jobs, "needed", Background);
        let second = jobs
            .job("needed")
            .priority(Background)
            .after(first)
            .spawn(order.job("needed"));
        jobs.complete(jobs.job("frame").after(second).spawn(order.job("frame")))
            .unwrap();
        jobs.scope(|s| {
            _ = s
                .job("scoped")
                .priority(Background)
                .spawn(order.job("scoped"))
        });
        assert_eq!(order.get(), ["needed", "needed", "frame", "scoped"]);
    });
}

#[test]
fn g1_with_no_workers_the_frame_thread_still_pays_the_share() {
    let jobs = guarded(0);
    let background = jobs.job("background").priority(Background).spawn(|| ());
    run_frame_items(&jobs, 65);
    assert!(jobs.is_completed(background));
}

#[test]
fn g2_a_background_parallel_job_is_cut_by_time() {
    let jobs = guarded(0);
    // A sleep is never shorter than asked, so each of these is more than a batch's time.
    let slow = |_| thread::sleep(Duration::from_micros(150));
    let spawn = |name| jobs.job(name).priority(Background);
    let all = [
        spawn("slow").spawn_parallel(200, slow),
        spawn("fixed").batch(50).spawn_parallel(200, slow),
        spawn("cheap").spawn_parallel(200_000, |_| ()),
    ];
    jobs.complete(jobs.combine(&all)).unwrap();
    assert_eq!(
        (items(&jobs, "slow").len(), items(&jobs, "fixed").len()),
        (200, 4)
    );
    assert!(items(&jobs, "cheap").len() < 8000);

    jobs.set_frame_guard(false);
    jobs.complete(spawn("unguarded").spawn_parallel(200, slow))
        .unwrap();
    assert!(items(&jobs, "unguarded").len() < 40);
}

#[test]
fn g3_a_checkpoint_runs_up_to_64_frame_items_on_the_same_thread() {
    with_workers([0, 1], |workers| {
        let (jobs, ran) = (scheduler(workers), Arc::new(AtomicUsize::new(0)));
        let background = jobs
            .job("rebuild")
            .priority(Background)
            .spawn_task(move || {
                let (jobs, this_thread) = (framewise::current().unwrap(), thread::current().id());
                jobs.job("other background").spawn(|| ());
                for ran in std::iter::repeat_n(ran.clone(), 100) {
                    jobs.job("frame").priority(Normal).spawn(move || {
                        // In a frame job it does nothing.
                        framewise::checkpoint();
                        ran.fetch_add(usize::from(thread::current().id() == this_thread), SeqCst);
                    });
                }
                let counts = [(); 3].map(|()| (framewise::checkpoint(), ran.load(SeqCst)).1);
                (counts, items(&jobs, "other background").len())
            });
        jobs.wait(&background).unwrap();
        assert_eq!(background.complete(), Ok(([64, 100, 100], 0)));
        assert_eq!(
            spans(&jobs)
                .iter()
                .filter(|span| span.kind == SpanKind::Checkpoint)
                .count(),
            2
        );
    });
}

#[test]
fn g3_a_checkpoint_steps_aside_for_a_frame_job_that_can_continue() {
    with_workers([1], |workers| {
        let (jobs, io, done) = (
            scheduler(workers),
            Gate::new(),
            Arc::new(AtomicBool::new(false)),
        );
        let (blocked, set) = (io.job(), done.clone());
        jobs.job("frame")
            .spawn(move || (framewise::blocking(blocked), set.store(true, SeqCst)).1);
        io.await_arrivals(1);
        let background = jobs.job("rebuild").priority(Background).spawn(move || {
            framewise::checkpoint();
            io.open();
            eventually(|| (framewise::checkpoint(), done.load(SeqCst)).1);
        });
        jobs.wait(background).unwrap();
    });
}

#[test]
fn g4_idle_workers_get_the_background_tier_and_run_no_frame_item() {
    with_workers([1, 4], |workers| {
        let jobs = builder(workers).idle_workers(1).build().unwrap();
        assert_eq!(jobs.seat_count(), workers + 2);
        // An ordinary worker gets it only if the machine starves the idle thread for a second.
        eventually(|| {
            let task = jobs.job("background").priority(Background).spawn_task(|| {
                let jobs = framewise::current().unwrap();
                let child = jobs
                    .job("frame child")
                    .priority(Normal)
                    .spawn_task(on_idle_thread);
                framewise::checkpoint();
                jobs.job("frame loop")
                    .priority(Normal)
                    .for_each(0..1, |_| assert!(!on_idle_thread()));
                assert_eq!(child.complete(), Ok(false));
                on_idle_thread().then(|| {
                    (
                        framewise::blocking(scheduling_policy),
                        framewise::current_seat(),
                    )
                })
            });
            eventually(|| task.is_completed());
            let Some((policy, seat)) = task.complete().unwrap() else {
                return false;
            };
            assert!(
                policy.is_none_or(|policy| policy == "5"),
                "SCHED_IDLE is policy 5"
            );
            assert_eq!(seat, Some(workers + 1));
            true
        });
    });
}

fn scheduling_policy() -> Option<String> {
    let stat = std::fs::read_to_string("/proc/thread-self/stat").ok();
    // Wine shows Linux's files too.
    let stat = stat.filter(|_| cfg!(target_os = "linux"))?;
    Some(stat.rsplit_once(") ")?.1.split(' ').nth(38)?.to_owned())
}

#[test]
fn g4_ordinary_workers_join_in_after_a_second_without_progress_or_for_a_waiter() {
    with_workers([4], |workers| {
        let (jobs, stuck) = (
            builder(workers).idle_workers(1).build().unwrap(),
            Gate::new(),
        );
        let _open = stuck.opener();
        eventually(|| {
            let held = stuck.job();
            let attempt = jobs.job("stuck").priority(Background).spawn(move || {
                if on_idle_thread() {
                    held()
                }
            });
            eventually(|| stuck.arrivals() == 1 || jobs.is_completed(attempt));
            stuck.arrivals() == 1
        });
        let left_alone = jobs.job("left alone").priority(Background).spawn(|| ());
        eventually(|| jobs.is_completed(left_alone));
        let item = items(&jobs, "left alone")[0];
        assert!(
            item.start - item.ready > 900_000_000,
            "it was left to the idle worker at first"
        );

        // Each of these would otherwise take a second, and together they would be taken for a hang.
        for _ in 0..300 {
            jobs.wait(jobs.job("awaited").priority(Background).spawn(|| ()))
                .unwrap();
        }
    });
}
