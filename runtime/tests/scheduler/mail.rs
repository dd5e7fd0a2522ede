//! Jobs bound to a thread (rules M).

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use framewise::Priority::{Background, High, Low, Normal};
use framewise::{Address, JobError, Priority, Spawner};
use framewise_trace::format::MarkKind;

use crate::support::*;

const ALL: Duration = Duration::MAX;

fn here() -> ThreadId {
    thread::current().id()
}

/// Sends mail, waits for it, and says where it ran.
fn ask(jobs: &Spawner, address: &Address, priority: Priority) -> ThreadId {
    let mail = jobs.job("mail").priority(priority).on(address);
    mail.spawn_task(here).complete().unwrap()
}

/// Notes the thread that drops it, and is not `Send`.
struct Homebound(Rc<Cell<Option<ThreadId>>>);

impl Drop for Homebound {
    fn drop(&mut self) {
        self.0.set(Some(here()));
    }
}

fn is_cancelled(result: Result<(), JobError>) -> bool {
    matches!(result, Err(JobError::Cancelled { .. }))
}

#[test]
fn mail_runs_on_its_owner_between_the_jobs_that_it_is_linked_to() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, order) = (scheduler(workers), Order::new());
        let main = jobs.mailbox("main");
        let before = jobs.job("before").spawn(order.job("before"));
        let note = order.job("mail");
        let mail = jobs.job("mail").may_block().on(&main.address());
        let mail = mail.after(before).spawn_task(move || (note(), here()).1);
        let after = jobs.job("after").after(&mail).spawn(order.job("after"));
        jobs.complete(after).unwrap();
        assert_eq!(mail.complete(), Ok(here()));
        assert_eq!(order.get(), ["before", "mail", "after"]);
    });
}

#[test]
fn a_job_may_wait_for_the_owner_while_the_owner_waits_for_it_in_any_way() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = builder(workers).frame_guard(true).build().unwrap();
        let (main, owner) = (jobs.mailbox("main"), here());
        let address = main.address();
        for priority in [Normal, Background] {
            let asker = || {
                let (jobs, address) = (jobs.spawner(), address.clone());
                move || assert_eq!(ask(&jobs, &address, priority), owner)
            };
            let job = || jobs.job("asks").may_block().spawn(asker());
            jobs.complete(job()).unwrap();
            jobs.complete_only(job()).unwrap();
            jobs.wait(job()).unwrap();
            jobs.scope(|s| s.job("asks").may_block().spawn(asker()));
            let in_mail = || jobs.complete(job()).unwrap();
            jobs.scope(|s| s.job("mail that waits").on(&address).spawn(in_mail));
            let (both, asks) = (Gate::new(), asker());
            let meet = || both.meet(1 + workers.min(1));
            jobs.join(meet, || (meet(), asks()));
            (jobs.job("loop").batch(1)).for_each(0..8, |_| asks());
        }
    });
}

#[test]
fn frame_mail_runs_in_a_wait_that_does_not_need_it_and_background_mail_does_not() {
    with_workers(SOME_WORKERS, |workers| {
        let jobs = scheduler(workers);
        let main = jobs.mailbox("main");
        let upload = jobs.job("upload").priority(Background);
        let upload = upload.on(&main.address()).spawn(|| ());
        // Nor does it matter that some other job waits for it.
        let waits = jobs.spawner();
        let loader = jobs.job("loader").priority(Background).may_block();
        let loader = loader.spawn(move || waits.complete(upload).unwrap());

        for wait in [Spawner::complete, Spawner::complete_only, Spawner::wait] {
            let gate = Gate::new();
            let held = jobs.job("held").may_block().spawn(gate.job());
            let opens = jobs.job("opens").on(&main.address());
            opens.spawn(move || gate.open());
            wait(&jobs, held).unwrap();
        }
        assert!(!jobs.is_completed(upload));
        assert_eq!(main.run_for(ALL), 1);
        jobs.complete(loader).unwrap();
    });
}

#[test]
fn a_wait_inside_a_job_runs_frame_mail_when_it_waits_for_a_signal() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let (main, signal) = (jobs.mailbox("main"), jobs.signal("answer"));
        let answered = signal.handle();
        jobs.scope(|s| {
            s.job("waits").spawn_local(&main, || {
                jobs.job("answers").spawn_local(&main, || signal.set());
                jobs.complete(answered).unwrap();
            });
        });
    });
}

#[test]
fn mail_does_not_break_into_a_loop_that_does_not_need_it() {
    with_workers(SOME_WORKERS, |workers| {
        let jobs = scheduler(workers);
        let (main, both) = (jobs.mailbox("main"), Gate::new());
        let mail = jobs.job("mail").on(&main.address()).spawn(|| ());
        let until_the_owner_sleeps = || (both.meet(2), await_parked(&jobs, workers));
        jobs.join(|| both.meet(2), until_the_owner_sleeps);
        assert!(!jobs.is_completed(mail));
    });
}

