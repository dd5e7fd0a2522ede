//! Rules W1, W2 and W6: what a wait runs, and waits that can never end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use framewise::Priority::{Background, High, Normal};
use framewise::{JobError, JobHandle, Spawner};
use framewise_trace::format::{Event, SpanKind, WaitCall};

use crate::support::*;

fn current() -> Spawner {
    framewise::current().unwrap()
}

/// A handle that a job can be given before it exists.
fn later() -> (Arc<OnceLock<JobHandle>>, Arc<OnceLock<JobHandle>>) {
    let handle = Arc::new(OnceLock::new());
    (handle.clone(), handle)
}

fn is_deadlock(result: &Result<(), JobError>) -> bool {
    matches!(result, Err(JobError::Deadlock { .. }))
}

#[test]
fn w1_completing_a_background_handle_runs_unrelated_frame_items_first() {
    let (jobs, order) = (scheduler(0), Order::new());
    let background = order.spawn(&jobs, "background", Background);
    order.spawn(&jobs, "unrelated", Normal);
    jobs.complete(background).unwrap();
    order.spawn(&jobs, "unrelated", High);
    jobs.scope(|s| {
        _ = s
            .job("scoped")
            .priority(Background)
            .spawn(order.job("scoped"))
    });
    assert_eq!(
        order.get(),
        ["unrelated", "background", "unrelated", "scoped"]
    );
}

#[test]
fn w1_complete_only_join_and_loops_run_nothing_unrelated() {
    with_workers([0, 1], |workers| {
        let (jobs, order) = (scheduler(workers), Order::new());
        let _held = hold_workers(&jobs, workers, Normal);
        order.spawn(&jobs, "unrelated", High);
        let before = order.spawn(&jobs, "before", Background);
        jobs.complete_only(
            jobs.job("awaited")
                .after(before)
                .spawn(order.job("awaited")),
        )
        .unwrap();
        jobs.join(order.job("a"), order.job("b"));
        jobs.job("loop")
            .batch(1)
            .for_each(0..2, |_| order.push("loop"));
        assert_eq!(order.get(), ["before", "awaited", "a", "b", "loop", "loop"]);
    });
}

#[test]
fn an_outside_wait_runs_nothing_while_there_are_workers() {
    with_workers([1], |workers| {
        let jobs = scheduler(workers);
        let held = hold_workers(&jobs, 1, Normal);
        let task = jobs.job("job").spawn_task(on_pool_thread);
        std::thread::scope(|s| {
            s.spawn(|| jobs.wait(&task).unwrap());
            await_parked(&jobs, 1);
            drop(held);
        });
        assert_eq!(task.complete(), Ok(true));
    });
}

#[test]
fn w2_a_wait_inside_a_job_runs_the_awaited_its_prerequisites_and_their_forks_only() {
    with_workers([0, 1], |workers| {
        let (jobs, order) = (
            builder(workers).max_threads(workers).build().unwrap(),
            Order::new(),
        );
        let inner = order.clone();
        let waiter = jobs.job("waiter").spawn(move || {
            let (jobs, order) = (current(), inner.clone());
            let before = order.spawn(&jobs, "before", Background);
            let awaited = jobs.job("awaited").after(before).spawn(move || {
                order.spawn(&current(), "plain spawn", High);
                current().scope(|s| _ = s.job("fork").spawn(order.job("fork")));
            });
            inner.spawn(&jobs, "unrelated", High);
            jobs.complete(awaited).unwrap();
            inner.push("done");
        });
        jobs.wait(waiter).unwrap();
        assert_eq!(order.get()[..3], ["before", "fork", "done"]);
    });
}

#[test]
fn w2_a_sleeping_waiter_helps_with_what_the_awaited_job_forks() {
    with_workers([1], |workers| {
        for fork in ["scope", "join", "loop"] {
            let (jobs, started, both) = (scheduler(workers), Gate::new(), Gate::new());
            let arrive = started.clone();
            let awaited = jobs.job("awaited").spawn(move || {
                arrive.meet(1);
                await_parked(&current(), 1);
                match fork {
                    "scope" => {
                        current().scope(|s| (s.job("fork").spawn(|| both.meet(2)), both.meet(2)).1)
                    }
                    "join" => _ = framewise::join(|| both.meet(2), || both.meet(2)),
                    _ => current()
                        .job("loop")
                        .batch(1)
                        .for_each(0..2, |_| both.meet(2)),
                }
            });
            started.await_arrivals(1);
            jobs.complete_only(awaited).unwrap();
        }
    });
}

