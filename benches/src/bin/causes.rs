//! Plants each kind of fault in real runs of the example game, and scores the first cause given.
//!
//! The analysis gets only the saved file. What was planted is known to the scorer alone. A frame is
//! right if the kind and every name are; its line is right if the stack runs through the one that
//! the game's source marks as guilty.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use clap::Parser;
use framewise_trace::analysis::{Call, Cause, Trace};

const FRAMES: u64 = 130;
const FAULTY: [u64; 5] = [41, 62, 83, 104, 125];

/// A fault, the kinds that would be right, and the names that the cause must give.
type Expected = (
    &'static str,
    &'static [&'static str],
    &'static [&'static str],
);

/// The analysis was developed on these.
#[rustfmt::skip]
const KNOWN: &[Expected] = &[
    ("slow-job", &["slow-job"], &["\"navigate\""]),
    ("slow-present", &["external-wait"], &["\"present\""]),
    ("slow-events", &["outside-jobs"], &["\"events\"", "asleep"]),
    ("long-search", &["slow-job"], &["\"squad\"", "\"pathfinding\"", "tag is 2", "\"path nodes\""]),
    ("straggler", &["straggler"], &["\"cloth\""]),
    ("drift", &["trend"], &["\"decals\""]),
    ("fresh-pages", &["page-faults"], &["\"particles\""]),
    ("growing-vec", &["page-faults"], &["\"replay\""]),
    ("cached-read", &["file-io"], &["\"level\"", "read"]),
    ("disk-read", &["file-io"], &["\"level\"", "read"]),
    ("convoy", &["lock-convoy"], &["\"contacts\""]),
    ("lock-held", &["lock-held"], &["\"quests\"", "\"autosave\""]),
    ("recorded-lock", &["lock-held"], &["\"text\"", "\"repack atlas\"", "\"glyphs\""]),
    ("library-wait", &["waited-on-threads"], &["\"video\"", "\"decoder-0\""]),
    ("busy-pool", &["preempted"], &["\"shader-comp-"]),
    ("log-flood", &["logging"], &["\"agents\""]),
    ("script-panic", &["panic"], &["\"mod script\""]),
];

/// These were thought up once it was finished.
#[rustfmt::skip]
const LATER: &[Expected] = &[
];

#[derive(Parser)]
struct Options {
    /// The game, as `cargo build` in examples/game leaves it
    #[arg(long, default_value = "examples/game/target/debug/framewise-game")]
    game: PathBuf,

    /// Only these faults
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,

    /// Keep the traces in this folder, and use those that it has already
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,

    /// Print the whole explanation of each miss
    #[arg(long)]
    verbose: bool,
}

/// Of the late frames, how many were right: without stacks, and for the line with them.
#[derive(Clone, Copy, Default)]
struct Score([(usize, usize); 2]);

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    fs::create_dir_all(folder)?;

    println!(
        "{:20} {:>22} {:>22}",
        "fault", "place and mechanism", "line, with stacks"
    );
    for (title, faults) in [("known beforehand", KNOWN), ("thought up later", LATER)] {
        let mut total = Score::default();
        let is_wanted = |fault: &&Expected| {
            options.only.is_empty() || options.only.iter().any(|name| name == fault.0)
        };
        for fault in faults.iter().filter(is_wanted) {
            let mut score = Score::default();
            for (present, stacks) in [
                ("inside", false),
                ("after", false),
                ("inside", true),
                ("after", true),
            ] {
                let path = folder.join(format!(
                    "{}-{present}-{}.fwtrace",
                    fault.0,
                    u8::from(stacks)
                ));
                if !path.exists() {
                    play(&options.game, fault.0, present, stacks, &path)?;
                }
                for right in judge(&Trace::open(&path)?, fault, stacks, options.verbose) {
                    for (hits, frames) in
                        [&mut score, &mut total].map(|score| &mut score.0[usize::from(stacks)])
                    {
                        (*hits, *frames) = (*hits + usize::from(right), *frames + 1);
                    }
                }
            }
            print(fault.0, score);
        }
        print(title, total);
        println!();
    }
    Ok(())
}

fn print(name: &str, score: Score) {
    let [without, with] = score.0.map(|(hits, frames)| {
        format!(
            "{hits} of {frames}, {:3.0}%",
            100.0 * hits as f64 / frames.max(1) as f64
        )
    });
    println!("{name:20} {without:>22} {with:>22}");
}

fn play(game: &Path, fault: &str, present: &str, stacks: bool, trace: &Path) -> anyhow::Result<()> {
    let frames = FAULTY.map(|frame| frame.to_string()).join(",");
    let planted = if fault == "drift" {
        fault.into()
    } else {
        format!("{fault}@{frames}")
    };
    let mut command = Command::new(game);
    command.args([
        "--frames",
        &FRAMES.to_string(),
        "--present",
        present,
        "--fault",
        &planted,
    ]);
    command
        .arg("--record")
        .arg(trace)
        .env("FRAMEWISE_STACKS", u8::from(stacks).to_string());
    let output = command.stdout(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {}", game.display()))?;
    ensure!(
        output.status.success(),
        "{fault}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}

/// Whether each late frame with the fault in it was explained rightly.
fn judge(
    trace: &Trace,
    &(fault, kinds, names): &Expected,
    stacks: bool,
    verbose: bool,
) -> Vec<bool> {
    let faulty = if fault == "drift" {
        [105, 110, 115, 120, 125]
    } else {
        FAULTY
    };
    let frames = faulty
        .iter()
        .filter_map(|&number| trace.frame_numbered(number));
    let is_right = |frame| {
        let explanation = trace.explain(frame);
        let right = explanation
            .causes
            .first()
            .is_some_and(|cause: &Cause| match stacks {
                true => cause.stack.iter().any(|call| is_guilty(call, fault)),
                false => {
                    kinds.contains(&cause.kind.key())
                        && names.iter().all(|name| cause.sentence.contains(name))
                }
            });
        if verbose && !right {
            println!("\n--- {fault}, stacks: {stacks}\n{explanation}");
        }
        right
    };
    frames.filter(|frame| frame.late).map(is_right).collect()
}

fn is_guilty(call: &Call, fault: &str) -> bool {
    let marks = || {
        let source = fs::read_to_string(call.file.as_ref().filter(|_| call.own)?).ok()?;
        let line = source.lines().nth(call.line?.checked_sub(1)? as usize)?;
        Some(
            line.split_once("// guilty:")?
                .1
                .split_whitespace()
                .any(|name| name == fault),
        )
    };
    marks() == Some(true)
}
