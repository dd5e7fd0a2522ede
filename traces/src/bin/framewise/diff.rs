//! `framewise diff`.

use std::path::PathBuf;

use framewise_trace::analysis::TraceFile;
use framewise_trace::analysis::diff::{Change, Diff, Hitches, Options, Run, Verdict};
use serde_json::{Value, json};

use crate::output::{Failure, Form, Outcome, number, unit_key};
use crate::{explain, input};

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
    /// Compare a job or timer under its new name, where its source line changed too
    #[arg(long, value_name = "OLD=NEW", allow_hyphen_values = true)]
    rename: Vec<String>,
    /// Also list what did not change
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    frames: input::Frames,
    #[command(flatten)]
    form: Form,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let mut options = Options::default();
    options.threshold = args.threshold.unwrap_or(options.threshold);
    (options.warmup_frames, options.phase) = (args.warmup_frames, args.phase);
    options.renames = args.rename.iter().flat_map(|text| pairs(text)).collect();
    let measure = |path: &PathBuf| {
        let trace = input::read(path, &args.frames.selection(), TraceFile::survey)?;
        Run::of(&trace, &options).map_err(|error| Failure::about(path, error))
    };
    let runs = |paths: &[PathBuf]| paths.iter().map(measure).collect::<Result<Vec<_>, _>>();
    let diff = Diff::between(&runs(&args.base)?, &runs(&args.new)?, &options);
    let is_unused = |text: &&String| !pairs(text).any(|pair| diff.renamed.contains(&pair));
    if let Some(text) = args.rename.iter().find(is_unused) {
        return Err(Failure(format!(
            "--rename {text} matches nothing: give OLD=NEW, with a job or timer of the base runs \
             and one of the new runs, each only once"
        )));
    }

    let with = |verdict| -> Value {
        diff.changes
            .iter()
            .filter(|change| change.verdict == verdict)
            .map(as_json)
            .collect()
    };
    let renamed = |(old, new): &(String, String)| json!({ "old": old, "new": new });
    let json = || {
        json!({
            "regressions": with(Verdict::Regression),
            "improvements": with(Verdict::Improvement),
            "changed": with(Verdict::Changed),
            "inconclusive": with(Verdict::Inconclusive),
            "same": with(Verdict::Same),
            "appeared": diff.appeared,
            "vanished": diff.vanished,
            "renamed": diff.renamed.iter().map(renamed).collect::<Value>(),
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

/// Each way to read `OLD=NEW`, since a name may hold an equals sign.
fn pairs(text: &str) -> impl Iterator<Item = (String, String)> {
    let pair = |(at, _)| (text[..at].to_owned(), text[at + 1..].to_owned());
    text.match_indices('=').map(pair)
}

fn as_json(change: &Change) -> Value {
    let cause = change.hitches.as_ref().and_then(|all| all.cause.as_ref());
    let hitches =
        |all: &Hitches| json!({ "base": all.base, "new": all.new, "worst_frame": all.worst_frame });
    json!({
        "metric": change.measure.kind.key(),
        "job": change.measure.job().or(cause.and_then(|cause| cause.job.as_deref())),
        "name": change.measure.subject,
        "statistic": change.measure.statistic.key(),
        "unit": unit_key(change.unit),
        "base": number(change.base, change.unit),
        "new": number(change.new, change.unit),
        "change": change.change,
        "interval": [change.interval.start(), change.interval.end()],
        "hitches": change.hitches.as_ref().map(hitches),
        "cause": cause.map(explain::cause_json),
    })
}
