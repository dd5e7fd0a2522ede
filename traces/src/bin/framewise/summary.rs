//! `framewise summary`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use framewise_trace::analysis::report::Column::{Number, Text};
use framewise_trace::analysis::report::{Report, counted, quantity};
use framewise_trace::analysis::{
    Finding, FrameRate, JobStats, Metric, MetricKind, Stats, Summary, Trace, TraceFile, Trend,
};
use framewise_trace::format::{Gap, Nanos, Priority, Unit};
use serde_json::{Value, json};

use crate::ending::Ending;
use crate::output::{Failure, Form, Outcome, number, time, unit_key};
use crate::{folder, input};

/// Without `--all`, a list shows only this many of its first rows.
const MOST_JOBS: usize = 20;
const MOST_FINDINGS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file, or a folder of them
    trace: PathBuf,
    /// List every job, metric and cause, and not only the main ones
    #[arg(long)]
    all: bool,
    /// Only the frames of this phase
    #[arg(long, value_name = "NAME")]
    phase: Option<String>,
    #[command(flatten)]
    frames: input::Frames,
    #[command(flatten)]
    form: Form,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let mut selection = args.frames.selection();
    selection.phase = args.phase;
    if args.trace.is_dir() {
        return folder::run(&args.trace, &selection, args.all, args.form);
    }
    let trace = input::read(&args.trace, &selection, TraceFile::survey)?;
    let summary = trace.summary();
    let ending = Ending::of(&args.trace, &trace);
    args.form.print(
        || {
            let mut json = as_json(&trace, &summary);
            json["ending"] = json!(ending.as_ref().map(Ending::as_json));
            json
        },
        || {
            let mut first = ending.as_ref().map(Ending::report).unwrap_or_default();
            first.append(report(&trace, &summary, args.all));
            first
        },
    )?;
    Ok(Outcome::Fine)
}

fn report(trace: &Trace, summary: &Summary, all: bool) -> Report {
    let most = |count| if all { usize::MAX } else { count };
    let mut report = Report::default();
    let (frames, length) = (counted(summary.frames, "frame"), time(length(trace)));
    report.heading(format!(
        "{frames} in {length}, {} late",
        summary.late_frames
    ));
    let outside = work_outside_frames(summary);
    report.lines(outside.map(|(text, remedy)| format!("Warning: {text} {remedy}")));
    report.lines(facts(trace, summary));

    let mut metrics: Vec<_> = trace.metrics().all().iter().collect();
    let leading = [MetricKind::FrameTime, MetricKind::FrameInterval];
    metrics.sort_by_key(|metric| !leading.contains(&metric.kind()));
    let metrics = metrics
        .into_iter()
        .filter_map(|metric| Some((metric, metric.stats()?)));
    let is_main = |(metric, stats): &(&Metric, Stats)| {
        metric.kind().subject() != Some("job") && (stats.min, stats.max) != (0.0, 0.0)
    };
    report.table(
        [
            Text("each frame"),
            Number("mean"),
            Number("p50"),
            Number("p95"),
            Number("p99"),
            Number("max"),
        ],
        metrics
            .filter(|metric| all || is_main(metric))
            .map(|(metric, stats)| {
                let cell = |value| quantity(value, metric.unit());
                [
                    metric.to_string(),
                    cell(stats.mean),
                    cell(stats.p50),
                    cell(stats.p95),
                    cell(stats.p99),
                    cell(stats.max),
                ]
            }),
    );
    report.table(
        [
            Text("job"),
            Text("tier"),
            Number("runs"),
            Number("mean run"),
            Number("longest run"),
            Number("items"),
            Number("total"),
            Number("mean a frame"),
            Number("worst frame"),
            Number("longest item"),
        ],
        trace
            .jobs()
            .iter()
            .take(most(MOST_JOBS))
            .map(|job| job_row(trace, job)),
    );
    report.lines(more(trace.jobs().len(), most(MOST_JOBS), "job"));

    let lists = [
        ("Late frames, by first cause", &summary.late_by_cause),
        ("Misuse in frames that were on time", &summary.warnings),
    ];
    for (title, findings) in lists
        .into_iter()
        .filter(|(_, findings)| !findings.is_empty())
    {
        report.heading(title);
        findings
            .iter()
            .take(most(MOST_FINDINGS))
            .for_each(|finding| report.lines(finding_lines(finding)));
        report.lines(more(findings.len(), most(MOST_FINDINGS), "cause"));
    }
    let unexplained = (!summary.unexplained.is_empty()).then(|| frame_list(&summary.unexplained));
    report.lines(unexplained.map(|frames| format!("Late, with no cause found: {frames}")));
    if !summary.trends.is_empty() {
        report.heading("Trends");
        for trend in summary.trends.iter().take(most(MOST_FINDINGS)) {
            report.lines([trend.sentence.clone(), format!("  {}", trend.remedy)]);
        }
        report.lines(more(summary.trends.len(), most(MOST_FINDINGS), "trend"));
    }
    report
}

