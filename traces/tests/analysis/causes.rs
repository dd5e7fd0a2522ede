//! Each kind of cause, and the cases that look like another.

use framewise_trace::analysis::CauseKind::*;
use framewise_trace::format::{Event, Level, Log, MarkKind, Release, SpanKind, WaitCall};

use crate::script::*;

/// An ordinary frame whose physics takes 20 ms longer, from 520 to 23,000.
fn long_physics(s: &mut Script, inside: impl Fn(&mut Script)) {
    s.timer(MAIN, "scripts", 0..500);
    let physics = s.item(WORKER, "physics", 520..23_000).scheduled(500).id();
    inside(s);
    let cull = s
        .item(WORKER, "cull", 23_000..23_990)
        .after(23_000, physics)
        .id();
    s.wait(MAIN, 500..24_000, Some(cull));
    s.end_frame(24_000);
}

/// `count` items of 1 ms, all ready at once, taken in turn by `threads`. Returns when they end.
fn fan_out(s: &mut Script, threads: &[framewise_trace::format::ThreadId], count: u64) -> u64 {
    let lanes = threads.len() as u64;
    for i in 0..count {
        let start = 100 + i / lanes * 1000;
        s.item(threads[(i % lanes) as usize], "rays", start..start + 1000)
            .scheduled(100);
    }
    100 + count.div_ceil(lanes) * 1000
}

fn wide_frame(s: &mut Script, threads: &[framewise_trace::format::ThreadId], count: u64) {
    let end = fan_out(s, threads, count);
    s.wait(MAIN, 100..end + 10, None);
    s.end_frame(end + 10);
}

fn usual_wide_frame(s: &mut Script) {
    wide_frame(s, &[MAIN, WORKER], 16);
}

#[test]
fn a_slow_job_is_told_with_its_place_cost_remedy_and_log() {
    let trace = among_ordinary(|s| {
        long_physics(s, |s| {
            s.events.push(Event::Log(Log {
                thread: WORKER,
                time: s.at(2000),
                frame: s.index(),
                job: None,
                level: Level::Warn,
                message: "900 contacts".into(),
            }));
        });
    })
    .trace();
    let cause = assert_cause(&trace, SlowJob, Some("physics"), 20.0);
    assert_eq!(
        trace.entry(cause.span.entry.unwrap()).unwrap().name(),
        "physics"
    );
    assert_eq!(
        explain(&trace).to_string(),
        "Frame 5 took 24.00 ms, 14.00 ms over its budget of 10.00 ms. An ordinary frame takes 4.00 ms.

1. slow-job, +20.00 ms
   The job \"physics\" (game.rs:11) computed for 22.48 ms, against 2.48 ms in an ordinary frame.
   See why it had more to do; timers inside it, or stacks, show where. If the work is needed, spread it over frames, or do it in a Background job and poll for the result.

The critical path: 23.47 ms running, 30.00 µs waking, 500 µs outside jobs.
Its work is 23.97 ms and its span 23.97 ms, so no number of cores would put it on time.

Log at 2.00 ms, Warn: 900 contacts
"
    );
}

#[test]
fn the_job_that_grew_is_blamed_and_not_the_longest() {
    let frame = |s: &mut Script, cull: u64| {
        let physics = s.item(WORKER, "physics", 0..8000).id();
        let cull_job = s
            .item(WORKER, "cull", 8000..8000 + cull)
            .after(8000, physics)
            .id();
        s.wait(MAIN, 0..8010 + cull, Some(cull_job));
        s.end_frame(8010 + cull);
    };
    let trace = among(|s| frame(s, 1000), |s| frame(s, 4000)).trace();
    assert_cause(&trace, SlowJob, Some("cull"), 3.0);
    assert_eq!(explain(&trace).causes.len(), 1);
}

#[test]
fn a_slow_job_beside_the_path_is_blamed_for_the_thread_that_it_held() {
    let usual = |s: &mut Script| {
        s.item(OTHER_WORKER, "audio", 0..100);
        wide_frame(s, &[MAIN, OTHER_WORKER], 16);
    };
    let trace = among(usual, |s| {
        s.item(OTHER_WORKER, "audio", 0..15_000);
        wide_frame(s, &[MAIN], 16);
    });
    assert_cause(&trace.trace(), SlowJob, Some("audio"), 8.0);
}

