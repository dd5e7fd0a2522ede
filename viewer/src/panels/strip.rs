//! A bar for each frame of the trace. It shows where the view is, and sends it elsewhere.

use egui::{
    Align2, PointerButton, Rangef, Rect, Response, Role, Sense, StrokeKind, Ui, WidgetInfo, pos2,
};
use framewise_trace::analysis::FrameInfo;
use framewise_trace::format::Unit;

use crate::document::Document;
use crate::focus::Focus;
use crate::plot::units::{self, Ticks};
use crate::plot::{Axis, Canvas, Graph, Window, wheel};
use crate::theme;
use crate::tracks::{GUTTER, Scales, Track, Tracks, frames, tooltip};

const NUMBERS_HEIGHT: f32 = 13.0;
/// The strip has room for at least this many bars, so that a few do not fill it.
const FEWEST_BARS: f64 = 40.0;

/// The frames that the strip shows, by their places.
pub struct Strip {
    window: Window,
    limits: Window,
    /// The selected frame that it was last moved to show.
    followed: Option<usize>,
}

impl Strip {
    pub fn new(frames: usize) -> Self {
        let limits = Window {
            start: 0.0,
            end: (frames as f64).max(FEWEST_BARS),
        };
        Self {
            window: limits,
            limits,
            followed: None,
        }
    }

    fn follow(&mut self, selected: Option<usize>) {
        if std::mem::replace(&mut self.followed, selected) == selected {
            return;
        }
        let middle = selected.map(|place| place as f64 + 0.5);
        if let Some(middle) = middle.filter(|&middle| !self.window.contains(middle)) {
            self.window = self
                .window
                .shifted(middle - self.window.center())
                .within(self.limits);
        }
    }
}

pub fn ui(ui: &mut Ui, document: &mut Document, strip: &mut Strip, scales: &mut Scales) {
    let Document { data, focus, .. } = document;
    let (recording, all) = (&data.recording, data.recording.trace.frames());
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
    strip.follow(focus.frame);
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
    numbers(ui, &tracks, all);
    view_band(&tracks, &track, all, focus);
    let graph = Graph::of(&recording.strip, axis, |place| recording.bar(place));
    frames::bars(ui, &mut tracks, &track, &graph, all);
    let mut marks = Canvas::new(&track.painter);
    for &place in axis.thinned(&recording.late, 4.0, |&place| place as u64) {
        frames::mark_late(&mut marks, &tracks, &track, bar(&axis, place).center());
    }
    drop(marks);
    if let Some(place) = focus.frame {
        track.reading(ui, &units::duration(all[place].felt()));
        let outline = Rect::from_x_y_ranges(bar(&axis, place).expand(2.5), track.plot.y_range());
        track.painter.rect_stroke(
            outline,
            2.0,
            (1.0, tracks.palette.strong),
            StrokeKind::Inside,
        );
    }

    if response.dragged_by(PointerButton::Primary) {
        show_dragged(&response, &axis, all, focus);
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

fn bar(axis: &Axis, place: usize) -> Rangef {
    Rangef::new(axis.x(place as u64), axis.x(place as u64 + 1))
}

/// Shades the frames that the other panels have in view.
fn view_band(tracks: &Tracks, track: &Track, all: &[FrameInfo], focus: &Focus) {
    let begun = |time: f64| all.partition_point(|frame| frame.start as f64 <= time);
    let mut first = begun(focus.window().start).saturating_sub(1);
    first += usize::from(
        all.get(first)
            .is_some_and(|frame| (frame.end as f64) < focus.window().start),
    );
    let x = tracks.axis.x(first as u64)..=tracks.axis.x(begun(focus.window().end) as u64);
    let band = Rect::from_x_y_ranges(x, track.plot.y_range());
    track
        .painter
        .rect_filled(band, 0.0, tracks.palette.text.gamma_multiply(0.12));
}

/// Writes round frame numbers under the bars.
fn numbers(ui: &mut Ui, tracks: &Tracks, all: &[FrameInfo]) {
    let (_, row) = ui.allocate_space(egui::vec2(ui.available_width(), NUMBERS_HEIGHT));
    let axis = tracks.axis;
    let Some(first) = all.get(axis.window.start as usize) else {
        return;
    };
    // Engines number their frames from anywhere, but mostly in steps of one.
    let offset = (first.number % 1_000_000_000) as f64 - first.position as f64;
    let intervals = f64::from(axis.screen.span() / 80.0);
    let window = axis.window.shifted(offset);
    for value in Ticks::new(window.start, window.end, intervals, Unit::Count).values() {
        let Some(frame) = all.get((value - offset).round() as usize) else {
            continue;
        };
        let at = pos2(bar(&axis, frame.position).center(), row.top() + 1.0);
        if at.x < axis.screen.max - 12.0 {
            ui.painter().text(
                at,
                Align2::CENTER_TOP,
                frame.number,
                theme::tick_font(),
                tracks.palette.weak,
            );
        }
    }
}

fn show_dragged(response: &Response, axis: &Axis, all: &[FrameInfo], focus: &mut Focus) {
    let origin = response.ctx.input(|input| input.pointer.press_origin());
    let (Some(from), Some(to), Some(last)) = (origin, response.interact_pointer_pos(), all.last())
    else {
        return;
    };
    let frame = |x| all.get(axis.at(x) as usize).unwrap_or(last);
    focus.jump_to(Window::around(
        frame(from.x.min(to.x)).start..frame(from.x.max(to.x)).end,
        0.01,
    ));
}
