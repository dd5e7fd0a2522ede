//! The stretch of time in view, and where it falls on the screen.

use std::ops::Range;

use egui::Rangef;
use framewise_trace::format::Nanos;

/// A stretch of an axis: of nanoseconds, or of frames in the frame strip.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub start: f64,
    pub end: f64,
}

impl Window {
    /// `range`, with `margin` times its length on either side.
    pub fn around(range: Range<Nanos>, margin: f64) -> Self {
        let (start, end) = (range.start as f64, range.end as f64);
        let margin = (end - start) * margin;
        Self {
            start: start - margin,
            end: (end + margin).max(start + 1.0),
        }
    }

    pub fn len(self) -> f64 {
        self.end - self.start
    }

    pub fn center(self) -> f64 {
        self.start.midpoint(self.end)
    }

    pub fn contains(self, point: f64) -> bool {
        (self.start..=self.end).contains(&point)
    }

    pub fn shifted(self, by: f64) -> Self {
        Self {
            start: self.start + by,
            end: self.end + by,
        }
    }

    /// Magnified `factor` times, but to no less than `shortest`, with `anchor` staying put.
    pub fn zoomed(self, factor: f64, anchor: f64, shortest: f64) -> Self {
        let factor = factor.min(self.len() / shortest);
        Self {
            start: anchor - (anchor - self.start) / factor,
            end: anchor + (self.end - anchor) / factor,
        }
    }

    /// Widened on both sides, if it is shorter than `length`.
    pub fn at_least(self, length: f64) -> Self {
        let extra = (length - self.len()).max(0.0) / 2.0;
        Self {
            start: self.start - extra,
            end: self.end + extra,
        }
    }

    /// Moved, and if need be cut, to lie in `limits`.
    pub fn within(self, limits: Self) -> Self {
        if self.len() >= limits.len() {
            return limits;
        }
        self.shifted((limits.start - self.start).max(0.0) + (limits.end - self.end).min(0.0))
    }
}

/// A window laid across the screen, in columns one point wide.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub window: Window,
    pub screen: Rangef,
    points_per_unit: f64,
    columns: usize,
}

impl Axis {
    pub fn new(window: Window, screen: Rangef) -> Self {
        let screen = Rangef::new(screen.min, screen.max.max(screen.min + 1.0));
        Self {
            window,
            screen,
            points_per_unit: f64::from(screen.span()) / window.len(),
            columns: screen.span().ceil() as usize,
        }
    }

    /// Where `time` is. What is far off the screen is drawn in close, to keep `f32` precise.
    pub fn x(&self, time: Nanos) -> f32 {
        let offset = ((time as f64 - self.window.start) * self.points_per_unit) as f32;
        self.screen.min + offset.clamp(-16.0, self.screen.span() + 16.0)
    }

    pub fn at(&self, x: f32) -> f64 {
        self.window.start + f64::from(x - self.screen.min) / self.points_per_unit
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The column that holds `time`, or the nearest one.
    pub fn column(&self, time: Nanos) -> usize {
        let column = (time as f64 - self.window.start) * self.points_per_unit;
        (column as usize).min(self.columns() - 1)
    }

    /// One past the last column of something that ends at `time`.
    pub fn column_after(&self, time: Nanos) -> usize {
        let past_the_edge = time as f64 >= self.window.end;
        self.column(time) + usize::from(past_the_edge)
    }

    /// The time that one column covers.
    pub fn grain(&self) -> f64 {
        self.points_per_unit.recip()
    }

    /// The times between columns `width` points wide, from the left edge to past the right.
    pub fn edges(&self, width: usize) -> Vec<Nanos> {
        let edge = |column: usize| self.window.start + (column * width) as f64 * self.grain();
        (0..=self.columns().div_ceil(width))
            .map(|column| edge(column) as Nanos)
            .collect()
    }

    /// Those of `sorted` that are in view, skipping any within `spacing` points of the one before.
    pub fn thinned<T>(
        self,
        sorted: &[T],
        spacing: f64,
        time: impl Fn(&T) -> Nanos,
    ) -> impl Iterator<Item = &T> {
        let (
            mut rest,
            Range {
                start: mut from,
                end,
            },
        ) = (sorted, self.range());
        std::iter::from_fn(move || {
            // The next one is usually near, and a search of all the rest would miss the cache.
            let mut reach = 8;
            while rest.get(reach).is_some_and(|entry| time(entry) < from) {
                (rest, reach) = (&rest[reach..], reach * 2);
            }
            let near = &rest[..reach.min(rest.len())];
            rest = &rest[near.partition_point(|entry| time(entry) < from)..];
            let next = rest.first().filter(|&entry| time(entry) <= end)?;
            from = time(next).saturating_add((spacing * self.grain()).max(1.0) as Nanos);
            Some(next)
        })
    }

    pub fn range(&self) -> Range<Nanos> {
        self.window.start as Nanos..self.window.end.ceil() as Nanos
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(start: f64, end: f64) -> Window {
        Window { start, end }
    }

    #[test]
    fn zooming_keeps_the_anchor_in_place() {
        assert_eq!(
            window(0.0, 100.0).zoomed(2.0, 80.0, 1.0),
            window(40.0, 90.0)
        );
        assert_eq!(
            window(0.0, 100.0).zoomed(1e9, 80.0, 10.0),
            window(72.0, 82.0)
        );
    }

    #[test]
    fn thinning_keeps_the_first_in_each_space() {
        let times: Vec<Nanos> = (0..100_000).map(|n| n * 3).collect();
        let axis = Axis::new(window(50_000.0, 150_000.0), Rangef::new(0.0, 100.0));
        let kept: Vec<Nanos> = axis.thinned(&times, 30.0, |&time| time).copied().collect();
        assert_eq!(kept, [50_001, 80_001, 110_001, 140_001]);
    }

    #[test]
    fn the_window_stays_within_its_limits() {
        let limits = window(0.0, 100.0);
        assert_eq!(window(-5.0, 5.0).within(limits), window(0.0, 10.0));
        assert_eq!(window(95.0, 105.0).within(limits), window(90.0, 100.0));
        assert_eq!(window(-5.0, 500.0).within(limits), limits);
    }

    #[test]
    fn nanoseconds_stay_apart_a_day_into_a_run() {
        let day = 86_400_000_000_000;
        let axis = Axis::new(
            Window::around(day..day + 100, 0.0),
            Rangef::new(0.0, 1000.0),
        );
        assert_eq!([axis.x(day + 1), axis.x(day + 2)], [10.0, 20.0]);
    }
}
