//! What the items of each job took.

use egui::{Rect, Ui};
use framewise_trace::analysis::{JobStats, Stats};
use framewise_trace::format::{Priority, Unit};

use crate::data::SpanRef;
use crate::document::Document;
use crate::plot::{Canvas, units};
use crate::theme::{self, Palette};
use crate::tracks::tooltip;
use crate::widgets::{Column, Row, Sort, Table};

const COLUMNS: [Column; 9] = [
    Column::text("Job", 150.0),
    Column::text("Priority", 88.0),
    Column::number("Items", 80.0),
    Column::number("Total", 70.0),
    Column::number("Median", 70.0),
    Column::number("p99", 70.0),
    Column::number("Max", 70.0),
    Column::number("Stolen", 74.0),
    Column::rest("Histogram"),
];

/// The room for the time at either end of a histogram.
const END_WIDTH: f32 = 50.0;

fn statistic(job: &JobStats, which: fn(Stats) -> f64) -> Option<f64> {
    job.self_time.map(which)
}

fn figure(job: &JobStats, column: usize) -> Option<f64> {
    match column {
        2 => Some(job.count as f64),
        3 => Some(job.total as f64),
        4 => statistic(job, |stats| stats.p50),
        5 => statistic(job, |stats| stats.p99),
        7 => Some(job.steals as f64),
        _ => statistic(job, |stats| stats.max),
    }
}

pub fn ui(ui: &mut Ui, document: &mut Document, sort: &mut Sort) {
    let table = Table::new(ui, "jobs", &COLUMNS);
    table.header(ui, Some(sort));
    let (trace, focus) = (&document.data.recording.trace, &mut document.focus);
    let mut jobs: Vec<&JobStats> = trace.jobs().iter().collect();
    jobs.sort_by(|a, b| {
        sort.direct(match sort.column {
            0 => a.name.cmp(&b.name),
            1 => a.priority.cmp(&b.priority),
            column => figure(a, column)
                .unwrap_or(0.0)
                .total_cmp(&figure(b, column).unwrap_or(0.0)),
        })
    });
    let clicked = table.rows(ui, jobs.len(), |index, row| {
        let job = jobs[index];
        row.select_if(focus.span == Some(SpanRef::Entry(job.longest)));
        row.text(&job.name);
        row.text(&format!("{:?}", job.priority));
        row.text(&units::count(job.count));
        for column in 3..=6 {
            row.text(
                &figure(job, column)
                    .map(|time| units::quantity(time, Unit::Nanoseconds))
                    .unwrap_or_default(),
            );
        }
        row.text(&units::count(job.steals));
        histogram(row, job);
    });
    if let Some(index) = clicked {
        let longest = SpanRef::Entry(jobs[index].longest);
        focus.show_span(trace, longest);
        focus.follow_span(trace);
    }
}

/// Time is logarithmic. Heights follow the square root of the count, so that one outlier shows.
fn histogram(row: &mut Row, job: &JobStats) {
    let (cell, ui, bins) = (row.custom(), row.ui, &job.histogram);
    let (Some(most), Some(stats)) = (bins.iter().map(|(_, count)| *count).max(), job.self_time)
    else {
        return;
    };
    let palette = Palette::of(ui);
    let mut plot = cell
        .shrink2(egui::vec2(0.0, 2.0))
        .with_max_x(cell.right().min(cell.left() + 420.0));
    if plot.width() > 3.0 * END_WIDTH {
        plot = plot.shrink2(egui::vec2(END_WIDTH, 0.0));
        for (at, align, time) in [
            (
                plot.left_center() - egui::vec2(4.0, 0.0),
                egui::Align2::RIGHT_CENTER,
                stats.min,
            ),
            (
                plot.right_center() + egui::vec2(4.0, 0.0),
                egui::Align2::LEFT_CENTER,
                stats.max,
            ),
        ] {
            ui.painter().text(
                at,
                align,
                units::duration(time as u64),
                theme::tick_font(),
                palette.weak,
            );
        }
    }
    let color = if job.priority == Priority::Background {
        palette.background_work
    } else {
        palette.frame_work
    };
    let width = plot.width() / bins.len() as f32;
    let mut canvas = Canvas::new(ui.painter());
    canvas.rect(plot.with_min_y(plot.bottom() - 1.0), palette.grid);
    for (index, (time, count)) in bins.iter().enumerate().filter(|(_, (_, count))| *count > 0) {
        let left = plot.left() + index as f32 * width;
        let bin = Rect::from_x_y_ranges(left..=left + width, plot.y_range());
        let height = (plot.height() * (*count as f32 / most as f32).sqrt()).max(2.0);
        let gap = if width > 3.0 { 1.0 } else { 0.0 };
        canvas.rect(
            bin.with_min_y(bin.bottom() - height)
                .with_max_x(bin.right() - gap),
            color,
        );
        if ui.rect_contains_pointer(bin) {
            let (from, to) = (units::duration(time.start), units::duration(time.end));
            tooltip(ui, |ui| {
                _ = ui.label(format!("{} took {from} to {to}", units::count(*count)))
            });
        }
    }
}
