//! `framewise diff`.

use std::path::PathBuf;

use framewise_trace::analysis::diff::{Change, Diff, Options, Run, Verdict};
use serde_json::{Value, json};

use crate::input;
use crate::output::{Failure, Form, Outcome, number, unit_key};

#[derive(clap::Args)]
pub struct Args {
    /// Traces of the old build, one for each run. Five are enough
    #[arg(long, value_name = "TRACE", required = true, num_args = 1..)]
    base: Vec<PathBuf>,
    /// Traces of the new build
    #[arg(long, value_name = "TRACE", required = true, num_args = 1..)]
    new: Vec<PathBuf>,
    /// The smallest change to report [default: 5%]
    #[arg(long, value_name = "PERCENT", value_parser = input::percentage)]
    threshold: Option<f64>,
    /// Leave out the first N frames of each run
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup_frames: u32,
    /// Compare only the frames of this phase
    #[arg(long, value_name = "NAME")]
    phase: Option<String>,
    /// Also list what did not change
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    form: Form,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let mut options = Options::default();
    options.threshold = args.threshold.unwrap_or(options.threshold);
    (options.warmup_frames, options.phase) = (args.warmup_frames, args.phase);
    let measure = |path: &PathBuf| {
        Run::of(&input::open(path)?, &options).map_err(|error| Failure::about(path, error))
    };
    let runs = |paths: &[PathBuf]| paths.iter().map(measure).collect::<Result<Vec<_>, _>>();
    let diff = Diff::between(&runs(&args.base)?, &runs(&args.new)?, &options);

    let with = |verdict| -> Value {
        diff.changes
            .iter()
            .filter(|change| change.verdict == verdict)
            .map(as_json)
            .collect()
    };
    let json = || {
        json!({
            "regressions": with(Verdict::Regression),
            "improvements": with(Verdict::Improvement),
            "changed": with(Verdict::Changed),
            "same": with(Verdict::Same),
            "appeared": diff.appeared,
            "vanished": diff.vanished,
            "warnings": diff.warnings,
            "base_runs": diff.base_runs,
            "new_runs": diff.new_runs,
        })
    };
    args.form.print(json, || diff.report(args.all))?;
    Ok(if diff.regressions().next().is_some() {
        Outcome::Worse
    } else {
        Outcome::Fine
    })
}

fn as_json(change: &Change) -> Value {
    json!({
        "metric": change.measure.kind.key(),
        "job": change.measure.job(),
        "name": change.measure.subject,
        "statistic": change.measure.statistic.key(),
        "unit": unit_key(change.unit),
        "base": number(change.base, change.unit),
        "new": number(change.new, change.unit),
        "change": change.change,
        "interval": [change.interval.start(), change.interval.end()],
    })
}