#[test]
fn run_for_goes_by_priority_and_stops_when_its_time_is_up() {
    let (jobs, order) = (scheduler(2), Order::new());
    let main = jobs.mailbox("main");
    assert_eq!(main.run_for(ALL), 0);
    let letters = [("first upload", Background), ("second upload", Background)];
    for (name, priority) in letters.into_iter().chain([("low", Low), ("high", High)]) {
        let job = jobs.job(name).priority(priority).on(&main.address());
        job.spawn(order.job(name));
    }
    assert_eq!(main.run_for(Duration::ZERO), 1);
    assert_eq!(order.get(), ["high"]);
    assert_eq!(main.run_for(ALL), 3);
    assert_eq!(order.get()[1..], ["low", "first upload", "second upload"]);

    let (rows, add) = counter();
    let upload = jobs.job("rows").on(&main.address()).batch(2);
    upload.spawn_parallel(6, move |_| add());
    assert_eq!((main.run_for(Duration::ZERO), rows.load(SeqCst)), (1, 2));
    assert_eq!((main.run_for(ALL), rows.load(SeqCst)), (2, 6));
}

#[test]
fn run_for_runs_only_its_own_mailbox() {
    let jobs = scheduler(0);
    let (window, graphics) = (jobs.mailbox("window"), jobs.mailbox("graphics"));
    let plain = jobs.job("plain").spawn(|| ());
    let resize = jobs.job("resize").on(&window.address()).spawn(|| ());
    assert_eq!(graphics.run_for(ALL), 0);
    assert_eq!(window.run_for(ALL), 1);
    assert!(jobs.is_completed(resize) && !jobs.is_completed(plain));
}

#[test]
fn the_owner_schedules_what_is_not_send_and_goes_on_scheduling() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let main = jobs.mailbox("main");
        let (mut scene, mut commands) = (0, Rc::new(Vec::new()));
        let frames = RefCell::new(0);
        jobs.scope(|s| {
            let (scene, commands) = (s.share(&mut scene), s.share(&mut commands));
            let scheduled = jobs.signal("all scheduled");
            for _ in 0..3 {
                let update = s.job("update").after(&scheduled).with(scene.write());
                update.spawn(|scene| *scene += 1);
                let draw = s.job("draw").with((scene.read(), commands.write_local()));
                draw.spawn_local(&main, |(scene, commands)| {
                    Rc::make_mut(commands).push(*scene);
                    *frames.borrow_mut() += 1;
                });
            }
            scheduled.set();
            let read = s.job("read back").with(commands.write_local());
            let copy = read.spawn_local_task(&main, |commands| Rc::clone(commands));
            assert_eq!(*copy.complete().unwrap(), [1, 2, 3]);
        });
        assert_eq!(frames.into_inner(), 3);
    });
}

#[test]
fn mail_needs_no_seat() {
    with_workers([0, 1], |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let _workers = hold_workers(&jobs, workers, Normal);
        let main = jobs.mailbox("main");
        thread::scope(|s| {
            s.spawn(|| jobs.complete(jobs.job("has the only seat").spawn(gate.job())));
            gate.await_arrivals(1);
            assert_eq!(ask(&jobs, &main.address(), Background), here());
            gate.open();
        });
    });
}

#[test]
fn two_owners_may_wait_for_each_others_mail() {
    with_workers([0, 2], |workers| {
        for wait in [Spawner::complete, Spawner::complete_only] {
            let (jobs, both) = (scheduler(workers), Gate::new());
            let sent = Mutex::new([None, None]);
            let owner = |me: usize| {
                let mailbox = jobs.mailbox("owner");
                let mail = jobs.job("mail").priority(Background);
                sent.lock().unwrap()[me] = Some(mail.on(&mailbox.address()).spawn(|| ()));
                both.meet(2);
                let theirs = sent.lock().unwrap()[1 - me].unwrap();
                wait(&jobs, theirs).unwrap();
                mailbox.run_for(ALL);
            };
            thread::scope(|s| (s.spawn(|| owner(0)), owner(1)).1);
        }
    });
}

