//! The gates on what players feel: hitches, and time that no job's own figure shows.

use std::fs;

use framewise_trace::format::*;
use serde_json::{Value, json};

use crate::game::{MS, start_of};
use crate::{Folder, Game, column};

/// 200 frames, of which these take 40 ms longer.
fn hitching(frames: &[u64]) -> Vec<Event> {
    let hitches = frames.iter().map(|&frame| (frame, 40 * MS)).collect();
    let game = Game {
        frames: 200,
        hitches,
        ..Game::default()
    };
    game.events()
}

/// Adds processor times by which the OS had the core for the first 40 ms of these frames.
fn preempted(mut events: Vec<Event>, frames: &[u64]) -> Vec<Event> {
    let mut moments = Vec::new();
    for event in &events {
        if let Event::Item(item) = event {
            moments.extend([item.start, item.end.unwrap()]);
        }
    }
    moments.dedup();
    events.extend(moments.into_iter().map(|time| {
        let involuntary = frames.iter().filter(|&&n| start_of(n) < time).count() as u64;
        Event::Usage(Usage {
            thread: ThreadId(0),
            time,
            cpu: time.saturating_sub(involuntary * 40 * MS),
            switches: Some(Switches {
                voluntary: 0,
                involuntary,
            }),
        })
    }));
    events
}

fn diff(base: &[Vec<Event>], new: &[Vec<Event>], flags: &str) -> crate::Ran {
    let (folder, mut command) = (Folder::new(), format!("diff {flags}"));
    for (side, runs) in [("base", base), ("new", new)] {
        command += &format!(" --{side}");
        for (number, events) in runs.iter().enumerate() {
            folder.save(&format!("{side}{number}"), events);
            command += &format!(" {side}{number}");
        }
    }
    folder.run(&command)
}

fn measures(changes: &Value) -> Vec<String> {
    let words = |change: &Value| {
        let keys = ["metric", "name", "statistic"].map(|key| change[key].as_str());
        Vec::from_iter(keys.into_iter().flatten()).join(" ")
    };
    changes.as_array().unwrap().iter().map(words).collect()
}

#[test]
fn rare_hitches_fail_one_run_and_are_given_their_cause() {
    let (base, new) = ([hitching(&[])], [hitching(&[120, 190, 260])]);
    let result = diff(&base, &new, "--json").json(1);
    let found = &result["regressions"][0];
    assert_eq!(
        json!([found["statistic"], found["job"], found["cause"]["kind"]]),
        json!(["hitches", "physics", "slow-job"])
    );
    assert_eq!(found["hitches"]["new"], 3);
    let text = diff(&base, &new, "").text(1);
    assert!(text.contains("hitches[physics]: 3 in the new runs, against 0"));
    assert!(text.contains("game.rs:7"), "{text}");
    let mended = diff(&new, &base, "--json").json(0);
    assert_eq!(mended["improvements"][0]["statistic"], "hitches");
}

#[test]
fn one_hitch_is_inconclusive_and_one_in_each_of_five_runs_is_not() {
    let clean = [(); 5].map(|()| hitching(&[]));
    let each = [110, 150, 170, 230, 290].map(|frame| hitching(&[frame]));
    let once = diff(&clean[..1], &each[..1], "--json").json(0);
    assert_eq!(once["inconclusive"][0]["cause"]["job"], "physics");
    diff(&clean, &each, "").text(1);

    let mut one_bad_run = clean.clone();
    one_bad_run[2] = hitching(&[110, 130, 150, 170, 190, 210]);
    diff(&clean, &one_bad_run, "").text(0);
    let fewer = [[110].as_slice(), &[], &[170], &[120, 230], &[290]].map(hitching);
    diff(&fewer, &each, "").text(0);
}

#[test]
fn hitches_of_the_machines_making_fail_neither_gate() {
    let frames = [120, 190, 260, 270];
    let (base, new) = (
        preempted(hitching(&[]), &[]),
        preempted(hitching(&frames), &frames),
    );
    let result = diff(
        std::slice::from_ref(&base),
        std::slice::from_ref(&new),
        "--json",
    )
    .json(0);
    assert_eq!(column(&result["changed"], "name"), json!(["preempted"]));

    let folder = Folder::with(&base);
    folder.save("busy", &new);
    folder.run("check run.fwtrace --write-budgets b").text(0);
    let excused = folder.run("check busy --budgets b --json").json(0);
    assert_eq!(excused["excused_frames"], 4);
    let budgets = fs::read_to_string(folder.path("b")).unwrap();
    folder.write("b", budgets.replace("= true", "= false"));
    folder.run("check busy --budgets b").text(1);
}

