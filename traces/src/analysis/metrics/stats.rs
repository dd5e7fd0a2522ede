//! Percentiles and their companions.

/// The usual statistics of some values. A percentile is one of the values, by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// How many values there are.
    pub count: usize,
    /// Their sum.
    pub total: f64,
    /// The least.
    pub min: f64,
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: f64,
    /// The 90th percentile.
    pub p90: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The greatest.
    pub max: f64,
}

impl Stats {
    /// The statistics of those values that are numbers; `None` if none is.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Stats> {
        let numbers = values.into_iter().filter(|value| !value.is_nan());
        Stats::of_slice(&mut numbers.collect::<Vec<_>>())
    }

    pub(crate) fn of_slice(values: &mut [f64]) -> Option<Stats> {
        Stats::with_zeros(values, 0)
    }

    /// Those of `values` and of this many zeros, at no cost for the zeros.
    pub(crate) fn with_zeros(values: &mut [f64], zeros: usize) -> Option<Stats> {
        let below = values.iter().filter(|&&value| value < 0.0).count();
        // Each selection leaves the higher ranks among the values after it.
        let mut settled = 0;
        Stats::ranked(values.len() + zeros, values.iter().sum(), |mut rank| {
            if (below..below + zeros).contains(&rank) {
                return 0.0;
            }
            rank -= if rank < below { 0 } else { zeros };
            values[settled..].select_nth_unstable_by(rank - settled, f64::total_cmp);
            settled = rank;
            values[rank]
        })
    }

    /// `nth` gives the value of a rank, counted from 0. The ranks that it is asked for never fall.
    pub(super) fn ranked(
        count: usize,
        total: f64,
        mut nth: impl FnMut(usize) -> f64,
    ) -> Option<Stats> {
        let rank = |percent: u64| (count as u64 * percent).div_ceil(100).max(1) as usize - 1;
        let ranks = (count > 0).then(|| [0, 50, 90, 95, 99, 100].map(rank))?;
        let [min, p50, p90, p95, p99, max] = ranks.map(&mut nth);
        Some(Stats {
            count,
            total,
            min,
            mean: total / count as f64,
            p50,
            p90,
            p95,
            p99,
            max,
        })
    }
}
