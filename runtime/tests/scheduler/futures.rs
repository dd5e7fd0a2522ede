//! Futures as jobs, and jobs as futures (rules F).

#![cfg(feature = "futures")]

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use framewise::Priority::{Background, High, Low, Normal};
use framewise::{Deferred, JobError, JobHandle, Spawner};
use framewise_trace::format::{FrameIndex, Release};
use futures_lite::future::{self, yield_now};

use crate::support::*;

/// A one-shot channel that wakes under its lock, as some do.
#[derive(Clone, Default)]
struct Latch(Arc<Mutex<(bool, Option<Waker>)>>);

impl Latch {
    fn open(&self) {
        let mut state = self.0.lock().unwrap();
        state.0 = true;
        state.1.take().into_iter().for_each(Waker::wake);
    }

    fn is_awaited(&self) -> bool {
        self.0.lock().unwrap().1.is_some()
    }

    fn opened(&self) -> impl Future<Output = ()> + use<> {
        let this = self.clone();
        poll_fn(move |cx| {
            let mut state = this.0.lock().unwrap();
            state.1 = Some(cx.waker().clone());
            [Poll::Pending, Poll::Ready(())][usize::from(state.0)]
        })
    }
}

async fn yield_for_ever<T>(_held: T) {
    loop {
        yield_now().await;
    }
}

async fn pend_for_ever<T>(_held: T) {
    pending().await
}

fn is_cancelled<T>(result: Result<T, JobError>) -> bool {
    matches!(result, Err(JobError::Cancelled { .. }))
}

#[test]
fn each_poll_is_an_item_of_the_one_job() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let frame = jobs.begin_frame();
        let start = jobs.signal("start");
        let job = jobs.job("load").priority(Low).tag(7).after(&start);
        let task = job.spawn_future(async { (yield_now().await, yield_now().await, 42).2 });
        let id = task.handle().id();
        drop(frame);
        let _next = jobs.begin_frame();
        assert!(items(&jobs, "load").is_empty());
        start.set();
        assert_eq!(task.complete(), Ok(42));

        let polls = items(&jobs, "load");
        let seen: Vec<_> = (polls.iter().map(|p| (p.job, p.priority, p.tag, p.frame))).collect();
        assert_eq!(seen, [(id, Low, Some(7), Some(FrameIndex(0))); 3]);
    });
}

#[test]
fn tasks_handles_and_signals_give_what_complete_would() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let (set, dropped) = (jobs.signal("set"), jobs.signal("dropped"));
        let value = jobs.job("value").after(&set).spawn_task(|| 7);
        let bad = jobs.job("bad").after(&set).spawn(|| quiet_panic("no"));
        let signals = ((&set).into_future(), (&dropped).into_future());
        let all = async move { (value.await, bad.await, signals.0.await, signals.1.await) };
        let all = jobs.job("awaits").spawn_future(all);
        let unset = dropped.handle();
        jobs.job("sets").spawn(move || (set.set(), drop(dropped)).0);
        let expected = (Ok(7), jobs.complete(bad), Ok(()), jobs.complete(unset));
        assert!(expected.1.is_err() && expected.3.is_err());
        assert_eq!(jobs.block_on(all), Ok(expected));
    });
}

#[test]
fn another_executor_can_await_a_job() {
    with_workers(SOME_WORKERS, |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let first = jobs.job("first").spawn(gate.job());
        let second = jobs.job("second").after(first).spawn_task(|| 2);
        let both = future::zip(first.into_future(), second);
        let opening = future::zip(both, async { gate.open() });
        let awaited = thread::scope(|s| s.spawn(|| future::block_on(opening)).join());
        assert_eq!(awaited.unwrap().0, (Ok(()), Ok(2)));
    });
}

#[test]
fn an_await_that_is_dropped_lets_go_of_its_waker() {
    struct Unused;
    impl Wake for Unused {
        fn wake(self: Arc<Self>) {}
    }
    let (jobs, unused) = (scheduler(0), Arc::new(Unused));
    let (signal, waker) = (jobs.signal("never"), Waker::from(Arc::clone(&unused)));
    for _ in 0..3 {
        let mut waiting = pin!(signal.handle().into_future());
        for _ in 0..3 {
            let poll = waiting.as_mut().poll(&mut Context::from_waker(&waker));
            assert!(poll.is_pending() && Arc::strong_count(&unused) == 3);
        }
    }
    assert_eq!(Arc::strong_count(&unused), 2);
}