#[test]
fn a_large_change_within_the_noise_is_never_the_same() {
    let runs = |audio: [Nanos; 3]| {
        audio.map(|micros| {
            let mut game = Game::default();
            game.jobs[4].1 = micros * 1000;
            game.events()
        })
    };
    let (base, new) = (runs([100, 110, 900]), runs([120, 3000, 4000]));
    let result = diff(&base, &new, "--json").json(0);
    assert!(measures(&result["inconclusive"]).contains(&"job_time audio typical".into()));
    for same in result["same"].as_array().unwrap() {
        assert!(same["change"].as_f64().unwrap().abs() <= 0.05, "{same}");
    }
    let text = diff(&base, &new, "").text(0);
    assert!(text.contains("inconclusive  job_time[audio]"), "{text}");
}

/// Each frame ends with this much of its own code, and then waits until 16 ms have passed.
fn vsynced(game: &Game, own_code: Nanos, wait: fn(SiteId) -> SpanKind) -> Vec<Event> {
    let (mut events, mut waits) = (game.events(), Vec::new());
    for event in &mut events {
        if let Event::Frame(frame) = event {
            let start = frame.end.unwrap() + own_code;
            frame.end = Some(frame.start + 16 * MS);
            waits.push(Event::Span(Span {
                thread: frame.begin_thread,
                start,
                end: frame.end,
                frame: Some(frame.index),
                kind: wait(SiteId(2000)),
            }));
        }
    }
    [events, waits].concat()
}

#[test]
fn more_time_on_the_frame_thread_is_found_under_vsync() {
    let run = |own_code| [vsynced(&Game::default(), own_code, SpanKind::External)];
    let result = diff(&run(MS), &run(3 * MS), "--json").json(1);
    assert_eq!(measures(&result["regressions"]), ["outside_jobs typical"]);
}

#[test]
fn a_timer_around_the_present_does_not_regress_when_jobs_get_faster() {
    let run = |physics| {
        let mut game = Game::default();
        game.jobs[0].1 = physics;
        [vsynced(&game, 0, SpanKind::Timer)]
    };
    let result = diff(&run(10 * MS), &run(MS), "--json").json(0);
    assert!(
        column(&result["changed"], "metric")
            .to_string()
            .contains("timer")
    );
}

/// "audio" takes `total`, and spends the first `blocked` of that inside `blocking`.
fn blocking(total: Nanos, blocked: Nanos) -> [Vec<Event>; 1] {
    let mut game = Game::default();
    game.jobs[4].1 = total;
    let mut events = vsynced(&game, 0, SpanKind::External);
    let call = |event: &Event| match event {
        Event::Item(item) if item.site == SiteId(4) && blocked > 0 => Some(Event::Span(Span {
            thread: item.thread,
            start: item.start,
            end: Some(item.start + blocked),
            frame: item.frame,
            kind: SpanKind::Blocking,
        })),
        _ => None,
    };
    events.extend(Vec::from_iter(events.iter().filter_map(call)));
    [events]
}

#[test]
fn a_slowdown_inside_blocking_is_found_and_declaring_a_sleep_is_none() {
    for base in [blocking(2 * MS, MS), blocking(MS, 0)] {
        let result = diff(&base, &blocking(4 * MS, 3 * MS), "--json").json(1);
        let found = measures(&result["regressions"]);
        assert_eq!(found, ["blocking_time audio typical"]);
    }
    diff(&blocking(4 * MS, 0), &blocking(4 * MS, 3 * MS), "").text(0);
}

#[test]
fn written_budgets_limit_a_call_that_blocks_in_few_frames() {
    let in_one_frame_of_ten = |blocked| {
        let [mut events] = blocking(4 * MS, blocked);
        events.retain(|event| match event {
            Event::Span(span) if span.kind == SpanKind::Blocking => span.frame.unwrap().0 % 10 == 0,
            _ => true,
        });
        events
    };
    let folder = Folder::with(&in_one_frame_of_ten(MS / 20));
    folder.save("cold", &in_one_frame_of_ten(MS / 2));
    folder.save("slow", &in_one_frame_of_ten(3 * MS));
    folder.run("check run.fwtrace --write-budgets b").text(0);
    folder.run("check cold --budgets b").text(0);
    let result = folder.run("check slow --budgets b --json").json(1);
    assert_eq!(measures(&result["violations"]), ["blocking_time audio p95"]);
}

#[test]
fn one_run_does_not_fail_for_microseconds() {
    let run = |audio| {
        let mut game = Game::default();
        game.jobs[4].1 = audio;
        [game.events()]
    };
    let result = diff(&run(20_000), &run(60_000), "--json").json(0);
    assert_eq!(result["inconclusive"][0]["job"], "audio");
    diff(&run(200_000), &run(600_000), "").text(1);
}

