//! `framewise whatif`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use framewise_trace::analysis::replay::{FrameTimes, MOST_WORKERS, Prediction, Replay, Scenario};
use framewise_trace::analysis::report::Column::{Number, Text};
use framewise_trace::analysis::report::{Report, counted};
use framewise_trace::analysis::{Selection, Trace};
use framewise_trace::format::Nanos;
use serde_json::{Value, json};

use crate::input;
use crate::output::{Failure, Form, Outcome, time};

/// Of a longer run, this many evenly spaced stretches of this many frames are replayed.
const STRETCHES: usize = 8;
const STRETCH: usize = 250;

const CORES: [u32; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];
/// More cores have stopped helping when the frame time is within this of the least.
const CLOSE_ENOUGH: f64 = 1.05;
/// How many of the longest jobs are tried at half their time, and listed in an error.
const MOST_JOBS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file
    trace: PathBuf,
    /// This many workers. With the frame thread, they need N + 1 cores
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(MOST_WORKERS)))]
    workers: Option<u32>,
    /// The job takes FACTOR times as long, with its loops and joins: physics=0.5 halves it
    #[arg(long, value_name = "JOB=FACTOR", value_parser = scaling)]
    scale: Vec<(String, f64)>,
    /// The job becomes a loop that all seats can share
    #[arg(long, value_name = "JOB")]
    split: Vec<String>,
    #[command(flatten)]
    frames: input::Frames,
    #[command(flatten)]
    form: Form,
}

fn scaling(text: &str) -> Result<(String, f64), String> {
    let parts = text.rsplit_once('=');
    match parts.map(|(job, factor)| (job, factor.trim().parse())) {
        Some((job, Ok(factor @ 0.0..=1000.0))) => Ok((job.trim().to_owned(), factor)),
        _ => Err("expected a job and a factor from 0 to 1000, such as physics=0.5".to_owned()),
    }
}

/// Replays of some stretches of one run.
struct Sample<'t>(Vec<Replay<'t>>);

impl Sample<'_> {
    fn run(&self, scenario: &Scenario) -> Prediction {
        let mut all = Prediction::default();
        (self.0.iter()).for_each(|replay| all.append(replay.run(scenario)));
        all
    }

    /// The longest of each stretch first.
    fn jobs(&self) -> Vec<&str> {
        let ranked = (self.0.iter()).flat_map(|replay| replay.jobs().into_iter().enumerate());
        let (ranked, mut seen) = (BTreeSet::from_iter(ranked), BTreeSet::new());
        let names = ranked.into_iter().map(|(_, (name, _))| name);
        names.filter(|&name| seen.insert(name)).collect()
    }
}