/// A sentence and its remedy.
fn work_outside_frames(summary: &Summary) -> Option<(String, &'static str)> {
    let percent = 100.0 * summary.work_outside_frames?;
    Some((
        format!(
            "{percent:.0}% of the work of frame jobs is outside the frames, so their times say little."
        ),
        "Keep the `Frame` until its work is done: `let frame = jobs.begin_frame()`. \
         With `let _ =`, it ends at once.",
    ))
}

pub fn more(count: usize, shown: usize, noun: &str) -> Option<String> {
    (count > shown).then(|| {
        format!(
            "And {}, which --all lists.",
            counted(count - shown, &format!("more {noun}"))
        )
    })
}

fn length(trace: &Trace) -> Nanos {
    trace.extent().end - trace.extent().start
}

/// The wall-clock time of the trace's time zero.
fn started(trace: &Trace) -> Option<String> {
    let since_epoch = Some(trace.header().started_unix_ns).filter(|&nanos| nanos > 0)?;
    let moment = SystemTime::UNIX_EPOCH + Duration::from_nanos(since_epoch);
    Some(humantime::format_rfc3339_seconds(moment).to_string())
}

fn facts(trace: &Trace, summary: &Summary) -> Vec<String> {
    let (hardware, settings) = (&trace.header().hardware, &trace.header().settings);
    let Summary {
        items,
        steals,
        share_takes,
        lost_events,
        cut_frames,
        ..
    } = summary;
    let rate = FrameRate::of(trace.frames()).map(|rate| {
        let (mean, low) = (rate.mean, rate.one_percent_low);
        format!("Frame rate: {mean:.1} fps, with a 1% low of {low:.1} fps")
    });
    let mut lines = Vec::from_iter(rate);
    lines.push(match trace.is_imported() {
        true => "Imported, so jobs, queues and the machine are not known".to_owned(),
        false => format!(
            "Items: {items}, with {steals} stolen and {share_takes} taken as the fairness share"
        ),
    });
    if *lost_events > 0 && *cut_frames == 0 {
        lines.push(format!("Lost events: {lost_events}, which cut no frame"));
    } else if *cut_frames > 0 {
        let frames = counted(*cut_frames, "cut frame");
        lines.push(format!(
            "Lost events: {lost_events}, so the statistics leave out {frames}"
        ));
    }
    if !trace.damage().is_none() {
        lines.push(format!("Damage: {}", trace.damage()));
    }
    if !trace.damage().lost_header && !trace.is_imported() {
        let machine = [
            started(trace),
            Some(hardware.cpu.clone()),
            Some(counted(hardware.cores as usize, "core")),
        ];
        let machine: Vec<_> = machine
            .into_iter()
            .flatten()
            .filter(|fact| !fact.is_empty())
            .collect();
        lines.push(format!(
            "Recorded: {}, {} {}",
            machine.join(", "),
            hardware.os,
            hardware.arch
        ));
        lines.push(format!(
            "Scheduler: {}, {}, {}, capacity {}, frame guard {}",
            counted(settings.workers as usize, "worker"),
            counted(settings.helper_seats as usize, "helper seat"),
            counted(settings.idle_workers as usize, "idle worker"),
            settings.capacity,
            if settings.frame_guard { "on" } else { "off" },
        ));
    }
    let keys: Vec<_> = trace
        .keys()
        .iter()
        .map(|(key, value)| format!("{key} = {value}"))
        .collect();
    lines.extend((!keys.is_empty()).then(|| format!("Keys: {}", keys.join(", "))));
    lines
}

fn tier(job: &JobStats) -> &'static str {
    if job.priority == Priority::Background {
        "background"
    } else {
        "frame"
    }
}

fn job_row(trace: &Trace, job: &JobStats) -> [String; 10] {
    let each_frame = trace
        .metrics()
        .get(MetricKind::JobTime, Some(&job.name))
        .and_then(Metric::stats);
    let cell = |nanos: Option<f64>| {
        nanos
            .map(|nanos| quantity(nanos, Unit::Nanoseconds))
            .unwrap_or_default()
    };
    [
        job.name.clone(),
        tier(job).to_owned(),
        job.runs.to_string(),
        time(job.run_time / job.runs.max(1)),
        time(job.longest_run),
        job.count.to_string(),
        time(job.total),
        cell(each_frame.map(|stats| stats.mean)),
        cell(each_frame.map(|stats| stats.max)),
        cell(job.self_time.map(|stats| stats.max)),
    ]
}

