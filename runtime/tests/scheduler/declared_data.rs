//! Rule J8. What must not compile is in the docs of `JobBuilder::with`.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use framewise::Priority::{Background, High, Low, Normal};

use crate::support::*;

fn mix(target: &mut u64, source: u64) {
    *target = (*target ^ source)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(17);
}

#[test]
fn the_result_is_that_of_running_the_jobs_in_order() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = builder(workers).capacity(64).build().unwrap();
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut values, mut expected) = ([1u64, 2, 3, 4, 5, 6], [1u64, 2, 3, 4, 5, 6]);
            jobs.scope(|s| {
                let shared = values.each_mut().map(|value| s.share(value));
                for _ in 0..200 {
                    // Mostly the first is read, so that it gathers many readers between its writers.
                    let target = if rng.u8(..20) == 0 {
                        0
                    } else {
                        rng.usize(1..6)
                    };
                    let sources: Vec<usize> = (0..6)
                        .filter(|&at| at != target && (at == 0 || rng.u8(..6) == 0))
                        .collect();
                    let before = expected;
                    sources
                        .iter()
                        .for_each(|&at| mix(&mut expected[target], before[at]));
                    let access = (
                        shared[target].write(),
                        sources
                            .iter()
                            .map(|&at| shared[at].read())
                            .collect::<Vec<_>>(),
                    );
                    let job = s
                        .job("mix")
                        .with(access)
                        .priority(rng.choice([High, Normal, Low, Background]).unwrap());
                    let body = |(target, sources): (&mut u64, Vec<&u64>)| {
                        sources.into_iter().for_each(|source| mix(target, *source))
                    };
                    if rng.u8(..10) == 0 {
                        job.run(body)
                    } else {
                        _ = job.spawn(body)
                    }
                }
            });
            assert_eq!(values, expected);
        }
    });
}

#[test]
fn readers_run_side_by_side() {
    with_workers([2, 4], |workers| {
        let (jobs, all, mut value) = (scheduler(workers), Gate::new(), 0);
        jobs.scope(|s| {
            let value = s.share(&mut value);
            s.job("write").with(value.write()).spawn(|value| *value = 1);
            s.job("read").with(value.read()).spawn(|_| all.meet(3));
            s.job("read")
                .with(value.read())
                .spawn_parallel(2, |_, _| all.meet(3));
            s.job("write")
                .with(value.write())
                .spawn(|value| *value += all.arrivals());
        });
        assert_eq!(value, 4);
    });
}

#[test]
fn nested_tuples_options_slices_scratch_and_tasks_are_lent_in_shape() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, dropped) = (scheduler(workers), Arc::new(()));
        let (mut list, mut only_send, mut unused) = (vec![1, 2, 3], Cell::new(0), 9);
        let total = jobs.scope(|s| {
            let (list, only_send, unused) = (
                s.share(&mut list[..]),
                s.share(&mut only_send),
                s.share(&mut unused),
            );
            let scratch = s.scratch((0, dropped.clone()));
            s.job("sum")
                .with((scratch.write(), (list.read(), list.read())))
                .spawn(|(sum, (a, b))| sum.0 = a.iter().chain(b).sum());
            let absent = Some(unused.write()).filter(|_| false);
            s.job("store")
                .with((Some(only_send.write()), absent, scratch.read()))
                .spawn(|(cell, absent, sum)| {
                    assert!(absent.is_none());
                    cell.unwrap().set(sum.0);
                });
            s.job("total")
                .with(only_send.write())
                .spawn_task(|cell| cell.get() + 1)
                .complete()
        });
        assert_eq!(
            (total, only_send.get(), Arc::strong_count(&dropped)),
            (Ok(13), 12, 1)
        );
    });
}

#[test]
fn run_takes_its_turn_on_this_thread_and_holds_back_what_is_declared_inside_it() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, mut steps, not_send) = (scheduler(workers), Vec::new(), Rc::new("script"));
        jobs.scope(|s| {
            let steps = s.share(&mut steps);
            s.job("before")
                .priority(Background)
                .with(steps.write())
                .spawn(|steps| steps.push("before"));
            let result = s.job("script").with(steps.write()).run(|seen| {
                let inside = s
                    .job("inside")
                    .with(steps.write())
                    .spawn(|steps| steps.push("inside"));
                assert!(jobs.complete(inside).is_err() && !on_pool_thread());
                seen.push(*not_send);
                Rc::new(seen.len())
            });
            assert_eq!(*result, 2);
        });
        assert_eq!(steps, ["before", "script", "inside"]);
        assert_eq!(items(&jobs, "script").len(), 1);
    });
}

#[test]
fn declaring_a_value_twice_with_a_write_panics_and_changes_nothing() {
    let (jobs, mut value) = (scheduler(0), 0u16);
    jobs.scope(|s| {
        let value = s.share(&mut value);
        let twice = || {
            s.job("twice")
                .with((value.read(), vec![value.write()]))
                .spawn(|_| ())
        };
        let message = *catch_unwind(AssertUnwindSafe(twice))
            .unwrap_err()
            .downcast::<String>()
            .unwrap();
        assert!(
            message.contains("declares the same `u16` twice"),
            "{message}"
        );
        s.job("once").with(value.write()).spawn(|value| *value = 1);
    });
    assert_eq!(value, 1);
}

#[test]
fn after_a_writer_panics_later_users_are_skipped_and_the_scope_resumes_that_panic() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, mut value) = (scheduler(workers), 0);
        let scope = || {
            jobs.scope(|s| {
                let value = s.share(&mut value);
                s.job("bad")
                    .with(value.write())
                    .spawn(|_| quiet_panic("half written"));
                s.job("next").with(value.write()).spawn(|value| *value = 1);
                s.job("script").with(value.write()).run(|value| *value = 2);
            });
        };
        let payload = catch_unwind(AssertUnwindSafe(scope)).unwrap_err();
        assert_eq!(
            (payload.downcast_ref::<&str>(), value),
            (Some(&"half written"), 0)
        );
    });
}
