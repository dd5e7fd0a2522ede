//! Explanations in a loop that waits for a display. Its period is the script's budget of 10 ms.

use std::ops::Range;

use framewise_trace::analysis::{CauseKind, Explanation, FrameRate, Trace};
use framewise_trace::format::*;

use crate::script::*;

const REFRESH: u64 = BUDGET / US;
const HITCH: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Present {
    Inside,
    InsidePacing,
    After,
    AfterUnmarked,
}
use Present::*;

const EVERY_PRESENT: [Present; 4] = [Inside, InsidePacing, After, AfterUnmarked];

/// In microseconds.
#[derive(Clone, Copy)]
struct Costs {
    job: u64,
    stuck_in_present: u64,
    events: u64,
}

const USUAL: Costs = Costs {
    job: 7000,
    stuck_in_present: 0,
    events: 20,
};

fn frame(s: &mut Script, present: Present, costs: Costs) {
    let origin = s.origin;
    let job = s.item(MAIN, "physics", 0..costs.job).id();
    s.wait(MAIN, 0..costs.job, Some(job));
    let ready = origin / US + costs.job + costs.stuck_in_present;
    let wait: Range<u64> = costs.job..(ready + 1).next_multiple_of(REFRESH) - origin / US;
    let (shown, site) = (wait.end, s.site("present"));
    match present {
        Inside | After => _ = s.span(MAIN, wait, SpanKind::External(site)),
        InsidePacing => _ = s.span(MAIN, wait, SpanKind::Pacing(site)),
        AfterUnmarked => s.asleep(MAIN, wait),
    }
    s.timer(MAIN, "events", shown..shown + costs.events);
    s.end_frame(match present {
        Inside | InsidePacing => shown,
        After | AfterUnmarked => costs.job,
    });
    s.origin = origin + (shown + costs.events) * US;
}

fn run(present: Present, odd: Costs) -> Trace {
    let mut s = Script::new();
    for number in 0..40 {
        frame(&mut s, present, if number == HITCH { odd } else { USUAL });
    }
    s.trace()
}

fn late(trace: &Trace) -> Vec<u64> {
    let late = trace.frames().iter().filter(|frame| frame.late);
    late.map(|frame| frame.number).collect()
}

fn blamed(explanation: &Explanation) -> Vec<(CauseKind, Option<&str>)> {
    let causes = explanation.causes.iter();
    causes.map(|c| (c.kind, c.job.as_deref())).collect()
}

fn explain_the_hitch(trace: &Trace) -> Explanation {
    assert_eq!(late(trace), [HITCH]);
    trace.explain(trace.worst_frame().unwrap())
}

#[test]
fn the_wait_is_not_blamed_for_an_overrun_before_it() {
    for present in EVERY_PRESENT {
        // The job grows by 3.5 ms, and the wait by 6.5 ms.
        let explanation = explain_the_hitch(&run(
            present,
            Costs {
                job: 10_500,
                ..USUAL
            },
        ));
        let expected = [(CauseKind::SlowJob, Some("physics"))];
        assert_eq!(blamed(&explanation), expected, "{present:?}: {explanation}");
        assert_eq!(explanation.causes[0].time, 3500 * US);
        assert_eq!(explanation.span, 10_500 * US);
    }
}

#[test]
fn nor_is_it_where_every_frame_misses() {
    for present in EVERY_PRESENT {
        let mut s = Script::new();
        (0..20).for_each(|_| {
            frame(
                &mut s,
                present,
                Costs {
                    job: 10_500,
                    ..USUAL
                },
            )
        });
        let trace = s.trace();
        assert_eq!(late(&trace).len(), 20);
        let explanation = trace.explain(&trace.frames()[10]);
        let expected = [(CauseKind::SlowJob, Some("physics"))];
        assert_eq!(blamed(&explanation), expected, "{present:?}: {explanation}");
    }
}

