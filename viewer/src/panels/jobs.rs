//! What the items of each job took.

use egui::{Align2, Rect, Ui, pos2};
use framewise_trace::analysis::{JobStats, Stats};
use framewise_trace::format::{Nanos, Priority, Unit};

use crate::data::SpanRef;
use crate::document::Document;
use crate::plot::Canvas;
use crate::plot::units::{self, Ticks};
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

/// The room that the last column's title takes from the ticks.
const TITLE_WIDTH: f32 = 62.0;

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
    let decades = Decades::of(document.trace().jobs());
    let last_title = table.header(ui, Some(sort));
    decades.label(ui, last_title);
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
        histogram(row, job, decades);
    });
    if let Some(index) = clicked {
        let longest = SpanRef::Entry(jobs[index].longest);
        focus.show_span(trace, longest);
        focus.follow_span(trace);
    }
}

/// The logarithmic time axis that all the histograms share, in whole powers of ten.
#[derive(Clone, Copy)]
struct Decades {
    first: u32,
    last: u32,
}

impl Decades {
    fn of(jobs: &[JobStats]) -> Self {
        let shortest = jobs
            .iter()
            .filter_map(|job| job.histogram.first())
            .map(|bin| bin.0.start)
            .min();
        let longest = jobs
            .iter()
            .filter_map(|job| job.histogram.last())
            .map(|bin| bin.0.end)
            .max();
        let decade = |time: Option<Nanos>| time.unwrap_or(1).max(1).ilog10();
        Self {
            first: decade(shortest),
            last: decade(longest) + 1,
        }
    }

    fn x(self, cell: Rect, time: f64) -> f32 {
        let decades = self.first as f32..=self.last as f32;
        egui::remap_clamp(time.log10() as f32, decades, cell.x_range())
    }

    fn ticks(self, cell: Rect) -> impl Iterator<Item = (f64, f32)> {
        let times = (self.first..=self.last).map(|decade| 10f64.powi(decade as i32));
        times.map(move |time| (time, self.x(cell, time)))
    }

    /// Writes as many ticks as have room in the header's cell.
    fn label(self, ui: &Ui, cell: Rect) {
        let mut free_from = cell.left() + TITLE_WIDTH;
        for (time, x) in self.ticks(cell) {
            if x - 20.0 >= free_from && x + 20.0 <= cell.right() {
                let text = Ticks::new(0.0, time, 1.0, Unit::Nanoseconds).label(time);
                let (at, color) = (pos2(x, cell.center().y), Palette::of(ui).weak);
                free_from = ui
                    .painter()
                    .text(at, Align2::CENTER_CENTER, text, theme::tick_font(), color)
                    .right();
            }
        }
    }
}

/// Heights follow the square root of the count, so that one outlier shows.
fn histogram(row: &mut Row, job: &JobStats, decades: Decades) {
    let (cell, ui, palette) = (row.custom(), row.ui, Palette::of(row.ui));
    let color = match job.priority {
        Priority::Background => palette.background_work,
        _ => palette.frame_work,
    };
    let mut canvas = Canvas::new(ui.painter());
    for (_, x) in decades.ticks(cell) {
        canvas.rect(Rect::from_x_y_ranges(x..=x, cell.y_range()), palette.grid);
    }
    let most = job
        .histogram
        .iter()
        .map(|(_, count)| *count)
        .max()
        .unwrap_or(1);
    for (time, count) in job.histogram.iter().filter(|(_, count)| *count > 0) {
        let x = decades.x(cell, time.start as f64)..=decades.x(cell, time.end as f64);
        let bin = Rect::from_x_y_ranges(x, cell.y_range().shrink(2.0));
        let height = (bin.height() * (*count as f32 / most as f32).sqrt()).max(2.0);
        canvas.rect(bin.with_min_y(bin.bottom() - height), color);
        if ui.rect_contains_pointer(bin) {
            let (from, to) = (units::duration(time.start), units::duration(time.end));
            tooltip(ui, |ui| {
                _ = ui.label(format!("{} took {from} to {to}", units::count(*count)))
            });
        }
    }
}