#[test]
fn a_cycle_through_mail_is_a_deadlock() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let (main, start) = (jobs.mailbox("main"), jobs.signal("start"));
        let (send, receive) = mpsc::channel();
        let spawner = jobs.spawner();
        let job = jobs.job("job").after(&start).may_block();
        let job = job.spawn_task(move || spawner.complete(receive.recv().unwrap()));
        let (spawner, handle) = (jobs.spawner(), job.handle());
        let mail = jobs.job("mail").on(&main.address()).after(&start);
        let mail = mail.spawn_task(move || spawner.complete(handle));
        send.send(mail.handle()).unwrap();
        start.set();
        let results = [job.complete().unwrap(), mail.complete().unwrap()];
        let is_deadlock = |result| matches!(result, &Err(JobError::Deadlock { .. }));
        assert!(results.iter().any(is_deadlock), "{results:?}");
    });
}

#[test]
fn a_dropped_mailbox_fails_its_jobs_and_drops_local_ones_on_its_thread() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let (main, signal) = (jobs.mailbox("main"), jobs.signal("later"));
        let address = main.address();
        let dropped = [(); 2].map(|()| Rc::new(Cell::new(None)));
        let [first, second] = dropped.clone().map(Homebound);
        let never = || unreachable!();
        let mail = || jobs.job("mail");
        let mut handles = vec![
            mail().on(&address).spawn(never),
            mail().on(&address).after(&signal).spawn(never),
            mail().on(&address).spawn_parallel(3, move |_| never()),
            mail().spawn_local(&main, move || (drop(first), never()).1),
            (mail().after(&signal)).spawn_local(&main, move || (drop(second), never()).1),
        ];
        let dependent = jobs.job("dependent").after(handles[0]).spawn(|| ());
        drop(main);
        assert_eq!(dropped.map(|on| on.get()), [Some(here()); 2]);

        // Another mailbox does not inherit the address.
        let _next = jobs.mailbox("next");
        handles.push(mail().on(&address).spawn(never));
        handles.push(mail().on(&address).after(&signal).spawn(never));
        signal.set();
        assert!(handles.iter().all(|job| is_cancelled(jobs.complete(job))));
        assert!(jobs.complete(dependent).is_err());
    });
}

#[test]
fn a_thread_that_ends_fails_its_mail_and_wakes_whoever_waits_for_it() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (send, receive)) = (scheduler(workers), mpsc::channel());
        let spawner = jobs.spawner();
        let owner = thread::spawn(move || {
            let mailbox = spawner.mailbox("short-lived");
            let mail = spawner.job("mail").on(&mailbox.address());
            send.send(mail.spawn(|| ())).unwrap();
            await_parked(&spawner, workers + 1);
            std::mem::forget(mailbox);
        });
        assert!(is_cancelled(jobs.complete(receive.recv().unwrap())));
        owner.join().unwrap();
    });
}

#[test]
fn a_mailbox_may_be_dropped_by_its_own_mail() {
    let jobs = scheduler(1);
    let main = Rc::new(jobs.mailbox("main"));
    let last_owner = Rc::clone(&main);
    let quit = (jobs.job("quit")).spawn_local(&main, move || drop(last_owner));
    let late = jobs.job("late").on(&main.address()).spawn(|| ());
    drop(main);
    assert!(is_cancelled(jobs.complete(late)));
    assert_eq!(jobs.complete(quit), Ok(()));
}

#[test]
fn cancelling_from_another_thread_leaves_a_local_closure_for_its_owner() {
    let jobs = scheduler(1);
    let (main, dropped) = (jobs.mailbox("main"), Rc::new(Cell::new(None)));
    let homebound = Homebound(Rc::clone(&dropped));
    let local = (jobs.job("local")).spawn_local(&main, move || drop(homebound));
    let sent = jobs.job("sent").on(&main.address()).spawn(|| ());
    thread::scope(|s| drop(s.spawn(|| (jobs.cancel(local), jobs.cancel(sent)))));
    assert!(jobs.is_completed(sent) && dropped.get().is_none());
    assert!(is_cancelled(jobs.complete(local)));
    assert_eq!(dropped.get(), Some(here()));
}

#[test]
fn a_panic_in_mail_fails_only_that_job() {
    let jobs = scheduler(1);
    let main = jobs.mailbox("main");
    let mail = || jobs.job("mail").on(&main.address());
    let (bad, good) = (mail().spawn(|| quiet_panic("lost")), mail().spawn(|| ()));
    assert_eq!(main.run_for(ALL), 2);
    assert!(matches!(jobs.complete(bad), Err(JobError::Panicked { .. })));
    assert_eq!(jobs.complete(good), Ok(()));
}

#[test]
fn dropping_the_scheduler_on_the_owner_finishes_its_mail() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let (main, ran_on) = (jobs.mailbox("main"), Arc::new(Mutex::new(None)));
        let (spawner, address, note) = (jobs.spawner(), main.address(), ran_on.clone());
        let loader = jobs.job("loader").priority(Background).may_block();
        loader.spawn(move || *note.lock().unwrap() = Some(ask(&spawner, &address, Background)));
        drop(jobs);
        assert_eq!(*ran_on.lock().unwrap(), Some(here()));
    });
}

