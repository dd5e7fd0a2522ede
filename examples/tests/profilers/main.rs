//! What other programs see of a running engine: Tracy, puffin, and whoever opens a killed stream.

mod kill;
#[path = "../../../tests/launch.rs"]
mod launch;
#[cfg(feature = "puffin")]
mod puffin;
#[cfg(feature = "tracy")]
mod tracy;
#[cfg(all(feature = "tracy-history", not(feature = "tracy")))]
mod tracy_history;
#[cfg(any(feature = "tracy", feature = "tracy-history"))]
#[cfg_attr(not(feature = "tracy"), allow(dead_code))]
mod tracy_server;

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// A process that is killed when this is dropped.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// A small demo that outlasts any test.
fn demo(tracy_port: u16) -> Command {
    let mut demo = launch::command(env!("CARGO_BIN_EXE_framewise-demo"));
    demo.args("--headless --frames 10000 --workers 2 --entities 200".split(' '));
    demo.env("TRACY_PORT", tracy_port.to_string());
    demo
}

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

#[track_caller]
fn wait_for<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Checks that the only listener on a port is on 127.0.0.1.
#[cfg(any(feature = "tracy", feature = "puffin"))]
fn assert_loopback_only(port: u16) {
    const LISTENING: &str = "0A";
    if cfg!(target_os = "linux") {
        let read = |table| std::fs::read_to_string(table).unwrap_or_default();
        let sockets = read("/proc/net/tcp") + &read("/proc/net/tcp6");
        let rows = sockets
            .lines()
            .map(|row| row.split_whitespace().collect::<Vec<_>>());
        let addresses: std::collections::BTreeSet<_> = rows
            .filter(|row| row[3] == LISTENING)
            .filter_map(|row| row[1].strip_suffix(&format!(":{port:04X}")))
            .collect();
        assert_eq!(addresses, ["0100007F"].into());
    }
}
