//! `tracy-bare`, in an engine whose Tracy keeps what happens before a capture.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use framewise::Scheduler;

use crate::tracy_server::Server;
use crate::{PATIENCE, Running, free_port};

#[test]
fn a_capture_has_the_zones_from_before_it_connected() {
    const IS_ENGINE: &str = "TRACY_TEST_ENGINE";
    if env::var_os(IS_ENGINE).is_some() {
        let jobs = Scheduler::builder().workers(0).build().unwrap();
        jobs.complete(jobs.job("early").spawn(|| ())).unwrap();
        println!("warm");
        return std::thread::sleep(PATIENCE);
    }
    let port = free_port();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--nocapture", "a_capture_has_the_zones"]);
    command
        .env(IS_ENGINE, "1")
        .env("TRACY_PORT", port.to_string());
    let mut engine = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let output = BufReader::new(engine.0.stdout.as_mut().unwrap());
    assert!(output.lines().any(|line| line.unwrap().ends_with("warm")));

    let capture =
        Server::connect(port, &engine).capture_until(|capture| capture.zone("early").is_some());
    assert_eq!(capture.zone("early").unwrap().text, "Normal");
}