#[test]
fn a_cancelling_shutdown_does_not_wait_for_another_threads_background_mail() {
    with_workers(SOME_WORKERS, |workers| {
        let jobs = scheduler(workers);
        let (main, started) = (jobs.mailbox("main"), Gate::new());
        let (spawner, address, arrive) = (jobs.spawner(), main.address(), started.clone());
        let loader = jobs.job("loader").may_block().spawn_task(move || {
            let upload = || spawner.job("upload").priority(Background).on(&address);
            let early = upload().spawn(|| ());
            arrive.meet(1);
            [
                spawner.complete(early),
                spawner.complete(upload().spawn(|| ())),
            ]
        });
        started.await_arrivals(1);
        thread::spawn(|| jobs.shutdown_cancelling()).join().unwrap();
        assert!(loader.complete().unwrap().into_iter().all(is_cancelled));
    });
}

#[test]
fn misplaced_mail_is_refused() {
    let (jobs, other) = (scheduler(0), scheduler(0));
    let (main, foreign) = (jobs.mailbox("main"), other.mailbox("foreign"));
    let stray = jobs.job("stray").on(&foreign.address()).spawn(|| ());
    assert!(matches!(
        jobs.complete(stray),
        Err(JobError::ForeignHandle { .. })
    ));

    let panics = |f: &dyn Fn()| catch_unwind(AssertUnwindSafe(f)).is_err();
    assert!(panics(
        &|| _ = jobs.job("stray").spawn_local(&foreign, || ())
    ));
    let bound_loop = || jobs.job("loop").on(&main.address());
    assert!(panics(&|| bound_loop().for_each(0..4, |_| ())));
}

#[test]
fn the_trace_says_whose_mail_a_job_was() {
    let jobs = scheduler(1);
    let main = jobs.mailbox("main");
    let mail = jobs.job("upload").on(&main.address()).spawn(|| ());
    jobs.complete(mail).unwrap();
    let ran_on = items(&jobs, "upload")[0].thread;
    let is_ours =
        |mark| matches!(mark, MarkKind::Posted(job, _, to) if (job, to) == (mail.id(), ran_on));
    assert!(marks(&jobs).into_iter().any(is_ours));
}

/// The worker keeps its seat from background work, and the owner passes over mail inside a job.
#[test]
fn w3_a_worker_that_waits_for_mail_makes_way_for_what_keeps_the_owner_from_it() {
    let _watchdog = watchdog(|| "the worker and the owner wait for each other".into());
    let jobs = keep_reports(builder(1).max_threads(1)).0.build().unwrap();
    let (main, inner, both_inside) = (jobs.mailbox("main"), jobs.spawner(), Gate::new());
    let (address, gate) = (main.address(), both_inside.clone());
    let on_worker = jobs.job("on the worker").may_block().spawn(move || {
        gate.meet(2);
        inner
            .complete(inner.job("mail").on(&address).spawn(|| ()))
            .unwrap();
    });
    jobs.scope(|s| {
        s.job("on the owner").on(&main.address()).spawn(|| {
            both_inside.meet(2);
            let load = jobs.job("load").priority(Priority::Background).may_block();
            // On top of the worker's job, this wait could never end.
            let inner = jobs.spawner();
            let load = load.spawn_task(move || inner.complete(on_worker));
            assert_eq!(load.complete(), Ok(Ok(())));
        });
    });
}

/// The owner waits outside any job, and has no need of the background mail.
#[test]
fn w3_a_worker_that_waits_for_mail_lets_the_work_run_that_its_owner_waits_for() {
    for waits_unseen in [false, true] {
        let _watchdog = watchdog(|| "the worker and the owner wait for each other".into());
        let jobs = keep_reports(builder(1).max_threads(1)).0.build().unwrap();
        let (main, inner, has_sent) = (jobs.mailbox("main"), jobs.spawner(), Gate::new());
        let (address, gate) = (main.address(), has_sent.clone());
        let on_worker = jobs.job("on the worker").may_block().spawn(move || {
            let mail = inner.job("mail").priority(Background).on(&address);
            let mail = mail.spawn(|| ());
            gate.meet(2);
            inner.complete(mail).unwrap();
        });
        has_sent.meet(2);
        let (loaded, when_loaded) = mpsc::channel();
        let load = jobs.job("load").priority(Background).may_block();
        let load = load.spawn(move || loaded.send(()).unwrap());
        match waits_unseen {
            true => when_loaded.recv().unwrap(),
            false => jobs.complete(load).unwrap(),
        }
        jobs.complete(on_worker).unwrap();
    }
}