#[test]
fn a_selective_wait_runs_what_a_future_awaits_and_nothing_else() {
    let jobs = scheduler(0);
    let unrelated = jobs.job("unrelated").spawn(|| ());
    let spawner = jobs.spawner();
    let outer = jobs.job("outer").spawn_future(async move {
        let leaf = spawner.job("leaf").priority(Background).spawn_task(|| 1);
        spawner.job("inner").spawn_future(leaf).await
    });
    jobs.complete_only(&outer).unwrap();
    assert_eq!(outer.complete(), Ok(Ok(Ok(1))));

    let in_job = jobs.job("blocks").spawn_task(|| {
        let jobs = framewise::current().unwrap();
        let leaves = [1, 2].map(|n| jobs.job("leaf").spawn_task(move || n));
        let [a, b] = leaves;
        jobs.block_on(future::zip(a, b))
    });
    jobs.complete_only(&in_job).unwrap();
    assert_eq!(in_job.complete(), Ok((Ok(1), Ok(2))));
    assert!(!jobs.is_completed(unrelated));
}

#[test]
fn block_on_borrows_helps_and_is_woken_from_outside() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, count) = (scheduler(workers), Rc::new(Cell::new(0)));
        let (by_job, by_thread) = (Latch::default(), Latch::default());
        let opens = by_job.clone();
        jobs.job("opens").spawn(move || opens.open());
        thread::scope(|s| {
            s.spawn(|| (eventually(|| by_thread.is_awaited()), by_thread.open()));
            jobs.block_on(async {
                future::zip(by_job.opened(), by_thread.opened()).await;
                yield_now().await;
                count.set(count.get() + 1);
            });
        });
        assert_eq!(count.get(), 1);
    });
}

#[test]
fn block_on_helps_while_its_future_keeps_yielding() {
    with_workers([0], |workers| {
        let jobs = scheduler(workers);
        let job = jobs.job("polled for").spawn(|| ());
        jobs.block_on(async {
            while !jobs.is_completed(job) {
                yield_now().await;
            }
        });
    });
}

#[test]
fn under_the_guard_block_on_runs_only_the_background_work_that_it_awaits() {
    with_workers([1], |workers| {
        let jobs = builder(workers).frame_guard(true).build().unwrap();
        let _held = hold_workers(&jobs, 1, Normal);
        let background = || jobs.job("background").priority(Background);
        let unrelated = background().spawn(|| ());
        assert_eq!(jobs.block_on(background().spawn_task(|| 3)), Ok(3));
        assert!(!jobs.is_completed(unrelated));
    });
}

#[test]
fn a_wake_runs_no_job_even_at_capacity() {
    with_workers([0], |workers| {
        let jobs = builder(workers).capacity(2).build().unwrap();
        let latches = [(); 8].map(|()| Latch::default());
        let tasks = (latches.each_ref()).map(|l| jobs.job("receiver").spawn_future(l.opened()));
        jobs.complete(jobs.job("after them").spawn(|| ())).unwrap();
        assert!(latches.iter().all(Latch::is_awaited));

        let (runs, add) = counter();
        (0..2).for_each(|_| _ = jobs.job("fills").spawn(add.clone()));
        latches.iter().for_each(Latch::open);
        assert!(runs.load(SeqCst) == 0 && !tasks.iter().any(|task| task.is_completed()));
        tasks.into_iter().for_each(|task| task.complete().unwrap());
    });
}

#[test]
fn a_waker_that_outlives_its_future_does_nothing() {
    let (jobs, (send, receive)) = (builder(0).capacity(1).build().unwrap(), mpsc::channel());
    let keeps_waker = poll_fn(move |cx| {
        send.send(cx.waker().clone()).unwrap();
        Poll::Ready(())
    });
    (jobs.job("first").spawn_future(keeps_waker).complete()).unwrap();
    let stale = receive.recv().unwrap();
    let _second = jobs.job("second").spawn_future(pend_for_ever(()));
    for _ in 0..2 {
        jobs.complete(jobs.job("after it").spawn(|| ())).unwrap();
        stale.wake_by_ref();
    }
    assert_eq!(items(&jobs, "second").len(), 1);
    drop(jobs);
    stale.wake();
}

#[test]
fn a_future_that_keeps_yielding_starves_nothing() {
    with_workers([0, 1], |workers| {
        let jobs = scheduler(workers);
        let main = jobs.mailbox("main");
        let spinner = || jobs.job("spinner").priority(High);
        let _anywhere = spinner().spawn_future(yield_for_ever(()));
        let _here = spinner().spawn_local_future(&main, yield_for_ever(()));
        for priority in [High, Low, Background] {
            let job = || jobs.job("job").priority(priority);
            jobs.complete(job().spawn(|| ())).unwrap();
            jobs.complete(job().spawn_local(&main, || ())).unwrap();
        }
        // Nor does it keep a selective wait from the job that it is waiting for.
        let (start, done) = (jobs.signal("start"), Arc::new(AtomicBool::new(false)));
        let is_done = Arc::clone(&done);
        let polls = jobs.job("polls").spawn_future(async move {
            start.set();
            while !is_done.load(SeqCst) {
                yield_now().await;
            }
        });
        let sets = jobs.job("sets").spawn(move || done.store(true, SeqCst));
        for both in [[polls.handle(), sets], [sets, polls.handle()]] {
            jobs.complete_only(jobs.combine(&both)).unwrap();
        }
    });
}

