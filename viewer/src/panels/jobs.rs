//! What the runs of each job and timer took.

use egui::{Color32, Ui};
use framewise_trace::analysis::{RunKind, RunStats};
use framewise_trace::format::{Priority, Unit};

use crate::document::Document;
use crate::focus::Subject;
use crate::plot::units;
use crate::preferences::{Preferences, Tab};
use crate::theme::{self, Palette};
use crate::widgets::{Column, Decades, Table};

const COLUMNS: [Column; 11] = [
    Column::text("Job", 130.0),
    Column::text("Kind", 88.0),
    Column::number("Runs", 72.0),
    Column::number("Total", 76.0),
    Column::number("Self", 76.0),
    Column::number("Median", 76.0),
    Column::number("p99", 76.0).optional(),
    Column::number("Max", 76.0),
    Column::number("Items", 80.0).optional(),
    Column::number("Stolen", 74.0).optional(),
    Column::rest("Histogram"),
];

/// The room that the last column's title takes from the ticks.
const TITLE_WIDTH: f32 = 62.0;

fn figure(job: &RunStats, column: usize) -> (f64, Unit) {
    match column {
        2 => (job.time.count as f64, Unit::Count),
        3 => (job.time.total, Unit::Nanoseconds),
        4 => (job.self_time as f64, Unit::Nanoseconds),
        5 => (job.time.p50, Unit::Nanoseconds),
        6 => (job.time.p99, Unit::Nanoseconds),
        8 => (job.items as f64, Unit::Count),
        9 => (job.steals as f64, Unit::Count),
        _ => (job.time.max, Unit::Nanoseconds),
    }
}

fn kind(job: &RunStats) -> String {
    match (job.longest.priority, job.kind) {
        (Some(priority), _) => format!("{priority:?}"),
        (None, RunKind::Wait) => "wait".to_owned(),
        (None, _) => "timer".to_owned(),
    }
}

/// The colour that it has in the timeline.
pub fn color(job: &RunStats, palette: &Palette) -> Color32 {
    let is_background = job.longest.priority.map(|p| p == Priority::Background);
    is_background.map_or(palette.timer, |background| {
        theme::job_color(background, theme::shade(&job.name))
    })
}

pub fn ui(ui: &mut Ui, document: &mut Document, preferences: &mut Preferences) {
    let Document {
        data,
        focus,
        search,
        figures,
        ..
    } = document;
    let (all, wanted) = (figures.jobs(ui, data, focus), search.wanted());
    let matching = all
        .iter()
        .filter(|j| j.name.to_lowercase().contains(&wanted));
    let mut jobs: Vec<&RunStats> = matching.collect();

    let (table, sort) = (
        Table::new(ui, "jobs", &COLUMNS),
        &mut preferences.jobs_order,
    );
    let decades = Decades::of(jobs.iter().map(|job| &job.histogram[..]));
    let last_title = table.header(ui, Some(sort));
    let room = last_title.with_min_x(last_title.left() + TITLE_WIDTH);
    decades.label(ui, last_title, room);
    jobs.sort_by(|a, b| {
        sort.direct(match sort.column {
            0 => a.name.cmp(&b.name),
            1 => (a.kind, a.longest.priority).cmp(&(b.kind, b.longest.priority)),
            column => figure(a, column).0.total_cmp(&figure(b, column).0),
        })
    });
    let mut bin = None;
    let clicked = table.rows(ui, jobs.len(), |index, row| {
        let job = jobs[index];
        row.select_if(focus.subject.as_ref().is_some_and(|chosen| chosen.is(job)));
        row.text(&job.name);
        row.text(&kind(job));
        for column in 2..COLUMNS.len() - 1 {
            row.text(&match figure(job, column) {
                _ if column >= 8 && job.kind != RunKind::Job => String::new(),
                (count, Unit::Count) => units::count(count as u64),
                (time, unit) => units::quantity(time, unit),
            });
        }
        let (cell, color) = (row.custom(), color(job, Palette::of(row.ui)));
        bin = (decades.draw(row.ui, cell, &job.histogram, color)).or(bin.take());
    });
    if let Some(job) = clicked.map(|index| jobs[index]) {
        match bin {
            Some(_) => preferences.show(Tab::Runs),
            None => focus.show_run(&data.recording.trace, &job.longest),
        }
        (focus.subject, focus.run_times) = (Some(Subject::of(job)), bin);
        ui.request_repaint();
    }
}