/// What is printed when nothing is asked.
struct Survey<'a> {
    cores: Vec<(u32, Prediction)>,
    enough_cores: u32,
    /// What halving each saves of the median and of the 99th percentile, and the late frames left.
    jobs: Vec<(&'a str, Nanos, Nanos, usize)>,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let (traces, selected) = read(&args)?;
    let (mut replays, mut errors) = (Vec::new(), Vec::new());
    for trace in &traces {
        match Replay::new(trace) {
            Ok(replay) => replays.push(replay),
            Err(error) => errors.push(error),
        }
    }
    if replays.is_empty() {
        return Err(Failure::about(&args.trace, errors[0]));
    }
    let sample = Sample(replays);
    let (jobs, recorded_workers) = (sample.jobs(), traces[0].header().settings.workers);
    let mut asked = args.scale.iter().map(|scale| &scale.0).chain(&args.split);
    if let Some(job) = asked.find(|job| !jobs.contains(&job.as_str())) {
        let longest = jobs[..jobs.len().min(MOST_JOBS)].join("\", \"");
        let problem = format!("no job is called \"{job}\". The longest are \"{longest}\"");
        return Err(Failure::about(&args.trace, problem));
    }

    let workers = args.workers.unwrap_or(recorded_workers);
    let mut scenario = Scenario::default().workers(workers);
    scenario = (args.scale.iter()).fold(scenario, |s, (job, factor)| s.scale(job, *factor));
    scenario = args.split.iter().fold(scenario, Scenario::split);
    let unchanged = sample.run(&Scenario::default());
    let is_asked = args.workers.is_some() || !args.scale.is_empty() || !args.split.is_empty();
    let (changed, survey) = match is_asked {
        true => (sample.run(&scenario), None),
        false => (unchanged.clone(), Some(survey(&sample, &jobs, &unchanged))),
    };
    let notes = notes(&unchanged, &changed, selected);

    let as_json = || {
        let mut value = json!({
            "frames": changed.frames.len(),
            "workers": workers,
            "recorded_workers": recorded_workers,
            "recorded": times_json(changed.recorded()),
            "replayed": times_json(unchanged.predicted()),
            "predicted": prediction_json(&changed),
            "notes": notes,
        });
        survey.iter().for_each(|survey| survey.add_to(&mut value));
        value
    };
    let report = || {
        let mut report = Report::default();
        report.heading(format!(
            "{}, recorded with {}",
            counted(changed.frames.len(), "frame"),
            counted(recorded_workers as usize, "worker")
        ));
        let first = [
            row("recorded", changed.recorded(), None),
            prediction_row("replayed as it was", &unchanged),
        ];
        let asked = is_asked.then(|| prediction_row("predicted", &changed));
        times_table(&mut report, "frame time", first.into_iter().chain(asked));
        survey.iter().for_each(|survey| survey.report(&mut report));
        report.lines(notes.iter().cloned());
        report
    };
    args.form.print(as_json, report)?;
    Ok(Outcome::Fine)
}

/// Returns at least one trace, and how many frames were selected.
fn read(args: &Args) -> Result<(Vec<Trace>, usize), Failure> {
    let (file, selection) = (input::open(&args.trace)?, args.frames.selection());
    let failed = |error| Failure::about(&args.trace, error);
    let outline = file.frames(&selection).map_err(failed)?;
    let frames = outline.frames();
    let stretch = |at: usize| {
        let first = at * (frames.len() - STRETCH) / (STRETCHES - 1);
        Selection::frames(frames[first].number..=frames[first + STRETCH - 1].number)
    };
    let selections = match frames.len() {
        0 => return Err(input::no_frame(&args.trace, &file, &selection)),
        count if count <= STRETCHES * STRETCH => vec![selection],
        _ => (0..STRETCHES).map(stretch).collect(),
    };
    input::warn_of_flaws(&args.trace, &outline);
    let traces = selections.iter().map(|selection| file.details(selection));
    let traces = traces.collect::<Result<_, _>>().map_err(failed)?;
    Ok((traces, frames.len()))
}

fn survey<'a>(sample: &Sample<'_>, jobs: &[&'a str], unchanged: &Prediction) -> Survey<'a> {
    let on = |cores: u32| (cores, sample.run(&Scenario::default().workers(cores - 1)));
    let cores = Vec::from(CORES.map(on));
    let busy =
        |(_, prediction): &(u32, Prediction)| prediction.predicted_without_slack().p50 as f64;
    let least = cores.iter().map(busy).fold(f64::MAX, f64::min);
    let enough = cores.iter().find(|row| busy(row) <= least * CLOSE_ENOUGH);

    let before = unchanged.predicted_without_slack();
    let halve = |&job: &&'a str| {
        let after = sample.run(&Scenario::default().scale(job, 0.5));
        let after = after.predicted_without_slack();
        let (p50, p99) = (
            before.p50.saturating_sub(after.p50),
            before.p99.saturating_sub(after.p99),
        );
        (job, p50, p99, after.late_frames)
    };
    let mut jobs = Vec::from_iter(jobs.iter().take(MOST_JOBS).map(halve));
    jobs.sort_by_key(|&(_, p50, p99, _)| std::cmp::Reverse((p50, p99)));
    Survey {
        enough_cores: enough.map_or(1, |row| row.0),
        cores,
        jobs,
    }
}

