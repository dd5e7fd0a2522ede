//! Occupancy, debt, the backlog, and the engine's timers and counters.

use std::cell::LazyCell;

use egui::{Color32, Id, Rangef, Rect, Shape, Stroke, Ui, pos2};
use framewise_trace::analysis::{Activity, DEBT_LIMIT, Metric, MetricKind};
use framewise_trace::format::{Settings, Unit};

use super::{Target, Tracks, tooltip};
use crate::data::{Level, Recording, Shares};
use crate::plot::{Bounds, Canvas, units, y_of};
use crate::widgets::{facts, swatch};

const OCCUPANCY_HEIGHT: f32 = 20.0;
const DEBT_HEIGHT: f32 = 26.0;
const GRAPH_HEIGHT: f32 = 46.0;
/// The width of an occupancy column, in points.
const COLUMN: usize = 3;

/// What each thread did, stacked. The gutter has the part of the view that it spent on items.
pub fn occupancy(ui: &mut Ui, tracks: &Tracks, recording: &Recording) {
    let (axis, palette) = (tracks.axis, tracks.palette);
    let edges = axis.edges(COLUMN);
    for lane in recording.lanes().filter(|lane| !lane.is_empty()) {
        if recording.is_unused_stand_in(lane, axis.range()) {
            continue;
        }
        let Some(track) = tracks.add(ui, lane.name(), OCCUPANCY_HEIGHT) else {
            continue;
        };
        let columns = recording.occupancy(lane, &edges);
        let mut canvas = Canvas::new(&track.painter);
        canvas.rect(track.plot, palette.idle);
        for (index, spent) in columns.iter().enumerate() {
            let left = axis.screen.min + (index * COLUMN) as f32;
            let mut bottom = track.plot.bottom();
            for (activity, part) in spent
                .fractions()
                .filter(|&(activity, _)| activity != Activity::Idle)
            {
                let top = bottom - part * OCCUPANCY_HEIGHT;
                if bottom - top >= 0.2 {
                    let bar = Rect::from_x_y_ranges(left..=left + COLUMN as f32, top..=bottom);
                    canvas.rect(bar, palette.activity(activity));
                }
                bottom = top;
            }
        }
        let in_view = recording.graphs.time_spent(lane, axis.range());
        track.figure(
            ui,
            &percent(in_view.work() as f32 / in_view.total().max(1) as f32),
        );
        let column = |x: f32| columns.get((x - axis.screen.min) as usize / COLUMN);
        if let Some(here) = track.pointer.and_then(|pointer| column(pointer.x)) {
            tooltip(ui, |ui| shares(ui, lane.name(), *here, in_view.into()));
        }
    }
}

fn shares(ui: &mut Ui, thread: &str, here: Shares, in_view: Shares) {
    egui::Grid::new("shares").show(ui, |ui| {
        ui.strong(thread);
        ui.weak("here");
        ui.weak("in view");
        ui.end_row();
        for ((activity, here), (_, in_view)) in here.fractions().zip(in_view.fractions()) {
            ui.horizontal(|ui| swatch(ui, activity));
            ui.label(percent(here));
            ui.label(percent(in_view));
            ui.end_row();
        }
    });
}

fn percent(fraction: f32) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

fn seat_name(seat: u16, settings: &Settings) -> String {
    let role = match u32::from(seat).checked_sub(settings.workers) {
        None => "worker",
        Some(helper) if helper < settings.helper_seats => "helper",
        Some(_) if settings.idle_workers > 0 => "idle",
        Some(_) => return format!("seat {seat}"),
    };
    format!("seat {seat} ({role})")
}

/// Each seat's debt, under the line at which the fairness share is due. It is faint where there is
/// no backlog, since it has no effect there.
pub fn debt(ui: &mut Ui, tracks: &Tracks, recording: &Recording) {
    let (axis, palette, trace) = (tracks.axis, tracks.palette, &recording.trace);
    let shown = Bounds {
        low: 0.0,
        high: DEBT_LIMIT.into(),
    };
    let backlog = LazyCell::new(|| recording.level(Level::Backlog, axis));
    for seat in recording.graphs.seats() {
        let name = seat_name(seat, &trace.header().settings);
        let Some(track) = tracks.add(ui, &name, DEBT_HEIGHT) else {
            continue;
        };
        let rows = Rangef::new(track.plot.top() + 5.0, track.plot.bottom() - 1.0);
        let mut graph = recording.level(Level::Debt(seat), axis);
        let pointed_at = track.pointer.map(|p| (graph.at(p.x), backlog.at(p.x)));
        graph.draw(
            &track.painter,
            rows,
            shown,
            palette.level.gamma_multiply(0.2),
        );
        graph.keep_where_positive(&backlog);
        graph.draw(&track.painter, rows, shown, palette.level);

        let y = y_of(shown.high, shown, rows);
        let ends = [pos2(axis.screen.min, y), pos2(axis.screen.max, y)];
        track.painter.extend(Shape::dashed_line(
            &ends,
            Stroke::new(1.0, palette.weak),
            4.0,
            6.0,
        ));
        track.tick(ui, y, &DEBT_LIMIT.to_string());
        let mut marks = Canvas::new(&track.painter);
        for &time in axis.thinned(recording.graphs.share_takes(seat), 4.0, |&time| time) {
            marks.diamond(pos2(axis.x(time), y), 5.0, palette.plot);
            marks.diamond(pos2(axis.x(time), y), 4.0, palette.background_work);
        }
        if let Some((debt, backlog)) = pointed_at {
            let takes = recording.graphs.share_takes(seat);
            let before = |time| takes.partition_point(|&take| take < time);
            let in_view = before(axis.range().end) - before(axis.range().start);
            let rows = [
                ("debt", range_text(debt, Unit::Count)),
                (
                    "backlog",
                    match backlog.high > 0.0 {
                        true => range_text(backlog, Unit::Count),
                        false => "none, so the debt has no effect".to_owned(),
                    },
                ),
                ("shares taken in view", units::count(in_view as u64)),
            ];
            tooltip(ui, |ui| facts(ui, &name, rows));
        }
    }
}

