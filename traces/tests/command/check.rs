//! `check`, and the budget file.

use std::fs;

use framewise_trace::format::{Event, FrameIndex};
use serde_json::json;

use crate::game::{MS, lost_before};
use crate::{Folder, Game, Ran, column};

const LENIENT: &str = "[[budget]]\nmetric = 'frame_time'\nmax = '1s'\n";

fn check(events: &[Event], budgets: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::with(events);
    folder.write("budgets.toml", budgets);
    folder.run("check run.fwtrace --budgets budgets.toml --json")
}

/// One budget, with its keys parted by semicolons, on the hitching game.
fn check_one(keys: &str) -> Ran {
    check(
        &Game::hitching().events(),
        format!("[[budget]]\n{}", keys.replace(';', "\n")),
    )
}

#[test]
fn a_violation_names_its_worst_frames_and_their_causes() {
    let result = check_one("metric = 'frame_time'; p50 = '8ms'; max = '16.6ms'").json(1);
    assert_eq!(result["passed"], false);
    assert_eq!(column(&result["violations"], "statistic"), json!(["max"]));
    let violation = &result["violations"][0];
    assert_eq!(
        json!([violation["metric"], violation["frames"]]),
        json!(["frame_time", [130, 120]])
    );
    assert_eq!(
        json!([violation["limit"], violation["actual"]]),
        json!([16_600_000, 38 * MS])
    );
    assert_eq!(violation["worst"][0]["cause"]["job"], "physics");
}

#[test]
fn each_bound_holds_at_its_limit_and_breaks_just_past_it() {
    for (budget, holds, breaks) in [
        ("metric = 'frame_time'; mean", "'9ms'", "'8999us'"),
        ("metric = 'frame_time'; p50", "'8ms'", "'7.99ms'"),
        ("metric = 'frame_time'; p90", "'8ms'", "'7.99ms'"),
        ("metric = 'frame_time'; p95", "'8ms'", "'7.99ms'"),
        ("metric = 'frame_time'; p99", "'0.038s'", "'37ms'"),
        ("metric = 'frame_time'; min", "'8ms'", "'8000001ns'"),
        ("metric = 'frame_time'; min_mean", "'9ms'", "'9.1ms'"),
        (
            "metric = 'frame_time'; phase = 'load*'; max",
            "'8ms'",
            "'7ms'",
        ),
        ("metric = 'late_frames'; max", "2", "1"),
        ("metric = 'late_frames'; max", "'4%'", "'3.9%'"),
        ("metric = 'job_time'; name = 'audio'; max", "'1ms'", "0"),
        ("metric = 'job_count'; max", "1", "0.5"),
        ("metric = 'counter'; name = 'draw calls'; max", "500", "499"),
        (
            "metric = 'occupancy'; name = 'main'; mean",
            "'100%'",
            "'99%'",
        ),
    ] {
        assert_eq!(
            check_one(&format!("{budget} = {holds}")).json(0)["passed"],
            true
        );
        let broken = check_one(&format!("{budget} = {breaks}")).json(1);
        assert!(broken["violations"][0]["frames"][0].is_u64(), "{budget}");
    }
}

#[test]
fn a_pattern_limits_each_job_that_it_matches() {
    let jobs = |name| {
        let result = check_one(&format!(
            "metric = 'job_time'; name = '{name}'; p50 = '0.5ms'"
        ))
        .json(1);
        column(&result["violations"], "job")
    };
    assert_eq!(jobs("physics*"), json!(["physics", "physics sync"]));
    assert_eq!(jobs("physics"), json!(["physics"]));
    assert_eq!(jobs("a?d*"), json!(["audio"]));
}

#[test]
fn warm_up_frames_are_skipped() {
    let budgets =
        |warmup| format!("warmup_frames = {warmup}\n[[budget]]\nmetric = 'late_frames'\nmax = 0");
    let events = Game::hitching().events();
    assert_eq!(
        check(&events, budgets(30)).json(1)["violations"][0]["frames"],
        json!([130])
    );
    assert_eq!(check(&events, budgets(31)).json(0)["frames"], 19);
    check(&events, budgets(50)).assert_refused("no whole frame after the warm-up");
}