#[test]
fn more_items_are_more_work() {
    let trace = among(usual_wide_frame, |s| wide_frame(s, &[MAIN, WORKER], 60)).trace();
    let cause = assert_cause(&trace, MoreWork, Some("rays"), 22.0);
    assert!(cause.sentence.contains("60 items") && cause.sentence.contains("16 items"));
    let explanation = explain(&trace);
    assert_eq!(
        (explanation.work, explanation.span),
        (60_100 * US, 1100 * US)
    );
}

#[test]
fn a_background_item_that_outlasts_the_wait_is_on_the_frame_thread() {
    let trace = among_ordinary(|s| {
        s.timer(MAIN, "scripts", 0..500);
        let physics = s.item(WORKER, "physics", 520..3000).scheduled(500).id();
        let cull = s.item(WORKER, "cull", 3000..3990).after(3000, physics).id();
        s.item(MAIN, "bake", 600..24_000).background();
        s.wait(MAIN, 500..24_005, Some(cull));
        s.end_frame(24_005);
    });
    let cause = assert_cause(&trace.trace(), BackgroundOnFrameThread, Some("bake"), 20.0);
    assert!(cause.remedy.contains("guard on"));
}

#[test]
fn a_frame_job_that_queues_behind_background_work_blames_it() {
    let trace = among_ordinary(|s| {
        s.timer(MAIN, "scripts", 0..500);
        s.item(WORKER, "bake", 0..20_520).background();
        let physics = s
            .item(WORKER, "physics", 20_520..23_000)
            .scheduled(500)
            .id();
        let cull = s
            .item(WORKER, "cull", 23_000..23_990)
            .after(23_000, physics)
            .id();
        s.wait(MAIN, 500..24_000, Some(cull));
        s.end_frame(24_000);
    });
    let cause = assert_cause(&trace.trace(), WorkersInBackground, Some("bake"), 20.0);
    assert!(cause.sentence.starts_with("The frame job \"physics\""));
}

fn frame_without_its_worker(s: &mut Script) {
    s.item(WORKER, "bake", 0..40_000).background();
    wide_frame(s, &[MAIN], 16);
}

#[test]
fn background_work_beside_the_path_is_blamed_for_the_help_not_given() {
    let trace = among(usual_wide_frame, frame_without_its_worker).trace();
    assert_cause(&trace, WorkersInBackground, Some("bake"), 8.0);
}

#[test]
fn with_no_ordinary_frame_causes_are_given_whole_and_a_note_says_so() {
    let trace = among(frame_without_its_worker, frame_without_its_worker).trace();
    let explanation = explain(&trace);
    let kinds: Vec<_> = explanation.causes.iter().map(|cause| cause.kind).collect();
    assert_eq!(kinds, [SlowJob, WorkersInBackground]);
    assert_eq!(explanation.ordinary, None);
    assert!(explanation.notes[0].contains("no ordinary frame"));
}

#[test]
fn among_late_frames_a_far_later_one_is_compared_with_them() {
    let usual = |s: &mut Script| wide_frame(s, &[MAIN, WORKER], 24);
    let trace = among(usual, |s| wide_frame(s, &[MAIN, WORKER], 80)).trace();
    assert_cause(&trace, MoreWork, Some("rays"), 28.0);
}

#[test]
fn a_frame_is_compared_with_those_of_its_own_phase() {
    let mut s = Script::new();
    for number in 0..20 {
        let (name, time) = match number {
            0..4 => ("loading", 9000),
            4 => ("loading", 12_000),
            _ => ("playing", 1000),
        };
        let phase = s.site(name);
        s.end_frame(time).phase = Some(phase);
    }
    assert_cause(&s.trace(), OutsideJobs, None, 3.0);
}

#[test]
fn completing_a_background_job_is_blamed_on_the_wait_whoever_runs_it() {
    for runner in [MAIN, WORKER] {
        let trace = among_ordinary(|s| {
            s.timer(MAIN, "scripts", 0..500);
            let bake = s
                .item(runner, "bake", 510..23_990)
                .scheduled(400)
                .background()
                .id();
            s.wait(MAIN, 500..24_000, Some(bake));
            s.end_frame(24_000);
        })
        .trace();
        let cause = assert_cause(&trace, WaitedOnBackground, Some("bake"), 20.0);
        assert_eq!(
            trace.entry(cause.span.entry.unwrap()).unwrap().name(),
            "wait"
        );
    }
}

