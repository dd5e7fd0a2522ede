//! Calls into the scheduler from closures, destructors and hooks, and from another scheduler.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};

use framewise::{JobError, Priority, Spawner, ThreadRole, blocking, current_seat};

use crate::props::{Drops, on_drop, owning};
use crate::support::{ALL_COUNTS, Gate, builder, eventually, scheduler, with_workers};

/// A reference that may travel, and can be used only at home, as in the `send_wrapper` crate.
struct Homebound<'a, T>(&'a T, ThreadId);

// SAFETY: the reference is followed only on the thread that it came from.
unsafe impl<T> Send for Homebound<'_, T> {}

impl<'a, T> Homebound<'a, T> {
    fn new(value: &'a T) -> Self {
        Self(value, thread::current().id())
    }

    fn get(&self) -> &'a T {
        assert_eq!(self.1, thread::current().id());
        self.0
    }
}

/// Uses each kind of wait.
pub fn use_everything(jobs: &Spawner) {
    assert_eq!(jobs.job("task").spawn_task(|| 1).complete(), Ok(1));
    assert_eq!(blocking(|| jobs.join(|| 2, || 3)), (2, 3));
    let mut values = [0; 8];
    jobs.scope(|s| {
        let values = s.share(&mut values);
        s.job("loop").with(values.write()).spawn(|values| {
            let batches = jobs.job("batch").batch(1);
            batches.for_each(values, |value| *value += 1);
        });
    });
    assert_eq!(values, [1; 8]);
}

/// A value whose destructor uses each kind of wait, and then counts as one of `drops`.
fn busy_when_dropped(jobs: &Spawner, drops: &Drops) -> impl Send + Sync + use<> {
    let (jobs, drops) = (jobs.spawner(), drops.clone());
    on_drop(move || {
        use_everything(&jobs);
        drop(drops.token());
    })
}

#[test]
fn a_writer_declared_while_another_makes_room_is_ordered_with_it() {
    let jobs = builder(0).capacity(1).build().unwrap();
    let (mut written, declared) = (Vec::new(), &Mutex::new(Vec::new()));
    jobs.scope(|s| {
        // Leaked, since a job of the scope cannot borrow one of its locals.
        let shared = &*Box::leak(Box::new(s.share(&mut written)));
        let (at_home, held) = (Homebound::new(shared), jobs.signal("held"));
        let release = held.handle();
        s.job("fills the ring").spawn(move || {
            let inner = s.job("inner").after(release).with(at_home.get().write());
            inner.spawn(|written| written.push("inner"));
            declared.lock().unwrap().push("inner");
        });
        let outer = s.job("outer").with(shared.write());
        outer.spawn(|written| written.push("outer"));
        declared.lock().unwrap().push("outer");
        // It runs last, so "outer" overtakes "inner" unless an edge holds it back.
        let last = s.job("release").priority(Priority::Background);
        last.spawn(move || held.set());
    });
    assert_eq!(written, *declared.lock().unwrap());
}

#[test]
fn a_job_run_in_turn_cannot_be_lent_its_own_data_again() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, mut value) = (scheduler(workers), 0);
        jobs.scope(|s| {
            let value = s.share(&mut value);
            let later = s.job("outer").with(value.write()).run(|outer| {
                let again = || s.job("inner").with(value.write()).run(|inner| *inner += 10);
                catch_unwind(AssertUnwindSafe(again)).unwrap_err();
                *outer += 1;
                s.job("later").with(value.write()).spawn(|v| *v += 100)
            });
            let skipped = jobs.complete(later);
            assert!(matches!(skipped, Err(JobError::DependencyFailed { .. })));
        });
        assert_eq!(value, 1);
    });
}

#[test]
fn the_destructors_of_closures_can_wait() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, drops) = (scheduler(workers), Drops::default());
        let busy = busy_when_dropped(&jobs, &drops);
        let parallel = jobs.job("parallel").spawn_parallel(8, move |_| {
            let _owned = &busy;
        });
        jobs.wait(parallel).unwrap();
        let never = jobs.signal("never");
        let skipped = jobs.job("skipped").after(&never);
        let skipped = skipped.spawn(owning(busy_when_dropped(&jobs, &drops)));
        drop(never);
        jobs.wait(skipped).unwrap_err();
        assert_eq!(drops.count(), 2);
    });
}

