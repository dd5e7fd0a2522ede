//! A range or a phase of frames, and `trim`.

use std::fs;

use framewise_trace::format::{Event, Level, write_trace};
use serde_json::json;

use crate::export::rows;
use crate::game::{self, MS, log, lost_before};
use crate::{Folder, Game, column};

#[test]
fn every_command_takes_a_range() {
    let lines = [110, 125].map(|frame| log(frame, Level::Info, "here"));
    let folder = Folder::with(&[Game::hitching().events(), lines.into()].concat());
    folder.save("base.fwtrace", &Game::default().events());
    folder.write("b", "[[budget]]\nmetric = 'late_frames'\nmax = 0");
    let run = |command: &str, range| folder.run(&format!("{command} --frames {range}"));

    let summary = run("summary run.fwtrace --json", "118..127").json(0);
    assert_eq!(
        json!([summary["frames"], summary["late_frames"], summary["items"]]),
        json!([10, 1, 50])
    );
    assert_eq!(summary["jobs"][0]["total_ns"], 50 * MS);
    let frames = run("frames run.fwtrace --json", "148..").json(0);
    assert_eq!(column(&frames, "frame"), json!([148, 149]));
    assert_eq!(
        run("explain run.fwtrace --json", "..125").json(0)["frame"],
        120
    );
    let logs = run("logs run.fwtrace --json", "120..130").json(0);
    assert_eq!(column(&logs, "frame"), json!([125]));
    run("check run.fwtrace --budgets b", "121..129").text(0);
    run("check run.fwtrace --budgets b", "121..130").text(1);
    run("diff --base base.fwtrace --new run.fwtrace", "121..129").text(0);
    run("diff --base base.fwtrace --new run.fwtrace", "120").text(1);
    let items = rows(&run("export run.fwtrace --format csv", "120..121").text(0));
    assert_eq!((items.len(), &*items[0]["frame"]), (10, "120"));
    let frames = rows(&run("export run.fwtrace --format csv --rows frames", "120").text(0));
    assert_eq!(frames[0]["counter[draw calls]"], "500");

    run("summary run.fwtrace", "7..9").assert_refused("its frames run from 100 to 149");
    run("summary run.fwtrace", "9..7").assert_refused("a rising range");
}

#[test]
fn summary_takes_a_phase() {
    let folder = Folder::with(&Game::hitching().events());
    let counts = |phase| {
        let command = format!("summary run.fwtrace --json --phase {phase}");
        let summary = folder.run(&command).json(0);
        json!([summary["frames"], summary["late_frames"], summary["items"]])
    };
    assert_eq!(counts("loading"), json!([5, 0, 25]));
    assert_eq!(counts("playing"), json!([45, 2, 225]));
    let refused = folder.run("summary run.fwtrace --phase menu");
    refused.assert_refused("in the phases \"loading\", \"playing\"");
}

#[test]
fn summary_warns_when_the_work_is_outside_the_frames() {
    let mut events = Game::default().events();
    let warnings = |events: &[Event]| {
        let summary = Folder::with(events).run("summary run.fwtrace --json");
        column(&summary.json(0)["warnings"], "kind")
    };
    assert_eq!(warnings(&events), json!([]));
    for event in &mut events {
        if let Event::Frame(frame) = event {
            frame.end = Some(frame.start + 100);
        }
    }
    assert_eq!(warnings(&events), json!(["work-outside-frames"]));
    let text = Folder::with(&events).run("summary run.fwtrace").text(0);
    assert!(text.contains("Warning: 100% of the work") && text.contains("let _"));
}

#[test]
fn a_trimmed_trace_stands_alone() {
    let folder = Folder::with(&[Game::hitching().events(), vec![lost_before(103)]].concat());
    let trim = |flags: &str| folder.run(&format!("trim run.fwtrace {flags}"));
    trim("--frames 115..125 --out range").text(0);
    let ran = folder.run("summary range --json");
    assert_eq!(ran.err, "");
    let summary = ran.json(0);
    assert_eq!(
        json!([summary["frames"], summary["items"], summary["lost_events"]]),
        json!([11, 55, 0])
    );
    assert_eq!(summary["hardware"]["cpu"], "Test CPU");

    trim("--late --neighbours 2 --out late").text(0);
    assert_eq!(
        column(&folder.run("frames late --json").json(0), "frame"),
        json!([118, 119, 120, 121, 122, 128, 129, 130, 131, 132])
    );
    let explained = |file| folder.run(&format!("explain {file} --json")).json(0);
    assert_eq!(explained("late"), explained("run.fwtrace"));

    trim("--frames 102..103 --out cut").text(0);
    let cut = column(&folder.run("frames cut --json").json(0), "cut");
    assert_eq!(cut, json!([true, false]));

    trim("--late --out run.fwtrace").assert_refused("exists already");
    trim("--late --frames 140.. --out none").assert_refused("no late frame in that range");
    trim("--out none").assert_refused("--late");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 4);
}

#[test]
fn frames_that_damage_cut_stay_cut_in_a_trimmed_trace() {
    let game = Game {
        frames: 1000,
        ..Game::default()
    };
    let mut file = write_trace(Vec::new(), &game::header(), &game.events()).unwrap();
    let middle = file.len() / 2;
    file[middle] ^= 1;
    let folder = Folder::new();
    folder.write("run", file);
    let ran = folder.run("trim run --frames 100.. --out all");
    assert!(ran.err.contains("warning: run: damage lost"), "{ran:?}");
    let frames = |file| folder.run(&format!("frames {file} --json")).json(0);
    assert!(column(&frames("run"), "cut").to_string().contains("true"));
    assert_eq!(frames("all"), frames("run"));
}

#[cfg(unix)]
#[test]
fn a_trace_may_come_through_a_pipe() {
    use std::io::Write;
    use std::process::Stdio;

    let file = write_trace(Vec::new(), &game::header(), &Game::hitching().events()).unwrap();
    let folder = Folder::new();
    let mut command = folder.command(["frames", "/dev/stdin", "--late", "--json"]);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(&file).unwrap();
    let frames = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(column(&frames, "frame"), json!([120, 130]));
    let endless = folder.run("summary /dev/zero");
    endless.assert_refused("not a Framewise trace");
}
