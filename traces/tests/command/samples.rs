//! The gates that a CI job would run, on the traces in `samples/`, which the demo recorded.

use serde_json::{Value, json};

use crate::{Ran, column, launch};

fn run(words: &str, status: i32) -> Value {
    let mut command = launch::command(env!("CARGO_BIN_EXE_framewise"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/samples"));
    Ran::of(command.args(words.split(' ')).arg("--json")).json(status)
}

#[test]
fn only_the_healthy_run_keeps_the_budgets() {
    let check = |trace, status| {
        let command = format!("check {trace}.fwtrace --budgets budgets.toml");
        run(&command, status)["violations"].take()
    };
    assert_eq!(check("healthy", 0), json!([]));
    assert_eq!(column(&check("regressed", 1), "job"), json!(["flocking"]));

    let late = &check("hitching", 1)[0];
    assert_eq!(late["metric"], "late_frames");
    let mut frames: Vec<u64> = serde_json::from_value(late["frames"].clone()).unwrap();
    frames.sort_unstable();
    assert_eq!(frames, [20, 35, 50]);
}

#[test]
fn each_hitch_is_given_the_cause_that_was_planted() {
    for (frame, kind, job) in [
        (20, "slow-job", "spatial grid"),
        (35, "waited-on-background", "light bake"),
        (50, "undeclared-blocking", "replay"),
    ] {
        let cause = &run(&format!("explain hitching.fwtrace --frame {frame}"), 0)["causes"][0];
        assert_eq!(json!([cause["kind"], cause["job"]]), json!([kind, job]));
    }
}

#[test]
fn the_regressed_run_is_a_regression_one_way_and_none_the_other() {
    let worse = run("diff --base healthy.fwtrace --new regressed.fwtrace", 1);
    assert_eq!(worse["regressions"][0]["job"], "flocking");
    let mended = run("diff --base regressed.fwtrace --new healthy.fwtrace", 0);
    assert_eq!(mended["improvements"][0]["job"], "flocking");
}
