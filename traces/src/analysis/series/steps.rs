//! A value over time, with its extremes over any range in logarithmic time.

use std::ops::Range;

use crate::format::Nanos;

/// How many bounds of one level make one of the next.
const FAN: usize = 16;

/// A value that holds from each of its points until the next.
#[derive(Clone, Debug, Default)]
pub struct Series {
    points: Vec<(Nanos, f64)>,
    /// The least and the greatest of each [`FAN`] points, then of each [`FAN`] of those, and so on.
    levels: Vec<Vec<(f64, f64)>>,
}

/// What a value did during some time, such as one pixel column.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Extremes {
    /// The least that it was.
    pub min: f64,
    /// The greatest that it was.
    pub max: f64,
    /// What it was at the end.
    pub last: f64,
}

impl Extremes {
    pub(super) fn at(value: f64) -> Extremes {
        Extremes {
            min: value,
            max: value,
            last: value,
        }
    }

    pub(super) fn then(self, value: f64) -> Extremes {
        Extremes {
            min: self.min.min(value),
            max: self.max.max(value),
            last: value,
        }
    }
}

fn widen(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

impl Series {
    /// Makes a series of points in any order.
    #[doc(hidden)]
    pub fn new(mut points: Vec<(Nanos, f64)>) -> Series {
        points.sort_by_key(|point| point.0);
        points.shrink_to_fit();
        let mut series = Series {
            points,
            levels: Vec::new(),
        };
        let mut count = series.points.len() / FAN;
        while count > 0 {
            let below = series.levels.len();
            let bounds = (0..count).map(|i| series.scan(below, i * FAN..(i + 1) * FAN));
            series.levels.push(bounds.collect());
            count /= FAN;
        }
        series
    }

    /// Its points, by time.
    pub(crate) fn points(&self) -> &[(Nanos, f64)] {
        &self.points
    }

    /// Its extremes during `time`, with the value held from before; `None` before the first point.
    pub fn between(&self, time: Range<Nanos>) -> Option<Extremes> {
        let to = self.points.partition_point(|point| point.0 < time.end);
        let last = self.points[..to].last()?.1;
        let reached = self.points[..to].partition_point(|point| point.0 <= time.start);
        let (min, max) = self.bounds(0, reached.saturating_sub(1)..to);
        Some(Extremes { min, max, last })
    }

    pub(super) fn bounds(&self, level: usize, places: Range<usize>) -> (f64, f64) {
        let whole = places.start.div_ceil(FAN)..places.end / FAN;
        if whole.is_empty() {
            return self.scan(level, places);
        }
        let before = self.scan(level, places.start..whole.start * FAN);
        let after = self.scan(level, whole.end * FAN..places.end);
        widen(widen(before, after), self.bounds(level + 1, whole))
    }

    /// Level 0 is the points. `min` and `max` pass over what is not a number.
    fn scan(&self, level: usize, places: Range<usize>) -> (f64, f64) {
        let none = (f64::NAN, f64::NAN);
        match level.checked_sub(1) {
            None => (self.points[places].iter()).fold(none, |b, p| widen(b, (p.1, p.1))),
            Some(level) => self.levels[level][places].iter().copied().fold(none, widen),
        }
    }
}