#[test]
fn a_slow_present_is_blamed_wherever_it_stands() {
    for present in EVERY_PRESENT {
        let odd = Costs {
            stuck_in_present: 5000,
            ..USUAL
        };
        let explanation = explain_the_hitch(&run(present, odd));
        let expected = match present {
            AfterUnmarked => (CauseKind::OutsideJobs, None),
            _ => (CauseKind::ExternalWait, Some("present")),
        };
        assert_eq!(blamed(&explanation), [expected], "{explanation}");
        assert_eq!(explanation.causes[0].time, BUDGET);
        assert_eq!(explanation.frame.overrun, BUDGET);
    }
}

#[test]
fn a_timer_between_frames_is_named_for_the_earlier_one() {
    for present in EVERY_PRESENT {
        let trace = run(
            present,
            Costs {
                events: 25_020,
                ..USUAL
            },
        );
        let explanation = explain_the_hitch(&trace);
        let expected = [(CauseKind::OutsideJobs, Some("events"))];
        assert_eq!(blamed(&explanation), expected, "{explanation}");
        assert_eq!(explanation.causes[0].time, 25 * MS);
        let path_end = explanation.path.last().unwrap().span.time.end;
        assert_eq!(path_end, trace.frames()[HITCH as usize + 1].start);
        let headline = &explanation.headline;
        assert!(headline.contains("35.00 ms until the next"), "{headline}");
    }
}

#[test]
fn an_on_time_frame_accounts_for_the_time_after_it() {
    let trace = run(After, USUAL);
    let explanation = trace.explain(&trace.frames()[10]);
    assert_eq!(blamed(&explanation), []);
    let sentence = explanation.between_sentence.unwrap();
    assert!(sentence.starts_with("After it, 3.00 ms passed: 2.98 ms in the wait \"present\""));
}

#[test]
fn an_on_time_frame_has_causes_only_if_it_is_asked_about_and_unusual() {
    for present in EVERY_PRESENT {
        let mut s = Script::new();
        for number in 0..40 {
            let job = [(10, 2900), (20, 8000)]
                .into_iter()
                .find(|odd| odd.0 == number);
            let job = job.map_or(2000, |odd| odd.1);
            frame(&mut s, present, Costs { job, ..USUAL });
        }
        let trace = s.trace();
        assert!(trace.frames().iter().all(|f| trace.causes(f).is_empty()));
        assert_eq!(blamed(&trace.explain(&trace.frames()[10])), []);
        let unusual = trace.explain(&trace.frames()[20]);
        assert_eq!(blamed(&unusual), [(CauseKind::SlowJob, Some("physics"))]);
    }
}

#[test]
fn a_freeze_that_has_not_ended_is_late_only_in_a_trace_saved_for_it() {
    let ending_with = |reason| {
        let mut s = Script::new();
        (0..20).for_each(|_| frame(&mut s, After, USUAL));
        s.timer(MAIN, "events", 0..0).end = None;
        let time = s.at(5_000_000);
        s.events.push(Event::End(End { time, reason }));
        s.unsampled()
    };
    assert!(late(&ending_with(SaveReason::Requested)).is_empty());
    let trace = ending_with(SaveReason::Stalled(FrameIndex(19)));
    assert_eq!(late(&trace), [19]);
    let explanation = trace.explain(trace.worst_frame().unwrap());
    let expected = [(CauseKind::OutsideJobs, Some("events"))];
    assert_eq!(blamed(&explanation), expected);
    assert!(explanation.headline.contains("no frame had followed"));
    assert!(explanation.stalls[0].sentence.contains("\"events\""));
}

#[test]
fn the_frame_rate_leaves_out_a_pause() {
    let mut s = Script::new();
    for number in 0..201 {
        let events = if number == 50 { 30_020 } else { USUAL.events };
        frame(&mut s, After, Costs { events, ..USUAL });
    }
    s.origin += 60_000 * MS;
    s.events.push(Event::Pacing(Pacing {
        frame: FrameIndex(s.frame),
        start: s.origin,
        waited: 0,
        after_pause: true,
    }));
    frame(&mut s, After, USUAL);
    let trace = s.unsampled();
    assert_eq!(late(&trace), [50]);
    let rate = FrameRate::of(trace.frames()).unwrap();
    assert!((rate.mean - 200.0 / 2.03).abs() < 0.01, "{rate:?}");
    assert_eq!(
        rate.one_percent_low,
        2e9 / 50_020_000.0,
        "the hitch and the first frame"
    );
}
