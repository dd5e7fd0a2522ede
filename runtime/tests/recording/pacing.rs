//! Pacing waits, pauses, and what the flight recorder makes of the time between frames.

use std::path::Path;
use std::sync::mpsc::Receiver;
use std::thread::sleep;
use std::time::Duration;

use framewise::{FlightRecorder, RecorderReport, Scheduler};
use framewise_trace::format::{FrameIndex, SaveReason, SpanKind};

use crate::support::*;

const NEVER: Duration = Duration::from_secs(3600);
const MOMENT: Duration = Duration::from_millis(40);

fn start(folder: &Path, stall_after: Option<Duration>) -> (Scheduler, Receiver<RecorderReport>) {
    let flight = FlightRecorder::new(folder).frames_after(0).on_panic(false);
    let flight = flight.min_interval(Duration::ZERO).stall_after(stall_after);
    with_reports(builder(0).frame_budget(NEVER).flight_recorder(flight))
}

fn quick_frames(jobs: &Scheduler, count: usize) {
    (0..count).for_each(|_| drop(jobs.begin_frame()));
}

fn next_save(reports: &Receiver<RecorderReport>) -> (SaveReason, Trace) {
    match reports.recv_timeout(PATIENCE).unwrap() {
        RecorderReport::Saved { path, reason, .. } => (reason, Trace::open(&path)),
        other => panic!("{other}"),
    }
}

#[test]
fn pacing_waits_and_pauses_outlast_the_rings() {
    let jobs = builder(0).ring_events(4).build().unwrap();
    let recorder = jobs.recorder();
    let frame = jobs.begin_frame();
    let nested = (recorder.pacing_wait("vsync"), recorder.pacing_wait("swap"));
    sleep(MOMENT);
    drop((nested, frame));
    drop(recorder.pacing_wait("between frames"));
    jobs.pause_frames();
    quick_frames(&jobs, 2);
    (0..20).for_each(|_| drop(recorder.pacing_wait("later")));

    let trace = Trace::of(&jobs);
    let is_later = |kind| matches!(kind, SpanKind::Pacing(site) if trace.name(site) == "later");
    let spans = all!(trace, Span);
    assert!(!spans.is_empty() && spans.iter().all(|span| is_later(span.kind)));
    let (pacing, first) = (all!(trace, Pacing), all!(trace, Frame)[0]);
    let told: Vec<_> = pacing.iter().map(|p| (p.frame.0, p.after_pause)).collect();
    assert_eq!(told, [(0, false), (1, true)]);
    let possible = MOMENT.as_nanos() as u64 / 10 * 9..=first.end.unwrap() - first.start;
    assert!(possible.contains(&pacing[0].waited));
    assert_eq!(pacing[1].waited, 0);
}

#[test]
fn a_stall_between_frames_is_saved_for_the_earlier_one_unless_they_paused() {
    for paused in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let (jobs, reports) = start(folder.path(), None);
        quick_frames(&jobs, 20);
        jobs.set_frame_budget(10 * MOMENT);
        quick_frames(&jobs, 1);
        jobs.set_frame_budget(NEVER);
        if paused {
            jobs.pause_frames();
        }
        sleep(12 * MOMENT);
        quick_frames(&jobs, 1);
        if !paused {
            let (reason, trace) = next_save(&reports);
            assert_eq!(reason, SaveReason::LateFrame(FrameIndex(20)));
            assert!(trace.frame_numbers().contains(&21), "it shows the stall");
        }
        drop(jobs);
        assert_eq!(file_names(folder.path()).len(), usize::from(!paused));
    }
}

#[test]
fn a_pacing_wait_does_not_count_against_the_budget() {
    let folder = tempfile::tempdir().unwrap();
    let (jobs, _) = start(folder.path(), None);
    jobs.set_frame_budget(10 * MOMENT);
    for (number, pacing) in [(1, true), (2, false)] {
        let _frame = jobs.begin_frame_numbered(number);
        let _wait = pacing.then(|| jobs.recorder().pacing_wait("limiter"));
        sleep(11 * MOMENT);
    }
    drop(jobs);
    let names = file_names(folder.path());
    assert!(
        names.len() == 1 && names[0].ends_with("-late-frame-2.fwtrace"),
        "{names:?}"
    );
}

#[test]
fn a_freeze_between_frames_is_saved_once_before_it_ends() {
    let folder = tempfile::tempdir().unwrap();
    let (jobs, reports) = start(folder.path(), Some(10 * MOMENT));
    quick_frames(&jobs, 3);
    jobs.pause_frames();
    sleep(14 * MOMENT);
    quick_frames(&jobs, 1);
    let events = jobs.recorder().timer("events");
    let (reason, trace) = next_save(&reports);
    assert_eq!(reason, SaveReason::Stalled(FrameIndex(3)));
    assert!(all!(trace, Span).iter().any(|span| span.end.is_none()));
    sleep(4 * MOMENT);
    drop((events, jobs));
    assert_eq!(file_names(folder.path()).len(), 1);
}