fn finding_lines(finding: &Finding) -> [String; 3] {
    let (frames, worst) = (frame_list(&finding.frames), time(finding.worst));
    [
        format!("{} in {frames}, up to {worst}", finding.kind),
        format!("  {}", finding.sentence),
        format!("  {}", finding.remedy),
    ]
}

/// As in "7 frames (40, 12, 13, 90, 2, …)".
fn frame_list(numbers: &[u64]) -> String {
    const MOST_NAMED: usize = 5;
    let named = numbers.iter().take(MOST_NAMED).map(u64::to_string);
    let named: Vec<_> = named
        .chain((numbers.len() > MOST_NAMED).then(|| "…".to_owned()))
        .collect();
    format!("{} ({})", counted(numbers.len(), "frame"), named.join(", "))
}

fn as_json(trace: &Trace, summary: &Summary) -> Value {
    let job = |job: &JobStats| {
        json!({
                   "name": job.name,
                   "count": job.count,
        "runs": job.runs,
        "run_ns": { "mean": job.run_time / job.runs.max(1), "max": job.longest_run },
                   "tier": tier(job),
                   "total_ns": job.total,
                   "steals": job.steals,
                   "fairness_takes": job.share_takes,
                   "item_ns": job.self_time.map(|stats| stats_json(&stats, Unit::Nanoseconds)),
               })
    };
    let metric = |metric: &Metric| {
        let mut value = stats_json(&metric.stats()?, metric.unit());
        value["metric"] = json!(metric.kind().key());
        value["name"] = json!(metric.subject());
        value["unit"] = json!(unit_key(metric.unit()));
        Some(value)
    };
    let finding = |finding: &Finding| {
        json!({
            "kind": finding.kind.key(),
            "job": finding.job,
            "frames": finding.frames,
            "worst_ns": finding.worst,
            "total_ns": finding.time,
            "text": finding.sentence,
            "remedy": finding.remedy,
        })
    };
    let outside = work_outside_frames(summary).map(|(text, remedy)| {
        json!({
            "kind": "work-outside-frames",
            "job": null,
            "frames": [],
            "worst_ns": 0,
            "total_ns": 0,
            "text": text,
            "remedy": remedy,
        })
    });
    let rate = FrameRate::of(trace.frames());
    let known = |count| (!trace.is_imported()).then_some(count);
    json!({
        "frames": summary.frames,
        "fps": rate.map(|rate| rate.mean),
        "fps_1_percent_low": rate.map(|rate| rate.one_percent_low),
        "late_frames": summary.late_frames,
        "cut_frames": summary.cut_frames,
        "duration_ns": length(trace),
        "items": known(summary.items),
        "steals": known(summary.steals),
        "fairness_takes": known(summary.share_takes),
        "lost_events": summary.lost_events,
        "damage": damage_json(trace),
        "started": started(trace),
        "hardware": trace.header().hardware,
        "settings": trace.header().settings,
        "keys": trace.keys(),
        "jobs": trace.jobs().iter().map(job).collect::<Value>(),
        "metrics": trace.metrics().all().iter().filter_map(metric).collect::<Value>(),
        "late_by_cause": summary.late_by_cause.iter().map(finding).collect::<Value>(),
        "unexplained": summary.unexplained,
        "trends": summary.trends.iter().map(trend_json).collect::<Value>(),
        "warnings": outside.into_iter().chain(summary.warnings.iter().map(finding)).collect::<Value>(),
    })
}

fn trend_json(trend: &Trend) -> Value {
    json!({
        "job": trend.job,
        "unit": unit_key(trend.unit),
        "from": trend.from,
        "to": trend.to,
        "frames": trend.frames,
        "text": trend.sentence,
        "remedy": trend.remedy,
    })
}

fn stats_json(stats: &Stats, unit: Unit) -> Value {
    let Stats {
        min,
        mean,
        p50,
        p90,
        p95,
        p99,
        max,
        ..
    } = *stats;
    let all = [
        ("min", min),
        ("mean", mean),
        ("p50", p50),
        ("p90", p90),
        ("p95", p95),
        ("p99", p99),
        ("max", max),
    ];
    all.into_iter()
        .map(|(key, value)| (key, number(value, unit)))
        .collect()
}

fn damage_json(trace: &Trace) -> Option<Value> {
    let damage = Some(trace.damage()).filter(|damage| !damage.is_none())?;
    let gap = |gap: &Gap| json!({ "from_ns": gap.from, "to_ns": gap.events.map(|_| gap.to), "events": gap.events });
    Some(json!({
        "text": damage.to_string(),
        "truncated": damage.truncated,
        "gaps": damage.gaps.iter().map(gap).collect::<Value>(),
    }))
}
