//! However the game ends, a trace has its last log line.

#![cfg(target_os = "linux")]

use std::process::{Command, Output};

use framewise_trace::analysis::Trace;
use tempfile::TempDir;

const LAST_LINE: &str = "the player has left the map";

fn play(fault: Option<&str>, variables: &[(&str, &str)]) -> (TempDir, Output) {
    let folder = tempfile::tempdir().unwrap();
    let mut game = Command::new(env!("CARGO_BIN_EXE_framewise-game"));
    game.args(["--frames", "12", "--present", "never"]);
    game.args(fault.map(|fault| format!("--fault={fault}@10")));
    game.envs(variables.iter().copied())
        .env("RUST_BACKTRACE", "0");
    let output = game.current_dir(folder.path()).output().unwrap();
    (folder, output)
}

/// The one file of this kind in the hitch folder. A busy machine may have added late frames.
fn saved(folder: &TempDir, kind: &str) -> Trace {
    let entries = folder.path().join("hitches").read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    let ending = format!("-{kind}-frame-10.fwtrace");
    paths.retain(|path| path.to_str().unwrap().ends_with(&ending));
    assert_eq!(paths.len(), 1, "{kind}");
    Trace::open(&paths[0]).unwrap()
}

/// Other threads log too, so this takes the lines of the thread that wrote `line`.
#[track_caller]
fn lines_after<'t>(trace: &'t Trace, line: &str) -> Vec<&'t str> {
    assert!(trace.damage().is_none(), "{}", trace.damage());
    let place = trace
        .logs()
        .iter()
        .position(|log| log.message.ends_with(line));
    let (found, later) = trace.logs()[place.expect("the line is there")..]
        .split_first()
        .unwrap();
    let own = later.iter().filter(|log| log.thread == found.thread);
    own.map(|log| log.message.as_str()).collect()
}

#[test]
fn every_crash_leaves_the_last_frames_the_last_line_and_the_job() {
    let endings = [
        (
            "segfault",
            "crash",
            "a segmentation fault at address 0x18",
            "",
        ),
        ("abort", "crash", "an abort", ""),
        (
            "stack-overflow",
            "crash",
            "a stack overflow",
            "has overflowed its stack",
        ),
        ("out-of-memory", "crash", "an abort", "memory allocation of"),
        ("exit", "exit", "a call to exit", ""),
    ];
    for (fault, kind, cause, message) in endings {
        let variables = [("FRAMEWISE_CRASHES", "1"), ("FRAMEWISE_HITCHES", "hitches")];
        let (folder, output) = play(Some(fault), &variables);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && stderr.contains(message),
            "{fault}: {stderr}"
        );

        let trace = saved(&folder, kind);
        assert_eq!(lines_after(&trace, LAST_LINE), [""; 0], "{fault}");
        assert!(trace.frames().iter().map(|frame| frame.number).eq(0..=10));
        assert_eq!(trace.worst_frame().unwrap().number, 10);
        let moment = trace.last_moment().unwrap();
        assert_eq!(
            (&*moment.cause, trace.name(moment.job.unwrap())),
            (cause, "navigate")
        );
    }
}

#[test]
fn a_panic_needs_no_opt_in() {
    let (folder, output) = play(Some("panic"), &[("FRAMEWISE_HITCHES", "hitches")]);
    assert_eq!(output.status.code(), Some(101));
    let trace = saved(&folder, "panic");
    let lines = lines_after(&trace, LAST_LINE);
    assert!(
        lines.len() == 1 && lines[0].ends_with("no way to the player"),
        "{lines:?}"
    );
    assert_eq!(
        trace.name(trace.last_moment().unwrap().job.unwrap()),
        "navigate"
    );
}

#[test]
fn a_return_an_exit_and_a_panic_complete_the_stream() {
    let endings = [
        (None, 0, "quitting after 12 frames"),
        (Some("exit"), 3, LAST_LINE),
        (Some("panic"), 101, LAST_LINE),
    ];
    for (fault, status, line) in endings {
        let (folder, output) = play(fault, &[("FRAMEWISE_RECORD", "run.fwtrace")]);
        assert_eq!(output.status.code(), Some(status));
        let trace = Trace::open(folder.path().join("run.fwtrace")).unwrap();
        assert!(trace.save_reason().is_some());
        lines_after(&trace, line);
    }
}
