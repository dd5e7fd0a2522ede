//! `framewise check`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use framewise_trace::analysis::budgets::{Budgets, Check, Draft, Judgement, WorstFrame};
use framewise_trace::analysis::report::Column::{Number, Text};
use framewise_trace::analysis::report::{Report, counted};
use framewise_trace::analysis::{MetricKind, Trace, TraceFile};
use serde_json::{Value, json};

use crate::output::{Failure, Form, Outcome, create_whole, number, say, unit_key};
use crate::{explain, input};

#[derive(clap::Args)]
pub struct Args {
    /// One .fwtrace file for each run. Each must keep the budgets
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// The TOML file of budgets to hold them against
    #[arg(long, value_name = "FILE", required_unless_present = "write_budgets")]
    budgets: Option<PathBuf>,
    /// Write a new budget file that these traces pass
    #[arg(long, value_name = "FILE", conflicts_with_all = ["budgets", "form"])]
    write_budgets: Option<PathBuf>,
    /// With --write-budgets: how far above the traces to set the limits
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
    frames: input::Frames,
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

fn survey(args: &Args, trace: &Path) -> Result<Trace, Failure> {
    input::read(trace, &args.frames.selection(), TraceFile::survey)
}

fn judge(args: &Args, path: &Path) -> Result<Outcome, Failure> {
    let file = File::open(path).map_err(|error| Failure::about(path, error))?;
    let budgets = Budgets::read(file).map_err(|error| Failure::about(path, error))?;
    let check = |trace: &PathBuf| {
        let checked = budgets.check(&survey(args, trace)?);
        checked.map_err(|error| match error.line() {
            None => Failure::about(trace, error),
            Some(_) if args.traces.len() == 1 => Failure::about(path, error),
            Some(_) => Failure::about(path, format!("{error}, in {}", trace.display())),
        })
    };
    let checks = args
        .traces
        .iter()
        .map(|trace| Ok((&**trace, check(trace)?)));
    let checks: Vec<_> = checks.collect::<Result<_, Failure>>()?;
    args.form.print(|| as_json(&checks), || report(&checks))?;
    Ok(if checks.iter().all(|(_, check)| check.passed()) {
        Outcome::Fine
    } else {
        Outcome::Worse
    })
}

/// Of several runs, only those that failed are shown in full.
fn report(checks: &[(&Path, Check)]) -> Report {
    if let [(_, only)] = checks {
        return only.report();
    }
    let failed: Vec<_> = checks.iter().filter(|run| !run.1.passed()).collect();
    let (mut report, runs) = (Report::default(), counted(checks.len(), "run"));
    report.heading(match failed.len() {
        0 => format!("Passed: all {runs} kept the budgets"),
        count => format!("Failed: {count} of {runs} broke a budget"),
    });
    report.table(
        [
            Text("result"),
            Text("trace"),
            Number("frames"),
            Number("cut"),
            Number("excused"),
        ],
        checks.iter().map(|(trace, check)| {
            [
                if check.passed() { "ok" } else { "BROKEN" }.to_owned(),
                trace.display().to_string(),
                check.frames.to_string(),
                check.cut_frames.to_string(),
                check.excused_frames.to_string(),
            ]
        }),
    );
    for (trace, check) in failed {
        report.lines([format!("In {}:", trace.display())]);
        report.append(check.report());
    }
    report
}

fn as_json(checks: &[(&Path, Check)]) -> Value {
    let judgements = |holds: bool| -> Value {
        let all = checks.iter().flat_map(|(trace, check)| {
            let chosen = check
                .judgements
                .iter()
                .filter(move |one| one.holds == holds);
            chosen.map(|judgement| judgement_json(trace, judgement))
        });
        all.collect()
    };
    let total = |count: fn(&Check) -> usize| checks.iter().map(|run| count(&run.1)).sum::<usize>();
    json!({
        "passed": checks.iter().all(|(_, check)| check.passed()),
        "violations": judgements(false),
        "kept": judgements(true),
        "frames": total(|check| check.frames),
        "cut_frames": total(|check| check.cut_frames),
        "excused_frames": total(|check| check.excused_frames),
    })
}

fn judgement_json(trace: &Path, judgement: &Judgement) -> Value {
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
        "trace": trace.display().to_string(),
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
    let mut draft = Draft::new(args.warmup_frames, args.headroom);
    for trace in &args.traces {
        let added = draft.add(&survey(args, trace)?);
        added.map_err(|error| Failure::about(trace, error))?;
    }
    let text = draft.text().map_err(|error| Failure(error.to_string()))?;
    create_whole(path, |file| Ok(file.write_all(text.as_bytes())))?;
    say("note", &format!("wrote {}", path.display()));
    Ok(Outcome::Fine)
}