#[test]
fn a_mistake_in_a_budget_is_never_a_pass() {
    for (keys, cause) in [
        (
            "metric = 'frame_time'; max = '1s'; p59 = '1ms'",
            "line 4: unknown field `p59`",
        ),
        (
            "metric = 'frametime'; max = '1s'",
            "line 2: unknown metric \"frametime\"",
        ),
        ("max = '1s'", "missing field `metric`"),
        ("metric = 'frame_time'", "sets no limit"),
        (
            "metric = 'frame_time'; max = 1000",
            "takes a time with its unit",
        ),
        ("metric = 'frame_time'; max = 16.6ms", "line 3"),
        ("metric = 'frame_time'; max =\u{a0}'1s'", "no-break space"),
        ("metric = “frame_time”; max = '1s'", "curly quotes"),
        ("metric = 'frame_time'; max = '16,6ms'", "has a comma"),
        ("metric = 'frame_time'; max = '60fps'", "unknown unit"),
        (
            "metric = 'frame_time'; max = '1s'; MAX = '2s'",
            "max is given twice",
        ),
        (
            "metric = 'frame_time'; max = '1s'; warmup_frames = 3",
            "unknown field `warmup_frames`",
        ),
        (
            "metric = 'frame_time'; name = 'physics'; max = '1s'",
            "takes no name",
        ),
        (
            "metric = 'frame_time'; phase = 'menu'; max = '1s'",
            "\"menu\" matches no phase",
        ),
        (
            "metric = 'job_time'; name = 'fysics*'; max = '1s'",
            "matches no job; the frames judged have \"animation\"",
        ),
        ("metric = 'timer'; max = '1s'", "matches no timer"),
        ("metric = 'job_count'; max = '1s'", "takes a plain number"),
        ("metric = 'job_count'; max = nan", "not a number"),
        ("metric = 'job_count'; max = inf", "not a number"),
        ("metric = 'late_frames'; p99 = 1", "takes only max"),
    ] {
        check_one(keys).assert_refused(cause);
    }
    let events = Game::default().events();
    check(&events, "# nothing yet").assert_refused("no [[budget]]");
    check(&events, LENIENT.replace("[[budget]]", "[budget]")).assert_refused("double brackets");
    check(&events, format!("warmup = 3\n{LENIENT}")).assert_refused("unknown field `warmup`");
    check(&events, format!("version = 2\nnew_key = 1\n{LENIENT}"))
        .assert_refused("version 2, which is newer");
    check(&events, vec![b'#'; 2 << 20]).assert_refused("limit of 1 MiB");
    check(&events, format!("a = {}", "[".repeat(100_000))).assert_refused("line 1");
    check(
        &events,
        b"[[budget]]\nmetric = 'frame_time'\nmax = '5\xb5s'",
    )
    .assert_refused("not UTF-8");
}

#[test]
fn a_trace_that_cannot_be_judged_is_never_a_pass() {
    check(&[], LENIENT).assert_refused("no whole frame");
    let lossy = |first_whole| [Game::default().events(), vec![lost_before(first_whole)]].concat();
    assert_eq!(check(&lossy(105), LENIENT).json(0)["cut_frames"], 5);
    check(&lossy(106), LENIENT).assert_refused("6 of 50 frames lost events");
    assert_eq!(
        check(&lossy(106), format!("max_cut_frames = '12%'\n{LENIENT}")).json(0)["frames"],
        44
    );
    check(&lossy(150), format!("max_cut_frames = '100%'\n{LENIENT}"))
        .assert_refused("no whole frame");
    check(&lossy(103), format!("{LENIENT}phase = 'loading'"))
        .assert_refused("the phase lost too much");

    let mut holed = Game::default().events();
    holed.retain(|event| !matches!(event, Event::Frame(frame) if (FrameIndex(10)..FrameIndex(30)).contains(&frame.index)));
    check(&holed, LENIENT).assert_refused("20 of 50 frames");
}

#[test]
fn a_file_saved_on_windows_or_typed_loosely_reads_the_same() {
    let clean = "warmup_frames = 25\n[[budget]]\nmetric = 'frame_time'\nmax = '16.6ms'\n\
                 [[budget]]\nmetric = 'job_time'\nname = 'audio'\np50 = '0.5ms'\n";
    let loose = "Warmup-Frames='25' # größe\n[[ Budget ]]\n\tMetric = \"Frame Time\"\nMAX = ' 16.6 MS '\n\
                 [[budget]]\nmetric='job-time'\nname='Audio\u{a0}'\nP50='500 µs'";
    let windows = format!("\u{feff}{}", loose.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let events = Game::hitching().events();
    let expected = check(&events, clean).json(1);
    assert_eq!(
        column(&expected["violations"], "frames_past"),
        json!([1, 25])
    );
    for file in [loose.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(check(&events, file).json(1), expected);
    }
}

#[test]
fn a_first_budget_file_passes_its_trace_and_fails_a_worse_one() {
    let mut game = Game::default();
    game.jobs
        .extend([("a*", MS / 10), ("say \"hi\"\\\n'", MS / 10)]);
    let folder = Folder::with(&game.events());
    game.jobs[4].1 = MS * 13 / 10;
    folder.save("slower.fwtrace", &game.events());

    folder
        .run("check run.fwtrace --write-budgets first.toml --headroom 20%")
        .text(0);
    folder.run("check run.fwtrace --budgets first.toml").text(0);
    let slower = folder
        .run("check slower.fwtrace --budgets first.toml --json")
        .json(1);
    assert_eq!(column(&slower["violations"], "job"), json!(["audio"]));
    assert_eq!(column(&slower["violations"], "phase"), json!(["playing"]));

    let first = fs::read(folder.path("first.toml")).unwrap();
    folder
        .run("check slower.fwtrace --write-budgets first.toml")
        .assert_refused("exists already");
    assert_eq!(fs::read(folder.path("first.toml")).unwrap(), first);
    folder
        .run("check run.fwtrace --write-budgets no/such/folder.toml")
        .assert_refused("cannot write it");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
}