#[test]
fn an_engine_that_polls_already_is_not_told_to_poll() {
    let trace = among_ordinary(|s| {
        let bake = s.item(MAIN, "bake", 510..23_990).background().id();
        if let SpanKind::Wait(wait) = &mut s.wait(MAIN, 500..24_000, Some(bake)).kind {
            wait.call = WaitCall::Deferred;
        }
        s.end_frame(24_000);
    })
    .trace();
    let cause = assert_cause(&trace, WaitedOnBackground, Some("bake"), 20.0);
    assert!(cause.sentence.contains("stood still") && cause.remedy.contains("with_patience"));
    assert_eq!(trace.summary().late_by_cause[0].remedy, cause.remedy);
}

#[test]
fn a_frame_that_is_barely_longer_than_usual_has_no_cause() {
    let causes = |after| {
        let trace = among(
            |s| wide_frame(s, &[MAIN, WORKER], 12),
            |s| {
                let end = fan_out(s, &[MAIN, WORKER], 12);
                s.wait(MAIN, 100..end + 10, None);
                s.end_frame(end + after);
            },
        );
        explain(&trace.trace()).causes.len()
    };
    assert_eq!((causes(300), causes(1500)), (0, 1));
}

#[test]
fn an_edge_to_a_background_job_names_both_ends() {
    for runner in [MAIN, OTHER_WORKER] {
        let trace = among_ordinary(|s| {
            s.timer(MAIN, "scripts", 0..500);
            s.item(WORKER, "physics", 520..3000).scheduled(500);
            let bake = s
                .item(runner, "bake", 600..23_000)
                .scheduled(450)
                .background()
                .id();
            let cull = s
                .item(WORKER, "cull", 23_010..23_990)
                .after(23_000, bake)
                .id();
            s.wait(MAIN, 500..24_000, Some(cull));
            s.end_frame(24_000);
        });
        let cause = assert_cause(&trace.trace(), BackgroundDependency, Some("bake"), 20.0);
        assert!(cause.sentence.starts_with("The frame job \"cull\""));
    }
}

#[test]
fn a_needed_background_job_is_a_dependency_even_if_its_dependent_is_not_last() {
    let trace = among_ordinary(|s| {
        let bake = s.item(MAIN, "bake", 500..20_500).background().id();
        s.item(MAIN, "cull", 20_500..21_500).after(20_500, bake);
        s.item(MAIN, "physics", 21_500..23_980).scheduled(500);
        s.timer(MAIN, "scripts", 0..500);
        s.wait(MAIN, 500..24_000, None);
        s.end_frame(24_000);
    });
    assert_cause(&trace.trace(), BackgroundDependency, Some("bake"), 20.0);
}

#[test]
fn blocking_on_the_path_names_its_job() {
    let blocks = |s: &mut Script| _ = s.span(WORKER, 1000..21_000, SpanKind::Blocking);
    let trace = among_ordinary(|s| long_physics(s, blocks)).trace();
    assert_cause(&trace, WaitedOnBlocking, Some("physics"), 20.0);
}

#[test]
fn samples_tell_sleeping_from_being_preempted() {
    let trace = among_ordinary(|s| long_physics(s, |s| s.asleep(WORKER, 1000..21_000)));
    assert_cause(&trace.trace(), UndeclaredBlocking, Some("physics"), 20.0);
    let trace = among_ordinary(|s| long_physics(s, |s| s.preempted(WORKER, 1000..21_000)));
    assert_cause(&trace.trace(), Preempted, Some("physics"), 20.0);
}

#[test]
fn a_brief_wait_that_kept_its_core_does_not_hide_the_sleep_after_it() {
    let briefly: [fn(&mut Script); 3] = [
        |s| _ = s.span(WORKER, 505..519, SpanKind::Park),
        |s| _ = s.span(WORKER, 530..700, SpanKind::Blocking),
        |s| _ = s.external(WORKER, "fence", 530..531),
    ];
    for wait in briefly {
        let cases = [
            (
                UndeclaredBlocking,
                Script::asleep as fn(&mut Script, _, _),
                1_000_000,
            ),
            (UndeclaredBlocking, Script::asleep, 0),
            (Preempted, Script::preempted, 0),
        ];
        for (kind, absence, shortest_sleep) in cases {
            let mut script = among_ordinary(|s| {
                long_physics(s, |s| (wait(s), absence(s, WORKER, 1000..21_000)).0)
            });
            script.shortest_sleep = shortest_sleep;
            assert_cause(&script.trace(), kind, Some("physics"), 20.0);
        }
    }
}

