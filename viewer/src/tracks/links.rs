//! What is drawn across the timeline's lanes: the critical path, the causes and the selection.

use egui::{Painter, Pos2, Rangef, Rect, Stroke, StrokeKind, pos2, vec2};
use framewise_trace::analysis::{Explanation, Lane, Moment, Trace};

use super::spans::Label;
use super::timeline::ROW_HEIGHT;
use crate::data::Found;
use crate::panels::selection::Relatives;
use crate::panels::why::badge;
use crate::plot::{Axis, Canvas};
use crate::theme::Palette;

/// The most arrows from one selected item.
const MOST_ARROWS: usize = 48;
/// The width, in points, from which a bar holds both its name and a cause's number.
const ROOM_FOR_BADGE: f32 = 160.0;

/// How far a cause's number may move, in points.
const MOST_BADGE_SHIFT: u8 = 48;

/// Where each span is on the screen, even if it is scrolled out of sight.
pub struct Places<'t> {
    trace: &'t Trace,
    axis: Axis,
    /// Each lane's top, and how many rows of timers come before its entries.
    lanes: Vec<Option<(f32, usize)>>,
}

impl<'t> Places<'t> {
    pub fn new(trace: &'t Trace, axis: Axis) -> Self {
        Self {
            trace,
            axis,
            lanes: vec![None; trace.lanes().len()],
        }
    }

    pub fn set(&mut self, lane: Lane, top: f32, timer_rows: usize) {
        self.lanes[lane.position()] = Some((top, timer_rows));
    }

    /// The heights of a lane's row. With no depth it is the first row of entries.
    fn row(&self, lane: Lane, span: Option<Found>) -> Option<Rangef> {
        let (top, timer_rows) = self.lanes[lane.position()]?;
        let row = match span {
            Some(Found::Timer(_, timer)) => timer.depth.into(),
            Some(Found::Entry(entry)) => timer_rows + entry.depth(),
            None => timer_rows,
        };
        let top = top + row as f32 * ROW_HEIGHT;
        Some(Rangef::new(top, top + ROW_HEIGHT - 1.0))
    }

    pub fn of_span(&self, span: Found) -> Option<Rect> {
        let x = self.axis.x(span.time().start)..=self.axis.x(span.time().end);
        Some(Rect::from_x_y_ranges(x, self.row(span.lane(), Some(span))?))
    }

    fn of_moment(&self, moment: &Moment) -> Option<Rect> {
        let entry = moment.entry.and_then(|id| self.trace.entry(id));
        let lane = entry
            .map(|entry| entry.lane())
            .or_else(|| self.trace.lane(moment.thread))?;
        let x = self.axis.x(moment.time.start)..=self.axis.x(moment.time.end);
        Some(Rect::from_x_y_ranges(
            x,
            self.row(lane, entry.map(Found::Entry))?,
        ))
    }
}

/// Underlines the path. Each point of the screen shows the segment that is under way there.
pub fn critical_path(
    painter: &Painter,
    places: &Places,
    explanation: &Explanation,
    palette: &Palette,
) {
    let (axis, mut rest) = (places.axis, &explanation.path[..]);
    let mut canvas = Canvas::new(painter);
    let mut previous: Option<Pos2> = None;
    let mut x = axis.screen.min;
    while x < axis.screen.max {
        rest = &rest
            [rest.partition_point(|segment| segment.span.time.end as f64 <= axis.at(x + 0.5))..];
        let Some(bar) = rest
            .first()
            .and_then(|segment| places.of_moment(&segment.span))
        else {
            break;
        };
        let (left, right) = (bar.left().max(x), bar.right().max(x + 1.0));
        let y = bar.bottom();
        if let Some(from) = previous.filter(|from| from.y != y && bar.width() > 2.0) {
            let step =
                Rect::from_two_pos(pos2(left - 0.5, from.y - 1.0), pos2(left + 0.5, y - 1.0));
            canvas.rect(step, palette.critical.gamma_multiply(0.6));
        }
        canvas.rect(
            Rect::from_x_y_ranges(left..=right, y - 1.0..=y + 1.5),
            palette.critical,
        );
        (previous, x) = (Some(pos2(right, y)), right);
    }
}

