//! The band under a lane that shows when its thread slept or was preempted.

use egui::{Rangef, Rect, Ui};

use super::{Track, Tracks, tooltip};
use crate::data::{Absences, off_core};
use crate::plot::{Canvas, units};
use crate::widgets::facts;

pub const HEIGHT: f32 = 7.0;

/// The band is stronger where more of the time was lost.
pub fn band(ui: &Ui, tracks: &Tracks, track: &Track, absences: &Absences) {
    let (axis, palette) = (tracks.axis, tracks.palette);
    let y = Rangef::new(track.plot.bottom() - HEIGHT + 1.0, track.plot.bottom());
    let graph = absences.graph(axis);
    let mut canvas = Canvas::new(&track.painter);
    for (index, x) in graph.peaks() {
        let absence = &absences.all[index];
        let color = match absence.preempted > absence.asleep + absence.either {
            true => palette.preempted,
            false => palette.asleep,
        };
        let time = ((absence.time.end - absence.time.start) as f64).max(axis.grain());
        let share = (off_core(absence) as f64 / time) as f32;
        let fill = palette.plot.lerp_to_gamma(color, (1.5 * share).min(1.0));
        canvas.rect(Rect::from_x_y_ranges(x, y), fill);
    }
    let pointer = track.pointer.filter(|pointer| y.contains(pointer.y));
    if let Some(index) = pointer.and_then(|pointer| graph.pick(pointer.x)) {
        let absence = &absences.all[index];
        let parts = [
            ("asleep", absence.asleep),
            ("preempted", absence.preempted),
            ("asleep or preempted", absence.either),
            ("somewhere within", absence.time.end - absence.time.start),
        ];
        let rows = parts.into_iter().filter(|(_, time)| *time > 0);
        let rows = rows.map(|(name, time)| (name, units::duration(time)));
        tooltip(ui, |ui| facts(ui, "Off its core", rows));
    }
}
