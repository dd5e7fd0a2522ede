//! Replays of made-up frames, whose times under other conditions can be worked out by hand.

use std::ops::Range;

use framewise_trace::analysis::Trace;
use framewise_trace::analysis::replay::{Replay, ReplayError, Scenario};
use framewise_trace::format::*;

use crate::script::*;

impl Script {
    fn edges(&mut self, job: JobId, after: &[JobId], may_block: bool) {
        self.events.push(Event::Scheduled(Scheduled {
            thread: MAIN,
            time: self.at(0),
            job,
            scope: None,
            may_block,
            in_graph: false,
            after: std::array::from_fn(|at| after.get(at).copied()),
        }));
    }

    /// A job that the main thread scheduled as the frame began, and that ran on the worker.
    fn root(&mut self, name: &str, time: Range<u64>) -> JobId {
        let job = self.item(WORKER, name, time).scheduled(0).id();
        self.edges(job, &[], false);
        job
    }
}

fn frames(frame: impl Fn(&mut Script)) -> Trace {
    among(&frame, &frame).unsampled()
}

/// The median frame, to the nearest half millisecond: the rest is the cost of hand-offs.
#[track_caller]
fn millis(trace: &Trace, scenario: Scenario) -> f64 {
    let prediction = Replay::new(trace).unwrap().run(&scenario);
    assert_eq!((prediction.frames.len(), prediction.broken_waits), (10, 0));
    (2.0 * prediction.predicted().p50 as f64 / MS as f64).round() / 2.0
}

fn with(workers: u32) -> Scenario {
    Scenario::default().workers(workers)
}

/// Four jobs of 2 ms and one of 6 ms, then one of 1 ms that needs four of them, then 1 ms of the
/// engine's own code. One worker ran them all.
fn fan_in(s: &mut Script) {
    let long = s.root("long", 0..6000);
    let short = [6, 8, 10, 12].map(|at| s.root("short", at * 1000..(at + 2) * 1000));
    let last = s
        .item(WORKER, "last", 14_000..15_000)
        .after(14_000, short[3])
        .id();
    s.edges(last, &[long, short[0], short[1], short[3]], false);
    s.wait(MAIN, 0..15_000, Some(last));
    s.end_frame(16_000);
}

#[test]
fn more_workers_help_until_the_longest_chain_is_left() {
    let trace = frames(fan_in);
    let times = [0, 1, 2, 4, 63].map(|workers| millis(&trace, with(workers)));
    assert_eq!(times, [16.0, 10.0, 8.0, 8.0, 8.0]);
    let prediction = Replay::new(&trace).unwrap().run(&with(4));
    let late = [prediction.recorded(), prediction.predicted()].map(|times| times.late_frames);
    assert_eq!(late, [10, 0]);
}

#[test]
fn a_dependency_that_was_not_the_last_takes_over_when_it_is_made_slower() {
    let trace = frames(fan_in);
    assert_eq!(millis(&trace, with(7).scale("long", 2.0)), 14.0);
    assert_eq!(millis(&trace, with(7).scale("short", 0.5)), 8.0);
    assert_eq!(millis(&trace, with(7).scale("long", 0.0)), 4.0);
    assert_eq!(millis(&trace, with(63).split("long")), 4.0);
}

#[test]
fn a_loop_is_cut_anew_by_what_its_elements_cost() {
    // The first 8 elements took 1 ms each, and the other 56 took 1 ms together.
    let trace = frames(|s| {
        let job = s.job();
        for (time, first, count) in [(0..8000, 0, 8), (8000..9000, 8, 56)] {
            let (thread, start, cut) = (WORKER, s.at(time.start), BatchCut::Tapered(1));
            s.item(WORKER, "loop", time).batch_of(job).scheduled(0);
            s.events.push(Event::Batch(Batch {
                thread,
                start,
                job,
                first,
                count,
                cut,
            }));
        }
        s.wait(MAIN, 0..9000, Some(job));
        s.end_frame(9000);
    });
    let times = [0, 1, 63].map(|workers| millis(&trace, with(workers)));
    assert_eq!(times, [9.0, 8.0, 1.0]);
}

#[test]
fn a_join_that_nobody_stole_is_shared_and_so_are_the_joins_hidden_in_it() {
    let trace = frames(|s| {
        let job = s.root("tree", 0..8000);
        s.events.push(Event::Fork(Fork {
            thread: WORKER,
            offered: s.at(0),
            rejoined: s.at(4000),
            end: s.at(7999),
            stolen: None,
            joins_by_offer: Some(0),
            joins_by_rejoin: 4,
            joins_by_end: 5,
        }));
        s.wait(MAIN, 0..8000, Some(job));
        s.end_frame(8000);
    });
    // The first half has four leaves, and the second has two.
    let times = [0, 1, 15].map(|workers| millis(&trace, with(workers)));
    assert_eq!(times, [8.0, 4.0, 2.0]);
    assert_eq!(millis(&trace, with(0).scale("tree", 0.5)), 4.0);
}

#[test]
fn the_frame_thread_helps_with_the_half_of_its_own_join_that_a_worker_took() {
    // A leaf of 1 ms, and a second half that has two of 4 ms.
    let trace = frames(|s| {
        s.root("other", 0..1);
        for ([offered, rejoined, end], joins) in [([1, 1000, 8999], 0), ([1001, 5000, 8998], 1)] {
            s.events.push(Event::Fork(Fork {
                thread: MAIN,
                offered: s.at(offered),
                rejoined: s.at(rejoined),
                end: s.at(end),
                stolen: None,
                joins_by_offer: Some(joins),
                joins_by_rejoin: joins + 1,
                joins_by_end: 2,
            }));
        }
        s.end_frame(9000);
    });
    let times = [0, 1, 2].map(|workers| millis(&trace, with(workers)));
    assert_eq!(times, [9.0, 5.0, 4.0]);
}

