//! The late frames are those that the game's display counted.
//!
//! A busy machine adds hitches of its own, and delays that may fall on either side of a refresh. So a
//! run that it disturbed, by the display's own figures, is played again on a slower display.

use std::fs;
use std::process::Command;

use framewise_trace::analysis::Trace;
use framewise_trace::format::SaveReason;

const FRAMES: u64 = 30;
const FAULTY: u64 = 20;
const REFRESH_RATES: [u64; 6] = [20, 10, 10, 5, 2, 1];

/// It lasts for one and a half refreshes.
#[derive(Clone, Copy)]
struct Fault {
    name: &'static str,
    culprit: &'static str,
    /// The frame that the display gets late. A delay between two frames belongs to the earlier, and
    /// holds up the later.
    shown_late: u64,
}

struct Played {
    /// Whether no frame lost a quarter of a refresh, but to the fault.
    undisturbed: bool,
    shown_late: Vec<u64>,
    trace: Trace,
    saved: Vec<Trace>,
}

fn play(hz: u64, present: &str, mark: &str, fault: Option<Fault>) -> Played {
    let folder = tempfile::tempdir().unwrap();
    let mut game = Command::new(env!("CARGO_BIN_EXE_framewise-game"));
    game.current_dir(&folder)
        .args("--json --record run.fwtrace --hitches hitches".split(' '))
        .args(["--present", present, "--mark", mark])
        .args([format!("--hz={hz}"), format!("--frames={FRAMES}")])
        .args(fault.map(|fault| format!("--fault={}@{FAULTY}", fault.name)));
    let output = game.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let results: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let list = |key| serde_json::from_value::<Vec<u64>>(results[key].clone()).unwrap();

    let (quarter, planted) = (250_000 / hz, fault.map(|fault| fault.shown_late));
    let quarters = |frame| if planted == Some(frame) { 7 } else { 1 };
    let is_prompt = |(frame, micros)| micros < quarters(frame) * quarter;
    let shown_late = list("late_frames");
    let saved = fs::read_dir(folder.path().join("hitches")).unwrap();
    let open = |file: std::io::Result<fs::DirEntry>| Trace::open(file.unwrap().path()).unwrap();
    let trace = Trace::open(folder.path().join("run.fwtrace")).unwrap();
    // No later present shows how promptly the last one came back.
    let ended_promptly = trace.frames().last().unwrap().duration() < 5 * quarter * 1000;
    Played {
        undisturbed: (0..).zip(list("ready_after_us")).all(is_prompt)
            && results["missed_vsyncs"] == usize::from(fault.is_some())
            && ended_promptly,
        shown_late,
        trace,
        saved: saved.map(open).collect(),
    }
}

/// Gives `test` an undisturbed run for each place and mark of the present.
fn with_each_present(fault: Option<Fault>, test: impl Fn(Played) + Sync) {
    let run = &|present, mark| {
        let mut runs = REFRESH_RATES
            .iter()
            .map(|&hz| play(hz, present, mark, fault));
        let played = runs.find(|played| played.undisturbed);
        test(played.expect("the game can keep up with one frame a second"));
    };
    std::thread::scope(|scope| {
        for present in ["inside", "after"] {
            for mark in ["external", "pacing"] {
                let thread = std::thread::Builder::new().name(format!("{present}, {mark}"));
                (thread.spawn_scoped(scope, move || run(present, mark))).unwrap();
            }
        }
    });
}

fn late_frames(trace: &Trace) -> Vec<u64> {
    let late = trace.frames().iter().filter(|frame| frame.late);
    late.map(|frame| frame.number).collect()
}

fn assert_is_found_and_saved(fault: Fault) {
    with_each_present(Some(fault), |played| {
        assert_eq!(played.shown_late, [fault.shown_late]);
        let index = played.trace.frame_numbered(FAULTY).unwrap().index;
        let reasons: Vec<_> = played.saved.iter().map(Trace::save_reason).collect();
        assert_eq!(reasons, [Some(SaveReason::LateFrame(index))]);
        for trace in [&played.trace, &played.saved[0]] {
            assert_eq!(late_frames(trace), [FAULTY]);
            let explanation = trace.explain(trace.frame(index).unwrap());
            let blamed = |name| (explanation.causes.iter()).any(|c| c.job.as_deref() == Some(name));
            assert!(blamed(fault.culprit), "{explanation}");
            assert_eq!(
                blamed("present"),
                fault.culprit == "present",
                "{explanation}"
            );
        }
    });
}

#[test]
fn a_healthy_run_has_no_late_frame_and_saves_nothing() {
    with_each_present(None, |played| {
        assert_eq!(late_frames(&played.trace), played.shown_late);
        assert_eq!(played.saved.len(), 0);
    });
}

#[test]
fn a_slow_present_is_found_and_saved() {
    assert_is_found_and_saved(Fault {
        name: "slow-present",
        culprit: "present",
        shown_late: FAULTY,
    });
}

#[test]
fn a_slow_event_pump_is_found_and_saved() {
    assert_is_found_and_saved(Fault {
        name: "slow-events",
        culprit: "events",
        shown_late: FAULTY + 1,
    });
}

#[test]
fn a_slow_job_is_found_and_saved() {
    assert_is_found_and_saved(Fault {
        name: "slow-job",
        culprit: "navigate",
        shown_late: FAULTY,
    });
}
