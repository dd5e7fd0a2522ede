//! `Deferred`. Each test runs well past the frame that schedules the work.

use framewise::Priority::{Background, Normal};
use framewise::{Deferred, JobError, Spawner};
use framewise_trace::format::{MarkKind, SpanKind, WaitCall};

use crate::support::*;

const PATIENCE: u32 = 5;

fn cut_ins(jobs: &Spawner) -> usize {
    spans(jobs)
        .iter()
        .filter(|span| matches!(span.kind, SpanKind::Wait(wait) if wait.call == WaitCall::Deferred))
        .count()
}

fn assert_stays_pending<T>(deferred: &mut Deferred<T>) {
    assert!((0..20 * PATIENCE).all(|_| deferred.poll().is_none() && deferred.is_pending()));
}

#[test]
fn work_that_is_running_or_blocked_is_never_waited_for() {
    with_workers(SOME_WORKERS, |workers| {
        let (jobs, running, blocked) = (scheduler(workers), Gate::new(), Gate::new());
        let (run, block, mut deferred) = (
            running.job(),
            blocked.job(),
            Deferred::with_patience(PATIENCE),
        );
        let before = jobs.job("before").priority(Background).spawn(run);
        deferred.start(
            jobs.job("work")
                .priority(Background)
                .after(before)
                .spawn_task(move || (framewise::blocking(block), 7).1),
        );
        for gate in [running, blocked] {
            gate.await_arrivals(1);
            assert_stays_pending(&mut deferred);
            gate.open();
        }
        eventually(|| jobs.is_completed(deferred.handle().unwrap()));
        assert_eq!(
            (deferred.poll(), deferred.poll(), deferred.is_pending()),
            (Some(Ok(7)), None, false)
        );
        assert_eq!(cut_ins(&jobs), 0);
        assert_eq!(
            marks(&jobs)
                .iter()
                .filter(|mark| matches!(mark, MarkKind::DeferredReady(..)))
                .count(),
            1
        );
    });
}

#[test]
fn work_that_nobody_is_doing_is_finished_by_the_caller_and_recorded() {
    let (jobs, mut deferred) = (scheduler(0), Deferred::with_patience(PATIENCE));
    let unrelated = jobs.job("unrelated").priority(Background).spawn(|| ());
    let slices = jobs
        .job("slices")
        .priority(Background)
        .spawn_parallel(100, |_| ());
    deferred.start(
        jobs.job("work")
            .priority(Background)
            .after(slices)
            .spawn_task(|| 7),
    );
    let polls: Vec<_> = (0..PATIENCE).map(|_| deferred.poll()).collect();
    assert_eq!(polls, [None, None, None, None, Some(Ok(7))]);
    assert_eq!((cut_ins(&jobs), jobs.is_completed(unrelated)), (1, false));
}

#[test]
fn work_that_advances_only_by_the_share_is_never_cut_in_on() {
    let (jobs, mut deferred) = (scheduler(0), Deferred::with_patience(PATIENCE));
    let slices = jobs
        .job("slices")
        .priority(Background)
        .batch(1)
        .spawn_parallel(20, |_| ());
    deferred.start(
        jobs.job("work")
            .priority(Background)
            .after(slices)
            .spawn_task(|| 7),
    );
    // One batch every fourth frame.
    let frame = |_: &usize| {
        jobs.scope(|s| (0..16).for_each(|_| _ = s.job("system").spawn(|| ())));
        deferred.poll().is_some()
    };
    assert_eq!(((0..1000).find(frame), cut_ins(&jobs)), (Some(21 * 4), 0));
}

#[test]
fn work_that_the_caller_could_not_finish_never_blocks_it() {
    with_workers([1], |workers| {
        let (jobs, mut deferred) = (scheduler(workers), Deferred::with_patience(PATIENCE));
        let (_held, download) = (hold_workers(&jobs, 1, Normal), jobs.signal("download"));
        deferred.start(
            jobs.job("behind a signal")
                .after(&download)
                .spawn_task(|| ()),
        );
        assert_stays_pending(&mut deferred);
        deferred.start(jobs.job("io").may_block().spawn_task(|| ()));
        assert_stays_pending(&mut deferred);
    });
}

#[test]
fn new_work_cancels_the_old_and_a_failure_is_handed_over() {
    let (jobs, mut deferred) = (scheduler(0), Deferred::<()>::with_patience(PATIENCE));
    deferred.start(jobs.job("old").spawn_task(|| unreachable!()));
    let old = deferred.handle().unwrap();
    deferred.start(jobs.job("new").spawn_task(|| quiet_panic("bad tile")));
    assert!(matches!(
        jobs.complete(old),
        Err(JobError::Cancelled { .. })
    ));
    assert!(matches!(
        (0..PATIENCE).find_map(|_| deferred.poll()),
        Some(Err(JobError::Panicked { job: "new", .. }))
    ));
}

#[test]
fn work_behind_a_signal_is_finished_only_once_it_has_stood_still_without_one() {
    let jobs = scheduler(0);
    let (download, _unrelated) = (jobs.signal("download"), jobs.job("other").spawn(|| ()));
    let mut before = download.handle();
    let mut assets = [(); 100].map(|()| {
        let (asset, mut deferred) = (jobs.job("asset"), Deferred::with_patience(PATIENCE));
        deferred.start(asset.priority(Background).after(before).spawn_task(|| ()));
        before = deferred.handle().unwrap();
        deferred
    });
    assets.iter_mut().rev().for_each(assert_stays_pending);
    download.set();
    let polls: Vec<_> = (0..PATIENCE).map(|_| assets[99].poll()).collect();
    assert_eq!(polls, [None, None, None, None, Some(Ok(()))]);
}

#[test]
fn cancellations_do_not_count_as_progress() {
    let (jobs, mut deferred) = (scheduler(0), Deferred::with_patience(PATIENCE));
    deferred.start(jobs.job("work").priority(Background).spawn_task(|| 7));
    let frame = |_| {
        jobs.cancel(jobs.job("tile").priority(Background).spawn(|| ()));
        deferred.poll()
    };
    assert_eq!((0..PATIENCE).find_map(frame), Some(Ok(7)));
}

/// Polls that each walked their graph would take hours here, and be taken for a hang.
#[test]
fn polling_each_link_of_a_long_chain_is_not_quadratic() {
    with_workers([1], |workers| {
        let (jobs, gate) = (
            builder(workers).capacity(1 << 16).build().unwrap(),
            Gate::new(),
        );
        let _open = gate.opener();
        let mut before = jobs.job("open").priority(Background).spawn(gate.job());
        gate.await_arrivals(1);
        jobs.job("stands ready").priority(Background).spawn(|| ());
        let start = |_| {
            let (asset, mut deferred) = (jobs.job("asset"), Deferred::with_patience(PATIENCE));
            deferred.start(asset.priority(Background).after(before).spawn_task(|| ()));
            before = deferred.handle().unwrap();
            deferred
        };
        let mut assets: Vec<_> = (0..50_000).map(start).collect();
        for _ in 0..2 * PATIENCE {
            assert!(assets.iter_mut().all(|asset| asset.poll().is_none()));
        }
    });
}
