//! The late frames are those that the game's display counted.

use std::fs;
use std::process::Command;

use framewise_trace::analysis::Trace;
use framewise_trace::format::SaveReason;

const FRAMES: u64 = 40;
const FAULTY: u64 = 25;

struct Played {
    shown_late: Vec<u64>,
    trace: Trace,
    saved: Vec<Trace>,
}

/// The display is slow, so that a busy machine's delays are small beside its period. The fault is
/// long, so that no such delay before it can use up the flight recorder's rate limit.
fn play(present: &str, mark: &str, fault: Option<&str>) -> Played {
    let folder = tempfile::tempdir().unwrap();
    let mut game = Command::new(env!("CARGO_BIN_EXE_framewise-game"));
    game.current_dir(&folder)
        .args("--json --hz 10 --record run.fwtrace --hitches hitches".split(' '))
        .args(["--present", present, "--mark", mark])
        .arg(format!("--frames={FRAMES}"))
        .args(fault.map(|fault| format!("--fault={fault}@{FAULTY}=450")));
    let output = game.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let results: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let saved = fs::read_dir(folder.path().join("hitches")).unwrap();
    let open = |file: std::io::Result<fs::DirEntry>| Trace::open(file.unwrap().path()).unwrap();
    Played {
        shown_late: serde_json::from_value(results["late_frames"].clone()).unwrap(),
        trace: Trace::open(folder.path().join("run.fwtrace")).unwrap(),
        saved: saved.map(open).collect(),
    }
}

impl Played {
    /// A delay between two frames belongs to the earlier, and the display counts the later. What
    /// comes before the first frame or after the last is in no frame.
    fn assert_agrees_with_the_display(&self) {
        let frames = self.trace.frames();
        let late = frames.iter().filter(|frame| frame.late);
        let late: Vec<_> = late.map(|frame| frame.number).collect();
        let (shown_late, both) = (&self.shown_late, (&late, &self.shown_late));
        for &frame in &late {
            let seen = shown_late.contains(&frame) || shown_late.contains(&(frame + 1));
            assert!(seen, "{both:?}");
        }
        for &frame in shown_late.iter().filter(|n| (1..FRAMES - 1).contains(n)) {
            let found = late.contains(&frame) || late.contains(&(frame - 1));
            assert!(found, "{both:?}");
        }
    }
}

fn with_each_present(test: impl Fn(&str, &str) + Sync) {
    std::thread::scope(|scope| {
        for present in ["inside", "after"] {
            for mark in ["external", "pacing"] {
                let test = &test;
                scope.spawn(move || test(present, mark));
            }
        }
    });
}

fn assert_is_found_and_saved(fault: &str, culprit: &str) {
    with_each_present(|present, mark| {
        let played = play(present, mark, Some(fault));
        played.assert_agrees_with_the_display();
        let index = played.trace.frame_numbered(FAULTY).unwrap().index;
        let reason = Some(SaveReason::LateFrame(index));
        let saved = played.saved.iter().find(|t| t.save_reason() == reason);
        for trace in [&played.trace, saved.expect("a hitch file")] {
            let frame = trace.frame(index).unwrap();
            assert!(frame.late, "{present}, {mark}");
            let explanation = trace.explain(frame);
            let blamed = |name| (explanation.causes.iter()).any(|c| c.job.as_deref() == Some(name));
            assert!(blamed(culprit), "{present}, {mark}: {explanation}");
            assert_eq!(blamed("present"), culprit == "present", "{explanation}");
        }
    });
}

#[test]
fn a_healthy_run_is_late_only_where_it_missed_vsync() {
    with_each_present(|present, mark| {
        let played = play(present, mark, None);
        played.assert_agrees_with_the_display();
        assert!(played.saved.len() <= played.shown_late.len());
    });
}

#[test]
fn a_slow_present_is_found_and_saved() {
    assert_is_found_and_saved("slow-present", "present");
}

#[test]
fn a_slow_event_pump_is_found_and_saved() {
    assert_is_found_and_saved("slow-events", "events");
}

#[test]
fn a_slow_job_is_found_and_saved() {
    assert_is_found_and_saved("slow-job", "navigate");
}
