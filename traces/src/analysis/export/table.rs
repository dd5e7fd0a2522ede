//! CSV, with a row for each item or each frame.

use std::borrow::Cow;
use std::io::{self, Write};

use super::{frame_number, priority, released_by, source};
use crate::analysis::report::printable;
use crate::analysis::{MetricKind, Trace};

const ITEM_COLUMNS: [&str; 22] = [
    "job",
    "job_id",
    "tag",
    "priority",
    "frame",
    "ran_in_frame",
    "thread",
    "seat",
    "ready_ns",
    "start_ns",
    "duration_ns",
    "self_ns",
    "open",
    "source",
    "stolen_from",
    "fairness_share",
    "debt",
    "batch",
    "panicked",
    "released_by",
    "file",
    "line",
];

const FRAME_COLUMNS: [&str; 8] = [
    "frame",
    "phase",
    "start_ns",
    "duration_ns",
    "budget_ns",
    "late",
    "cut",
    "open",
];

/// Writes a row for each item, in the order that they started.
pub fn items_csv(trace: &Trace, out: impl Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(ITEM_COLUMNS).map_err(io_error)?;
    let mut order: Vec<_> = trace
        .items()
        .map(|entry| (entry.start(), entry.id()))
        .collect();
    order.sort_unstable();
    for entry in order.into_iter().filter_map(|(_, id)| trace.entry(id)) {
        let Some(item) = entry.item() else { continue };
        let frames = (
            frame_number(trace, item.frame),
            frame_number(trace, item.ran_in),
        );
        let site = trace.site(item.site);
        let row = (
            (
                text(entry.name()),
                item.job,
                item.tag,
                priority(&item),
                frames,
            ),
            (text(entry.lane().name()), item.seat),
            (
                item.ready,
                item.start,
                entry.duration(),
                entry.self_time(),
                entry.is_open(),
            ),
            (
                source(&item),
                item.share,
                item.debt,
                item.batch,
                item.panicked,
                released_by(&item),
            ),
            (
                site.map(|site| text(&site.file)),
                site.map(|site| site.line),
            ),
        );
        csv.serialize(row).map_err(io_error)?;
    }
    csv.flush()
}

/// Writes a row for each frame, with a column for each metric. Those are empty unless it is whole.
pub fn frames_csv(trace: &Trace, out: impl Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let metrics = trace
        .metrics()
        .all()
        .iter()
        .filter(|metric| metric.kind() != MetricKind::FrameTime);
    let titles = metrics
        .clone()
        .map(|metric| text(&metric.to_string()).into_owned());
    csv.write_record(FRAME_COLUMNS.map(String::from).into_iter().chain(titles))
        .map_err(io_error)?;
    for frame in trace.frames() {
        let values = metrics
            .clone()
            .map(|metric| metric.value(frame).map(|value| value.to_string()));
        let row = (
            (
                frame.number,
                frame.phase.map(|phase| text(trace.name(phase))),
            ),
            (
                frame.start,
                frame.duration(),
                frame.budget,
                frame.late,
                frame.cut,
                frame.open,
            ),
            values.collect::<Vec<_>>(),
        );
        csv.serialize(row).map_err(io_error)?;
    }
    csv.flush()
}

/// A cell that a spreadsheet will not run as a formula, nor a terminal as a command.
fn text(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text
    }
}

/// Keeps the kind of an I/O error, so that a caller can tell a closed pipe from a full disk.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}
