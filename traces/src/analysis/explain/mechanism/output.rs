//! Time spent on panicking and on logging.

use std::collections::BTreeMap;

use super::study::Study;
use super::{Cause, CauseKind, Evidence, Mechanism, accounts_for};
use crate::analysis::model::scale;
use crate::analysis::report::counted;
use crate::format::{Detail, Level, Log, Nanos};

/// Fewer lines than this are not worth a word.
const FEWEST_LINES: u64 = 200;
/// The most that a line is likely to cost, and what it may if each is a system call.
const LINE_COST: Nanos = 4_000;
const WRITTEN_LINE_COST: Nanos = 100_000;
/// How much of a line is quoted.
const QUOTED_CHARACTERS: usize = 160;

fn quoted(line: &str) -> String {
    let mut text: String = line.chars().take(QUOTED_CHARACTERS).collect();
    if text.len() < line.len() {
        text.push('…');
    }
    text.replace('\n', " ")
}

pub(super) fn panic(study: &Study<'_>) -> Option<Mechanism> {
    let has_panicked = |scene: &super::scene::Scene<'_>| {
        let failed = scene
            .items
            .iter()
            .filter(|(item, _)| item.item_shape().is_some_and(|shape| shape.panicked));
        failed.map(|&(_, time)| time).sum::<Nanos>()
    };
    // The flight recorder's hook logs every panic, also one that the job goes on to catch.
    let is_report =
        |log: &&Log| log.level == Level::Error && log.message.starts_with("panicked at ");
    let report = study.scene.logs().find(is_report);
    let in_failed_items = has_panicked(&study.scene).saturating_sub(study.usually(has_panicked));
    (report.is_some() || accounts_for(in_failed_items, study.growth())).then_some(())?;
    let message = report.map(|log| quoted(&log.message));
    let sentence = format!(
        "{} It {}. A panic's hook and backtrace take time, though the trace cannot tell that from the work before.",
        study.took(),
        message
            .as_deref()
            .map_or("panicked", |text| text.trim_end_matches('.')),
    );
    let remedy = "Mend the panic, or return an error where failure is expected.";
    Some(Mechanism::new(
        CauseKind::Panic,
        sentence,
        remedy,
        Evidence {
            panic: message,
            ..Evidence::default()
        },
    ))
}

/// As in `20000 log lines, such as "agent 7 has no path"`.
fn lines(study: &Study<'_>) -> String {
    let shape = |log: &Log| -> String {
        log.message
            .chars()
            .filter(|c| c.is_alphabetic())
            .take(24)
            .collect()
    };
    let mut shapes = BTreeMap::<_, (usize, &Log)>::new();
    for log in study.scene.logs() {
        shapes.entry(shape(log)).or_insert((0, log)).0 += 1;
    }
    let commonest = shapes.values().max_by_key(|(count, _)| count);
    let example = commonest.map_or(String::new(), |(_, log)| quoted(&log.message));
    let at_least = if has_lost_lines(study) {
        "at least "
    } else {
        ""
    };
    format!(
        "{at_least}{}, such as \"{example}\"",
        counted(study.now.lines as usize, "log line")
    )
}

fn has_lost_lines(study: &Study<'_>) -> bool {
    let frame = study.trace.frame_at(study.time.start);
    frame.is_some_and(|frame| study.trace.lacks(frame, Detail::Logs))
}

pub(super) fn logging(study: &Study<'_>) -> Option<Mechanism> {
    let extra = &study.extra;
    (extra.lines >= FEWEST_LINES).then_some(())?;
    let is_written = extra.calls >= extra.lines / 2 && extra.written >= extra.lines;
    let most = if is_written {
        WRITTEN_LINE_COST
    } else {
        LINE_COST
    };
    // A line took no longer than the time since the one before.
    let times: Vec<_> = study.scene.logs().map(|log| log.time).collect();
    let gaps = times
        .array_windows()
        .map(|[a, b]| b.saturating_sub(*a).min(most));
    let cost = match has_lost_lines(study) {
        // A whole ring of them was written, and how many more is not known.
        true => study.growth().saturating_sub(extra.asleep),
        false => scale(gaps.sum(), extra.lines, study.now.lines),
    };
    accounts_for(cost, study.growth()).then(|| {
        let each = if is_written {
            ", each with a system call"
        } else {
            ""
        };
        let sentence = format!(
            "{} It was logging: it wrote {}{each}.",
            study.took(),
            lines(study)
        );
        let remedy = "Log one summary for the frame, limit that line's rate, or lower its level.";
        Mechanism::new(
            CauseKind::Logging,
            sentence,
            remedy,
            Evidence {
                log_lines: Some(study.now.lines),
                ..Evidence::default()
            },
        )
    })
}

/// A flood is worth knowing of even where something else took more of the time.
pub(super) fn mention_logging(study: &Study<'_>, cause: &mut Cause) {
    if cause.kind != CauseKind::Logging && study.extra.lines >= FEWEST_LINES {
        cause.sentence += &format!(" It was also logging: it wrote {}.", lines(study));
        cause.evidence.log_lines = Some(study.now.lines);
    }
}
