//! Rules T: which item a seat takes next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use framewise::Priority::{Background, High, Low, Normal};
use framewise::Spawner;
use framewise_trace::format::{Release, Source};

use crate::support::*;

fn positions(order: &Order, what: &str) -> Vec<usize> {
    order
        .get()
        .iter()
        .enumerate()
        .filter(|(_, name)| **name == what)
        .map(|(at, _)| at)
        .collect()
}

#[test]
fn t1_own_deque_newest_first_and_then_the_shared_queue_oldest_first() {
    let (jobs, order) = (scheduler(0), Order::new());
    let inner = order.clone();
    jobs.job("parent").spawn(move || {
        let jobs = framewise::current().unwrap();
        jobs.job("shared 2")
            .prefer_local(false)
            .spawn(inner.job("shared 2"));
        jobs.job("own 1").spawn(inner.job("own 1"));
        jobs.job("own 2").spawn(inner.job("own 2"));
    });
    order.spawn(&jobs, "shared 1", Normal);
    drop(jobs);
    assert_eq!(order.get(), ["own 2", "own 1", "shared 1", "shared 2"]);
}

#[test]
fn t1_the_shared_queue_comes_before_stealing_and_the_trace_says_which() {
    let (jobs, order, gate) = (scheduler(1), Order::new(), Gate::new());
    let _open = gate.opener();
    let (inner, held) = (order.clone(), gate.clone());
    let parent = jobs.job("parent").spawn(move || {
        inner.spawn(&framewise::current().unwrap(), "stolen", Normal);
        held.pass();
    });
    gate.await_arrivals(1);
    order.spawn(&jobs, "shared", Normal);
    jobs.complete(order.spawn(&jobs, "last", Background))
        .unwrap();

    assert_eq!(order.get(), ["shared", "stolen", "last"]);
    let (stolen, shared) = (items(&jobs, "stolen")[0], items(&jobs, "shared")[0]);
    assert_eq!(
        (stolen.source, stolen.seat, stolen.released_by),
        (Source::Stolen(0), Some(1), Release::Parent(parent.id()))
    );
    assert_eq!(shared.source, Source::Shared);
}

fn reschedule_until(jobs: &Spawner, done: Arc<AtomicUsize>, rounds: usize) {
    jobs.job("again").spawn(move || {
        if done.load(SeqCst) < 2 && rounds > 0 {
            reschedule_until(&framewise::current().unwrap(), done, rounds - 1);
        } else {
            done.fetch_add(10 * usize::from(rounds > 0), SeqCst);
        }
    });
}

#[test]
fn t1_a_job_that_reschedules_itself_starves_neither_the_shared_queue_nor_its_own_deque() {
    let (jobs, done) = (scheduler(0), Arc::new(AtomicUsize::new(0)));
    let (buried, shared) = (done.clone(), done.clone());
    jobs.job("start").spawn(move || {
        let (jobs, looping) = (framewise::current().unwrap(), buried.clone());
        jobs.job("buried")
            .spawn(move || _ = buried.fetch_add(1, SeqCst));
        reschedule_until(&jobs, looping, 1000);
    });
    jobs.job("shared")
        .spawn(move || _ = shared.fetch_add(1, SeqCst));
    drop(jobs);
    assert_eq!(
        done.load(SeqCst),
        12,
        "both ran while it still had rounds to go"
    );
}

#[test]
fn t1_a_full_deque_spills_and_loses_nothing() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, ran) = (scheduler(workers), Arc::new(AtomicUsize::new(0)));
        let count = ran.clone();
        jobs.job("parent").spawn(move || {
            for count in std::iter::repeat_n(count, 5000) {
                framewise::current()
                    .unwrap()
                    .job("child")
                    .spawn(move || _ = count.fetch_add(1, SeqCst));
            }
        });
        drop(jobs);
        assert_eq!(ran.load(SeqCst), 5000);
    });
}

