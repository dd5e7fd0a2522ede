//! A series of values over time, reduced to one column for each point of the screen.

use egui::{Align2, Color32, Painter, Rangef, Rect, pos2, vec2};
use framewise_trace::format::{Nanos, Unit};

use super::units::Ticks;
use super::{Axis, Bounds, Canvas, Pyramid, Summary};
use crate::theme::{self, Palette};

/// How many columns away a thin spike still answers to the pointer.
const REACH: usize = 4;
/// The least distance between two labels of a scale, in points.
const TICK_HEIGHT: f32 = 11.0;

/// One value and the time that it holds for, or the summary of several.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    start: Nanos,
    end: Nanos,
    bounds: Bounds,
    /// The index of the value farthest from zero.
    peak: usize,
}

impl Stretch {
    const EMPTY: Self = Self {
        start: Nanos::MAX,
        end: 0,
        bounds: Bounds::EMPTY,
        peak: 0,
    };

    /// The value at `index` of its series. One that is not finite leaves a gap.
    pub fn new(index: usize, start: Nanos, end: Nanos, value: f64) -> Self {
        Self {
            start,
            end,
            bounds: Bounds::of(value),
            peak: index,
        }
    }

    fn magnitude(&self) -> f64 {
        self.bounds.high.max(-self.bounds.low)
    }
}

impl Summary for Stretch {
    fn start(&self) -> Nanos {
        self.start
    }

    fn end(&self) -> Nanos {
        self.end
    }

    fn then(self, next: Self) -> Self {
        Self {
            start: self.start.min(next.start),
            end: self.end.max(next.end),
            bounds: self.bounds.union(next.bounds),
            peak: if next.magnitude() > self.magnitude() {
                next.peak
            } else {
                self.peak
            },
        }
    }
}

/// The part of a series that is in view.
pub struct Graph {
    axis: Axis,
    columns: Vec<Stretch>,
}

impl Graph {
    pub fn new(axis: Axis) -> Self {
        Self {
            axis,
            columns: vec![Stretch::EMPTY; axis.columns()],
        }
    }

    /// The part of an indexed series that `axis` shows.
    pub fn of(pyramid: &Pyramid<Stretch>, axis: Axis, entry: impl Fn(usize) -> Stretch) -> Self {
        let mut graph = Self::new(axis);
        pyramid.visit(axis.range(), axis.grain() as Nanos, entry, |stretch| {
            graph.add(stretch)
        });
        graph
    }

    /// A graph of values that are already cut into the axis's columns.
    pub fn of_columns(axis: Axis, columns: impl Iterator<Item = Bounds>) -> Self {
        let columns = columns.map(|bounds| Stretch {
            bounds,
            ..Stretch::EMPTY
        });
        Self {
            axis,
            columns: columns.collect(),
        }
    }

    /// The values in the column at `x`.
    pub fn at(&self, x: f32) -> Bounds {
        self.columns[self.column_at(x)].bounds
    }

    fn column_at(&self, x: f32) -> usize {
        ((x - self.axis.screen.min) as usize).min(self.columns.len() - 1)
    }

    /// The index of each value that is the peak of some columns, and where those are.
    pub fn peaks(&self) -> impl Iterator<Item = (usize, Rangef)> {
        let same = |a: &Stretch, b: &Stretch| a.peak == b.peak && a.bounds == b.bounds;
        self.runs(same).map(|(column, x)| (column.peak, x))
    }

    /// Joins neighbouring columns that are the `same`, and leaves out the empty ones.
    fn runs(
        &self,
        same: impl FnMut(&Stretch, &Stretch) -> bool,
    ) -> impl Iterator<Item = (Stretch, Rangef)> {
        let mut left = self.axis.screen.min;
        self.columns.chunk_by(same).filter_map(move |run| {
            let x = Rangef::new(left, left + run.len() as f32);
            left = x.max;
            (!run[0].bounds.is_empty()).then_some((run[0], x))
        })
    }

    pub fn add(&mut self, stretch: Stretch) {
        let window = self.axis.window;
        let outside = (stretch.end as f64) <= window.start || (stretch.start as f64) >= window.end;
        if outside || stretch.bounds.is_empty() {
            return;
        }
        let first = self.axis.column(stretch.start);
        let after = self.axis.column_after(stretch.end);
        for column in &mut self.columns[first..after.max(first + 1)] {
            *column = column.then(stretch);
        }
    }

    /// Empties the columns where `other` is not above zero.
    pub fn keep_where_positive(&mut self, other: &Self) {
        for (column, other) in self.columns.iter_mut().zip(&other.columns) {
            if other.bounds.high <= 0.0 {
                *column = Stretch::EMPTY;
            }
        }
    }

    pub fn bounds(&self) -> Bounds {
        self.columns
            .iter()
            .fold(Bounds::EMPTY, |all, column| all.union(column.bounds))
    }

