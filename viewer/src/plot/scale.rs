//! The vertical scale of a graph, which follows the values in view.

use framewise_trace::format::Unit;

use super::units::Ticks;

/// Seconds for a shrinking scale to close all but 1/e of its gap.
const SETTLE_SECONDS: f64 = 0.12;
/// A shrinking scale starts at most this many ranges away, so any spike fades in under a second.
const FARTHEST: f64 = 12.0;
/// Values are held to this, so that differences and round bounds stay finite.
const LARGEST: f64 = 1e300;

/// A range of values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    /// Holds no value.
    pub const EMPTY: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
    };

    /// Holds just `value`, or nothing if it is not finite.
    pub fn of(value: f64) -> Self {
        if !value.is_finite() {
            return Self::EMPTY;
        }
        let value = value.clamp(-LARGEST, LARGEST);
        Self {
            low: value,
            high: value,
        }
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }

    pub fn span(self) -> f64 {
        self.high - self.low
    }

    /// Round bounds that hold these. They start at zero unless that would flatten the values.
    fn rounded(self, unit: Unit) -> Self {
        let magnitude = self.low.abs().max(self.high.abs());
        if self.is_empty() || magnitude < 1.0 / LARGEST {
            return Self {
                low: 0.0,
                high: 1.0,
            };
        }
        let narrow = (1e-9..0.1).contains(&(self.span() / magnitude));
        let held = if narrow {
            self
        } else {
            self.union(Self::of(0.0))
        };
        let step = Ticks::new(held.low, held.high, 6.0, unit).step;
        Self {
            low: (held.low / step).floor() * step,
            high: (held.high / step).ceil() * step,
        }
    }
}

/// Grows at once, and shrinks smoothly.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    shown: Option<Bounds>,
    settling: bool,
    pub locked: bool,
}

impl Scale {
    /// The bounds to draw `values` in, `seconds` after the last call.
    pub fn follow(&mut self, values: Bounds, unit: Unit, seconds: f64) -> Bounds {
        let target = values.rounded(unit);
        let shown = self.shown.unwrap_or(target);
        let kept = (-seconds / SETTLE_SECONDS).exp();
        let shrink = |excess: f64| {
            let left = excess.min(FARTHEST * target.span()) * kept;
            if left > 0.004 * target.span() {
                left
            } else {
                0.0
            }
        };
        let next = if self.locked {
            shown
        } else {
            Bounds {
                low: target.low - shrink(target.low - shown.low),
                high: target.high + shrink(shown.high - target.high),
            }
        };
        self.settling = !self.locked && next != target;
        *self.shown.insert(next)
    }

    /// Whether it will move again if the values stay as they are.
    pub fn is_settling(&self) -> bool {
        self.settling
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(low: f64, high: f64) -> Bounds {
        Bounds { low, high }
    }

    fn step(scale: &mut Scale, high: f64) -> f64 {
        scale
            .follow(bounds(0.0, high), Unit::Count, 1.0 / 60.0)
            .high
    }

    #[test]
    fn grows_at_once() {
        let mut scale = Scale::default();
        assert_eq!(step(&mut scale, 9.0), 10.0);
        assert_eq!(step(&mut scale, 930.0), 1000.0);
        assert!(!scale.is_settling());
    }

    #[test]
    fn any_spike_fades_smoothly_within_a_second() {
        for spike in [40.0, 1e6, 1e300] {
            let mut scale = Scale::default();
            step(&mut scale, spike);
            let highs: Vec<f64> = (0..60).map(|_| step(&mut scale, 9.0)).collect();
            assert!(highs[5] > 15.0, "{highs:?}");
            assert!(highs.is_sorted_by(|a, b| a >= b));
            assert_eq!(highs[59], 10.0);
            assert!(!scale.is_settling());
        }
    }

    #[test]
    fn a_locked_scale_stays() {
        let mut scale = Scale::default();
        step(&mut scale, 9.0);
        scale.locked = true;
        assert_eq!([step(&mut scale, 500.0), step(&mut scale, 1.0)], [10.0; 2]);
        assert!(!scale.is_settling());
    }

    #[test]
    fn odd_series_get_a_usable_scale() {
        for (values, expected) in [
            (Bounds::EMPTY, bounds(0.0, 1.0)),
            (Bounds::of(f64::NAN), bounds(0.0, 1.0)),
            (Bounds::of(0.0), bounds(0.0, 1.0)),
            (Bounds::of(7.0), bounds(0.0, 8.0)),
            (bounds(-42.0, -3.0), bounds(-50.0, 0.0)),
            (bounds(-3.0, 12.0), bounds(-5.0, 15.0)),
            (bounds(1001.0, 1019.0), bounds(1000.0, 1020.0)),
        ] {
            assert_eq!(values.rounded(Unit::Count), expected, "{values:?}");
        }
        let widest = Bounds::of(f64::MIN).union(Bounds::of(f64::MAX));
        assert!(widest.rounded(Unit::Count).span().is_finite());
    }
}
