//! `diff`, on runs with noise of a known shape.

use framewise_trace::analysis::Trace;
use framewise_trace::analysis::diff::{Diff, Options, Run};
use framewise_trace::format::write_trace;
use serde_json::json;

use crate::game::{self, MS, lost_before};
use crate::{Folder, Game, column};

/// A machine whose runs differ as a whole by up to `drift`, and job by job by up to `jitter`.
struct Machine {
    random: u64,
    drift: f64,
    jitter: f64,
}

impl Machine {
    fn new(drift: f64, jitter: f64) -> Machine {
        Machine {
            random: 1,
            drift,
            jitter,
        }
    }

    fn factor(&mut self, spread: f64) -> f64 {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        1.0 + spread * ((self.random >> 11) as f64 / (1u64 << 52) as f64 - 1.0)
    }

    /// Five runs of a build whose jobs take these multiples of their usual times.
    fn runs(&mut self, build: [f64; 5]) -> [Run; 5] {
        [(); 5].map(|()| {
            let (mut game, drift) = (
                Game {
                    frames: 10,
                    ..Game::default()
                },
                self.factor(self.drift),
            );
            for (job, multiple) in game.jobs.iter_mut().zip(build) {
                job.1 = (job.1 as f64 * multiple * drift * self.factor(self.jitter)) as u64;
            }
            Run::of(
                &Trace::from_events(game::header(), game.events()),
                &Options::default(),
            )
            .unwrap()
        })
    }

    fn regressions(&mut self, build: [f64; 5]) -> Vec<String> {
        let diff = Diff::between(&self.runs([1.0; 5]), &self.runs(build), &Options::default());
        diff.regressions()
            .map(|change| change.measure.to_string())
            .collect()
    }
}

/// Every frame of a run is the same here, so a test that took frames as samples would always fire.
#[test]
fn one_build_rarely_regresses_against_itself() {
    let mut machine = Machine::new(0.25, 0.1);
    let alarms = (0..200)
        .filter(|_| !machine.regressions([1.0; 5]).is_empty())
        .count();
    assert!(alarms <= 10, "{alarms} false alarms in 200");
}

#[test]
fn a_slower_job_is_found_under_a_larger_drift() {
    let mut machine = Machine::new(0.25, 0.03);
    let found = (0..40)
        .filter(|_| machine.regressions([1.0, 1.0, 1.0, 1.15, 1.0]) == ["job_time[culling]"]);
    assert!(found.count() >= 36);
}

/// A neighbour slows the first job by half, in a share of the frames that differs from run to run.
#[test]
fn a_slower_job_is_found_by_its_floor_where_its_median_is_noise() {
    let runs = |physics| {
        [10, 45, 20, 40, 35].map(|disturbed: u64| {
            let mut game = Game::default();
            game.jobs[0].1 = physics;
            game.hitches = (100..100 + disturbed).map(|n| (n, physics / 2)).collect();
            let trace = Trace::from_events(game::header(), game.events());
            Run::of(&trace, &Options::default()).unwrap()
        })
    };
    let diff = Diff::between(&runs(MS), &runs(MS * 115 / 100), &Options::default());
    let found: Vec<_> = diff.regressions().map(|c| c.measure.to_string()).collect();
    assert_eq!(found, ["job_time[physics] floor"]);
}

#[test]
fn a_slowdown_of_every_job_is_not_taken_for_drift() {
    let regressions = Machine::new(0.02, 0.01).regressions([1.2; 5]);
    assert_eq!(
        regressions
            .iter()
            .filter(|name| name.starts_with("job_time"))
            .count(),
        5
    );
    assert!(regressions.contains(&"frame_time p50".to_owned()));
}

#[test]
fn a_job_does_not_regress_because_the_others_got_faster() {
    let mut machine = Machine::new(0.02, 0.01);
    for build in [[0.7, 0.7, 0.7, 1.0, 0.7], [0.7, 1.0, 1.0, 1.0, 0.7]].repeat(5) {
        assert_eq!(machine.regressions(build), [""; 0]);
    }
}

