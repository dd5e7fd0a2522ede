//! The `framewise` command, run as its users run it.

mod check;
mod diff;
mod export;
mod felt;
mod files;
mod first_release;
mod folders;
mod game;
mod import;
#[path = "../../../tests/launch.rs"]
mod launch;
mod ranges;
mod reading;
mod samples;
mod text;

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use framewise_trace::format::{Event, write_trace};
use serde_json::Value;

use game::Game;

/// An empty folder to run the command in.
struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    /// A folder that holds `run.fwtrace`.
    fn with(events: &[Event]) -> Folder {
        let folder = Folder::new();
        folder.save("run.fwtrace", events);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn save(&self, name: &str, events: &[Event]) {
        self.write(
            name,
            write_trace(Vec::new(), &game::header(), events).unwrap(),
        );
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = launch::command(env!("CARGO_BIN_EXE_framewise"));
        command.args(args).current_dir(self.0.path());
        command
    }

    fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words.split_whitespace()))
    }
}

impl Ran {
    fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran {
            status: output.status.code().unwrap(),
            out,
            err,
        }
    }

    #[track_caller]
    fn text(self, status: i32) -> String {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    fn json(self, status: i32) -> Value {
        serde_json::from_str(&self.text(status)).unwrap()
    }

    #[track_caller]
    fn assert_refused(self, cause: &str) {
        assert!(
            self.status == 2 && self.out.is_empty() && self.err.contains(cause),
            "{self:?}"
        );
    }
}

/// One key of each object in an array.
fn column(array: &Value, key: &str) -> Value {
    array
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}
