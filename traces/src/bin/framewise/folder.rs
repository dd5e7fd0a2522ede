//! `framewise summary FOLDER`.

use std::path::{Path, PathBuf};

use framewise_trace::analysis::report::{Report, counted};
use framewise_trace::analysis::{FolderSummary, Selection, Trouble};
use serde_json::{Value, json};

use crate::output::{Failure, Form, Outcome, say, time};
use crate::progress;

/// Without `--all`, a list shows only this many of its first rows.
const MOST_TROUBLES: usize = 10;
const MOST_NAMED: usize = 3;

pub fn run(
    folder: &Path,
    selection: &Selection,
    all: bool,
    form: Form,
) -> Result<Outcome, Failure> {
    let show = progress::of_folder(folder);
    let show = |done, all| show("reading the traces", done as f64 / all as f64);
    let summary = FolderSummary::read(folder, selection, show);
    let summary = summary.map_err(|error| Failure::about(folder, error))?;
    for (path, cause) in &summary.skipped {
        say("warning", &format!("skipped {}: {cause}", path.display()));
    }
    for (path, damage) in &summary.damaged {
        say("warning", &format!("{}: {damage}", path.display()));
    }
    if summary.files == 0 {
        return Err(Failure::about(
            folder,
            "it has no .fwtrace file that can be read",
        ));
    }
    form.print(|| as_json(&summary), || report(&summary, all))?;
    Ok(Outcome::Fine)
}

fn report(summary: &FolderSummary, all: bool) -> Report {
    let most = |count| if all { usize::MAX } else { count };
    let mut report = Report::default();
    report.heading(format!(
        "{} of {}: {}, {} lost",
        counted(summary.files, "trace"),
        counted(summary.runs, "run"),
        counted(summary.late_frames(), "late frame"),
        time(summary.lost())
    ));
    let skipped = summary.skipped.len();
    report.lines((skipped > 0).then(|| format!("Skipped: {}", counted(skipped, "file"))));

    let lists = [
        ("Crashes, exits and panics", &summary.endings, "time"),
        (
            "Late frames, by the time that players lost",
            &summary.hitches,
            "frame",
        ),
    ];
    for (title, troubles, noun) in lists.into_iter().filter(|list| !list.1.is_empty()) {
        report.heading(title);
        for (rank, trouble) in (1..).zip(troubles).take(most(MOST_TROUBLES)) {
            report.lines(lines(rank, trouble, noun, most(MOST_NAMED)));
        }
        report.lines(crate::summary::more(
            troubles.len(),
            most(MOST_TROUBLES),
            "cause",
        ));
    }
    report
}

fn lines(rank: usize, trouble: &Trouble, noun: &str, most_named: usize) -> Vec<String> {
    let mut title = format!("{rank}. {}", trouble.cause);
    title.extend(trouble.job.as_ref().map(|job| format!(", \"{job}\"")));
    title.extend((trouble.place.as_ref()).map(|(file, line)| format!(" ({file}:{line})")));
    let (count, runs) = (counted(trouble.count, noun), counted(trouble.runs, "run"));
    title += &format!(": {count} in {runs}");
    if trouble.lost > 0 {
        title += &format!(
            ", {} lost, up to {}",
            time(trouble.lost),
            time(trouble.worst)
        );
    }
    let list = |counts: &[(String, usize)]| {
        let named = counts.iter().take(most_named);
        let named = named.map(|(name, count)| format!("{name} ({count})"));
        let rest =
            (counts.len() > most_named).then(|| format!("{} more", counts.len() - most_named));
        named.chain(rest).collect::<Vec<_>>().join("; ")
    };
    let frame = trouble
        .best_frame
        .map(|number| format!(" --frame {number}"));
    let details = [
        Some(trouble.sentence.clone()),
        trouble.remedy.clone(),
        Some(format!("Builds: {}", list(&trouble.builds))),
        Some(format!("Hardware: {}", list(&trouble.hardware))),
        Some(format!(
            "Open: {}{}",
            trouble.best_file.display(),
            frame.unwrap_or_default()
        )),
    ];
    let details = details
        .into_iter()
        .flatten()
        .map(|line| format!("  {line}"));
    [title].into_iter().chain(details).collect()
}

fn as_json(summary: &FolderSummary) -> Value {
    let counts = |counts: &[(String, usize)]| -> Value {
        let entry = |(name, count): &(String, usize)| json!({ "name": name, "count": count });
        counts.iter().map(entry).collect()
    };
    let trouble = |trouble: &Trouble| {
        json!({
            "kind": trouble.cause,
            "job": trouble.job,
            "file": trouble.place.as_ref().map(|(file, _)| file),
            "line": trouble.place.as_ref().map(|(_, line)| line),
            "count": trouble.count,
            "runs": trouble.runs,
            "lost_ns": trouble.lost,
            "worst_ns": trouble.worst,
            "builds": counts(&trouble.builds),
            "hardware": counts(&trouble.hardware),
            "best_trace": trouble.best_file.to_string_lossy(),
            "best_frame": trouble.best_frame,
            "text": trouble.sentence,
            "remedy": trouble.remedy,
        })
    };
    let problem =
        |(path, text): &(PathBuf, String)| json!({ "trace": path.to_string_lossy(), "text": text });
    json!({
        "traces": summary.files,
        "runs": summary.runs,
        "late_frames": summary.late_frames(),
        "lost_ns": summary.lost(),
        "late_by_cause": summary.hitches.iter().map(trouble).collect::<Value>(),
        "endings": summary.endings.iter().map(trouble).collect::<Value>(),
        "skipped": summary.skipped.iter().map(problem).collect::<Value>(),
        "damaged": summary.damaged.iter().map(problem).collect::<Value>(),
    })
}
