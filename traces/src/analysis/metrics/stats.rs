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

    pub(crate) fn of_slice<T: Copy + Into<f64>>(values: &mut [T]) -> Option<Stats> {
        let all = || values.iter().map(|&value| value.into());
        let (min, max) = (all().reduce(f64::min)?, all().reduce(f64::max)?);
        let (count, total) = (values.len(), all().sum::<f64>());
        // Each selection leaves the higher percentiles among the values after it.
        let mut settled = 0;
        let [p50, p90, p95, p99] = [50, 90, 95, 99].map(|percent: u64| {
            let rank = (count as u64 * percent).div_ceil(100) as usize - 1;
            let by_value = |a: &T, b: &T| (*a).into().total_cmp(&(*b).into());
            values[settled..].select_nth_unstable_by(rank - settled, by_value);
            settled = rank;
            values[rank].into()
        });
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
