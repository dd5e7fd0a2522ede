//! `framewise explain`.

use std::path::PathBuf;

use framewise_trace::analysis::report::Column::{Number, Text};
use framewise_trace::analysis::report::Report;
use framewise_trace::analysis::{Between, Cause, Explanation, Part, Segment, Selection, Trace};
use serde_json::{Map, Value, json};

use crate::output::{Failure, Form, Outcome, time};
use crate::{input, logs};

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file
    trace: PathBuf,
    /// The frame's number [default: the worst frame]
    #[arg(long, value_name = "N", conflicts_with = "frames")]
    frame: Option<u64>,
    /// Also list the critical path, step by step
    #[arg(long)]
    path: bool,
    #[command(flatten)]
    frames: input::Frames,
    #[command(flatten)]
    form: Form,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let selection = match args.frame {
        Some(number) => Selection::frames(number..=number),
        None => args.frames.selection(),
    };
    let file = input::open(&args.trace)?;
    let (trace, frame) = (file.around(&selection))
        .map_err(|error| Failure::about(&args.trace, error))?
        .ok_or_else(|| input::no_frame(&args.trace, &file, &selection))?;
    input::warn_of_flaws(&args.trace, &trace);
    let explanation = trace.explain(&frame);
    args.form.print(
        || as_json(&trace, &explanation, args.path),
        || report(&trace, &explanation, args.path),
    )?;
    Ok(Outcome::Fine)
}

fn report(trace: &Trace, explanation: &Explanation, with_path: bool) -> Report {
    let mut report = Report::default();
    report.heading(&explanation.headline);
    for cause in &explanation.causes {
        let title = format!("+{}  {}", time(cause.time), cause.kind);
        report.lines([
            title,
            format!("  {}", cause.sentence),
            format!("  {}", cause.remedy),
        ]);
    }
    report.lines(
        explanation
            .stalls
            .iter()
            .map(|stall| stall.sentence.clone()),
    );
    report.lines(
        explanation
            .path_sentence()
            .into_iter()
            .chain(explanation.cores_sentence())
            .chain(explanation.between_sentence.clone()),
    );
    let step = |segment: &Segment| {
        let (thread, name) = place(trace, segment);
        let span = &segment.span.time;
        let [thread, name] = [thread, name].map(|text| text.unwrap_or_default().to_owned());
        let at = span.start.saturating_sub(explanation.frame.start);
        [
            time(at),
            time(span.end - span.start),
            segment.part.label().to_owned(),
            thread,
            name,
        ]
    };
    let columns = [
        Number("at"),
        Number("for"),
        Text("part"),
        Text("thread"),
        Text("in"),
    ];
    report.table(
        columns,
        explanation.path.iter().filter(|_| with_path).map(step),
    );
    report.lines(explanation.notes.iter().cloned());
    report.lines(explanation.logs.iter().map(|log| logs::line(trace, log)));
    report
}

/// The names of a step's thread, and of its job or wait.
fn place<'t>(trace: &'t Trace, segment: &Segment) -> (Option<&'t str>, Option<&'t str>) {
    let entry = segment.span.entry.and_then(|id| trace.entry(id));
    (
        trace.lane(segment.span.thread).map(|lane| lane.name()),
        entry.map(|entry| entry.name()),
    )
}

fn part_key(part: Part) -> String {
    part.label().replace(' ', "_")
}

fn as_json(trace: &Trace, explanation: &Explanation, with_path: bool) -> Value {
    let frame = &explanation.frame;
    let cause = |cause: &Cause| {
        let (mut value, site) = (
            cause_json(cause),
            cause.site.and_then(|site| trace.site(site)),
        );
        value["file"] = json!(site.map(|site| &site.file));
        value["line"] = json!(site.map(|site| site.line));
        value
    };
    let between = |part: &Between| json!({ "name": trace.name(part.site), "wait": part.wait, "ns": part.time });
    let parts = Part::ALL
        .iter()
        .map(|&part| (part_key(part), json!(explanation.time_in(part))));
    let mut value = json!({
        "frame": frame.number,
        "duration_ns": frame.duration(),
        "interval_ns": frame.interval,
        "overrun_ns": frame.overrun,
        "between_ns": frame.time_between(),
        "between": explanation.between.iter().map(between).collect::<Value>(),
        "budget_ns": frame.budget,
        "ordinary_ns": explanation.ordinary,
        "late": frame.late,
        "cut": frame.cut,
        "open": frame.open,
        "causes": explanation.causes.iter().map(cause).collect::<Value>(),
        "parts_ns": parts.collect::<Map<_, _>>(),
        "work_ns": explanation.work,
        "span_ns": explanation.span,
        "stalls": explanation.stalls.iter().map(|stall| stall.sentence.as_str()).collect::<Value>(),
        "notes": explanation.notes,
        "logs": explanation.logs.iter().map(|log| logs::as_json(trace, log)).collect::<Value>(),
    });
    if with_path {
        let step = |segment: &Segment| {
            let ((thread, name), span) = (place(trace, segment), &segment.span.time);
            json!({
                "start_ns": span.start,
                "ns": span.end - span.start,
                "part": part_key(segment.part),
                "thread": thread,
                "name": name,
            })
        };
        value["path"] = explanation.path.iter().map(step).collect();
    }
    value
}

pub fn cause_json(cause: &Cause) -> Value {
    json!({
        "kind": cause.kind.key(),
        "job": cause.job,
        "ns": cause.time,
        "text": cause.sentence,
        "remedy": cause.remedy,
    })
}
