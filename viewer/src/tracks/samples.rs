//! The band under a lane that shows the samples of its thread's stack.

use egui::{Rangef, Rect, Ui};
use framewise_trace::analysis::{Lane, Trace};

use super::{Track, Tracks, tooltip};
use crate::plot::Canvas;
use crate::widgets::calls;

pub const HEIGHT: f32 = 9.0;

pub fn band(ui: &Ui, tracks: &Tracks, track: &Track, trace: &Trace, lane: Lane, top: f32) {
    let (axis, palette) = (tracks.axis, tracks.palette);
    let (y, mut canvas) = (
        Rangef::new(top, top + HEIGHT - 2.0),
        Canvas::new(&track.painter),
    );
    let (mut drawn_to, mut pointed_at) = (f32::MIN, None);
    for stack in trace.stacks(lane.thread(), axis.range()) {
        let x = Rangef::new(axis.x(stack.start), axis.x(stack.end));
        if x.max < drawn_to + 1.0 {
            continue;
        }
        let color = if stack.asleep {
            palette.asleep
        } else {
            palette.level
        };
        canvas.rect(
            Rect::from_x_y_ranges(x.min..=x.min.max(x.max - 1.0), y),
            color,
        );
        drawn_to = x.max;
        if (track.pointer).is_some_and(|at| Rect::from_x_y_ranges(x, y).expand(1.0).contains(at)) {
            pointed_at = Some(stack);
        }
    }
    if let Some(stack) = pointed_at {
        tooltip(ui, |ui| {
            ui.strong(if stack.asleep {
                "Asleep in"
            } else {
                "Running in"
            });
            calls(ui, trace.calls(stack));
        });
    }
}
