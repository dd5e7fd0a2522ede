//! Runs, absences and seats.

use framewise_trace::analysis::{RunKind, RunPlace};
use framewise_trace::format::*;

use crate::script::*;

#[test]
fn a_run_is_a_whole_job_or_one_use_of_a_timer() {
    let mut s = Script::new();
    for last in [1000, 3000] {
        let job = s.job();
        s.item(MAIN, "loop", 0..400).batch_of(job);
        s.item(WORKER, "loop", 100..last).batch_of(job);
        s.item(OTHER_WORKER, "load", 0..28_000);
        s.span(OTHER_WORKER, 30..27_970, SpanKind::Blocking);
        s.timer(MAIN, "scripts", 500..900);
        s.timer(MAIN, "ai", 600..700);
        s.timer(MAIN, "path", 610..650);
        s.end_frame(4000);
    }
    let trace = s.unsampled();
    let stats = trace.run_stats(0..Nanos::MAX);
    let row = |name| {
        let runs = stats.iter().find(|runs| runs.name == name).unwrap();
        let times = [
            runs.time.total as u64,
            runs.self_time,
            runs.longest.duration(),
        ];
        (
            runs.kind,
            runs.time.count,
            runs.items,
            times.map(|t| t / US),
        )
    };
    assert_eq!(row("loop"), (RunKind::Job, 2, 4, [4000, 4600, 3000]));
    assert_eq!(row("load"), (RunKind::Job, 2, 2, [56_000, 120, 28_000]));
    assert_eq!(row("scripts"), (RunKind::Timer, 2, 0, [800, 600, 400]));
    for job in trace.jobs() {
        let (_, runs, _, [total, _, longest]) = row(&job.name);
        let in_the_command = (job.runs as usize, job.run_time / US, job.longest_run / US);
        assert_eq!(in_the_command, (runs, total, longest));
    }

    let mut later = Vec::new();
    trace.runs_of(RunKind::Job, "loop", PERIOD..Nanos::MAX, |run| {
        later.push(run)
    });
    assert_eq!((later.len(), later[0].duration()), (1, 3 * MS));
    let RunPlace::Item(item) = later[0].place else {
        panic!("a job's run is at an item");
    };
    assert_eq!(trace.entry(item).unwrap().lane().thread(), WORKER);
}

#[test]
fn absences_are_the_sleeps_and_preemptions_that_no_span_explains() {
    let mut s = Script::new();
    s.item(WORKER, "read", 0..5000);
    s.asleep(WORKER, 1000..4000);
    s.span(WORKER, 5000..9000, SpanKind::Park);
    s.item(WORKER, "cull", 9000..12_000);
    s.preempted(WORKER, 10_000..11_000);
    s.external(MAIN, "vsync", 0..12_000);
    s.end_frame(12_000);
    let trace = s.trace();
    let of = |thread| {
        let absences = trace.lane(thread).unwrap().absences().into_iter();
        let micros = absences.map(|a| [a.time.start, a.time.end, a.asleep, a.preempted]);
        micros.map(|row| row.map(|t| t / US)).collect::<Vec<_>>()
    };
    assert_eq!(of(WORKER), [[0, 5000, 3000, 0], [9000, 12_000, 0, 1000]]);
    assert!(of(MAIN).is_empty());
}

#[test]
fn a_seat_is_held_by_the_thread_last_seen_with_it() {
    let mut s = Script::new();
    s.item(WORKER, "load", 0..900);
    s.mark(OTHER_WORKER, 500, MarkKind::SeatTaken(1));
    let trace = s.unsampled();
    let holder = |seat, time| trace.seat_holder(seat, time * US).map(|l| l.thread());
    let holders = [holder(1, 400), holder(1, 600), holder(7, 600)];
    assert_eq!(holders, [Some(WORKER), Some(OTHER_WORKER), None]);
}