    /// The index of the value that a pointer at `x` means: the one under it, or the highest
    /// nearby when they are too thin to aim at.
    pub fn pick(&self, x: f32) -> Option<usize> {
        let at = self.column_at(x);
        let under = self.columns[at];
        let lasts = under.end.saturating_sub(under.start) as f64 / self.axis.grain();
        if lasts > 2.0 * REACH as f64 {
            return Some(under.peak);
        }
        let near = &self.columns[at.saturating_sub(REACH)..self.columns.len().min(at + REACH + 1)];
        let highest = near.iter().copied().fold(under, Stretch::then);
        (!highest.bounds.is_empty()).then_some(highest.peak)
    }

    /// Draws each column as a pale bar from zero, solid between its least and greatest value.
    pub fn draw(&self, painter: &Painter, rows: Rangef, shown: Bounds, color: Color32) {
        let mut canvas = Canvas::new(painter);
        canvas.reserve(3 * self.columns.len());
        let y = |value| y_of(value, shown, rows);
        let mut before: Option<(Bounds, f32)> = None;
        for (Stretch { bounds, .. }, x) in self.runs(|a, b| a.bounds == b.bounds) {
            let bar = y(bounds.high.max(0.0))..=y(bounds.low.min(0.0));
            canvas.rect(Rect::from_x_y_ranges(x, bar), color.gamma_multiply(0.45));
            let line = y(bounds.high) - 0.75..=y(bounds.low) + 0.75;
            canvas.rect(Rect::from_x_y_ranges(x, line), color);
            // The step from the neighbour is solid too, which is what makes a thin spike bright.
            if let Some((from, _)) = before
                .replace((bounds, x.max))
                .filter(|(_, edge)| *edge == x.min)
            {
                let step = Rangef::new(y(from.low.max(bounds.low)), y(from.high.min(bounds.high)));
                if step.span() > 1.5 {
                    canvas.rect(
                        Rect::from_x_y_ranges(x.min - 0.5..=x.min + 0.5, step),
                        color,
                    );
                }
            }
        }
    }
}

/// The height of `value` on a scale. Values beyond a locked scale stop at its edge.
pub fn y_of(value: f64, shown: Bounds, rows: Rangef) -> f32 {
    let fraction = ((value - shown.low) / shown.span()).clamp(0.0, 1.0);
    rows.max - fraction as f32 * rows.span()
}

/// Draws a scale's lines across `plot`, and its labels just left of it.
pub fn draw_scale(painter: &Painter, plot: Rect, shown: Bounds, unit: Unit, palette: &Palette) {
    let mut intervals = f64::from(plot.height() / 15.0);
    let ticks = loop {
        let ticks = Ticks::new(shown.low, shown.high, intervals, unit);
        // One tick alone says nothing of the scale.
        if ticks.values().count() >= 2 || intervals > 8.0 {
            break ticks;
        }
        intervals += 1.0;
    };
    let apart = (ticks.step / shown.span()) as f32 * plot.height();
    for value in ticks
        .values()
        .step_by((TICK_HEIGHT / apart).ceil().max(1.0) as usize)
    {
        let y = y_of(value, shown, plot.y_range());
        painter.hline(plot.x_range(), y, (1.0, palette.grid));
        let at = pos2(plot.left(), y) - vec2(4.0, 0.0);
        let label = ticks.label(value);
        painter.text(
            at,
            Align2::RIGHT_CENTER,
            label,
            theme::tick_font(),
            palette.weak,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plot::Window;

    fn graph(values: &[f64], each: Nanos) -> Graph {
        let window = Window::around(0..values.len() as Nanos * each, 0.0);
        let mut graph = Graph::new(Axis::new(window, Rangef::new(0.0, 100.0)));
        for (index, &value) in values.iter().enumerate() {
            let start = index as Nanos * each;
            graph.add(Stretch::new(index, start, start + each, value));
        }
        graph
    }

    #[test]
    fn a_thin_spike_is_picked_from_nearby() {
        let mut values = vec![1.0; 10_000];
        values[5_017] = -80.0;
        let graph = graph(&values, 10);
        assert_eq!(
            graph.bounds(),
            Bounds {
                low: -80.0,
                high: 1.0
            }
        );
        assert_eq!(graph.pick(53.0), Some(5_017));
        assert_ne!(graph.pick(60.0), Some(5_017));
    }

    #[test]
    fn a_wide_value_is_picked_even_beside_a_spike() {
        assert_eq!(graph(&[1.0, 90.0], 10).pick(48.0), Some(0));
    }

    #[test]
    fn values_that_are_not_finite_leave_gaps() {
        let graph = graph(&[2.0, f64::NAN, f64::INFINITY, 3.0], 10);
        assert_eq!(
            graph.bounds(),
            Bounds {
                low: 2.0,
                high: 3.0
            }
        );
        assert_eq!(
            [graph.pick(37.0), graph.pick(62.0), graph.pick(99.5)],
            [None, None, Some(3)]
        );
    }
}
