//! The runs of one job or timer, beside a histogram that selects them.

use std::ops::Range;

use egui::{Label, Panel, Rangef, Rect, Role, Sense, Ui, WidgetInfo, vec2};
use framewise_trace::analysis::RunStats;
use framewise_trace::format::Nanos;

use super::jobs;
use crate::data::SpanRef;
use crate::document::Document;
use crate::plot::units;
use crate::theme::Palette;
use crate::widgets::{Column, Decades, Table};

const COLUMNS: [Column; 5] = [
    Column::number("Frame", 76.0),
    Column::number("Took", 76.0),
    Column::number("Self", 76.0),
    Column::number("Items", 64.0).optional(),
    Column::rest("Thread"),
];

const TICKS_HEIGHT: f32 = 14.0;

pub fn caption(ui: &mut Ui, document: &mut Document) {
    let (focus, data) = (&mut document.focus, &document.data);
    let runs = document.figures.runs(ui, data, focus);
    let (Some(subject), Some(runs)) = (&focus.subject, runs) else {
        return;
    };
    let mut text = format!("{} × {}", units::count(runs.count as u64), subject.name);
    if let Some(times) = &focus.run_times {
        let [from, to] = [times.start, times.end].map(units::duration);
        text += &format!(", of {from} to {to}");
        if ui.small_button("All runs").clicked() {
            focus.run_times = None;
        }
    }
    if runs.count > runs.longest.len() {
        let listed = units::count(runs.longest.len() as u64);
        text += &format!("; the longest {listed} are listed");
    }
    ui.add(Label::new(text).truncate());
}

pub fn ui(ui: &mut Ui, document: &mut Document) {
    let Document {
        data,
        focus,
        figures,
        ..
    } = document;
    let Some(subject) = &focus.subject else {
        ui.label("Click a job or a timer, in Jobs or in the timeline, to list its runs.");
        return;
    };
    let all = figures.jobs(ui, data, focus);
    if let Some(job) = all.iter().find(|job| subject.is(job)) {
        let panel = Panel::right("run times").resizable(false);
        (panel.exact_size(0.45 * ui.available_width()))
            .show(ui, |ui| histogram(ui, job, &mut focus.run_times));
    }
    let Some(runs) = figures.runs(ui, data, focus) else {
        return;
    };
    let (trace, table) = (&data.recording.trace, Table::new(ui, "runs", &COLUMNS));
    table.header(ui, None);
    let clicked = table.rows(ui, runs.longest.len(), |index, row| {
        let run = &runs.longest[index];
        let (span, frame) = (SpanRef::from(run.place), trace.frame_at(run.time.start));
        row.select_if(focus.span == Some(span));
        row.text(&frame.map_or(String::new(), |frame| frame.number.to_string()));
        row.text(&units::duration(run.duration()));
        row.text(&units::duration(run.self_time));
        row.text(&(run.priority).map_or(String::new(), |_| units::count(run.items)));
        row.text(span.find(trace).map_or("", |span| span.lane().name()));
    });
    if let Some(index) = clicked {
        focus.show_run(trace, &runs.longest[index]);
    }
}

/// A click or a drag selects the bins that it touches, and one beside them selects all.
fn histogram(ui: &mut Ui, job: &RunStats, selected: &mut Option<Range<Nanos>>) {
    let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Run times"));
    let ticks = area.with_min_y(area.bottom() - TICKS_HEIGHT);
    let plot = area.with_max_y(ticks.top()).shrink2(vec2(22.0, 0.0));
    let (decades, palette) = (
        Decades::of([&job.histogram[..]].into_iter()),
        Palette::of(ui),
    );

    if let Some(to) = response.interact_pointer_pos()
        && (response.clicked() || response.dragged())
    {
        let from = ui.input(|input| input.pointer.press_origin()).unwrap_or(to);
        let swept = Rangef::new(from.x, to.x).as_positive();
        let bins = job.histogram.iter().map(|(time, _)| time.clone());
        let touched = bins.filter(|time| decades.span(plot, time).intersects(swept));
        *selected = touched.reduce(|first, last| first.start..last.end);
    }
    if let Some(times) = selected {
        let band = Rect::from_x_y_ranges(decades.span(plot, times), plot.y_range());
        (ui.painter()).rect_filled(band, 0.0, palette.link.gamma_multiply(0.25));
    }
    decades.draw(ui, plot, &job.histogram, jobs::color(job, palette));
    decades.label(ui, plot, ticks);
}
