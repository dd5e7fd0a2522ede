//! `framewise check`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use framewise_trace::analysis::MetricKind;
use framewise_trace::analysis::budgets::{self, Budgets, Judgement, WorstFrame};
use serde_json::{Value, json};

use crate::output::{Failure, Form, Outcome, number, say, unit_key};
use crate::{explain, input};

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file
    trace: PathBuf,
    /// The TOML file of budgets to hold it against
    #[arg(long, value_name = "FILE", required_unless_present = "write_budgets")]
    budgets: Option<PathBuf>,
    /// Write a new budget file that this trace passes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["budgets", "form"])]
    write_budgets: Option<PathBuf>,
    /// With --write-budgets: how far above this trace to set the limits
    #[arg(long, value_name = "PERCENT", value_parser = input::percentage, default_value = "50%", conflicts_with = "budgets")]
    headroom: f64,
    /// With --write-budgets: leave out the first N frames of a run
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        conflicts_with = "budgets"
    )]
    warmup_frames: u32,
    #[command(flatten)]
    form: Form,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    match (&args.budgets, &args.write_budgets) {
        (Some(path), _) => judge(&args, path),
        (None, Some(path)) => write_first(&args, path),
        (None, None) => unreachable!("the parser requires one of them"),
    }
}

fn judge(args: &Args, path: &Path) -> Result<Outcome, Failure> {
    let file = File::open(path).map_err(|error| Failure::about(path, error))?;
    let budgets = Budgets::read(file).map_err(|error| Failure::about(path, error))?;
    let check = budgets.check(&input::open(&args.trace)?).map_err(|error| {
        Failure::about(
            if error.line().is_some() {
                path
            } else {
                &args.trace
            },
            error,
        )
    })?;
    let json = || {
        let kept = check.judgements.iter().filter(|judgement| judgement.holds);
        json!({
            "passed": check.passed(),
            "violations": check.violations().map(as_json).collect::<Value>(),
            "kept": kept.map(as_json).collect::<Value>(),
            "frames": check.frames,
            "cut_frames": check.cut_frames,
        })
    };
    args.form.print(json, || check.report())?;
    Ok(if check.passed() {
        Outcome::Fine
    } else {
        Outcome::Worse
    })
}

fn as_json(judgement: &Judgement) -> Value {
    let is_job =
        MetricKind::from_key(judgement.metric).and_then(MetricKind::subject) == Some("job");
    let worst = |worst: &WorstFrame| {
        json!({
            "frame": worst.frame.number,
            "value": number(worst.value, worst.unit),
            "cause": worst.cause.as_ref().map(explain::cause_json),
        })
    };
    json!({
        "metric": judgement.metric,
        "job": judgement.subject.as_ref().filter(|_| is_job),
        "name": judgement.subject,
        "phase": judgement.phase,
        "line": judgement.line,
        "statistic": judgement.bound.key(),
        "unit": unit_key(judgement.unit),
        "limit": number(judgement.limit, judgement.unit),
        "actual": number(judgement.actual, judgement.unit),
        "frames_past": judgement.frames_past,
        "frames": judgement.worst.iter().map(|worst| worst.frame.number).collect::<Value>(),
        "worst": judgement.worst.iter().map(worst).collect::<Value>(),
    })
}

fn write_first(args: &Args, path: &Path) -> Result<Outcome, Failure> {
    let text = budgets::draft(
        &input::open(&args.trace)?,
        args.warmup_frames,
        args.headroom,
    )
    .map_err(|error| Failure::about(&args.trace, error))?;
    create_whole(path, &text).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Failure::about(path, "it exists already: remove it, or give another name")
        }
        _ => Failure::about(path, format!("cannot write it: {error}")),
    })?;
    say("note", &format!("wrote {}", path.display()));
    Ok(Outcome::Fine)
}

/// Never replaces budgets that someone has tuned, and never leaves half a file, which would pass.
fn create_whole(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    file.write_all(text.as_bytes())?;
    file.persist_noclobber(path)?;
    Ok(())
}