#[test]
fn t2_every_eight_items_are_four_high_three_normal_and_one_low() {
    let (jobs, order) = (scheduler(0), Order::new());
    for _ in 0..40 {
        for (name, priority) in [("low", Low), ("normal", Normal), ("high", High)] {
            order.spawn(&jobs, name, priority);
        }
    }
    drop(jobs);
    let order = order.get();
    let count = |window: &[&str], what| window.iter().filter(|name| **name == what).count();
    for window in order[..80].windows(8) {
        assert_eq!(
            ["high", "normal", "low"].map(|what| count(window, what)),
            [4, 3, 1],
            "{window:?}"
        );
    }
    // With High empty its turns pass on, and Low keeps its own.
    assert_eq!(
        [
            count(&order[80..88], "normal"),
            count(&order[80..88], "low")
        ],
        [7, 1]
    );
    assert_eq!(order.len(), 120);
}

#[test]
fn t2_a_job_has_the_priority_of_its_parent_and_so_has_a_join() {
    let (jobs, both) = (scheduler(2), Gate::new());
    jobs.wait(jobs.job("default").spawn(|| ())).unwrap();
    let parent = jobs.job("parent").priority(Low).spawn(move || {
        let jobs = framewise::current().unwrap();
        jobs.join(|| both.meet(2), || both.meet(2));
        jobs.complete(jobs.job("child").spawn(|| ())).unwrap();
    });
    jobs.wait(parent).unwrap();
    assert_eq!(
        ["default", "child", "join"].map(|name| items(&jobs, name)[0].priority),
        [Normal, Low, Low]
    );
}

#[test]
fn t3_frame_items_from_any_source_come_before_background_ones() {
    let (jobs, order) = (scheduler(0), Order::new());
    let inner = order.clone();
    order.spawn(&jobs, "shared background", Background);
    jobs.job("parent").priority(High).spawn(move || {
        _ = inner.spawn(&framewise::current().unwrap(), "own background", Background)
    });
    order.spawn(&jobs, "low", Low);
    drop(jobs);
    assert_eq!(order.get(), ["low", "own background", "shared background"]);
}

#[test]
fn t4_one_background_item_follows_every_64_frame_items() {
    let (jobs, order) = (scheduler(0), Order::new());
    (0..3).for_each(|_| _ = order.spawn(&jobs, "background", Background));
    let handles: Vec<_> = (0..200)
        .map(|_| order.spawn(&jobs, "frame", Normal))
        .collect();
    jobs.complete(jobs.combine(&handles)).unwrap();
    assert_eq!(positions(&order, "background"), [64, 129, 194]);
    assert!(
        items(&jobs, "background")
            .iter()
            .all(|item| item.share && item.debt == 64)
    );
    assert!(items(&jobs, "frame").iter().all(|item| !item.share));
}

#[test]
fn t4_debt_lasts_across_calls_and_cannot_be_banked() {
    let (jobs, order) = (scheduler(0), Order::new());
    (0..200).for_each(|_| jobs.complete(jobs.job("earlier").spawn(|| ())).unwrap());
    (0..3).for_each(|_| _ = order.spawn(&jobs, "background", Background));
    (0..70).for_each(|_| jobs.complete(order.spawn(&jobs, "frame", Normal)).unwrap());
    assert_eq!(positions(&order, "background"), [0, 65]);
    assert_eq!(
        items(&jobs, "earlier").iter().map(|item| item.debt).max(),
        Some(64)
    );
}

#[test]
fn t4_each_batch_counts_as_an_item() {
    let (jobs, order) = (scheduler(0), Order::new());
    order.spawn(&jobs, "background", Background);
    let batch = order.job("frame");
    jobs.complete(
        jobs.job("parallel")
            .batch(1)
            .spawn_parallel(100, move |_| batch()),
    )
    .unwrap();
    assert_eq!(positions(&order, "background"), [64]);
}

#[test]
fn t5_one_worker_is_kept_from_background_work_even_as_the_share() {
    with_workers([2, 4, 16], |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let _open = gate.opener();
        (0..workers + 3).for_each(|_| _ = jobs.job("long").priority(Background).spawn(gate.job()));
        gate.await_arrivals(workers - 1);
        for _ in 0..200 {
            jobs.wait(jobs.job("frame").spawn(|| ())).unwrap();
        }
        await_parked(&jobs, 1);
        assert_eq!(gate.arrivals(), workers - 1);
    });
}

