//! Shared by the tests of every crate that start a program of this workspace.

use std::ffi::OsStr;
use std::process::Command;

/// Starts `program` through the emulator that the tests are in, if `scripts/arm` has named one.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(runner) = std::env::var_os("FRAMEWISE_TEST_RUNNER") else {
        return Command::new(program);
    };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}
