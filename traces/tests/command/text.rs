//! Names and log lines stay text in every output.

use framewise_trace::format::{Event, Key, Level};

use crate::export::rows;
use crate::game::{MS, log};
use crate::{Folder, Game};

const ODD: &str = "=cmd|' /c calc'!A1,\"x\"\n# \x1b[2J\u{9b}<img src=x> [a](b) *größe*";

/// `ODD` is the name of the slowest job and of its thread, a key, and a log line.
fn odd() -> Folder {
    let mut game = Game::hitching();
    game.jobs[0].0 = ODD;
    let mut events = game.events();
    for event in &mut events {
        if let Event::Thread(thread) = event {
            thread.name = ODD.into();
        }
    }
    events.extend([
        log(130, Level::Info, ODD),
        Event::Key(Key {
            key: ODD.into(),
            value: ODD.into(),
        }),
    ]);
    let folder = Folder::with(&events);
    game.jobs[0].1 = 12 * MS;
    folder.save("new.fwtrace", &game.events());
    folder.write(
        "budgets.toml",
        "[[budget]]\nmetric = 'job_time'\nmax = '2ms'",
    );
    folder
}

const COMMANDS: [&str; 5] = [
    "summary run.fwtrace --all",
    "explain run.fwtrace --path",
    "logs run.fwtrace",
    "check run.fwtrace --budgets budgets.toml",
    "diff --base run.fwtrace --new new.fwtrace",
];

#[track_caller]
fn assert_inert(text: &str) {
    assert!(text.contains("größe"), "{text}");
    assert!(
        !text.contains("\n# ") && !text.chars().any(|c| c.is_control() && c != '\n'),
        "{text}"
    );
}

#[test]
fn on_a_terminal() {
    let folder = odd();
    COMMANDS
        .iter()
        .for_each(|command| assert_inert(&folder.run(command).out));
    folder.write(
        "budgets.toml",
        "[[budget]]\nmetric = 'job_time'\nname = 'x'\nmax = '2ms'",
    );
    assert_inert(&folder.run(COMMANDS[3]).err);
}

#[test]
fn in_json() {
    let folder = odd();
    let commands = COMMANDS.map(|command| format!("{command} --json"));
    for command in commands
        .iter()
        .map(String::as_str)
        .chain(["export run.fwtrace --format chrome"])
    {
        let text = folder.run(command).out;
        assert_inert(&text);
        let parsed: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert!(
            parsed
                .to_string()
                .contains(&serde_json::to_string(ODD).unwrap()),
            "{command}"
        );
    }
}

#[test]
fn in_markdown() {
    let folder = odd();
    for command in COMMANDS {
        let text = folder.run(&format!("{command} --markdown")).out;
        assert_inert(&text);
        for markup in ["<img", "[a]", "cmd|", " *größe"] {
            assert!(!text.contains(markup), "{markup} in {text}");
        }
    }
}

#[test]
fn in_csv() {
    let folder = odd();
    let text = folder.run("export run.fwtrace --format csv").text(0);
    assert_inert(&text);
    let first = &rows(&text)[0];
    assert!(
        first["job"].starts_with("'=cmd|' /c calc'!A1,\"x\"") && first["thread"] == first["job"]
    );
    assert_inert(
        &folder
            .run("export run.fwtrace --format csv --rows frames")
            .text(0),
    );
}