/// How many background items were ready, and how long the oldest had been.
pub fn backlog(ui: &mut Ui, tracks: &mut Tracks, recording: &Recording) {
    level(
        ui,
        tracks,
        recording,
        Level::Backlog,
        "backlog",
        Unit::Count,
    );
    level(
        ui,
        tracks,
        recording,
        Level::BacklogAge,
        "backlog age",
        Unit::Nanoseconds,
    );
}

fn level(
    ui: &mut Ui,
    tracks: &mut Tracks,
    recording: &Recording,
    level: Level,
    name: &str,
    unit: Unit,
) {
    let Some(track) = tracks.add(ui, name, GRAPH_HEIGHT) else {
        return;
    };
    let graph = recording.level(level, tracks.axis);
    // Up to two at least, so that an empty backlog has no tick at half an item.
    let values = graph.bounds().union(Bounds {
        low: 0.0,
        high: 2.0,
    });
    let shown = tracks.rescale(ui, &track, (Id::unique(name), name), values, unit);
    graph.draw(
        &track.painter,
        track.graph_area().y_range(),
        shown,
        tracks.palette.background_work,
    );
    // The peak of the column under the pointer, or else of the frame: one instant is mostly zero.
    let in_frame = |time| {
        let frame = recording.trace.frame_at(time)?;
        Some(
            level.columns(
                &recording.trace,
                &recording.graphs,
                &[frame.start, frame.until],
            )[0],
        )
    };
    let under_pointer = tracks.pointer.map(|pointer| graph.at(pointer.x));
    let reading = under_pointer.or_else(|| tracks.reading_at.and_then(in_frame));
    if let Some(now) = reading.filter(|now| !now.is_empty()) {
        track.reading(ui, &units::quantity(now.high, unit));
    }
    if let Some(pointer) = track.pointer {
        tooltip(ui, |ui| {
            facts(ui, name, [("here", range_text(graph.at(pointer.x), unit))])
        });
    }
}

fn range_text(values: Bounds, unit: Unit) -> String {
    let [low, high] = [values.low, values.high].map(|value| units::quantity(value, unit));
    match values.is_empty() {
        true => "no value".to_owned(),
        false if low == high => low,
        false => format!("{low} to {high}"),
    }
}

/// A graph for each timer, marked wait and counter, with a value for each frame.
pub fn metrics(ui: &mut Ui, tracks: &mut Tracks, recording: &Recording) {
    let trace = &recording.trace;
    for (index, metric) in recording.metrics().enumerate() {
        let (name, unit) = (metric.subject().unwrap_or_default(), metric.unit());
        let Some(track) = tracks.add(ui, name, GRAPH_HEIGHT) else {
            continue;
        };
        let graph = recording
            .series(index, metric)
            .graph(trace.frames(), tracks.axis);
        let mut values = graph.bounds();
        if metric.kind() != MetricKind::Counter {
            values = values.union(Bounds::of(0.0));
        }
        let key = Id::unique((metric.kind(), name));
        let shown = tracks.rescale(ui, &track, (key, name), values, unit);
        graph.draw(
            &track.painter,
            track.graph_area().y_range(),
            shown,
            color(tracks, metric),
        );

        let value = |frame| {
            metric
                .value(frame)
                .map(|value| units::quantity(value, unit))
        };
        let picked = track.pointer.and_then(|pointer| graph.pick(pointer.x));
        let picked = picked.map(|place| &trace.frames()[place]);
        if let Some(frame) = picked.or(tracks.reading_at.and_then(|time| trace.frame_at(time))) {
            track.reading(ui, value(frame).as_deref().unwrap_or("no value"));
        }
        if let Some(frame) = picked {
            tracks.target = Some(Target::Frame(frame.position));
            let rows = [
                ("frame", frame.number.to_string()),
                ("value", value(frame).unwrap_or_default()),
            ];
            tooltip(ui, |ui| facts(ui, name, rows));
        }
    }
}

fn color(tracks: &Tracks, metric: &Metric) -> Color32 {
    match metric.kind() {
        MetricKind::Counter => tracks.palette.level,
        _ => tracks.palette.timer,
    }
}
