//! A strip of all the frames of a long file. It shows which part is open, and opens another.

use egui::{Rect, Role, Sense, StrokeKind, Ui, WidgetInfo, lerp, pos2, vec2};

use crate::document::Document;
use crate::loading::file_name;
use crate::long_run::{Bar, LongRun};
use crate::plot::{Canvas, units};
use crate::theme::Palette;
use crate::tracks::{frames, tooltip};

const HEIGHT: f32 = 30.0;

/// A click takes the worst frame within this many points.
const REACH: f32 = 3.0;

/// `shown` is the part of `run` that is open, once there is one.
pub fn ui(ui: &mut Ui, run: &LongRun, shown: Option<&mut Document>) {
    ui.weak(caption(run, shown.as_deref()));
    let size = vec2(ui.available_width(), HEIGHT);
    let (plot, response) = ui.allocate_exact_size(size, Sense::CLICK);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Whole run"));
    let (palette, painter, sketch) = (Palette::of(ui), ui.painter_at(plot), run.sketch());
    painter.rect_filled(plot, 0.0, palette.plot);

    let width = plot.width() / sketch.bars.len().max(1) as f32;
    let left = |at: usize| plot.left() + at as f32 * width;
    // One freeze must not flatten the rest.
    let mut lengths: Vec<_> = sketch.bars.iter().map(|bar| bar.length).collect();
    lengths.retain(|&length| length > 0);
    lengths.sort_unstable();
    let top = lengths
        .get(lengths.len() / 2)
        .map_or(1.0, |&usual| 3.0 * usual as f32);
    let mut canvas = Canvas::new(&painter);
    for (late, color) in [(false, palette.frame_work), (true, palette.late)] {
        let bars = sketch.bars.iter().enumerate();
        for (at, bar) in bars.filter(|(_, bar)| bar.late == late && bar.length > 0) {
            let height = HEIGHT * (bar.length as f32 / top).min(1.0);
            let corner = pos2(left(at), plot.bottom() - height);
            canvas.rect(Rect::from_min_size(corner, vec2(width, height)), color);
        }
    }
    drop(canvas);
    let Some(shown) = shown else { return };
    if let [first, .., last] = shown.trace().frames() {
        let x = |time| lerp(plot.x_range(), sketch.part_before(time));
        let held =
            Rect::from_x_y_ranges(x(first.start) - 1.0..=x(last.until) + 1.0, plot.y_range());
        painter.rect_stroke(held, 0.0, (1.0, palette.strong), StrokeKind::Inside);
    }

    let pointed = response.hover_pos().and_then(|pointer| {
        let is_near = |&(at, _): &(usize, &Bar)| (left(at) - pointer.x).abs() <= REACH;
        let near = sketch.bars.iter().enumerate().filter(is_near);
        near.max_by_key(|(_, bar)| (bar.late, bar.length))?.1.place
    });
    if let Some(place) = pointed {
        let all = shown.run().trace;
        tooltip(ui, |ui| frames::describe(ui, all, &all.frames()[place]));
        if response.clicked() {
            shown.go_to_in_run(place);
            ui.request_repaint();
        }
    }
}

fn caption(run: &LongRun, shown: Option<&Document>) -> String {
    let Some(shown) = shown else {
        return format!("Finding the frames of {}…", file_name(&run.path));
    };
    let extent = shown.run().trace.extent();
    let length = units::duration(extent.end - extent.start);
    match shown.trace().frames() {
        [first, .., last] if !run.is_reading() => {
            let (first, last) = (first.number, last.number);
            format!("The whole run, {length}. The part below has frames {first} to {last}.")
        }
        _ => format!("The whole run, {length}. Reading another part…"),
    }
}