#[test]
fn a_clear_change_under_the_threshold_is_not_reported() {
    let mut machine = Machine::new(0.0, 0.001);
    assert_eq!(machine.regressions([1.0, 1.0, 1.0, 1.04, 1.0]), [""; 0]);
    assert_eq!(
        machine.regressions([1.0, 1.0, 1.0, 1.06, 1.0]),
        ["job_time[culling]"]
    );
}

fn pair(change: impl FnOnce(&mut Game)) -> Folder {
    let mut game = Game::default();
    let folder = Folder::with(&game.events());
    change(&mut game);
    folder.save("new.fwtrace", &game.events());
    folder
}

const DIFF: &str = "diff --base run.fwtrace --new new.fwtrace";

#[test]
fn one_run_a_side_shows_only_a_large_change_and_says_so() {
    let small = pair(|game| game.jobs[4].1 = MS * 115 / 100)
        .run(DIFF)
        .text(0);
    assert!(
        small.starts_with("No regression") && small.contains("five runs a side"),
        "{small}"
    );

    let folder = pair(|game| game.jobs[4].1 = 2 * MS);
    let diff = folder.run(&format!("{DIFF} --json")).json(1);
    assert_eq!(column(&diff["regressions"], "job"), json!(["audio"]));
    let audio = &diff["regressions"][0];
    assert_eq!(
        json!([audio["metric"], audio["base"], audio["new"]]),
        json!(["job_time", MS, 2 * MS])
    );
    let [low, change, high] = [
        &audio["interval"][0],
        &audio["change"],
        &audio["interval"][1],
    ]
    .map(|n| n.as_f64().unwrap());
    assert!(0.0 < low && low < 0.9 && (change - 1.0).abs() < 1e-9 && 1.1 < high);
    assert!(
        folder
            .run(&format!("{DIFF} --markdown"))
            .text(1)
            .contains(r"| regression | job\_time\[audio\] | 1.00 ms | 2.00 ms | +100.0% |")
    );
    folder.run(&format!("{DIFF} --threshold 150%")).text(0);

    let back = folder
        .run("diff --base new.fwtrace --new run.fwtrace --json")
        .json(0);
    assert_eq!(column(&back["improvements"], "job"), json!(["audio"]));
}

#[test]
fn new_and_vanished_jobs_and_moved_counters_are_listed_and_fail_nothing() {
    let folder = pair(|game| (game.jobs[4].0, game.draw_calls) = ("sound", 2000.0));
    let diff = folder.run(&format!("{DIFF} --json")).json(0);
    assert_eq!(
        json!([diff["appeared"], diff["vanished"]]),
        json!([["sound"], ["audio"]])
    );
    assert_eq!(column(&diff["changed"], "name"), json!(["draw calls"]));
}

#[test]
fn warm_up_and_phase_choose_the_frames() {
    let folder = pair(|game| game.hitches = (100..105).map(|frame| (frame, 20 * MS)).collect());
    folder.run(&format!("{DIFF} --phase loading")).text(1);
    folder.run(&format!("{DIFF} --phase playing")).text(0);
    let warm = folder
        .run(&format!("{DIFF} --warmup-frames 5 --json"))
        .json(0);
    assert!(
        column(&warm["same"], "change")
            .as_array()
            .unwrap()
            .iter()
            .all(|change| change == 0.0)
    );
    folder
        .run(&format!("{DIFF} --phase menu"))
        .assert_refused("run.fwtrace: the trace has no whole frame in the phase");
    folder
        .run(&format!("{DIFF} --threshold 0.05"))
        .assert_refused("0.05% or 5%");
}

#[test]
fn other_hardware_other_settings_and_lost_frames_are_warned_of() {
    let folder = Folder::with(&Game::default().events());
    let mut header = game::header();
    (
        header.hardware.cores,
        header.settings.workers,
        header.started_unix_ns,
    ) = (16, 15, 1);
    let events = [Game::default().events(), vec![lost_before(110)]].concat();
    folder.write(
        "new.fwtrace",
        write_trace(Vec::new(), &header, &events).unwrap(),
    );
    let text = folder.run(&format!("{DIFF} new.fwtrace")).text(0);
    for warning in [
        "cores 4 in base, 16 in new",
        "workers 0 in base, 15 in new",
        "20 of 100 frames",
        "given twice",
    ] {
        assert!(text.contains(warning), "{warning} in {text}");
    }
}
