//! `summary` of a folder, and of a crash.

use std::fs;

use framewise_trace::format::*;
use serde_json::json;

use super::game::{self, Game, MS};
use super::{Folder, column};

fn save_run(folder: &Folder, name: &str, (run, cpu, build): (u64, &str, &str), events: &[Event]) {
    let mut header = game::header();
    (header.started_unix_ns, header.hardware.cpu) = (run, cpu.into());
    let (key, value) = ("Build".into(), build.into());
    let events = [events, &[Event::Key(Key { key, value })]].concat();
    folder.write(name, write_trace(Vec::new(), &header, &events).unwrap());
}

/// The frames with these numbers, as a hitch file has them.
fn excerpt(events: &[Event], frames: std::ops::Range<u64>) -> Vec<Event> {
    let time = game::start_of(frames.start)..game::start_of(frames.end);
    let is_kept = |event: &&Event| {
        event
            .period()
            .is_none_or(|(start, _)| time.contains(&start))
    };
    events.iter().filter(is_kept).cloned().collect()
}

fn crashed(cause: &str) -> Vec<Event> {
    let mut events = Game::default().events();
    let time = game::start_of(149) + 8 * MS;
    for event in events.iter_mut().rev() {
        match event {
            Event::Frame(frame) => frame.end = None,
            Event::Item(item) => {
                item.end = None;
                break;
            }
            _ => {}
        }
    }
    let (thread, cause) = (Some(ThreadId(0)), cause.into());
    let reason = SaveReason::Crash;
    events.push(game::log(149, Level::Error, "no audio device"));
    events.extend([
        Event::Crash(Crash { thread, cause }),
        Event::End(End { time, reason }),
    ]);
    events
}

#[test]
fn late_frames_are_grouped_ranked_by_time_lost_and_counted_once() {
    let folder = Folder::new();
    fs::create_dir(folder.path("tester 2")).unwrap();
    let physics = Game::hitching().events();
    let (first, second) = ((1, "Fast CPU", "1.0"), (2, "Slow CPU", "1.1"));
    save_run(&folder, "a.fwtrace", first, &excerpt(&physics, 100..131));
    save_run(&folder, "b.fwtrace", first, &excerpt(&physics, 105..150));
    save_run(
        &folder,
        "tester 2/c.FWTRACE",
        second,
        &excerpt(&physics, 100..125),
    );
    let mut audio = Game::default();
    audio.jobs.reverse();
    audio.hitches = vec![(140, 100 * MS)];
    save_run(
        &folder,
        "d.fwtrace",
        (3, "Fast CPU", "1.1"),
        &excerpt(&audio.events(), 100..141),
    );
    folder.write("bad.fwtrace", "not a trace at all");
    folder.write("notes.txt", "not a trace either");

    let ran = folder.run("summary . --json");
    assert!(ran.err.contains("bad.fwtrace") && !ran.err.contains("notes"));
    let summary = ran.json(0);
    let counts = ["traces", "runs", "late_frames"].map(|key| &summary[key]);
    assert_eq!(json!(counts), json!([4, 3, 4]));
    let groups = &summary["late_by_cause"];
    assert_eq!(column(groups, "job"), json!(["audio", "physics"]));
    assert_eq!(column(groups, "count"), json!([1, 3]));
    assert_eq!(
        column(groups, "lost_ns"),
        json!([92 * MS, (12 + 22 + 12) * MS])
    );
    let physics = &groups[1];
    assert_eq!((&physics["line"], &physics["runs"]), (&json!(7), &json!(2)));
    assert_eq!(column(&physics["builds"], "name"), json!(["1.0", "1.1"]));
    assert_eq!(column(&physics["hardware"], "count"), json!([2, 1]));
    // The other file that has this frame ends with it.
    assert!(
        physics["best_trace"]
            .as_str()
            .unwrap()
            .ends_with("b.fwtrace")
    );
    assert_eq!(physics["best_frame"], 130);

    let text = folder.run("summary .").text(0);
    for expected in [
        "4 traces of 3 runs",
        "1. slow-job, \"audio\" (game.rs:7)",
        "--frame 140",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn crashes_are_grouped_whatever_their_address() {
    let folder = Folder::new();
    for (name, run, address) in [("a", 1, 16), ("copy", 1, 16), ("b", 2, 32)] {
        let events = crashed(&format!("a segmentation fault at address {address:#x}"));
        save_run(
            &folder,
            &format!("{name}.fwtrace"),
            (run, "CPU", "1.0"),
            &events,
        );
    }
    let endings = &folder.run("summary . --json").json(0)["endings"];
    assert_eq!(column(endings, "kind"), json!(["a segmentation fault"]));
    assert_eq!(
        (&endings[0]["job"], &endings[0]["count"]),
        (&json!("audio"), &json!(2))
    );
}

#[test]
fn a_folder_with_nothing_to_read_is_refused() {
    let folder = Folder::new();
    folder.write("empty.fwtrace", "");
    folder.run("summary .").assert_refused("no .fwtrace file");
}

#[test]
fn a_crash_is_the_first_thing_said_of_its_trace() {
    let folder = Folder::with(&crashed("a stack overflow"));
    let sentence = "The trace ends with a stack overflow in the job \"audio\" (game.rs:7), \
                    on the thread \"main\", in frame 149.";
    let summary = folder.run("summary run.fwtrace").text(0);
    assert!(
        summary.contains(sentence) && summary.contains("no audio device"),
        "{summary}"
    );
    let ending = &folder.run("summary run.fwtrace --json").json(0)["ending"];
    assert_eq!(
        ending["threads"],
        json!([{ "name": "main", "in": ["\"audio\" (game.rs:7)"] }])
    );
    let explained = folder.run("explain run.fwtrace");
    assert!(
        explained.err.contains("ends with a stack overflow")
            && explained.out.contains("no audio device")
    );
}