#[test]
fn preempted_time_is_neither_work_nor_span() {
    let trace = among_ordinary(|s| long_physics(s, |s| s.preempted(WORKER, 1000..21_000))).trace();
    let (late, ordinary) = (explain(&trace), trace.explain(&trace.frames()[0]));
    assert_eq!((late.work, late.span), (ordinary.work, ordinary.span));
}

#[test]
fn jobs_that_push_each_other_off_the_cores_are_blamed_themselves() {
    // Three threads, each of which is off its core for two thirds of every item.
    let crowded = |s: &mut Script, rounds: u64| {
        let end = 100 + rounds * 1500;
        for start in (100..end).step_by(1500) {
            for thread in [MAIN, WORKER, OTHER_WORKER] {
                s.item(thread, "rays", start..start + 1500).scheduled(100);
                s.preempted(thread, start + 250..start + 1250);
            }
        }
        s.wait(MAIN, 100..end + 10, None);
        s.end_frame(end + 10);
    };
    let causes = |cores| {
        let mut script = among(|s| crowded(s, 2), |s| crowded(s, 20));
        script.cores = cores;
        let causes = explain(&script.trace()).causes.into_iter();
        causes
            .map(|cause| (cause.kind, cause.time / MS))
            .collect::<Vec<_>>()
    };
    assert_eq!(causes(1), [(MoreWork, 25), (Preempted, 1)]);
    // They left two cores free, so something else had those. The growth still comes first.
    assert_eq!(causes(3), [(MoreWork, 8), (Preempted, 18)]);
}

#[test]
fn a_park_just_before_a_preempted_job_does_not_make_it_a_sleeper() {
    let trace = among_ordinary(|s| {
        s.span(WORKER, 300..515, SpanKind::Park);
        long_physics(s, |s| s.preempted(WORKER, 1000..21_000));
    });
    assert_cause(&trace.trace(), Preempted, Some("physics"), 20.0);
}

#[test]
fn what_the_platform_does_not_count_is_not_guessed() {
    let sleeper = || among_ordinary(|s| long_physics(s, |s| s.asleep(WORKER, 1000..21_000)));
    let trace = sleeper().unsampled();
    let cause = assert_cause(&trace, SlowJob, Some("physics"), 20.0);
    assert!(cause.sentence.contains("ran for") && cause.sentence.contains("no processor times"));
    assert!(explain(&trace).notes[0].contains("no processor times"));

    let mut script = sleeper();
    script.sample(false);
    let cause = assert_cause(&script.unsampled(), SlowJob, Some("physics"), 20.0);
    assert!(
        cause
            .sentence
            .contains("20.00 ms of that it was off its core")
    );
}

#[test]
fn a_worker_that_wakes_late_was_preempted() {
    let trace = among_ordinary(|s| {
        s.timer(MAIN, "scripts", 0..500);
        s.span(WORKER, 0..20_510, SpanKind::Park);
        let physics = s
            .item(WORKER, "physics", 20_520..23_000)
            .scheduled(500)
            .id();
        let cull = s
            .item(WORKER, "cull", 23_000..23_990)
            .after(23_000, physics)
            .id();
        s.wait(MAIN, 500..24_000, Some(cull));
        s.end_frame(24_000);
    });
    assert_cause(&trace.trace(), Preempted, None, 20.0);
}

#[test]
fn waiting_for_a_seat_is_blamed_on_what_held_it() {
    let trace = among_ordinary(|s| {
        long_physics(s, |s| {
            s.span(WORKER, 1000..21_000, SpanKind::SeatWait);
            s.item(OTHER_WORKER, "bake", 990..21_000).background();
        });
    });
    assert_cause(&trace.trace(), WorkersInBackground, Some("bake"), 20.0);
}

