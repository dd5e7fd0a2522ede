//! A bar for each frame of the trace. It shows where the view is, and sends it elsewhere.

use std::ops::Range;

use egui::{
    Align2, PointerButton, Pos2, Rangef, Rect, Response, Role, Sense, StrokeKind, Ui, WidgetInfo,
    pos2,
};
use framewise_trace::format::Unit;

use crate::data::{Recording, Slots};
use crate::document::Document;
use crate::focus::Focus;
use crate::plot::units::{self, Ticks};
use crate::plot::{Axis, Bounds, Canvas, Graph, Window, elided, wheel};
use crate::theme;
use crate::tracks::{GUTTER, Scales, Track, Tracks, frames, tooltip};

const NUMBERS_HEIGHT: f32 = 13.0;
/// The strip has room for at least this many bars, so that a few do not fill it.
const FEWEST_BARS: f64 = 40.0;

/// The frames that the strip shows, by their slots.
pub struct Strip {
    window: Window,
    limits: Window,
    /// The selected frame that it was last moved to show.
    followed: Option<usize>,
}

impl Strip {
    pub fn new(document: &Document) -> Self {
        let limits = Window {
            start: 0.0,
            end: (document.data.recording.slots.count() as f64).max(FEWEST_BARS),
        };
        Self {
            window: limits,
            limits,
            followed: None,
        }
    }

    fn follow(&mut self, selected: Option<usize>, slots: &Slots) {
        if std::mem::replace(&mut self.followed, selected) == selected {
            return;
        }
        let middle = selected.map(|place| slots.of(place) as f64 + 0.5);
        if let Some(middle) = middle.filter(|&middle| !self.window.contains(middle)) {
            self.window = self
                .window
                .shifted(middle - self.window.center())
                .within(self.limits);
        }
    }
}

pub fn ui(ui: &mut Ui, document: &mut Document, strip: &mut Strip, scales: &mut Scales) {
    let Document {
        data,
        focus,
        figures,
        ..
    } = document;
    let (recording, all) = (&data.recording, data.recording.trace.frames());
    let slots = &recording.slots;
    let area = ui.available_rect_before_wrap();
    let plot = Rect::from_min_max(
        pos2(area.left() + GUTTER, area.top()),
        area.max - egui::vec2(8.0, 0.0),
    );
    let response = ui.interact(
        plot,
        ui.scope_id().with("strip"),
        Sense::CLICK | Sense::DRAG,
    );
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Frame strip"));
    strip.follow(focus.frame, slots);
    let moved = wheel(
        ui,
        &response,
        &Axis::new(strip.window, plot.x_range()),
        FEWEST_BARS,
    );
    strip.window = moved.within(strip.limits);

    let axis = Axis::new(strip.window, plot.x_range());
    let mut tracks = Tracks::new(ui, axis, response.hover_pos(), scales);
    ui.spacing_mut().item_spacing.y = 0.0;
    let Some(track) = tracks.add(ui, "frame time", area.height() - NUMBERS_HEIGHT) else {
        return;
    };
    numbers(ui, &tracks, recording);
    bands(&tracks, &track, recording, focus);
    lost_frames(&tracks, &track, slots);
    let graph = Graph::of(&recording.strip, axis, |place| recording.bar(place));
    frames::bars(ui, &mut tracks, &track, &graph, all);
    if let (Some(subject), Some(time)) = (&focus.subject, figures.over_frames(ui, data, focus)) {
        subject_time(&tracks, &track, &time.graph(recording, axis), &subject.name);
    }
    let mut marks = Canvas::new(&track.painter);
    for &place in axis.thinned(&recording.late, 4.0, |&place| slots.of(place)) {
        frames::mark_late(
            &mut marks,
            &tracks,
            &track,
            bar(&axis, slots, place).center(),
        );
    }
    drop(marks);
    if let Some(place) = focus.frame {
        track.reading(ui, &units::duration(all[place].felt()));
        let outline =
            Rect::from_x_y_ranges(bar(&axis, slots, place).expand(2.5), track.plot.y_range());
        track.painter.rect_stroke(
            outline,
            2.0,
            (1.0, tracks.palette.strong),
            StrokeKind::Inside,
        );
    }

    if response.dragged_by(PointerButton::Primary) {
        select_dragged(&response, &axis, recording, focus);
    } else if let Some(place) = response
        .hover_pos()
        .and_then(|pointer| graph.pick(pointer.x))
    {
        tooltip(ui, |ui| frames::describe(ui, &recording.trace, &all[place]));
        if response.clicked() {
            document.go_to(place);
        }
    }
}

fn bar(axis: &Axis, slots: &Slots, place: usize) -> Rangef {
    Rangef::new(axis.x(slots.of(place)), axis.x(slots.of(place) + 1))
}