#[test]
fn the_destructor_of_a_closure_cancelled_inside_blocking_can_wait() {
    for priority in [Priority::Normal, Priority::Background] {
        with_workers([0, 1], |workers| {
            // With no stand-in, nobody can take the job before it is cancelled.
            let jobs = builder(workers).max_threads(workers).build().unwrap();
            let drops = Drops::default();
            let cancel_inside_blocking = || {
                let busy = busy_when_dropped(&jobs, &drops);
                let doomed = jobs.job("doomed").spawn(owning(busy));
                blocking(|| {
                    jobs.cancel(doomed);
                    assert_eq!(current_seat(), None);
                });
                assert!(current_seat().is_some());
            };
            for _ in 0..2 {
                jobs.scope(|s| {
                    let job = s.job("canceller").priority(priority);
                    jobs.wait(job.spawn(cancel_inside_blocking)).unwrap();
                });
            }
            assert_eq!(drops.count(), 2);
        });
    }
}

#[test]
fn two_schedulers_nest_on_one_stack() {
    fn bounce(here: &Spawner, there: &Spawner, depth: usize, leaves: &AtomicUsize) {
        if depth == 0 {
            use_everything(here);
            leaves.fetch_add(1, SeqCst);
            return;
        }
        let deeper = || bounce(there, here, depth - 1, leaves);
        // Not a plain scope, in which an outside thread could take an ancestor's sibling.
        here.scope(|s| {
            let job = s
                .job("bounce")
                .spawn(|| _ = framewise::join(deeper, deeper));
            here.complete_only(job).unwrap();
        });
    }
    with_workers([0], |workers| {
        let (a, b, leaves) = (scheduler(workers), scheduler(workers), AtomicUsize::new(0));
        bounce(&a, &b, 5, &leaves);
        assert_eq!(leaves.into_inner(), 32);
    });
}

#[test]
fn a_job_can_build_use_and_drop_a_scheduler() {
    with_workers([0, 2], |workers| {
        let outer = scheduler(workers);
        outer.job("hosts").batch(1).for_each(0..4, |_| {
            use_everything(&scheduler(workers));
            use_everything(&framewise::current().unwrap());
        });
    });
}

#[test]
fn hooks_can_use_the_scheduler() {
    with_workers([1], |workers| {
        let (spawner, calls) = (Arc::new(OnceLock::new()), Drops::default());
        let hook = {
            let (spawner, calls) = (Arc::downgrade(&spawner), calls.clone());
            move |thread: &framewise::ThreadInfo| {
                if thread.role == ThreadRole::StandIn {
                    use_everything(spawner.upgrade().unwrap().get().unwrap());
                    drop(calls.token());
                }
            }
        };
        let builder = builder(workers).max_threads(workers + 1);
        let builder = builder.on_thread_start(hook.clone()).on_thread_stop(hook);
        let (jobs, gate) = (builder.build().unwrap(), Gate::new());
        spawner.set(jobs.spawner()).unwrap();

        let block = gate.job();
        jobs.job("blocks").spawn(move || blocking(block));
        eventually(|| calls.count() == 1);
        gate.open();
        drop(jobs);
        assert_eq!(calls.count(), 2);
    });
}

#[test]
fn a_scheduler_dropped_by_a_job_that_makes_room_still_finishes_its_work() {
    let (jobs, drops) = (builder(0).capacity(2).build().unwrap(), Drops::default());
    let spawner = jobs.spawner();
    let background = spawner.job("left over").priority(Priority::Background);
    background.spawn(owning(drops.token()));
    spawner.job("drops the scheduler").spawn(owning(jobs));
    spawner.job("needs room").spawn(|| ());
    assert_eq!(drops.count(), 1);
}
