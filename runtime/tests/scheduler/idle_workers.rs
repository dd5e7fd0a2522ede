//! Rule G4, where idle workers block, wait, starve or end.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use framewise::Priority::{Background, Normal};
use framewise::{Scheduler, Spawner, blocking, current};

use crate::support::*;

fn with_idle_worker(workers: usize) -> Scheduler {
    builder(workers)
        .frame_guard(true)
        .idle_workers(1)
        .build()
        .unwrap()
}

fn on_idle_thread() -> bool {
    thread::current()
        .name()
        .is_some_and(|name| name.starts_with("fw-idle"))
}

/// Starts `job` on an idle thread. On a starved machine an ordinary worker would get it first.
fn start_on_idle_thread(jobs: &Spawner, job: impl FnOnce() + Send + 'static) {
    let (_held, started) = (hold_workers(jobs, jobs.worker_count(), Normal), Gate::new());
    let arrive = started.clone();
    let first = jobs.job("on idle").priority(Background);
    first.spawn(move || (assert!(on_idle_thread()), arrive.meet(1), job()).2);
    started.await_arrivals(1);
}

#[test]
fn g4_an_idle_worker_that_blocks_or_waits_gets_a_stand_in_at_idle_priority() {
    with_workers([1], |workers| {
        let (jobs, io) = (with_idle_worker(workers), Gate::new());
        let (_open, signal) = (io.opener(), jobs.signal("download"));
        let (handle, (continued, count)) = (signal.handle(), counter());
        for waits in [false, true, false] {
            let (io, count) = (io.clone(), count.clone());
            start_on_idle_thread(&jobs, move || {
                match waits {
                    true => current().unwrap().wait(handle).unwrap(),
                    false => blocking(|| io.pass()),
                }
                assert_eq!(framewise::current_seat(), Some(workers + 1));
                count();
            });
        }
        #[cfg(target_os = "linux")]
        start_on_idle_thread(&jobs, move || {
            // SAFETY: it takes no pointer.
            eventually(|| unsafe { libc::sched_getscheduler(0) } == libc::SCHED_IDLE);
            count();
        });
        io.open();
        signal.set();
        eventually(|| continued.load(SeqCst) == 3 + usize::from(cfg!(target_os = "linux")));
    });
}

#[test]
fn g4_a_checkpoint_lets_an_idle_job_that_was_blocked_continue() {
    with_workers([1], |workers| {
        let (jobs, io, (continued, count)) = (with_idle_worker(workers), Gate::new(), counter());
        let blocked = io.clone();
        start_on_idle_thread(&jobs, move || (blocking(|| blocked.pass()), count()).1);
        let seen = continued.clone();
        start_on_idle_thread(&jobs, move || {
            eventually(|| (framewise::checkpoint(), seen.load(SeqCst) == 1).1)
        });
        io.open();
        eventually(|| continued.load(SeqCst) == 1);
    });
}

/// At a second for each, these would be taken for a hang.
#[test]
fn g4_workers_that_step_in_for_a_stuck_idle_worker_go_on_at_full_speed() {
    with_workers([1, 4], |workers| {
        let (jobs, stuck) = (with_idle_worker(workers), Gate::new());
        let _open = stuck.opener();
        let held = stuck.clone();
        start_on_idle_thread(&jobs, move || held.pass());
        let tile = || jobs.job("tile").priority(Background);
        let side_by_side = jobs.combine(&(0..500).map(|_| tile().spawn(|| ())).collect::<Vec<_>>());
        let chain = (0..500).fold(side_by_side, |before, _| tile().after(before).spawn(|| ()));
        eventually(|| jobs.is_completed(chain));
    });
}

#[test]
fn g4_a_background_job_that_the_frame_thread_runs_is_waiting_on_its_behalf() {
    with_workers([1], |workers| {
        let (jobs, stuck) = (with_idle_worker(workers), Gate::new());
        let _open = stuck.opener();
        let held = stuck.clone();
        start_on_idle_thread(&jobs, move || held.pass());
        let level = jobs.job("level").priority(Background).spawn(|| {
            (current().unwrap().job("read").may_block().spawn_task(|| ()))
                .complete()
                .unwrap();
        });
        jobs.complete_only(level).unwrap();
        let read = items(&jobs, "read")[0];
        assert!(
            read.start - read.ready < 990_000_000,
            "it was left to the idle worker"
        );
    });
}

#[test]
fn j6_a_job_that_becomes_ready_as_the_threads_stop_still_gets_its_frame_child_run() {
    with_workers([1; 50], |workers| {
        let settings = builder(workers).idle_workers(1).capacity(16);
        let jobs = settings.recording(false).build().unwrap();
        let (spawner, read) = (jobs.spawner(), jobs.signal("read"));
        let decode = jobs
            .job("decode")
            .priority(Background)
            .after(&read)
            .spawn(|| {
                (current().unwrap()).scope(|s| _ = s.job("upload").priority(Normal).spawn(|| ()));
            });
        let both = std::sync::Barrier::new(2);
        thread::scope(|threads| {
            threads.spawn(|| (both.wait(), read.set()));
            both.wait();
            drop(jobs);
        });
        spawner.complete(decode).unwrap();
    });
}
