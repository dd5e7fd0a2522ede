//! `summary`, `frames`, `explain` and `logs`.

use framewise_trace::format::Level;
use serde_json::json;

use crate::game::{MS, log, lost_before};
use crate::{Folder, Game, column};

fn hitching() -> Folder {
    let mut events = Game::hitching().events();
    events.extend([
        log(101, Level::Info, "Loaded the harbour"),
        log(129, Level::Debug, "crates stacked"),
        log(130, Level::Warn, "400 Crates fell over"),
        log(131, Level::Error, "a crate left the world"),
    ]);
    Folder::with(&events)
}

#[test]
fn summary_counts_everything_and_groups_the_late_frames() {
    let folder = hitching();
    let summary = folder.run("summary run.fwtrace --json").json(0);
    let counts = [
        "frames",
        "late_frames",
        "items",
        "steals",
        "fairness_takes",
        "lost_events",
    ];
    assert_eq!(
        counts.map(|key| summary[key].as_u64().unwrap()),
        [50, 2, 250, 50, 0, 0]
    );
    assert_eq!(summary["jobs"][0]["name"], "physics");
    assert_eq!(
        column(&summary["jobs"], "count"),
        json!([50, 50, 50, 50, 50])
    );
    assert_eq!(
        column(&summary["late_by_cause"], "frames"),
        json!([[130, 120]])
    );
    assert_eq!(summary["metrics"][0]["metric"], "frame_time");
    assert_eq!(summary["metrics"][0]["mean"], 9 * MS);
    assert!(summary["damage"].is_null());

    let text = folder.run("summary run.fwtrace").text(0);
    for expected in [
        "50 frames",
        "2 late",
        "38.00 ms",
        "physics sync",
        "slow-job in 2 frames (130, 120)",
    ] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
}

#[test]
fn frames_are_in_order_or_longest_first() {
    let folder = hitching();
    let frames = |flags| {
        folder
            .run(&format!("frames run.fwtrace --json {flags}"))
            .json(0)
    };
    assert_eq!(
        column(&frames(""), "frame"),
        json!((100..150).collect::<Vec<_>>())
    );
    assert_eq!(column(&frames("--late"), "frame"), json!([120, 130]));
    assert_eq!(
        column(&frames("--worst 3"), "duration_ns"),
        json!([38 * MS, 28 * MS, 8 * MS])
    );
    assert_eq!(
        column(&frames("--worst 3"), "late"),
        json!([true, true, false])
    );
    assert_eq!(
        column(&frames("--worst 9 --late"), "frame"),
        json!([130, 120])
    );

    let table = folder.run("frames run.fwtrace --worst 1").text(0);
    let expected = "  frame    start      time    budget  phase    notes\n    \
                        130  1.550 s  38.00 ms  16.00 ms  playing  late\n";
    assert_eq!(table, expected);
}

#[test]
fn cut_frames_are_marked() {
    let folder = Folder::with(&[Game::default().events(), vec![lost_before(101)]].concat());
    let cut = column(&folder.run("frames run.fwtrace --json").json(0), "cut");
    assert_eq!((&cut[0], &cut[1]), (&json!(true), &json!(false)));
    assert!(
        folder
            .run("summary run.fwtrace")
            .text(0)
            .contains("Lost events: 77")
    );
    assert!(
        folder
            .run("logs run.fwtrace --frame 100")
            .err
            .contains("lines may be missing")
    );
}

#[test]
fn explain_takes_the_worst_frame_or_the_one_named() {
    let folder = hitching();
    let worst = folder.run("explain run.fwtrace --json --path").json(0);
    let cause = &worst["causes"][0];
    assert_eq!(
        json!([worst["frame"], cause["kind"], cause["job"], cause["ns"]]),
        json!([130, "slow-job", "physics", 30 * MS])
    );
    let steps = worst["path"].as_array().unwrap().iter();
    assert_eq!(
        steps.map(|step| step["ns"].as_u64().unwrap()).sum::<u64>(),
        38 * MS
    );
    assert_eq!(
        folder.run("explain run.fwtrace --json --frame 120").json(0)["causes"][0]["ns"],
        20 * MS
    );

    let text = folder.run("explain run.fwtrace").text(0);
    assert!(
        text.contains("game.rs:7") && text.contains("400 Crates fell over"),
        "{text}"
    );
    folder
        .run("explain run.fwtrace --frame 7")
        .assert_refused("no frame 7: its frames run from 100 to 149");
}

#[test]
fn explain_is_brief_about_a_flood_and_says_if_a_cut_frame_was_worse() {
    let mut game = Game::hitching();
    game.hitches.push((103, 40 * MS));
    let mut events = game.events();
    events.extend((0..500).map(|line| log(130, Level::Info, &format!("line {line}"))));
    events.push(lost_before(105));
    let folder = Folder::with(&events);
    let text = folder.run("explain run.fwtrace --path").text(0);
    assert!(
        text.lines().count() < 40 && text.contains("490 more log lines"),
        "{text}"
    );
    assert!(
        text.contains("Frame 130 took") && text.contains("Frame 103 was worse"),
        "{text}"
    );
    let json = folder.run("explain run.fwtrace --json").json(0);
    assert_eq!(json["logs"].as_array().unwrap().len(), 500);
    folder
        .run("explain run.fwtrace --symbols missing")
        .assert_refused("missing");
}

#[test]
fn logs_filter_by_frame_level_and_text() {
    let folder = hitching();
    let logs = |flags| {
        folder
            .run(&format!("logs run.fwtrace --json {flags}"))
            .json(0)
    };
    for (flags, frames) in [
        ("", &[101, 129, 130, 131][..]),
        ("--frame 130", &[130]),
        ("--frame 110", &[]),
        ("--frame 129..130", &[129, 130]),
        ("--frame 129-130", &[129, 130]),
        ("--frame 130..", &[130, 131]),
        ("--frame ..=129", &[101, 129]),
        ("--level WARNING", &[130, 131]),
        ("--grep cRATES", &[129, 130]),
        ("--grep crates --level info --frame 120..140", &[130]),
    ] {
        assert_eq!(column(&logs(flags), "frame"), json!(frames), "{flags}");
    }
    let line = &logs("--frame 130")[0];
    assert_eq!(
        json!([line["level"], line["message"]]),
        json!(["warn", "400 Crates fell over"])
    );
    folder
        .run("logs run.fwtrace --frame 130..120")
        .assert_refused("rising range");
    folder
        .run("logs run.fwtrace --frame 9")
        .assert_refused("no frame 9");
    folder
        .run("logs run.fwtrace --level loud")
        .assert_refused("expected error, warn");
}

#[test]
fn a_trace_with_no_frames_is_read_and_not_explained() {
    let folder = Folder::with(&[]);
    assert_eq!(
        folder.run("summary run.fwtrace --json").json(0)["frames"],
        0
    );
    assert_eq!(folder.run("frames run.fwtrace").text(0), "No frames.\n");
    folder
        .run("explain run.fwtrace")
        .assert_refused("begin_frame");
}
