//! Rule J2: a full ring of slots. J1 has a test binary of its own.

use std::sync::atomic::Ordering::SeqCst;

use framewise::Spawner;
use framewise_trace::format::{MarkKind, SpanKind};

use crate::support::*;

fn overflows(jobs: &Spawner) -> usize {
    marks(jobs)
        .iter()
        .filter(|mark| matches!(mark, MarkKind::Overflow(_)))
        .count()
}

#[test]
fn j2_an_outside_thread_makes_room_in_a_full_ring() {
    let (jobs, (ran, job)) = (builder(0).capacity(64).build().unwrap(), counter());
    for spawned in 1..=1000usize {
        jobs.job("job").spawn(job.clone());
        assert_eq!(ran.load(SeqCst), spawned.saturating_sub(64));
    }
    assert_eq!(
        spans(&jobs)
            .iter()
            .filter(|span| span.kind == SpanKind::MakeRoom)
            .count(),
        936
    );
    assert_eq!(overflows(&jobs), 0);
}

#[test]
fn j2_inside_a_job_a_full_ring_overflows_and_runs_nothing() {
    let (jobs, (ran, job)) = (builder(0).capacity(64).build().unwrap(), counter());
    let seen = ran.clone();
    let parent = jobs.job("parent").spawn_task(move || {
        (0..200).for_each(|_| {
            _ = framewise::current()
                .unwrap()
                .job("child")
                .spawn(job.clone())
        });
        seen.load(SeqCst)
    });
    assert_eq!(parent.complete(), Ok(0));
    assert_eq!(overflows(&jobs), 200 - 63);
    drop(jobs);
    assert_eq!(ran.load(SeqCst), 200);
}

#[test]
fn j2_with_nothing_to_run_a_full_ring_overflows() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (ran, job)) = (builder(workers).capacity(64).build().unwrap(), counter());
        let start = jobs.signal("start");
        (0..100).for_each(|_| _ = jobs.job("job").after(&start).spawn(job.clone()));
        assert_eq!(overflows(&jobs), 36);
        start.set();
        drop(jobs);
        assert_eq!(ran.load(SeqCst), 100);
    });
}

#[test]
fn j2_the_whole_capacity_is_there_however_slots_have_moved_between_threads() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        for _ in 0..5 {
            let start = jobs.signal("start");
            let handles: Vec<_> = (0..1024)
                .map(|_| jobs.job("job").after(&start).spawn(|| ()))
                .collect();
            start.set();
            jobs.complete(jobs.combine(&handles)).unwrap();
        }
        assert_eq!(overflows(&jobs), 0);
    });
}

#[test]
fn j2_handles_keep_their_outcomes_when_a_bursts_memory_has_been_given_back() {
    let jobs = scheduler(0);
    let burst = || {
        let go = jobs.signal("go");
        let spawn = |_| jobs.job("child").after(&go).spawn(|| ());
        let all: Vec<_> = (0..20_000).map(spawn).collect();
        all.iter().step_by(1000).for_each(|job| jobs.cancel(job));
        (go, all)
    };
    let (go, old) = burst();
    go.set();
    let assert_outcomes = |all: &[framewise::JobHandle]| {
        for (at, job) in all.iter().enumerate() {
            assert_eq!(jobs.complete(job).is_err(), at % 1000 == 0);
        }
    };
    assert_outcomes(&old);
    (0..100).for_each(|_| drop(jobs.begin_frame()));
    assert_outcomes(&old);

    let (go, new) = burst();
    old.iter().for_each(|job| jobs.cancel(job));
    assert!(old.iter().all(|job| jobs.is_completed(job)));
    assert!(!new.iter().any(|job| jobs.is_completed(job)));
    assert!(jobs.complete(jobs.combine(&[old[19_000]])).is_err());
    assert_eq!(jobs.complete(jobs.combine(&[old[19_001]])), Ok(()));
    go.set();
    assert_outcomes(&new);
    assert_outcomes(&old);
}
