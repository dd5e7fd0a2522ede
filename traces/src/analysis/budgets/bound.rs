//! The ways in which a budget can limit a metric.

use crate::analysis::Stats;

/// Which statistic of a metric's frames is limited, and on which side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bound {
    /// The mean is at most the limit.
    Mean,
    /// The median is at most the limit.
    P50,
    /// The 90th percentile is at most the limit.
    P90,
    /// The 95th percentile is at most the limit.
    P95,
    /// The 99th percentile is at most the limit.
    P99,
    /// No frame is above the limit.
    Max,
    /// No frame is below the limit.
    Min,
    /// The mean is at least the limit.
    MinMean,
}

impl Bound {
    /// Its key in a budget file.
    pub fn key(self) -> &'static str {
        match self {
            Bound::Mean => "mean",
            Bound::P50 => "p50",
            Bound::P90 => "p90",
            Bound::P95 => "p95",
            Bound::P99 => "p99",
            Bound::Max => "max",
            Bound::Min => "min",
            Bound::MinMean => "min_mean",
        }
    }

    pub(super) fn of(self, stats: &Stats) -> f64 {
        match self {
            Bound::Mean | Bound::MinMean => stats.mean,
            Bound::P50 => stats.p50,
            Bound::P90 => stats.p90,
            Bound::P95 => stats.p95,
            Bound::P99 => stats.p99,
            Bound::Max => stats.max,
            Bound::Min => stats.min,
        }
    }

    /// How far `value` is on the wrong side of `limit`. What is not a number is endlessly far.
    pub(super) fn excess(self, value: f64, limit: f64) -> f64 {
        if value.is_nan() {
            f64::INFINITY
        } else if matches!(self, Bound::Min | Bound::MinMean) {
            limit - value
        } else {
            value - limit
        }
    }
}