/// Shades the frames that the other panels have in view, and underlines the selected ones.
fn bands(tracks: &Tracks, track: &Track, recording: &Recording, focus: &Focus) {
    let (all, slots, axis) = (recording.trace.frames(), &recording.slots, tracks.axis);
    let band = |places: Range<usize>| {
        let x = axis.x(slots.of(places.start))..=axis.x(slots.of(places.end));
        Rect::from_x_y_ranges(x, track.plot.y_range())
    };
    let begun = |time: f64| all.partition_point(|frame| frame.start as f64 <= time);
    let mut first = begun(focus.window().start).saturating_sub(1);
    first += usize::from(
        all.get(first)
            .is_some_and(|frame| (frame.end as f64) < focus.window().start),
    );
    let in_view = band(first..begun(focus.window().end));
    (track.painter).rect_filled(in_view, 0.0, tracks.palette.text.gamma_multiply(0.12));
    if let Some(selected) = focus.range.clone().map(band) {
        let line = selected.with_min_y(selected.bottom() - 4.0);
        track.painter.rect_filled(line, 0.0, tracks.palette.link);
    }
}

fn lost_frames(tracks: &Tracks, track: &Track, slots: &Slots) {
    let (axis, palette) = (tracks.axis, tracks.palette);
    let first = (slots.lost).partition_point(|lost| lost.end as f64 <= axis.window.start);
    let mut canvas = Canvas::new(&track.painter);
    for lost in slots.lost[first..].iter().take(axis.columns()) {
        let x = axis.x(lost.start)..=axis.x(lost.end);
        let band = Rect::from_x_y_ranges(x, track.graph_area().y_range());
        canvas.rect(band, palette.weak.gamma_multiply(0.16));
        if band.width() > 28.0 {
            let (align, font) = (Align2::CENTER_CENTER, theme::tick_font());
            (track.painter).text(band.center(), align, "lost", font, palette.text);
        }
    }
}

/// Draws a job's time in each frame over the bars, on a scale of its own.
fn subject_time(tracks: &Tracks, track: &Track, graph: &Graph, name: &str) {
    let (palette, shown) = (tracks.palette, graph.bounds().union(Bounds::of(0.0)));
    if shown.high <= 0.0 {
        return;
    }
    graph.draw(
        &track.painter,
        track.graph_area().y_range(),
        shown,
        palette.strong,
    );
    let text = format!("{name}, up to {}", units::duration(shown.high as u64));
    let label = elided(&track.painter, &text, theme::tick_font(), 300.0);
    let area = Rect::from_min_size(track.plot.min + egui::vec2(4.0, 1.0), label.size());
    (track.painter).rect_filled(area.expand(1.0), 2.0, palette.plot.gamma_multiply(0.85));
    track.painter.galley(area.min, label, palette.strong);
}

/// Writes round frame numbers under the bars.
fn numbers(ui: &mut Ui, tracks: &Tracks, recording: &Recording) {
    let (_, row) = ui.allocate_space(egui::vec2(ui.available_width(), NUMBERS_HEIGHT));
    let (axis, all, slots) = (tracks.axis, recording.trace.frames(), &recording.slots);
    let Some(first) = slots.place_at(axis.window.start) else {
        return;
    };
    // Engines number their frames from anywhere, but mostly in steps of one.
    let offset = (all[first].number % 1_000_000_000) as f64 - slots.of(first) as f64;
    let intervals = f64::from(axis.screen.span() / 80.0);
    let window = axis.window.shifted(offset);
    for value in Ticks::new(window.start, window.end, intervals, Unit::Count).values() {
        let slot = (value - offset).round();
        let Some(place) = slots
            .place_at(slot)
            .filter(|&at| slots.of(at) as f64 == slot)
        else {
            continue;
        };
        let at = pos2(bar(&axis, slots, place).center(), row.top() + 1.0);
        if at.x < axis.screen.max - 12.0 {
            ui.painter().text(
                at,
                Align2::CENTER_TOP,
                all[place].number,
                theme::tick_font(),
                tracks.palette.weak,
            );
        }
    }
}

fn select_dragged(response: &Response, axis: &Axis, recording: &Recording, focus: &mut Focus) {
    let origin = response.ctx.input(|input| input.pointer.press_origin());
    let place = |at: Option<Pos2>| recording.slots.place_at(axis.at(at?.x));
    let (Some(from), Some(to)) = (place(origin), place(response.interact_pointer_pos())) else {
        return;
    };
    let (first, last, all) = (from.min(to), from.max(to), recording.trace.frames());
    focus.range = Some(first..last + 1);
    focus.jump_to(Window::around(all[first].start..all[last].end, 0.01));
}