#[test]
fn w2_a_waiter_at_the_thread_limit_runs_what_an_outside_thread_needs_and_may_not_run() {
    with_workers([1], |workers| {
        let (jobs, worker_is_in) = (
            builder(workers).max_threads(1).build().unwrap(),
            Gate::new(),
        );
        let ((set, outside), arrive) = (later(), worker_is_in.clone());
        let waiter = jobs.job("on the worker").spawn(move || {
            arrive.meet(2);
            current().complete(*outside.wait()).unwrap();
        });
        worker_is_in.await_arrivals(1);
        let outside = jobs.job("outside").spawn(move || {
            worker_is_in.meet(2);
            current()
                .complete(
                    current()
                        .job("io")
                        .may_block()
                        .spawn(|| assert!(on_pool_thread())),
                )
                .unwrap();
        });
        set.set(outside).unwrap();
        jobs.complete_only(outside).unwrap();
        jobs.wait(waiter).unwrap();
    });
}

#[test]
fn a_wait_is_recorded_with_what_it_was_for_and_what_ended_it() {
    let jobs = scheduler(0);
    let (first, last) = (
        jobs.job("first").spawn(|| ()),
        jobs.job("last").priority(Background).spawn(|| ()),
    );
    let both = jobs.combine(&[first, last]);
    let never = jobs.signal("never");
    let pending = jobs
        .job("pending")
        .after(&never)
        .after_all([both; 9])
        .spawn(|| ());
    jobs.complete(both).unwrap();
    let waits: Vec<_> = spans(&jobs)
        .iter()
        .filter_map(|span| {
            if let SpanKind::Wait(wait) = span.kind {
                Some(wait)
            } else {
                None
            }
        })
        .collect();
    assert_eq!(
        (
            waits.len(),
            waits[0].call,
            waits[0].target,
            waits[0].ended_by
        ),
        (1, WaitCall::Complete, Some(both.id()), Some(last.id()))
    );
    let is_listed = |event: &Event| matches!(event, Event::Pending(job) if job.job == pending.id() && job.waits_for == [never.handle().id()]);
    assert!(events(&jobs).iter().any(is_listed));
}

#[test]
fn w6_waiting_for_oneself_or_for_what_needs_oneself_is_a_deadlock() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (set, own)) = (scheduler(workers), later());
        let task = jobs.job("selfish").spawn_task(move || {
            let (jobs, own) = (current(), *own.wait());
            let dependent = jobs.job("dependent").after(own).spawn(|| ());
            let child = jobs
                .job("child")
                .spawn_task(move || current().complete(own));
            // Whichever of the two waits closes the cycle fails.
            let in_child = child.complete().and_then(|result| result);
            (
                [
                    jobs.complete(own),
                    jobs.wait(jobs.combine(&[dependent])),
                    in_child,
                ],
                dependent,
            )
        });
        set.set(task.handle()).unwrap();
        let (results, dependent) = task.complete().unwrap();
        assert!(results.iter().all(is_deadlock), "{results:?}");
        assert!(
            results[0]
                .as_ref()
                .unwrap_err()
                .to_string()
                .contains("selfish")
        );
        assert_eq!(jobs.complete(dependent), Ok(()));
    });
}

#[test]
fn w6_a_cycle_of_waits_across_threads_is_a_deadlock() {
    with_workers([3, 16], |workers| {
        let (jobs, all) = (scheduler(workers), Gate::new());
        let handles: Arc<[OnceLock<JobHandle>; 3]> = Arc::default();
        let tasks = [0, 1, 2].map(|me| {
            let (all, others) = (all.clone(), handles.clone());
            let task = jobs.job("link").spawn_task(move || {
                all.meet(3);
                current().complete(*others[(me + 1) % 3].wait())
            });
            handles[me].set(task.handle()).unwrap();
            task
        });
        assert!(
            tasks
                .map(|task| task.complete().unwrap())
                .iter()
                .any(is_deadlock)
        );
    });
}

#[test]
fn w6_a_scope_or_a_loop_skips_its_stuck_jobs_and_panics() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (set, own), order) = (scheduler(workers), later(), Order::new());
        let inner = order.clone();
        let task = jobs.job("opener").spawn_task(move || {
            let (jobs, own) = (current(), *own.wait());
            let in_scope = catch_unwind(AssertUnwindSafe(|| {
                jobs.scope(|s| {
                    let stuck = s.job("stuck").after(own).spawn(inner.job("stuck"));
                    s.job("behind it")
                        .after(stuck)
                        .spawn(inner.job("behind it"));
                    s.job("fine").spawn(inner.job("fine"));
                });
            }));
            let in_loop = catch_unwind(AssertUnwindSafe(|| {
                jobs.job("loop")
                    .after(own)
                    .for_each(0..9, |_| inner.push("loop"))
            }));
            [in_scope, in_loop].map(|result| *result.unwrap_err().downcast::<String>().unwrap())
        });
        set.set(task.handle()).unwrap();
        assert!(
            task.complete()
                .unwrap()
                .iter()
                .all(|message| message.contains("deadlock"))
        );
        drop(jobs);
        assert_eq!(order.get(), ["fine"]);
    });
}