#[test]
fn a_job_with_no_thread_to_run_on_names_the_cap() {
    let with_cap = |max_threads| {
        let mut script = among_ordinary(|s| {
            for (thread, until) in [(WORKER, 20_510), (OTHER_WORKER, 23_000)] {
                s.item(thread, "net", 0..until);
                s.span(thread, 10..until - 5, SpanKind::Blocking);
            }
            s.timer(MAIN, "scripts", 0..500);
            let read = s.item(WORKER, "read", 20_520..21_000).scheduled(500).id();
            s.wait(MAIN, 500..21_010, Some(read));
            s.end_frame(21_010);
        });
        script.max_threads = max_threads;
        explain(&script.trace()).causes.remove(0)
    };
    let cause = with_cap(2);
    assert_eq!(
        (cause.kind, &cause.job),
        (OutOfThreads, &Some("net".into()))
    );
    assert!(cause.sentence.contains("`max_threads` is 2"), "{cause:?}");
    assert_ne!(with_cap(4).kind, OutOfThreads);
}

#[test]
fn making_room_is_a_full_ring_whichever_thread_ends_last() {
    for threads in [[MAIN, WORKER], [WORKER, MAIN]] {
        let trace = among(usual_wide_frame, |s| {
            let end = fan_out(s, &threads, 61);
            s.span(MAIN, 100..28_100, SpanKind::MakeRoom);
            s.wait(MAIN, 28_100..end + 10, None);
            s.end_frame(end + 10);
        });
        assert_cause(&trace.trace(), RingFull, None, 23.0);
    }
}

#[test]
fn a_marked_wait_outranks_the_timer_and_the_job_around_it() {
    let fence = |s: &mut Script| _ = s.external(WORKER, "fence", 1000..21_000);
    let trace = among_ordinary(|s| long_physics(s, fence)).trace();
    assert_cause(&trace, ExternalWait, Some("fence"), 20.0);

    let frame = |s: &mut Script, vsync: u64| {
        s.timer(MAIN, "present", 0..vsync + 500);
        s.external(MAIN, "vsync", 200..vsync + 200);
        s.end_frame(vsync + 500);
    };
    let trace = among(|s| frame(s, 8000), |s| frame(s, 25_000)).trace();
    assert_cause(&trace, ExternalWait, Some("vsync"), 17.0);
}

#[test]
fn a_signal_from_another_thread_is_an_external_wait() {
    for awaited_directly in [true, false] {
        let trace = among_ordinary(|s| {
            s.timer(MAIN, "scripts", 0..500);
            let (signal, site) = (s.job(), s.site("read done"));
            s.mark(RENDER, 23_000, MarkKind::SignalSet(signal, site));
            let cull = s.item(WORKER, "cull", 23_010..23_990);
            let cull = cull.ready(23_000, Release::Thread(RENDER)).id();
            s.wait(
                MAIN,
                500..24_000,
                Some(if awaited_directly { signal } else { cull }),
            );
            s.end_frame(24_000);
        });
        assert_cause(&trace.trace(), ExternalWait, Some("read done"), 20.0);
    }
}

#[test]
fn own_code_names_the_innermost_timer() {
    let frame = |s: &mut Script, gc: u64| {
        s.timer(MAIN, "scripts", 0..gc + 2000);
        s.timer(MAIN, "collect", 1000..gc + 1000);
        s.asleep(MAIN, 1000..gc + 1000);
        s.end_frame(gc + 3000);
    };
    let trace = among(|s| frame(s, 1000), |s| frame(s, 21_000)).trace();
    let cause = assert_cause(&trace, OutsideJobs, Some("collect"), 20.0);
    assert!(
        cause.sentence.contains("asleep for 21.00 ms"),
        "{}",
        cause.sentence
    );
    assert_eq!(cause.span.time, ODD * PERIOD + MS..ODD * PERIOD + 22 * MS);
}

#[test]
fn two_causes_are_ranked_by_what_each_added() {
    let trace = among_ordinary(|s| {
        long_physics(s, |s| _ = s.span(WORKER, 1000..7000, SpanKind::Blocking));
    });
    let causes = explain(&trace.trace()).causes;
    let ranked: Vec<_> = causes
        .iter()
        .map(|cause| (cause.kind, cause.time))
        .collect();
    assert_eq!(ranked, [(SlowJob, 14 * MS), (WaitedOnBlocking, 6 * MS)]);
}