#[test]
fn t5_a_lone_worker_and_a_completing_thread_are_not_held_back() {
    with_workers(SOME_WORKERS, |workers| {
        let jobs = scheduler(workers);
        let _held = hold_workers(&jobs, (workers - 1).max(1), Background);
        let task = jobs
            .job("more")
            .priority(Background)
            .spawn_task(on_pool_thread);
        assert_eq!(task.complete(), Ok(false));
    });
}

#[test]
fn t5_a_freed_place_is_offered_to_a_sleeping_worker() {
    with_workers([2], |workers| {
        let (jobs, first, frame) = (scheduler(workers), Gate::new(), Gate::new());
        let _open = frame.opener();
        let before = jobs.job("first").priority(Background).spawn(first.job());
        first.await_arrivals(1);
        // The worker that finishes the first goes on to this, and is held there.
        jobs.job("frame").after(before).spawn(frame.job());
        let second = jobs.job("second").priority(Background).spawn(|| ());
        await_parked(&jobs, 1);
        first.open();
        jobs.wait(second).unwrap();
    });
}

#[test]
fn t6_a_high_job_waits_for_the_background_job_that_it_depends_on() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, order) = (scheduler(workers), Order::new());
        let slow = order.spawn(&jobs, "background", Background);
        let urgent = jobs
            .job("high")
            .priority(High)
            .after(slow)
            .spawn(order.job("high"));
        jobs.complete(urgent).unwrap();
        assert_eq!(order.get(), ["background", "high"]);
        assert_eq!(items(&jobs, "background")[0].priority, Background);
    });
}

#[test]
fn t6_a_job_waits_for_every_one_of_many_dependencies() {
    let jobs = scheduler(0);
    for last in [0, 3, 4, 50, 99] {
        let mut signals: Vec<_> = (0..100).map(|_| jobs.signal("signal")).collect();
        let ran = Arc::new(AtomicBool::new(false));
        let flag = ran.clone();
        let job = jobs
            .job("job")
            .after_all(&signals)
            .spawn(move || flag.store(true, SeqCst));
        let last = signals.remove(last);
        signals.into_iter().for_each(|signal| signal.set());
        jobs.complete(jobs.job("drain").priority(Background).spawn(|| ()))
            .unwrap();
        assert!(!ran.load(SeqCst));
        last.set();
        jobs.complete(job).unwrap();
    }
}

#[test]
fn t7_idle_workers_park_and_a_burst_wakes_them_all() {
    with_workers(SOME_WORKERS, |workers| {
        let jobs = scheduler(workers);
        for round in 0..20 {
            await_parked(&jobs, workers);
            let all = Gate::new();
            let meet = move || all.meet(workers);
            let burst = match round % 2 {
                0 => jobs.job("batches").spawn_parallel(workers, move |_| meet()),
                _ => {
                    let start = jobs.signal("start");
                    let spawn = |_| jobs.job("burst").after(&start).spawn(meet.clone());
                    let handles: Vec<_> = (0..workers).map(spawn).collect();
                    start.set();
                    jobs.combine(&handles)
                }
            };
            jobs.wait(burst).unwrap();
        }
    });
}

#[test]
fn t8_a_job_that_may_block_stays_off_outside_threads_unless_there_are_no_workers() {
    with_workers([0, 1, 2], |workers| {
        let jobs = scheduler(workers);
        let held = hold_workers(&jobs, workers, Normal);
        let (first, second) = (
            jobs.job("io").may_block().spawn_task(on_pool_thread),
            jobs.job("io").may_block().spawn_task(on_pool_thread),
        );
        std::thread::scope(|s| {
            s.spawn(|| jobs.complete(&first).unwrap());
            s.spawn(|| jobs.complete_only(&second).unwrap());
            await_parked(&jobs, if workers == 0 { 0 } else { 2 });
            drop(held);
        });
        assert_eq!(
            (first.complete(), second.complete()),
            (Ok(workers > 0), Ok(workers > 0))
        );
    });
}
