//! A lane for each thread, with its spans nested downwards.

use std::collections::BTreeMap;

use egui::{Align2, Rangef, Rect, StrokeKind, Ui, pos2, vec2};
use framewise_trace::analysis::{Explanation, Lane, Trace};
use framewise_trace::format::{Failure, Mark, MarkKind, ThreadId};

use super::links::{self, Places};
use super::spans::{Label, RowView, title};
use super::{Target, Track, Tracks, samples, states, tooltip};
use crate::data::{Indexed, SpanIndex, SpanRef, SpanRow};
use crate::panels::selection::details;
use crate::plot::Canvas;
use crate::widgets::facts;

pub const ROW_HEIGHT: f32 = 17.0;

/// How many rows of timers, and of entries, each lane has.
///
/// A lane has the rows that the view needs. It keeps them while the view is moved by hand, so that
/// nothing jumps under the pointer.
#[derive(Default)]
pub struct Depths {
    jumps: u64,
    /// By thread, since another stretch of the same run may have other lanes.
    lanes: BTreeMap<ThreadId, [usize; 2]>,
}

impl Depths {
    pub fn since(&mut self, jumps: u64) -> &mut BTreeMap<ThreadId, [usize; 2]> {
        if std::mem::replace(&mut self.jumps, jumps) != jumps {
            self.lanes.clear();
        }
        &mut self.lanes
    }
}

pub struct Timeline<'a> {
    pub data: &'a Indexed,
    pub matches: Option<&'a SpanIndex>,
    pub explanation: Option<&'a Explanation>,
    pub show_path: bool,
    pub selected: Option<SpanRef>,
    pub reveal: Option<ThreadId>,
    pub depths: &'a mut BTreeMap<ThreadId, [usize; 2]>,
}

impl Timeline<'_> {
    pub fn ui(&mut self, ui: &mut Ui, tracks: &mut Tracks) {
        let trace = &self.data.recording.trace;
        let mut places = Places::new(trace, tracks.axis);
        let recording = &self.data.recording;
        let mut labels = Vec::new();
        for lane in recording.lanes() {
            let shown_before =
                (self.depths.get(&lane.thread())).is_some_and(|rows| *rows != [0, 0]);
            if !shown_before && recording.is_unused_stand_in(lane, tracks.axis.range()) {
                continue;
            }
            let [timer_rows, entry_rows] = self.rows_needed(lane, tracks);
            let absences = &self.data.absences[lane.position()];
            let band = if absences.all.is_empty() {
                0.0
            } else {
                states::HEIGHT
            };
            let rows = (timer_rows + entry_rows.max(1)) as f32 * ROW_HEIGHT + 3.0;
            let is_sampled = trace.stacks(lane.thread(), trace.extent()).next().is_some();
            let height = rows + band + if is_sampled { samples::HEIGHT } else { 0.0 };
            let area = Rect::from_min_size(ui.next_widget_position(), vec2(1.0, height));
            places.set(lane, area.top() + 1.0, timer_rows);
            if self.reveal == Some(lane.thread()) {
                ui.scroll_to_rect(area.expand2(vec2(0.0, 20.0)), None);
            }
            if let Some(track) = tracks.add(ui, lane.name(), height) {
                self.lane(
                    ui,
                    tracks,
                    &track,
                    lane,
                    [timer_rows, entry_rows],
                    &mut labels,
                );
                samples::band(ui, tracks, &track, trace, lane, track.plot.top() + rows);
                states::band(ui, tracks, &track, absences);
            }
        }

        let area = Rect::from_x_y_ranges(tracks.axis.screen, ui.clip_rect().y_range());
        let (painter, palette) = (ui.painter_at(area), tracks.palette);
        if let Some(explanation) = self.explanation {
            if self.show_path {
                links::critical_path(&painter, &places, explanation, palette);
            }
            links::causes(&painter, &places, explanation, palette, &mut labels);
        }
        labels.into_iter().for_each(|label| label.paint(&painter));
        if let Some(span) = self.selected.and_then(|span| span.find(trace)) {
            links::selection(&painter, &places, span, palette);
        }
        if let Some(Target::Span(hovered)) = tracks.target
            && let Some(span) = hovered.find(trace)
            && let Some(bar) = places.of_span(span)
        {
            painter.rect_stroke(bar, 0.0, (1.0, palette.strong), StrokeKind::Outside);
            tooltip(ui, |ui| {
                facts(ui, &title(span, trace), details(span, trace))
            });
        }
    }

    fn rows_needed(&mut self, lane: Lane, tracks: &Tracks) -> [usize; 2] {
        let (rows, view) = (&self.data.spans.lanes[lane.position()], tracks.axis.range());
        let depths = self.depths.entry(lane.thread()).or_default();
        for (depth, rows) in depths.iter_mut().zip([&rows.timers, &rows.entries]) {
            *depth += rows
                .iter()
                .skip(*depth)
                .take_while(|row| row.touches(lane, &view))
                .count();
        }
        *depths
    }

    fn lane(
        &self,
        ui: &Ui,
        tracks: &mut Tracks,
        track: &Track,
        lane: Lane,
        depths: [usize; 2],
        labels: &mut Vec<Label>,
    ) {
        let trace = &self.data.recording.trace;
        let mut top = track.plot.top() + 1.0;
        for (timers, depth) in [true, false]
            .into_iter()
            .zip(depths)
            .flat_map(|(timers, count)| (0..count).map(move |depth| (timers, depth)))
        {
            let y = Rangef::new(top, top + ROW_HEIGHT - 1.0);
            top += ROW_HEIGHT;
            if !ui.clip_rect().y_range().intersects(y) {
                continue;
            }
            let pointer = track
                .pointer
                .filter(|pointer| (y.min..top).contains(&pointer.y));
            let layers = [
                (Some(&self.data.spans), self.matches.is_some()),
                (self.matches, false),
            ];
            for (index, faded) in layers {
                let Some(row) = index.and_then(|index| row_of(index, lane, timers, depth)) else {
                    continue;
                };
                let view = RowView::new(row, lane, tracks.axis);
                view.draw(&track.painter, y, trace, tracks.palette, faded, labels);
                let picked = pointer.and_then(|pointer| view.pick(pointer.x));
                tracks.target = picked.map(Target::Span).or(tracks.target);
            }
        }
        marks(ui, tracks, track, lane, trace);
    }
}

