//! Plants each kind of fault in real runs of the example game, and scores the first cause given.
//!
//! The analysis gets only the saved file. What was planted is known to the scorer alone. A frame is
//! right if the kind and every name are. Its line is right if the text names the one that the game's
//! source marks as guilty: to be somewhere in the stack is not enough.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use clap::Parser;
use framewise_trace::analysis::{Call, Cause, Trace};

const FRAMES: u64 = 130;
const FAULTY: [u64; 5] = [41, 62, 83, 104, 125];
/// The fault that is in every frame, and the frames by which it has grown too large.
const DRIFT: (&str, [u64; 5]) = ("drift", [105, 110, 115, 120, 125]);
/// Each fault is played with the present in each place, without stacks and with them.
const RUNS: [(&str, bool); 4] = [
    ("inside", false),
    ("after", false),
    ("inside", true),
    ("after", true),
];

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
    ("rayon-first", &["slow-job", "straggler"], &["sway"]),
    ("rayon-last", &["slow-job", "straggler"], &["sway"]),
];

/// These were thought up once it was finished.
#[rustfmt::skip]
const LATER: &[Expected] = &[
    ("synced-save", &["file-io"], &["\"save game\""]),
    ("sleep-poll", &["undeclared-blocking"], &["\"lobby\""]),
    ("job-storm", &["more-work"], &["\"debris\""]),
    ("unload", &["outside-jobs"], &["\"unload\""]),
    ("subprocess", &["undeclared-blocking"], &["\"shaders\""]),
    ("stat-storm", &["kernel", "file-io"], &["\"hot reload\""]),
    ("waited-bake", &["waited-on-background"], &["\"navmesh\""]),
    ("slow-upload", &["slow-job"], &["\"mesh upload\""]),
    ("slow-poll", &["slow-job"], &["\"dialogue\""]),
    ("mixer-lock", &["lock-held", "waited-on-threads"], &["\"sounds\"", "\"mixer\""]),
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

    /// Print each remedy that a fault was given
    #[arg(long)]
    remedies: bool,
}

/// For each of the [`RUNS`]: how many late frames were right, and how many there were.
#[derive(Clone, Copy, Default)]
struct Score([(usize, usize); RUNS.len()]);

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    fs::create_dir_all(folder)?;

    println!(
        "{:20} {:>33} {:>33}",
        "", "place and mechanism", "line, with stacks"
    );
    let columns = format!("{:>12} {:>12} {:>7}", "inside", "after", "both");
    println!("{:20} {columns} {columns}", "the present is");
    let is_wanted = |fault: &&Expected| {
        options.only.is_empty() || options.only.iter().any(|name| name == fault.0)
    };
    let mut all = Score::default();
    for (title, faults) in [("known beforehand", KNOWN), ("thought up later", LATER)] {
        let mut group = Score::default();
        for fault in faults.iter().filter(is_wanted) {
            group.add(score(&options, folder, fault)?);
        }
        group.print(title);
        println!();
        all.add(group);
    }
    all.print("all");
    Ok(())
}

impl Score {
    fn add(&mut self, other: Score) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = (own.0 + other.0, own.1 + other.1);
        }
    }

    fn print(self, name: &str) {
        print!("{name:20}");
        for [inside, after] in self.0.as_chunks().0 {
            let both = 100.0 * (inside.0 + after.0) as f64 / (inside.1 + after.1).max(1) as f64;
            let [inside, after] = [inside, after].map(|(right, of)| format!("{right} of {of}"));
            print!(" {inside:>12} {after:>12} {both:6.1}%");
        }
        println!();
    }
}

fn score(options: &Options, folder: &Path, expected: &Expected) -> anyhow::Result<Score> {
    let (fault, mut score, mut remedies) = (expected.0, Score::default(), BTreeSet::new());
    for ((present, stacks), (right, frames)) in RUNS.into_iter().zip(&mut score.0) {
        let path = folder.join(format!("{fault}-{present}-{}.fwtrace", u8::from(stacks)));
        if !path.exists() {
            play(&options.game, fault, present, stacks, &path)?;
        }
        let trace = Trace::open(&path)?;
        for number in if fault == DRIFT.0 { DRIFT.1 } else { FAULTY } {
            let frame = trace.frame_numbered(number).context("a frame is missing")?;
            if !frame.late {
                continue;
            }
            let explanation = trace.explain(frame);
            let first = explanation.causes.first();
            remedies.extend(first.map(|cause| cause.remedy.clone()));
            *frames += 1;
            if first.is_some_and(|cause| is_right(cause, expected, stacks)) {
                *right += 1;
            } else if options.verbose {
                println!("--- {}\n{explanation}", path.display());
            }
        }
    }
    score.print(fault);
    for remedy in remedies.iter().filter(|_| options.remedies) {
        println!("    {remedy}");
    }
    Ok(score)
}

fn play(game: &Path, fault: &str, present: &str, stacks: bool, trace: &Path) -> anyhow::Result<()> {
    let planted = match fault == DRIFT.0 {
        true => fault.into(),
        false => format!(
            "{fault}@{}",
            FAULTY.map(|frame| frame.to_string()).join(",")
        ),
    };
    let output = Command::new(game)
        .args([format!("--frames={FRAMES}"), format!("--fault={planted}")])
        .args(["--present", present, "--record"])
        .arg(trace)
        .env("FRAMEWISE_STACKS", u8::from(stacks).to_string())
        .stdout(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", game.display()))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{fault}: {errors}");
    Ok(())
}

fn is_right(cause: &Cause, &(fault, kinds, names): &Expected, stacks: bool) -> bool {
    if stacks {
        let text = cause.stack_sentence.as_deref().unwrap_or_default();
        let mut guilty = (cause.stack.iter()).filter_map(|call| guilty_place(call, fault));
        return guilty.any(|place| text.contains(&place));
    }
    kinds.contains(&cause.kind.key()) && names.iter().all(|name| cause.sentence.contains(name))
}

/// As in `locks.rs:19`, if that line is marked with the fault's name.
fn guilty_place(call: &Call, fault: &str) -> Option<String> {
    let (file, line) = (Path::new(call.file.as_ref()?), call.line?);
    let source = fs::read_to_string(file).ok()?;
    let text = source.lines().nth(line.checked_sub(1)? as usize)?;
    let mut marks = text.split_once("// guilty:")?.1.split_whitespace();
    marks.find(|&name| name == fault)?;
    Some(format!("{}:{line}", file.file_name()?.display()))
}