#[test]
fn cancelling_drops_the_future_wherever_it_stands() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, held, latch) = (scheduler(workers), Arc::new(()), Latch::default());
        let (start, opened, kept) = (jobs.signal("start"), latch.opened(), held.clone());
        let job = || jobs.job("future");
        let tasks = [
            job().spawn_future(async move { (opened.await, drop(kept)).0 }),
            job().spawn_future(yield_for_ever(held.clone())),
            (job().after(&start)).spawn_future(pend_for_ever(held.clone())),
        ];
        jobs.block_on(async {
            while !latch.is_awaited() {
                yield_now().await;
            }
        });
        tasks.iter().for_each(|task| jobs.cancel(task));
        start.set();
        assert!(tasks.into_iter().all(|task| is_cancelled(task.complete())));
        assert_eq!(Arc::strong_count(&held), 1);
    });
}

#[test]
fn a_panic_in_a_poll_or_a_destructor_fails_only_that_job() {
    struct Explodes;
    impl Drop for Explodes {
        fn drop(&mut self) {
            quiet_panic("in drop");
        }
    }
    with_workers([0, 2], |workers| {
        let jobs = scheduler(workers);
        let polled = async {
            yield_now().await;
            quiet_panic("in poll")
        };
        let polled = jobs.job("polled").spawn_future(polled).complete();
        assert!(matches!(polled, Err(JobError::Panicked { .. })));
        let dropped = jobs.job("dropped").spawn_future(pend_for_ever(Explodes));
        jobs.cancel(&dropped);
        assert!(dropped.complete().is_err());
        let blocked = || jobs.block_on(async { quiet_panic("in block_on") });
        assert!(catch_unwind(AssertUnwindSafe(blocked)).is_err());
        assert_eq!(jobs.block_on(async { 1 }), 1);
    });
}

#[test]
fn dropping_the_scheduler_cancels_futures_that_are_pending_or_keep_yielding() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, held) = (scheduler(workers), Arc::new(()));
        let main = jobs.mailbox("main");
        let held_with_scheduler = || (held.clone(), jobs.spawner());
        let job = |priority| jobs.job("future").priority(priority);
        let tasks = [
            job(Normal).spawn_future(pend_for_ever(held_with_scheduler())),
            job(Normal).spawn_future(yield_for_ever(held_with_scheduler())),
            job(Background).spawn_future(yield_for_ever(held_with_scheduler())),
            job(Normal).spawn_local_future(&main, yield_for_ever(held_with_scheduler())),
            job(Background).spawn_local_future(&main, pend_for_ever(held_with_scheduler())),
        ];
        let (spawner, first) = (jobs.spawner(), tasks[0].handle());
        let waiter = jobs
            .job("waiter")
            .after(job(Normal).spawn(|| ()))
            .may_block();
        let waiter = waiter.spawn_task(move || spawner.complete(first));
        let brief = job(Background).spawn_future(async { 1 });

        let survivor = jobs.spawner();
        drop(jobs);
        assert_eq!(Arc::strong_count(&held), 1);
        assert!(tasks.into_iter().all(|task| is_cancelled(task.complete())));
        assert!(is_cancelled(waiter.complete().unwrap()));
        assert_eq!(brief.complete(), Ok(1));
        let later = survivor.job("later").spawn_future(yield_now());
        assert_eq!(later.complete(), Ok(()));
    });
}

