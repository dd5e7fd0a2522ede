use std::env;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use framewise::{Level, Priority, Scheduler, Unit};

use crate::tracy_server::{Capture, Server, Zone};
use crate::{PATIENCE, Running, assert_loopback_only, demo, free_port};

fn frame_of(zone: &Zone) -> Option<u64> {
    let mut parts = zone.text.split(", ");
    parts.find_map(|part| part.strip_prefix("frame ")?.parse().ok())
}

#[test]
fn the_demo_can_be_captured_left_and_captured_again() {
    let plots = [
        "debt: seat",
        "backlog",
        "occupancy: ",
        "scripts (ms)",
        "visible birds",
    ];
    let has_everything = |capture: &Capture| {
        let zones = ["flocking", "clipmap slices", "wait"];
        capture.frame_marks >= 5
            && zones.iter().all(|name| capture.zone(name).is_some())
            && plots.iter().all(|name| capture.plot(name).is_some())
    };
    let port = free_port();
    let demo = Running::start(&mut demo(port));
    let first = Server::connect(port, &demo).capture_until(has_everything);
    assert_loopback_only(port);

    let flocking = first.zone("flocking").unwrap();
    assert!(flocking.file.ends_with("graph.rs") && flocking.line > 0);
    assert!(frame_of(flocking).is_some(), "{flocking:?}");
    let background = first.zone("clipmap slices").unwrap();
    assert!(background.text.starts_with("Background"));
    assert_ne!(background.color, flocking.color);
    let occupancy = first.plot("occupancy: ").unwrap();
    assert!(occupancy.iter().all(|share| (0.0..=100.0).contains(share)));

    let second = Server::connect(port, &demo)
        .capture_until(|capture| capture.frame_marks >= 3 && capture.zone("flocking").is_some());
    assert!(frame_of(second.zone("flocking").unwrap()) > frame_of(flocking));
}

/// Each frame has a steal, a fairness share, a blocking call, and one of the engine's own zones.
fn run_small_engine() {
    let client = tracy_client::Client::start();
    let builder = Scheduler::builder().workers(2).thread_name("crew");
    let jobs = builder.recording(false).build().unwrap();
    let alone = Scheduler::builder().workers(0).profiler_frames(false);
    let alone = alone.build().unwrap();
    jobs.complete(jobs.job("before any capture").spawn(|| ()))
        .unwrap();
    println!("warm");

    let (start, draws) = (
        Instant::now(),
        jobs.recorder().counter("draws", Unit::Count),
    );
    for number in (5000..).take_while(|_| start.elapsed() < 2 * PATIENCE) {
        let frame = jobs.begin_frame_numbered(number);
        let (spawner, client) = (jobs.spawner(), client.clone());
        let parent = jobs
            .job("parent")
            .priority(Priority::High)
            .tag(9)
            .spawn(move || {
                let (ran, has_run) = mpsc::channel();
                spawner.job("child").spawn(move || ran.send(()).unwrap());
                has_run.recv().unwrap();
                let _zone = client.span_alloc(Some("engine zone"), "", file!(), line!(), 0);
                framewise::blocking(|| spawner.recorder().log(Level::Warn, "slow disk é"));
            });
        jobs.wait(parent).unwrap();
        draws.add(2.0);
        draws.add(3.0);
        drop(frame);

        alone
            .job("bake")
            .priority(Priority::Background)
            .spawn(|| ());
        let work: Vec<_> = (0..70).map(|_| alone.job("work").spawn(|| ())).collect();
        alone.complete(alone.combine(&work)).unwrap();
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn zones_have_their_text_and_thread_and_hold_the_engines_own() {
    const IS_ENGINE: &str = "TRACY_TEST_ENGINE";
    if env::var_os(IS_ENGINE).is_some() {
        return run_small_engine();
    }
    let port = free_port();
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--nocapture", "zones_have_their_text"])
        .env(IS_ENGINE, "1");
    command
        .env("TRACY_PORT", port.to_string())
        .stdout(std::process::Stdio::piped());
    let mut engine = Running(command.spawn().unwrap());
    let output = std::io::BufReader::new(engine.0.stdout.as_mut().unwrap());
    assert!(std::io::BufRead::lines(output).any(|line| line.unwrap().ends_with("warm")));

    let capture = Server::connect(port, &engine).capture_until(|capture| {
        let named = |zone: &Zone| !capture.names[&zone.thread].is_empty();
        capture.frame_marks >= 4
            && capture.plot("draws").is_some()
            && capture
                .zones
                .iter()
                .filter(|zone| zone.name == "parent")
                .count()
                >= 3
            && capture.zones.iter().all(named)
    });
    // The first frame may have begun before the capture did.
    let last = |name| {
        capture
            .zones
            .iter()
            .rfind(|zone| zone.name == name)
            .unwrap()
    };
    assert!(
        capture.zone("before any capture").is_none(),
        "nothing is kept for later"
    );
    let parent = last("parent");
    assert!(parent.text.starts_with("High, frame 5") && parent.text.ends_with(", tag 9"));
    assert!(parent.file.ends_with("tracy.rs"));
    assert!(capture.names[&parent.thread].starts_with("crew"));
    assert!(last("child").text.contains(", stolen from seat "));
    assert_eq!(last("bake").text, "Background, fairness share");
    assert_eq!(last("engine zone").parent.as_deref(), Some("parent"));
    assert_eq!(last("blocking").parent.as_deref(), Some("engine zone"));
    assert!(
        capture
            .messages
            .iter()
            .any(|message| message == "slow disk é")
    );
    assert_eq!(capture.plot("draws").unwrap().last(), Some(&5.0));
}