fn row_of<'a>(index: &'a SpanIndex, lane: Lane, timers: bool, depth: usize) -> Option<&'a SpanRow> {
    let rows = &index.lanes[lane.position()];
    if timers {
        rows.timers.get(depth)
    } else {
        rows.entries.get(depth)
    }
}

/// A tick for each failure, hand-off and signal that has room.
fn marks(ui: &Ui, tracks: &mut Tracks, track: &Track, lane: Lane, trace: &Trace) {
    let mut canvas = Canvas::new(&track.painter);
    let mut pointed_at = None;
    for mark in tracks.axis.thinned(lane.marks(), 6.0, |mark| mark.time) {
        let color = match mark.kind {
            MarkKind::FrameEntered => continue,
            MarkKind::Failed(..) | MarkKind::Overflow(_) => tracks.palette.late,
            _ => tracks.palette.strong,
        };
        let tick = Align2::CENTER_TOP.anchor_size(
            pos2(tracks.axis.x(mark.time), track.plot.top()),
            vec2(2.0, 7.0),
        );
        canvas.rect(tick, color);
        if track
            .pointer
            .is_some_and(|pointer| tick.expand(2.0).contains(pointer))
        {
            pointed_at = Some(mark);
        }
    }
    if let Some(mark) = pointed_at {
        tracks.target = None;
        tooltip(ui, |ui| _ = ui.label(describe(mark, trace)));
    }
}

fn describe(mark: &Mark, trace: &Trace) -> String {
    match mark.kind {
        MarkKind::SeatGiven(seat) => format!("Gave up seat {seat}"),
        MarkKind::SeatTaken(seat) => format!("Was handed seat {seat}"),
        MarkKind::Overflow(site) => format!(
            "No job slot was free, so {} went to the heap",
            trace.name(site)
        ),
        MarkKind::Failed(_, site, failure) => {
            let what = match failure {
                Failure::Panicked => "panicked",
                Failure::DependencyFailed => "was skipped, because a dependency failed",
                Failure::Cancelled => "was cancelled",
                Failure::Deadlock => "was waited for in a deadlock",
                _ => "failed",
            };
            format!("{} {what}", trace.name(site))
        }
        MarkKind::CancelAsked(_, site) => format!("Asked to cancel {}", trace.name(site)),
        MarkKind::SignalSet(_, site) => format!("Set the signal {}", trace.name(site)),
        MarkKind::DeferredReady(_, site) => format!("Took the result of {}", trace.name(site)),
        MarkKind::Posted(_, site, _) => format!("Posted a job to {}", trace.name(site)),
        other => format!("{other:?}"),
    }
}
