//! The demo, run as its user runs it.

mod flags;
#[path = "../../../tests/launch.rs"]
mod launch;
mod runs;
mod tour;

use std::path::Path;
use std::time::Duration;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use framewise_trace::analysis::Trace;

/// A small flock with no pacing, in a folder of the test's own.
fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::from_std(launch::command(env!("CARGO_BIN_EXE_framewise-demo")));
    command
        .current_dir(folder)
        .args("--hz 0 --entities 600".split(' '))
        .args(arguments.split_whitespace())
        .timeout(Duration::from_secs(120));
    command
}

/// Runs it with no window.
fn demo(folder: &Path, arguments: &str) -> Assert {
    command(folder, arguments).arg("--headless").assert()
}

fn checksum(run: Assert) -> String {
    let run = run.success();
    let stdout = str::from_utf8(&run.get_output().stdout).unwrap();
    let line = stdout
        .lines()
        .find_map(|line| line.strip_prefix("checksum"));
    line.expect("a checksum is printed").trim().into()
}

fn recorded(arguments: &str) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    demo(folder.path(), &format!("{arguments} --out run.fwtrace")).success();
    Trace::open(folder.path().join("run.fwtrace")).unwrap()
}
