//! One row of the timeline. Each column of the screen shows the longest span that touches it.

use std::sync::Arc;

use egui::{Color32, Galley, Painter, Rangef, Rect, pos2};
use framewise_trace::analysis::{Activity, Lane, Trace};
use framewise_trace::format::{Source, SpanKind};

use crate::data::{Found, Longest, SpanRef, SpanRow};
use crate::plot::{Axis, Canvas, Summary, elided, units};
use crate::theme::{self, Palette};

/// The widths, in points, from which a span has a gap after it, its marks, and its name.
const GAP_FROM: f32 = 3.0;
const MARKS_FROM: f32 = 7.0;
const NAME_FROM: f32 = 28.0;

/// A span's name, which is painted after all that is drawn across the lanes.
pub struct Label {
    pub area: Rect,
    text: Arc<Galley>,
    ink: Color32,
}

impl Label {
    pub fn paint(self, painter: &Painter) {
        painter.galley(self.area.min, self.text, self.ink);
    }
}

/// The part of a row that is in view.
pub struct RowView<'a> {
    row: &'a SpanRow,
    lane: Lane<'a>,
    axis: Axis,
    columns: Vec<Option<Longest>>,
}

impl<'a> RowView<'a> {
    pub fn new(row: &'a SpanRow, lane: Lane<'a>, axis: Axis) -> Self {
        let mut columns = vec![None::<Longest>; axis.columns()];
        row.visit(lane, &axis, |span: Longest| {
            let first = axis.column(span.start());
            let last = axis.column_after(span.end()).max(first + 1);
            for column in &mut columns[first..last] {
                if column.is_none_or(|other| other.weight < span.weight) {
                    *column = Some(span);
                }
            }
        });
        Self {
            row,
            lane,
            axis,
            columns,
        }
    }

    /// The span at `x`, or a thin one just beside it.
    pub fn pick(&self, x: f32) -> Option<SpanRef> {
        let at = (x - self.axis.screen.min) as usize;
        let column = |offset| *self.columns.get(at.checked_add_signed(offset)?)?;
        let Longest { place, .. } = [0, -1, 1, -2, 2].into_iter().find_map(column)?;
        Some(self.row.reference(self.lane, place as usize))
    }

    /// Draws the row between the heights `y`. A faded row is the backdrop to a search's matches.
    pub fn draw(
        &self,
        painter: &Painter,
        y: Rangef,
        trace: &Trace,
        palette: &Palette,
        faded: bool,
        labels: &mut Vec<Label>,
    ) {
        let mut canvas = Canvas::new(painter);
        canvas.reserve(self.columns.len());
        let weights = self.columns.iter().flatten().map(|span| span.weight);
        let full_weight = weights.fold(1.0, f32::max).min(self.axis.grain() as f32);
        let place = |column: &Option<Longest>| column.map(|span| span.place);
        let mut left = self.axis.screen.min;
        for run in self.columns.chunk_by(|a, b| place(a) == place(b)) {
            let mut x = Rangef::new(left, left + run.len() as f32);
            left = x.max;
            let Some(Longest {
                place,
                weight,
                activity,
                shade,
                ..
            }) = run[0]
            else {
                continue;
            };
            let color = match activity {
                None => palette.timer,
                Some(Activity::FrameWork) => theme::job_color(false, shade),
                Some(Activity::BackgroundWork) => theme::job_color(true, shade),
                Some(activity) => palette.activity(activity),
            };
            // Among spans thinner than a column, the long ones stand out by being brighter.
            let strength = if weight == 0.0 {
                1.0
            } else {
                0.5 + 0.5 * (weight / full_weight).min(1.0)
            };
            let strength = if faded { 0.18 } else { strength };
            let fill = palette.plot.lerp_to_gamma(color, strength);
            if x.span() >= GAP_FROM {
                x.max -= 1.0;
            }
            let bar = Rect::from_x_y_ranges(x, y);
            canvas.rect(bar, fill);
            if faded || x.span() < MARKS_FROM {
                continue;
            }
            let span = self.row.get(self.lane, place as usize);
            let ink = if fill == palette.idle {
                palette.weak
            } else {
                theme::text_on(fill)
            };
            let indent = marks(&mut canvas, span, bar, ink, palette);
            if x.span() >= NAME_FROM {
                let room = bar.with_min_x(bar.left() + indent);
                labels.push(name(painter, span, trace, room, ink));
            }
        }
    }
}

/// Draws the marks of a steal, a share and a panic, and returns the room that they took.
fn marks(canvas: &mut Canvas, span: Found, bar: Rect, ink: Color32, palette: &Palette) -> f32 {
    let Found::Entry(entry) = span else {
        return 3.0;
    };
    let Some(item) = entry.item() else { return 3.0 };
    if item.panicked {
        canvas.rect(bar.with_max_y(bar.top() + 3.0), palette.late);
    }
    if matches!(item.source, Source::Stolen(_)) {
        canvas.corner(bar.min, 6.0, ink);
    }
    if item.share {
        canvas.diamond(pos2(bar.left() + 5.0, bar.center().y), 3.5, ink);
    }
    if item.share { 11.0 } else { 4.0 }
}

fn name(painter: &Painter, span: Found, trace: &Trace, room: Rect, ink: Color32) -> Label {
    let time = span.time();
    let name = title(span, trace);
    let long = format!("{name}  {}", units::duration(time.end - time.start));
    let mut label = elided(painter, &long, theme::tick_font(), room.width());
    if label.elided {
        label = elided(painter, &name, theme::tick_font(), room.width());
    }
    let at = pos2(room.left(), room.center().y - label.size().y / 2.0);
    Label {
        area: Rect::from_min_size(at, label.size()),
        text: label,
        ink,
    }
}

/// A span's name. A wait also says what it is for.
pub fn title(span: Found, trace: &Trace) -> String {
    match span {
        Found::Entry(entry) => match entry.span().map(|span| span.kind) {
            Some(SpanKind::Wait(wait)) => match wait.target_site {
                Some(site) => format!("wait for {}", trace.name(site)),
                None => format!("wait ({})", call_name(wait.call)),
            },
            _ => entry.name().to_owned(),
        },
        Found::Timer(_, timer) if timer.external => format!("wait for {}", trace.name(timer.site)),
        Found::Timer(_, timer) => trace.name(timer.site).to_owned(),
    }
}

/// The call that waited, as the engine's source spells it.
pub fn call_name(call: framewise_trace::format::WaitCall) -> &'static str {
    use framewise_trace::format::WaitCall::*;
    match call {
        Complete => "complete",
        CompleteOnly => "complete_only",
        Scope => "scope",
        Join => "join",
        Loop => "for_each or reduce",
        Run => "run",
        Deferred => "Deferred",
        Shutdown => "shutdown",
        _ => "wait",
    }
}
