//! Odd paths, bad files, and outputs that fail.

use std::{fs, io};

use framewise_trace::analysis::{MetricKind, Trace};
use framewise_trace::format::write_trace;

use crate::game::{self, MS};
use crate::{Folder, Game, Ran};

const COMMANDS: [&str; 7] = [
    "summary run.fwtrace",
    "frames run.fwtrace",
    "explain run.fwtrace",
    "logs run.fwtrace",
    "check run.fwtrace --budgets budgets.toml",
    "diff --base run.fwtrace --new run.fwtrace",
    "export run.fwtrace --format csv",
];
const BUDGETS: &str = "[[budget]]\nmetric = 'frame_time'\nmax = '16ms'";

/// A file of several chunks.
fn long_file() -> Vec<u8> {
    write_trace(
        Vec::new(),
        &game::header(),
        &Game {
            frames: 1000,
            ..Game::default()
        }
        .events(),
    )
    .unwrap()
}

#[test]
fn an_unusable_file_is_named_with_the_cause() {
    let folder = Folder::new();
    folder.write("budgets.toml", BUDGETS);
    COMMANDS
        .iter()
        .for_each(|command| folder.run(command).assert_refused("run.fwtrace: "));
    for (bytes, cause) in [
        (&b""[..], "run.fwtrace: the file is empty"),
        (BUDGETS.as_bytes(), "run.fwtrace: not a Framewise trace"),
        (b"\x89FWTRACE\x09\x00", "version 9, which is newer"),
    ] {
        folder.write("run.fwtrace", bytes);
        COMMANDS
            .iter()
            .for_each(|command| folder.run(command).assert_refused(cause));
    }
    folder.run("summary .").assert_refused("error: .: ");
    folder.run("summary").assert_refused("<TRACE>");
    folder.run("check run.fwtrace").assert_refused("--budgets");
}

#[test]
fn paths_may_have_spaces_and_accents() {
    let folder = Folder::new();
    fs::create_dir(folder.path("Mes traces")).unwrap();
    let (trace, budgets) = ("Mes traces/été 日本.fwtrace", "Mes traces/à tenir.toml");
    folder.save(trace, &Game::default().events());
    Ran::of(&mut folder.command(["check", trace, "--write-budgets", budgets])).text(0);
    Ran::of(&mut folder.command(["check", trace, "--budgets", budgets])).text(0);
    Ran::of(&mut folder.command(["frames", "pas là"])).assert_refused("pas là: ");
}

#[test]
fn a_truncated_file_is_read_with_a_warning_and_passes_no_check() {
    let (folder, file) = (Folder::new(), long_file());
    folder.write("run.fwtrace", &file[..file.len() * 2 / 3]);
    folder.write("budgets.toml", BUDGETS);
    for command in COMMANDS {
        let ran = folder.run(command);
        assert!(
            ran.err
                .contains("warning: run.fwtrace: the file is truncated"),
            "{ran:?}"
        );
        assert_eq!(ran.status, if command.starts_with("check") { 2 } else { 0 });
    }
    let summary = folder.run("summary run.fwtrace --json").json(0);
    assert!((300..700).contains(&summary["frames"].as_u64().unwrap()));
    assert_eq!(summary["damage"]["truncated"], true);
    folder.write("budgets.toml", format!("allow_damage = true\n{BUDGETS}"));
    folder.run(COMMANDS[4]).text(0);
}

#[test]
fn a_frame_that_is_called_whole_has_its_true_figures_whatever_the_damage() {
    let file = long_file();
    for at in (2_000..file.len()).step_by(file.len() / 12) {
        let mut flipped = file.clone();
        flipped[at] ^= 1;
        for bytes in [&flipped, &file[..at]] {
            let trace = Trace::read(bytes, |_| ()).unwrap();
            assert!(!trace.damage().is_none());
            let work = trace.metrics().get(MetricKind::FrameWork, None).unwrap();
            assert!(
                work.values().all(|(_, work)| work == (8 * MS) as f64),
                "damage at {at}"
            );
            assert!(bytes.len() < file.len() || work.values().count() > 700);
        }
    }
}

#[test]
fn a_closed_pipe_is_noted_and_changes_no_verdict() {
    let folder = Folder::with(&Game::hitching().events());
    folder.write("budgets.toml", BUDGETS);
    for command in COMMANDS
        .into_iter()
        .chain(["export run.fwtrace --format chrome"])
    {
        let (_, closed) = io::pipe().unwrap();
        let mut both_closed = folder.command(command.split(' '));
        both_closed
            .stdout(closed.try_clone().unwrap())
            .stderr(closed.try_clone().unwrap());
        let status = i32::from(command.starts_with("check"));
        assert_eq!(Ran::of(&mut both_closed).status, status, "{command}");
    }
    // Far more than a pipe holds, in case a process that another test starts has its far end.
    folder.write("run.fwtrace", long_file());
    let (_, closed) = io::pipe().unwrap();
    let ran = Ran::of(folder.command(COMMANDS[6].split(' ')).stdout(closed));
    assert!(
        ran.status == 0 && ran.err.contains("the pipe was closed"),
        "{ran:?}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let folder = Folder::with(&Game::default().events());
    for command in [
        COMMANDS[0],
        COMMANDS[6],
        "export run.fwtrace --format chrome",
    ] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        Ran::of(folder.command(command.split(' ')).stdout(full))
            .assert_refused("cannot write the output: No space left");
    }
}
