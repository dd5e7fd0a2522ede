//! Late frames by cause, and warnings.

use framewise_trace::analysis::{CauseKind::*, Finding};
use framewise_trace::format::*;

use crate::script::*;

fn completes_a_bake(s: &mut Script, time: u64) {
    let bake = s.item(WORKER, "bake", 10..time - 10).background().id();
    s.wait(MAIN, 10..time, Some(bake));
    s.end_frame(time);
}

fn brief(
    findings: &[Finding],
) -> Vec<(framewise_trace::analysis::CauseKind, Option<&str>, &[u64])> {
    let briefs = findings
        .iter()
        .map(|f| (f.kind, f.job.as_deref(), &f.frames[..]));
    briefs.collect()
}

#[test]
fn late_frames_are_grouped_and_the_same_misuse_on_time_is_a_warning() {
    let mut s = Script::new();
    for number in 0..20 {
        match number {
            3 => completes_a_bake(&mut s, 20_000),
            7 => completes_a_bake(&mut s, 30_000),
            9 => _ = s.end_frame(50_000),
            12 => completes_a_bake(&mut s, 2000),
            _ => s.ordinary_frame(),
        }
    }
    let summary = s.trace().summary();
    assert_eq!(
        (summary.frames, summary.late_frames, summary.items),
        (20, 3, 35)
    );
    assert_eq!(
        brief(&summary.late_by_cause),
        [
            (WaitedOnBackground, Some("bake"), &[7, 3][..]),
            (OutsideJobs, None, &[9])
        ]
    );
    assert_eq!(
        brief(&summary.warnings),
        [(WaitedOnBackground, Some("bake"), &[12][..])]
    );
    assert_eq!(
        summary.warnings[0].sentence,
        "The frame waited for the background job \"bake\" (game.rs:13) in 1 on-time frame, for up to \
         1.99 ms (frame 12)."
    );
}

#[test]
fn misuse_beside_the_path_is_a_warning_too() {
    let trace = among_ordinary(|s| {
        s.item(OTHER_WORKER, "save", 600..2600);
        s.asleep(OTHER_WORKER, 700..2500);
        s.item(MAIN, "bake", 1000..3000).background();
        s.span(MAIN, 100..200, SpanKind::MakeRoom);
        s.ordinary_frame();
    });
    let summary = trace.trace().summary();
    assert_eq!(
        brief(&summary.warnings),
        [
            (BackgroundOnFrameThread, Some("bake"), &[ODD][..]),
            (UndeclaredBlocking, Some("save"), &[ODD]),
            (RingFull, None, &[ODD]),
        ]
    );
}

#[test]
fn proper_use_of_the_background_tier_is_no_warning() {
    let frame = |s: &mut Script| {
        let bake = s.item(OTHER_WORKER, "bake", 0..2000).background().id();
        s.span(OTHER_WORKER, 100..1900, SpanKind::Blocking);
        s.item(OTHER_WORKER, "upload", 2000..2500).after(2000, bake);
        s.item(MAIN, "slice", 1000..1100).background().0.share = true;
        s.ordinary_frame();
    };
    let summary = among(frame, frame).trace().summary();
    assert_eq!((summary.warnings, summary.share_takes), (vec![], 10));
}

#[test]
fn a_cut_frame_is_listed_as_late_but_given_no_cause() {
    let trace = among_ordinary(|s| {
        s.events.push(Event::Lost(Lost {
            thread: Some(WORKER),
            count: 7,
            from: s.at(100),
            to: s.at(200),
        }));
        s.end_frame(30_000);
    })
    .trace();
    let summary = trace.summary();
    assert_eq!(
        (summary.late_frames, summary.cut_frames, summary.lost_events),
        (1, 1, 7)
    );
    assert_eq!(
        (summary.late_by_cause, summary.unexplained),
        (vec![], vec![ODD])
    );
    let explanation = trace.explain(trace.frame_numbered(ODD).unwrap());
    assert!(explanation.causes.is_empty() && explanation.notes[0].contains("lost"));
}
