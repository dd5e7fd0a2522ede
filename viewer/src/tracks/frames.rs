//! Frame times as bars, with the budget and the late frames marked. A frame that held up the next
//! is as tall as it was felt.

use egui::{Align2, Id, Rangef, Rect, Ui, pos2, vec2};
use framewise_trace::analysis::{FrameInfo, Trace};
use framewise_trace::format::Unit;

use super::{Track, Tracks};
use crate::plot::{Bounds, Canvas, Graph, units, y_of};
use crate::theme;

/// Draws a graph whose indexes are the places of `frames`.
pub fn bars(ui: &Ui, tracks: &mut Tracks, track: &Track, graph: &Graph, frames: &[FrameInfo]) {
    let palette = tracks.palette;
    // The tightest budget, because a loading screen's may be as good as endless.
    let budget = graph.peaks().map(|(place, _)| frames[place].budget).min();
    let longest = graph.bounds().high;
    let near = budget
        .map(|budget| budget as f64)
        .filter(|&budget| budget < 50.0 * longest);
    let values = graph
        .bounds()
        .union(Bounds::of(0.0))
        .union(Bounds::of(near.unwrap_or(0.0)));
    let key = (Id::unique("frame time"), "frame time");
    let shown = tracks.rescale(ui, track, key, values, Unit::Nanoseconds);
    let rows = track.graph_area().y_range();
    let y = |nanos: u64| y_of(nanos as f64, shown, rows);

    let mut canvas = Canvas::new(&track.painter);
    for (place, x) in graph.peaks() {
        let frame = &frames[place];
        let color = if frame.late {
            palette.late
        } else {
            palette.frame_work
        };
        let color = if frame.is_whole() {
            color
        } else {
            color.gamma_multiply(0.4)
        };
        let gap = if x.span() >= 4.0 { 1.0 } else { 0.0 };
        let bar = Rect::from_x_y_ranges(x.min..=x.max - gap, y(frame.felt())..=rows.max);
        canvas.rect(bar, color);
        if frame.budget as f64 <= shown.high {
            let line = Rangef::new(y(frame.budget) - 0.5, y(frame.budget) + 0.5);
            canvas.rect(
                Rect::from_x_y_ranges(x, line),
                palette.text.gamma_multiply(0.7),
            );
        }
    }
    if let Some(budget) = budget.filter(|&budget| budget as f64 <= shown.high) {
        let text = format!("budget {}", units::duration(budget));
        let label = track
            .painter
            .layout_no_wrap(text, theme::tick_font(), palette.text);
        let above = y(budget) - label.size().y >= track.plot.top();
        let align = if above {
            Align2::RIGHT_BOTTOM
        } else {
            Align2::RIGHT_TOP
        };
        let area = align.anchor_size(pos2(track.plot.right() - 4.0, y(budget)), label.size());
        track.painter.rect_filled(
            area.expand2(vec2(3.0, -1.0)),
            2.0,
            palette.plot.gamma_multiply(0.8),
        );
        track.painter.galley(area.min, label, palette.text);
    }
}

/// Marks a late frame by shape as well as by colour.
pub fn mark_late(canvas: &mut Canvas, tracks: &Tracks, track: &Track, x: f32) {
    canvas.pointer(pos2(x, track.plot.top() + 6.0), 6.0, tracks.palette.late);
}

/// What a tooltip says of a frame.
pub fn describe(ui: &mut Ui, trace: &Trace, frame: &FrameInfo) {
    let mut rows = vec![("took", units::duration(frame.duration()))];
    rows.extend(
        frame
            .interval
            .map(|time| ("until the next", units::duration(time))),
    );
    rows.push(("budget", units::duration(frame.budget)));
    if frame.period != frame.budget {
        rows.push(("due every", units::duration(frame.period)));
    }
    if frame.late {
        rows.push(("late by", units::duration(frame.overrun)));
    }
    rows.push(("began at", units::moment(frame.start)));
    rows.extend(
        frame
            .phase
            .map(|phase| ("phase", trace.name(phase).to_owned())),
    );
    rows.push((
        "frame guard",
        if frame.guard { "on" } else { "off" }.to_owned(),
    ));
    rows.extend(
        frame
            .cut
            .then(|| ("cut", "some of its events are lost".to_owned())),
    );
    rows.extend(frame.open.then(|| ("open", "it had not ended".to_owned())));
    crate::widgets::facts(ui, &format!("Frame {}", frame.number), rows);
}