/// The jobs stand on these lines, and the fourth has this name and time.
fn placed(lines: [u32; 5], name: &'static str, time: Nanos) -> [Vec<Event>; 1] {
    let mut game = Game::default();
    game.jobs[3] = (name, time);
    let mut events = game.events();
    for event in &mut events {
        if let Event::Site(site) = event {
            site.line = lines.get(site.id.0 as usize).map_or(1, |&line| line);
        }
    }
    [events]
}

#[test]
fn a_renamed_job_is_matched_by_its_line_or_by_the_flag() {
    let base = placed([10, 20, 30, 40, 50], "culling", MS);
    let assert_matched = |lines, flags: &str| {
        let result = diff(&base, &placed(lines, "cull=on", 2 * MS), flags).json(1);
        assert_eq!(column(&result["regressions"], "job"), json!(["cull=on"]));
        assert_eq!(
            json!([result["renamed"], result["appeared"], result["vanished"]]),
            json!([[{ "old": "culling", "new": "cull=on" }], [], []])
        );
    };
    assert_matched([10, 20, 30, 40, 50], "--json");
    assert_matched([10, 27, 37, 47, 57], "--json");
    let moved = [10, 20, 30, 99, 50];
    assert_matched(moved, "--json --rename culling=cull=on");
    let new = placed(moved, "cull=on", 2 * MS);
    assert_eq!(diff(&base, &new, "--json").json(0)["renamed"], json!([]));
    for typo in ["culing=cull=on", "culling"] {
        diff(&base, &new, &format!("--rename {typo}")).assert_refused("matches nothing");
    }
}

#[test]
fn written_budgets_limit_late_frames_and_the_worst_frame() {
    let folder = Folder::with(&hitching(&[]));
    folder.run("check run.fwtrace --write-budgets b").text(0);
    let broken = |hitches| {
        let game = Game {
            frames: 200,
            hitches,
            ..Game::default()
        };
        folder.save("new", &game.events());
        let result = folder
            .run("check run.fwtrace new --budgets b --json")
            .json(1);
        assert_eq!(result["frames"], 400);
        assert_eq!(result["violations"][0]["trace"], "new");
        measures(&result["violations"])
    };
    assert!(broken(vec![(299, 151 * MS)]).contains(&"frame_time max".into()));
    let often = (0..6).map(|n| (110 + 30 * n, 12 * MS)).collect();
    assert_eq!(broken(often), ["late_frames max"]);
    let text = folder.run("check run.fwtrace new --budgets b").text(1);
    assert!(text.starts_with("Failed: 1 of 2 runs") && text.contains("In new:"));
}

#[test]
fn written_budgets_spare_short_jobs_and_fit_every_run_given() {
    let folder = Folder::new();
    for (name, physics, audio) in [("a", 3, 100), ("b", 6, 100), ("c", 3, 300), ("d", 3, 900)] {
        let mut game = Game::default();
        (game.jobs[0].1, game.jobs[4].1) = (physics * MS, audio * 1000);
        game.jobs.extend((name == "a").then_some(("only here", MS)));
        folder.save(name, &game.events());
    }
    folder.run("check a b --write-budgets file").text(0);
    folder.run("check a b c --budgets file").text(0);
    let slower = folder.run("check d --budgets file --json").json(1);
    assert_eq!(column(&slower["violations"], "job"), json!(["audio"]));
}

#[test]
fn written_budgets_spell_out_direction_marks() {
    let mut game = Game::default();
    game.jobs[0].0 = "\u{202e}a\u{200f}\u{9b}\u{7f}";
    let folder = Folder::with(&game.events());
    folder.run("check run.fwtrace --write-budgets b").text(0);
    let text = fs::read_to_string(folder.path("b")).unwrap();
    assert!(text.contains(r#""\u202ea\u200f\u009b\u007f""#), "{text}");
    folder.run("check run.fwtrace --budgets b").text(0);
}

#[test]
fn a_counter_that_is_once_not_a_number_breaks_every_limit() {
    for adds in [true, false] {
        let mut events = Game::default().events();
        for event in &mut events {
            if let Event::Counter(counter) = event {
                counter.adds = adds;
            }
        }
        let in_frame_120 = events.iter_mut().find_map(|event| match event {
            Event::Counter(counter) if counter.time > start_of(120) => Some(counter),
            _ => None,
        });
        in_frame_120.unwrap().value = f64::NAN;
        let folder = Folder::with(&events);
        for limit in ["max = 1000", "p50 = 1000", "mean = 1000", "min = 0"] {
            folder.write("b", format!("[[budget]]\nmetric = 'counter'\n{limit}"));
            let result = folder.run("check run.fwtrace --budgets b --json").json(1);
            assert_eq!(result["violations"][0]["frames"], json!([120]));
        }
    }
}