#[test]
fn a_half_that_was_offered_late_for_lack_of_takers_is_shared_from_the_start() {
    // Four leaves of 2 ms. The half with the third was offered only once the first had ended.
    let trace = frames(|s| {
        let job = s.root("tree", 0..8000);
        for ([offered, rejoined, end], joins_by_offer, joins) in
            [([0, 6000, 7999], Some(0), 3), ([2000, 4000, 5999], None, 2)]
        {
            s.events.push(Event::Fork(Fork {
                thread: WORKER,
                offered: s.at(offered),
                rejoined: s.at(rejoined),
                end: s.at(end),
                stolen: None,
                joins_by_offer,
                joins_by_rejoin: joins,
                joins_by_end: joins,
            }));
        }
        s.wait(MAIN, 0..8000, Some(job));
        s.end_frame(8000);
    });
    let times = [0, 15].map(|workers| millis(&trace, with(workers)));
    assert_eq!(times, [8.0, 2.0]);
}

#[test]
fn a_blocked_job_gives_up_its_seat_and_the_frame_thread_leaves_it_to_the_workers() {
    let trace = frames(|s| {
        let loads = [0, 4000, 8000].map(|at| {
            s.span(WORKER, at + 1..at + 3999, SpanKind::Blocking);
            s.item(WORKER, "load", at..at + 4000).scheduled(0).id()
        });
        let all = s.job();
        s.edges(loads[0], &[], true);
        s.edges(all, &loads, false);
        s.wait(MAIN, 0..12_001, Some(all));
        s.end_frame(12_001);
    });
    assert_eq!(
        [0, 1].map(|workers| millis(&trace, with(workers))),
        [12.0, 4.0]
    );
}

/// Ten frames of 6 ms of physics and then `wait`. Each of `turns` in turn is when a frame ends, and
/// when the next begins.
fn physics_then(wait: &str, turns: &[(u64, u64)]) -> Trace {
    let mut s = Script::new();
    for &(end, next) in turns.iter().cycle().take(10) {
        let job = s.root("physics", 0..6000);
        s.wait(MAIN, 0..6000, Some(job));
        s.external(MAIN, wait, 6000..end);
        s.end_frame(end);
        s.origin -= PERIOD - next * BUDGET / 10_000;
    }
    s.unsampled()
}

#[test]
fn the_wait_for_vsync_takes_up_what_is_saved_and_doubles_what_is_missed() {
    let trace = physics_then("present", &[(9999, 10_000)]);
    let times = [0.5, 1.5, 2.0].map(|factor| millis(&trace, with(1).scale("physics", factor)));
    assert_eq!(times, [10.0, 10.0, 20.0]);
    let run = |factor| {
        Replay::new(&trace)
            .unwrap()
            .run(&with(1).scale("physics", factor))
    };
    assert_eq!(
        [1.5, 2.0].map(|factor| run(factor).predicted().late_frames),
        [0, 10]
    );
    assert_eq!(run(0.5).predicted_without_slack().p50 / MS, 3);
}

#[test]
fn vsync_is_known_through_the_jitter_of_a_crowded_machine() {
    let trace = physics_then(
        "present",
        &[(9000, 9000), (10_000, 10_000), (11_000, 11_000)],
    );
    assert_eq!(millis(&trace, with(1).scale("physics", 0.5)), 10.0);
}

#[test]
fn a_fence_that_hardly_waits_is_no_vsync_though_it_comes_as_steadily() {
    let trace = physics_then("fence", &[(6010, 10_000)]);
    assert_eq!(millis(&trace, with(1).scale("physics", 0.5)), 3.0);
}

#[test]
fn preempted_time_is_left_out() {
    let frame = |s: &mut Script| {
        let job = s.root("physics", 0..8000);
        s.preempted(WORKER, 2000..7000);
        s.wait(MAIN, 0..8000, Some(job));
        s.end_frame(8000);
    };
    assert_eq!(millis(&among(frame, frame).trace(), with(1)), 3.0);
}

#[test]
fn jobs_that_wait_for_each_other_end_the_replay_and_are_counted() {
    let trace = frames(|s| {
        let [a, b] = [0, 1000].map(|at| s.root("circle", at..at + 1000));
        s.edges(a, &[b], false);
        s.edges(b, &[a], false);
        s.wait(MAIN, 0..2000, Some(b));
        s.end_frame(2000);
    });
    assert_eq!(Replay::new(&trace).unwrap().run(&with(1)).broken_waits, 10);
}

#[test]
fn explain_says_what_the_remedy_would_gain() {
    let frame = |length: u64| {
        move |s: &mut Script| {
            let job = s.root("physics", 0..length);
            s.wait(MAIN, 0..length, Some(job));
            s.end_frame(length + 2000);
        }
    };
    let gain = explain(&among(frame(2000), frame(30_000)).trace())
        .gain
        .unwrap();
    assert_eq!((gain.without / MS, gain.split.unwrap() / MS), (2, 12));
    assert!(
        gain.sentence.ends_with("still over its budget."),
        "{}",
        gain.sentence
    );
}

#[test]
fn a_trace_with_only_the_last_dependencies_is_refused() {
    let trace = among_ordinary(Script::ordinary_frame).trace();
    assert_eq!(
        Replay::new(&trace).unwrap_err(),
        ReplayError::NoDependencies
    );
}
