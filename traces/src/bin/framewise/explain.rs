//! `framewise explain`.

use std::path::PathBuf;

use framewise_trace::analysis::report::Column::{Number, Text};
use framewise_trace::analysis::report::Report;
use framewise_trace::analysis::{
    Between, Call, Cause, Explanation, FrameInfo, Part, Segment, Selection, Trace,
};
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
    /// The recorded build's unstripped binary, debug file or PDB, or a folder of those, for the
    /// lines in its stacks [default: the files that the game was loaded from]
    #[arg(long, value_name = "PATH")]
    symbols: Vec<PathBuf>,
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
    let (mut trace, frame) = (file.around(&selection))
        .map_err(|error| Failure::about(&args.trace, error))?
        .ok_or_else(|| input::no_frame(&args.trace, &file, &selection))?;
    input::warn_of_flaws(&args.trace, &trace);
    for path in &args.symbols {
        (trace.use_symbols(path)).map_err(|error| Failure(error.to_string()))?;
    }
    let mut explanation = trace.explain(&frame);
    if args.frame.is_none() && !trace.holes().is_empty() {
        let all = (file.frames(&selection)).map_err(|error| Failure::about(&args.trace, error))?;
        explanation.notes.extend(worse_but_cut(&all, &frame));
    }
    args.form.print(
        || as_json(&trace, &explanation, args.path),
        || report(&trace, &explanation, args.path),
    )?;
    Ok(Outcome::Fine)
}

/// The frame chosen is the worst that can be explained, which need not be the worst.
fn worse_but_cut(trace: &Trace, chosen: &FrameInfo) -> Option<String> {
    let cut = trace
        .frames()
        .iter()
        .filter(|frame| frame.cut && frame.late);
    let worst = cut.max_by_key(|frame| frame.severity())?;
    (worst.severity() > chosen.severity()).then(|| {
        format!(
            "Frame {} was worse, at {}, but some of its events were lost, so it cannot be explained. Raise `ring_events`, save sooner, or use the flight recorder.",
            worst.number, time(worst.felt()),
        )
    })
}

/// The path's rows. Neighbours that are each under a hundredth of it share one.
fn path_rows(trace: &Trace, explanation: &Explanation) -> Vec<[String; 5]> {
    let length = |segment: &Segment| segment.span.time.end - segment.span.time.start;
    let least = explanation.path.iter().map(length).sum::<u64>() / 100;
    let row = |steps: &[Segment]| {
        let at = steps[0]
            .span
            .time
            .start
            .saturating_sub(explanation.frame.start);
        let [part, thread, name] = match steps {
            [step] => {
                let (thread, name) = place(trace, step);
                [Some(step.part.label()), thread, name].map(|text| text.unwrap_or_default().into())
            }
            _ => [
                format!("{} short steps", steps.len()),
                String::new(),
                String::new(),
            ],
        };
        [
            time(at),
            time(steps.iter().map(length).sum()),
            part,
            thread,
            name,
        ]
    };
    let both_short = |a: &Segment, b: &Segment| length(a).max(length(b)) < least;
    explanation.path.chunk_by(both_short).map(row).collect()
}

fn report(trace: &Trace, explanation: &Explanation, with_path: bool) -> Report {
    let mut report = Report::default();
    report.heading(&explanation.headline);
    let mut gain = explanation.gain.as_ref().map(|gain| &*gain.sentence);
    for cause in &explanation.causes {
        let title = format!("+{}  {}", time(cause.time), cause.kind);
        report.lines(
            [title].into_iter().chain(
                cause
                    .lines()
                    .chain(gain.take())
                    .map(|line| format!("  {line}")),
            ),
        );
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
    let columns = [
        Number("at"),
        Number("for"),
        Text("part"),
        Text("thread"),
        Text("in"),
    ];
    report.table(
        columns,
        if with_path {
            path_rows(trace, explanation)
        } else {
            Default::default()
        },
    );
    report.lines(explanation.notes.iter().cloned());
    let lines = explanation
        .chief_logs()
        .into_iter()
        .map(|log| logs::line(trace, log));
    report.lines(lines.chain(explanation.more_logs_sentence()));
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
    if let Some(gain) = &explanation.gain {
        value["gain"] =
            json!({ "without_ns": gain.without, "split_ns": gain.split, "text": gain.sentence });
    }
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
    let mut value = json!({
        "kind": cause.kind.key(),
        "job": cause.job,
        "ns": cause.time,
        "text": cause.sentence,
        "remedy": cause.remedy,
    });
    let is_known = |fact: &Value| ![Value::Null, json!(false), json!([])].contains(fact);
    if let Value::Object(facts) = json!(cause.evidence) {
        for (key, fact) in facts.into_iter().filter(|(_, fact)| is_known(fact)) {
            value[key] = fact;
        }
    }
    if let Some(sentence) = &cause.stack_sentence {
        value["text"] = json!(format!("{} {sentence}", cause.sentence));
        value["stack"] = cause.stack.iter().map(call_json).collect();
    }
    value
}

fn call_json(call: &Call) -> Value {
    json!({
        "function": call.function,
        "file": call.file,
        "line": call.line,
        "module": call.module,
        "offset": call.offset,
        "own": call.own,
    })
}