impl Survey<'_> {
    fn add_to(&self, value: &mut Value) {
        let on_cores = |(cores, prediction): &(u32, Prediction)| {
            let mut value = prediction_json(prediction);
            value["cores"] = json!(cores);
            value
        };
        let halved = |(job, p50, p99, late): &(&str, Nanos, Nanos, usize)| json!({ "job": job, "saves_p50": p50, "saves_p99": p99, "late_frames": late });
        value["cores"] = self.cores.iter().map(on_cores).collect();
        value["enough_cores"] = json!(self.enough_cores);
        value["jobs"] = self.jobs.iter().map(halved).collect();
    }

    fn report(&self, report: &mut Report) {
        let row = |(cores, prediction): &(u32, Prediction)| {
            prediction_row(&cores.to_string(), prediction)
        };
        times_table(report, "cores", self.cores.iter().map(row));
        let enough = counted(self.enough_cores as usize, "core");
        report.lines([format!(
            "More than {enough} would gain the median frame under 5%."
        )]);
        report.table(
            [
                Text("if halved"),
                Number("saves of p50"),
                Number("of p99"),
                Number("late"),
            ],
            (self.jobs.iter()).map(|&(job, p50, p99, late)| {
                [job.to_owned(), time(p50), time(p99), late.to_string()]
            }),
        );
    }
}

fn notes(unchanged: &Prediction, changed: &Prediction, selected: usize) -> Vec<String> {
    let (recorded, replayed) = (unchanged.recorded().p50, unchanged.predicted().p50);
    let is_unlike = recorded.abs_diff(replayed) > recorded / 10;
    let notes = [
        (
            changed.frames.len() < selected,
            format!(
                "Of the {selected} frames, {} were replayed. Cut frames are left out, and a long run is sampled.",
                changed.frames.len()
            ),
        ),
        (
            is_unlike,
            "The replay's median frame is more than 10% from the recorded one. If the machine was crowded, that is the \
             preemption that a replay leaves out; if not, trust the prediction no further than that."
                .to_owned(),
        ),
        (
            changed.broken_waits > 0,
            format!(
                "The trace does not show what ended {}, so the prediction is too hopeful.",
                counted(changed.broken_waits, "wait")
            ),
        ),
    ];
    let notes = notes.into_iter();
    (notes.filter_map(|(holds, note)| holds.then_some(note))).collect()
}

fn times_table(report: &mut Report, title: &'static str, rows: impl Iterator<Item = [String; 6]>) {
    let rows = Vec::from_iter(rows);
    let [title, p50, p95, p99, late] = [
        Text(title),
        Number("p50"),
        Number("p95"),
        Number("p99"),
        Number("late"),
    ];
    if rows.iter().any(|row| !row[5].is_empty()) {
        return report.table([title, p50, p95, p99, late, Number("p50 less vsync")], rows);
    }
    let rows = rows.into_iter().map(|[a, b, c, d, e, _]| [a, b, c, d, e]);
    report.table([title, p50, p95, p99, late], rows);
}

fn row(title: &str, times: FrameTimes, without_slack: Option<Nanos>) -> [String; 6] {
    [
        title.to_owned(),
        time(times.p50),
        time(times.p95),
        time(times.p99),
        times.late_frames.to_string(),
        without_slack.map(time).unwrap_or_default(),
    ]
}

fn prediction_row(title: &str, prediction: &Prediction) -> [String; 6] {
    let (times, busy) = (prediction.predicted(), prediction.predicted_without_slack());
    row(title, times, (busy != times).then_some(busy.p50))
}

fn times_json(times: FrameTimes) -> Value {
    json!({ "p50": times.p50, "p95": times.p95, "p99": times.p99, "late_frames": times.late_frames })
}

fn prediction_json(prediction: &Prediction) -> Value {
    let mut value = times_json(prediction.predicted());
    value["p50_without_vsync"] = json!(prediction.predicted_without_slack().p50);
    value
}
