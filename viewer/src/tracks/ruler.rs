//! The time axis, with the frames and the log lines along it.

use egui::{Align2, Rect, Ui, pos2, vec2};
use framewise_trace::analysis::{FrameInfo, Trace};
use framewise_trace::format::{Level, Nanos, Unit};

use super::{Target, Track, Tracks, frames, tooltip};
use crate::data::Recording;
use crate::plot::Canvas;
use crate::plot::units::{self, Ticks};
use crate::theme;

const BAND_HEIGHT: f32 = 18.0;
/// Frames are drawn one by one while each has this many points to itself.
const LEAST_FRAME_WIDTH: usize = 3;

/// Times count from the selected frame's start while that is near, or else from the recording's.
pub fn times(ui: &mut Ui, tracks: &Tracks, selected: Option<&FrameInfo>) {
    let (axis, palette) = (tracks.axis, tracks.palette);
    let near = |frame: &&FrameInfo| {
        axis.window.len() < 1e9 && (frame.start as f64 - axis.window.center()).abs() < 1e9
    };
    let origin = selected.filter(near);
    let Some(track) = tracks.add(ui, "", BAND_HEIGHT) else {
        return;
    };
    track.figure(
        ui,
        &origin.map_or("time".to_owned(), |frame| {
            format!("time from frame {}", frame.number)
        }),
    );
    let zero = origin.map_or(0.0, |frame| frame.start as f64);
    let intervals = f64::from(axis.screen.span() / 90.0);
    let (from, to) = (axis.window.start - zero, axis.window.end - zero);
    let ticks = Ticks::new(from, to, intervals, Unit::Nanoseconds);
    for value in ticks.values() {
        let x = axis.x((value + zero) as Nanos);
        track
            .painter
            .vline(x, track.plot.y_range().shrink(3.0), (1.0, palette.weak));
        let at = pos2(x + 4.0, track.plot.center().y);
        let label = ticks.label(value);
        track.painter.text(
            at,
            Align2::LEFT_CENTER,
            label,
            theme::tick_font(),
            palette.weak,
        );
    }
}

/// A bar for each frame, with the part past its deadline in the colour of lateness.
pub fn frames(ui: &mut Ui, tracks: &mut Tracks, recording: &Recording, selected: Option<usize>) {
    let (axis, palette, trace) = (tracks.axis, tracks.palette, &recording.trace);
    let Some(track) = tracks.add(ui, "frames and logs", BAND_HEIGHT) else {
        return;
    };
    let all = trace.frames();
    let begun = |time| all.partition_point(|frame| frame.start <= time);
    // Frames overlap, so a few that began earlier may still be under way.
    let in_view = &all[begun(axis.range().start).saturating_sub(4)..begun(axis.range().end)];
    let band = |from, to| {
        Rect::from_x_y_ranges(axis.x(from)..=axis.x(to), track.plot.y_range().shrink(1.0))
    };
    let mut canvas = Canvas::new(&track.painter);
    if in_view.len() * LEAST_FRAME_WIDTH > axis.columns() {
        canvas.rect(
            band(in_view[0].start, in_view[in_view.len() - 1].end),
            palette.grid,
        );
        for &place in axis.thinned(&recording.late, 2.0, |&place| all[place].start) {
            canvas.rect(
                band(all[place].start, all[place].felt_time().end).expand2(vec2(0.5, 0.0)),
                palette.late,
            );
        }
    } else {
        for frame in in_view {
            let bar = band(frame.start, frame.end);
            let chosen = selected == Some(frame.position);
            let fill = palette
                .grid
                .lerp_to_gamma(palette.frame_work, if chosen { 0.35 } else { 0.0 });
            canvas.rect(bar.expand2(vec2(1.0, 0.0)), palette.plot);
            canvas.rect(bar, fill);
            if frame.late {
                let over = band(frame.deadline(), frame.felt_time().end);
                canvas.rect(over, palette.plot.lerp_to_gamma(palette.late, 0.65));
            }
            name_frame(&track, frame, bar, palette.strong);
        }
    }
    let log = log_marks(tracks, &track, trace);
    let Some(pointer) = track.pointer else { return };
    if let Some(place) = log {
        let log = &trace.logs()[place];
        tracks.target = Some(Target::Log(place));
        let message = &log.message[..log.message.floor_char_boundary(600)];
        tooltip(ui, |ui| _ = ui.label(format!("{:?}: {message}", log.level)));
    } else if let Some(frame) = trace.frame_at(axis.at(pointer.x) as Nanos) {
        tracks.target = Some(Target::Frame(frame.position));
        tooltip(ui, |ui| frames::describe(ui, trace, frame));
    }
}

fn name_frame(track: &Track, frame: &FrameInfo, bar: Rect, color: egui::Color32) {
    let room = bar.intersect(track.plot).shrink2(vec2(5.0, 0.0));
    if room.width() < 16.0 {
        return;
    }
    let full = format!(
        "Frame {} · {}",
        frame.number,
        units::duration(frame.duration())
    );
    let mut labels = [full, frame.number.to_string()].into_iter().map(|text| {
        track
            .painter
            .layout_no_wrap(text, theme::label_font(), color)
    });
    if let Some(label) = labels.find(|label| label.size().x <= room.width()) {
        track.painter.galley(
            room.left_center() - vec2(0.0, label.size().y / 2.0),
            label,
            color,
        );
    }
}

/// Draws a mark for each log line that has room, and returns the one under the pointer.
fn log_marks(tracks: &Tracks, track: &Track, trace: &Trace) -> Option<usize> {
    let mut canvas = Canvas::new(&track.painter);
    let mut pointed_at = None;
    for log in tracks.axis.thinned(trace.logs(), 8.0, |log| log.time) {
        let tip = pos2(tracks.axis.x(log.time), track.plot.bottom() - 5.0);
        let color = if log.level <= Level::Warn {
            tracks.palette.strong
        } else {
            tracks.palette.weak
        };
        canvas.pointer(tip, -5.0, color);
        if track
            .pointer
            .is_some_and(|pointer| (pointer.x - tip.x).abs() < 4.0 && pointer.y > tip.y - 4.0)
        {
            pointed_at = trace.logs().element_offset(log);
        }
    }
    pointed_at
}