#[test]
fn a_bound_future_is_polled_only_by_the_owner() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = builder(workers).frame_guard(true).build().unwrap();
        let (main, owner) = (jobs.mailbox("main"), thread::current().id());
        let hop = move |jobs: Spawner| async move {
            for _ in 0..5 {
                jobs.job("elsewhere").spawn(|| ()).await.unwrap();
                assert_eq!(thread::current().id(), owner);
            }
        };
        let bound = jobs.job("bound").priority(Background).on(&main.address());
        let bound = bound.spawn_future(hop(jobs.spawner()));
        // The owner finds that its wait needs this mail, through two futures.
        let outer = jobs.job("outer").may_block().spawn_future(bound);
        assert_eq!(jobs.block_on(outer), Ok(Ok(())));

        let local = async { Rc::new((yield_now().await, 5).1) };
        let local = jobs.job("local").spawn_local_future(&main, local);
        assert_eq!(main.run_for(Duration::MAX), 2);
        assert_eq!(local.complete(), Ok(Rc::new(5)));

        let held = Rc::new(());
        let stays = jobs.job("stays");
        let stays = stays.spawn_local_future(&main, pend_for_ever(held.clone()));
        main.run_for(Duration::MAX);
        drop(main);
        assert!(Rc::strong_count(&held) == 1 && is_cancelled(stays.complete()));
    });
}

#[test]
fn a_scope_waits_for_futures_that_borrow() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, mut values) = (scheduler(workers), [0; 4]);
        jobs.scope(|s| {
            for value in &mut values {
                let borrows = async { *value = (yield_now().await, 1).1 };
                drop(s.job("borrows").spawn_future(borrows));
            }
        });
        assert_eq!(values, [1; 4]);
    });
}

#[test]
fn deferred_takes_a_future_and_never_waits_for_one_that_is_pending() {
    let _watchdog = watchdog(|| "a Deferred waited for a future".into());
    let (jobs, latch) = (scheduler(0), Latch::default());
    let (mut deferred, opened) = (Deferred::with_patience(2), latch.opened());
    let spawner = jobs.spawner();
    let load = jobs.job("load").priority(Background);
    deferred.start(load.spawn_future(async move {
        opened.await;
        spawner.job("decode").spawn_task(|| 9).await
    }));
    assert!((0..20).all(|_| deferred.poll().is_none()) && latch.is_awaited());
    latch.open();
    assert_eq!((0..20).find_map(|_| deferred.poll()), Some(Ok(Ok(9))));
}

#[test]
fn an_await_that_can_never_end_is_a_deadlock() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let is_deadlock = |result| matches!(result, Err(JobError::Deadlock { .. }));
        let own_handle = |start: &dyn Fn(mpsc::Receiver<JobHandle>) -> framewise::Task<_>| {
            let (send, receive) = mpsc::channel();
            let task = start(receive);
            send.send(task.handle()).unwrap();
            task.complete().unwrap()
        };
        assert!(is_deadlock(own_handle(&|own| {
            let awaits_itself = async move { own.recv().map(|own| own.into_future()) };
            (jobs.job("future")).spawn_future(async { awaits_itself.await.unwrap().await })
        })));
        assert!(is_deadlock(own_handle(&|own| {
            let jobs2 = jobs.spawner();
            (jobs.job("blocks")).spawn_task(move || jobs2.block_on(own.recv().unwrap()))
        })));
        assert!(is_deadlock(own_handle(&|own| {
            let jobs2 = jobs.spawner();
            jobs.job("waits").spawn_task(move || {
                let awaits_it = own.recv().unwrap().into_future();
                let future = jobs2.job("future").spawn_future(awaits_it);
                future.complete().and_then(|awaited| awaited)
            })
        })));
    });
}

#[test]
fn a_poll_is_released_by_the_job_that_it_awaited() {
    let jobs = scheduler(0);
    let start = jobs.signal("start");
    let decode = jobs.job("decode").after(&start).spawn(|| ());
    let load = jobs.job("load").spawn_future(decode.into_future());
    jobs.job("starts").spawn(|| start.set());
    load.complete().unwrap().unwrap();
    let released = items(&jobs, "load")[1].released_by;
    assert_eq!(released, Release::Dependency(decode.id()));
}

#[test]
fn a_scope_whose_future_awaits_the_job_that_opened_it_panics() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (send, receive)) = (scheduler(workers), mpsc::channel::<JobHandle>());
        let spawner = jobs.spawner();
        let opener = jobs.job("opener").spawn(move || {
            let own = receive.recv().unwrap().into_future();
            spawner.scope(|s| drop(s.job("awaits it").spawn_future(own)));
        });
        send.send(opener).unwrap();
        let result = jobs.complete(opener);
        assert!(
            matches!(result, Err(JobError::Panicked { .. })),
            "{result:?}"
        );
    });
}

#[test]
fn a_panic_in_a_scope_is_not_held_up_by_a_future_that_nothing_will_wake() {
    with_workers([1], |workers| {
        let jobs = scheduler(workers);
        let scope = || {
            jobs.scope(|s| {
                let _task = s.job("asleep").spawn_future(pend_for_ever(()));
                quiet_panic("before the wake");
            })
        };
        assert!(catch_unwind(AssertUnwindSafe(scope)).is_err());
    });
}