/// Outlines where each cause is, with its number in the explanation. A number moves aside for a
/// name, and a name that leaves it no room is dropped.
pub fn causes(
    painter: &Painter,
    places: &Places,
    explanation: &Explanation,
    palette: &Palette,
    labels: &mut Vec<Label>,
) {
    let mut badges: Vec<(Pos2, usize)> = Vec::new();
    for (rank, cause) in explanation.causes.iter().enumerate() {
        let bar = places.of_moment(&cause.span);
        let Some(bar) = bar.filter(|bar| bar.x_range().intersects(places.axis.screen)) else {
            continue;
        };
        let roomy = bar.width() > ROOM_FOR_BADGE;
        // The side of a cause that begins inside its span would strike through the span's name.
        let entry = cause.span.entry.and_then(|id| places.trace.entry(id));
        let open_left =
            roomy && entry.is_some_and(|entry| places.axis.x(entry.start()) < bar.left() - 2.0);
        let shown = painter.clip_rect();
        painter
            .with_clip_rect(if open_left {
                shown.with_min_x(bar.left())
            } else {
                shown
            })
            .rect_stroke(bar, 1.0, (2.0, palette.late), StrokeKind::Outside);
        // Inside a bar that has room, and else beside it, so that it never hides a thin one.
        let x = bar.right() + if roomy { -10.0 } else { 11.0 };
        let screen = places.axis.screen;
        let at = pos2(
            x.min(screen.max - 10.0).max(screen.min + 10.0),
            bar.center().y,
        );
        let disc = |at| Rect::from_center_size(at, vec2(18.0, 14.0));
        let is_free = |at: &Pos2| {
            screen.shrink(9.0).contains(at.x)
                && badges.iter().all(|(other, _)| other.distance(*at) >= 17.0)
        };
        let nearby = (0..=MOST_BADGE_SHIFT).step_by(4);
        let nearby =
            nearby.flat_map(|shift| [1.0, -1.0].map(|way| at + vec2(way * f32::from(shift), 0.0)));
        let mut free = nearby.filter(is_free);
        let in_row = labels.iter().map(|label| label.area);
        let in_row: Vec<_> = in_row
            .filter(|area| area.y_range().contains(at.y))
            .collect();
        let covers_nothing = |at: &Pos2| !in_row.iter().any(|area| area.intersects(disc(*at)));
        let at = (free.clone().find(covers_nothing))
            .or(free.next())
            .unwrap_or(at);
        labels.retain(|label| !label.area.intersects(disc(at)));
        badges.push((at, rank));
    }
    for (at, rank) in badges {
        badge(painter, at, rank, palette);
    }
}

/// Outlines the selected span, with arrows from what released it and to what it released.
pub fn selection(painter: &Painter, places: &Places, span: Found, palette: &Palette) {
    let Some(bar) = places.of_span(span) else {
        return;
    };
    let relatives = Relatives::of(places.trace, span);
    let stroke = Stroke::new(1.5, palette.strong);
    let bar_of = |entry| places.of_span(Found::Entry(entry));
    if let Some(before) = relatives.before.and_then(bar_of) {
        let is_wait = matches!(span, Found::Entry(entry) if !entry.is_item());
        arrow(
            painter,
            before,
            if is_wait {
                bar.right_center()
            } else {
                bar.left_center()
            },
            stroke,
        );
    }
    for after in relatives
        .after
        .into_iter()
        .take(MOST_ARROWS)
        .filter_map(bar_of)
    {
        arrow(painter, bar, after.left_center(), stroke);
    }
    painter.rect_stroke(
        bar.expand2(vec2(0.5, 0.0)),
        1.0,
        (2.0, palette.strong),
        StrokeKind::Outside,
    );
}

fn arrow(painter: &Painter, from: Rect, to: Pos2, stroke: Stroke) {
    let start = pos2(from.right().min(to.x).max(from.left()), from.center().y);
    painter.circle_filled(start, 2.5, stroke.color);
    painter.line_segment([start, to], stroke);
    let back = if start.distance(to) < 1.0 {
        vec2(-6.0, 0.0)
    } else {
        (start - to).normalized() * 6.0
    };
    let head = vec![
        to,
        to + back + back.rot90() * 0.55,
        to + back - back.rot90() * 0.55,
    ];
    painter.add(egui::Shape::convex_polygon(
        head,
        stroke.color,
        Stroke::NONE,
    ));
}
