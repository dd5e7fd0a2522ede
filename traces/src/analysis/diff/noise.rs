//! How sure a difference between two sets of runs is.
//!
//! A run is one sample: its frames share a machine, a memory layout and a moment, so they are not
//! independent. Values are compared as logarithms, which turns ratios into differences.

use distrs::StudentsT;

use super::Statistic;
use crate::format::Unit;

/// The degrees of freedom of five runs a side. With fewer, assumed noise makes up the rest.
pub(super) const FULL_FREEDOM: usize = 8;

/// The standard deviation between runs that is assumed where it cannot be measured.
pub(super) const ASSUMED_NOISE: f64 = 0.06;

/// It is at least this much time, as a cold cache costs; and for a high percentile, a time slice.
const ASSUMED_NOISE_NS: f64 = 40e3;
const ASSUMED_TAIL_NOISE_NS: f64 = 1e6;

/// The chance of any false regression in one diff, if the noise is normal. It is well under the
/// promised 1 in 20, since real noise has longer tails.
const FALSE_ALARM_RATE: f64 = 0.02;

/// One measure in one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// The logarithm of its value.
    pub log: f64,
    /// The variance of that, judged by how the stretches of the run differ.
    pub unsteadiness: f64,
    /// The least standard deviation of the value itself to assume.
    pub least_noise: f64,
}

/// `blocks` are the same statistic as `value`, over each stretch of the run.
pub(super) fn sample(value: f64, blocks: &[f64], unit: Unit) -> Sample {
    // Zero has no logarithm. Anything below this is as good as zero.
    let least = if unit == Unit::Nanoseconds {
        10.0
    } else {
        0.001
    };
    let centre = mean(blocks.iter().copied());
    let squares = blocks
        .iter()
        .map(|block| ((block - centre) / centre.max(least)).powi(2));
    let count = blocks.len() as f64;
    Sample {
        log: value.max(least).ln(),
        unsteadiness: squares.sum::<f64>() / (count * (count - 1.0)).max(1.0),
        least_noise: 0.0,
    }
}

impl Sample {
    /// The same, as this statistic of values in `unit`.
    pub fn of(self, statistic: Statistic, unit: Unit) -> Sample {
        let least_noise = match statistic {
            _ if unit != Unit::Nanoseconds => 0.0,
            Statistic::P95 | Statistic::P99 => ASSUMED_TAIL_NOISE_NS,
            _ => ASSUMED_NOISE_NS,
        };
        Sample {
            least_noise,
            ..self
        }
    }
}

/// The difference of two means of logarithms.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub difference: f64,
    pub standard_error: f64,
    freedom: usize,
}

impl Estimate {
    /// Student's two-sample comparison. Neither side may be empty.
    pub fn between(base: &[Sample], new: &[Sample]) -> Estimate {
        let centre = |side: &[Sample]| mean(side.iter().map(|sample| sample.log));
        let squares = |side: &[Sample]| {
            let centre = centre(side);
            side.iter()
                .map(|sample| (sample.log - centre).powi(2))
                .sum::<f64>()
        };
        let measured = base.len() + new.len() - 2;
        let freedom = measured.max(FULL_FREEDOM);
        let unsteadiness = mean(base.iter().chain(new).map(|sample| sample.unsteadiness));
        // The mean of the values and not of their logarithms, which one side at zero would swamp.
        let size = f64::midpoint(centre(base).exp(), centre(new).exp());
        let least = ASSUMED_NOISE.hypot(base[0].least_noise / size);
        let assumed = least.powi(2).max(unsteadiness) * (freedom - measured) as f64;
        let variance = (squares(base) + squares(new) + assumed) / freedom as f64;
        Estimate {
            difference: centre(new) - centre(base),
            standard_error: (variance / base.len() as f64 + variance / new.len() as f64).sqrt(),
            freedom,
        }
    }

    /// Half the width of its interval, when it is one of `comparisons` (Bonferroni's correction).
    pub fn margin(self, comparisons: usize) -> f64 {
        let tail = FALSE_ALARM_RATE / comparisons.max(1) as f64;
        self.standard_error * StudentsT::ppf(1.0 - tail, self.freedom as f64)
    }

    pub fn is_clear(self, comparisons: usize) -> bool {
        self.difference.abs() > self.margin(comparisons)
    }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (count, total) = values.fold((0.0_f64, 0.0), |(count, total), value| {
        (count + 1.0, total + value)
    });
    total / count.max(1.0)
}
