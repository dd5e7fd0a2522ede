//! One side of a comparison: some frames of some trace.

use std::collections::HashMap;

use framewise_trace::analysis::diff::{Measure, Options, Run};
use framewise_trace::analysis::{FrameInfo, Metric, MetricKind, Trace};

/// A distribution is kept as at most this many evenly ranked values.
const MOST_VALUES: usize = 512;

pub struct Side {
    pub run: Run,
    distributions: HashMap<(MetricKind, Option<String>), Vec<f64>>,
}

impl Side {
    pub fn of(trace: &Trace, frames: &[FrameInfo]) -> Result<Self, String> {
        let run = Run::of_frames(trace, frames, &Options::default());
        let distribution = |metric: &Metric| {
            let values = frames.iter().filter_map(|frame| metric.value(frame));
            let mut values: Vec<_> = values.filter(|value| value.is_finite()).collect();
            values.sort_by(f64::total_cmp);
            let kept = values.len().min(MOST_VALUES);
            let ranked = (1..=kept).map(|rank| values[rank * values.len() / kept - 1]);
            let key = (metric.kind(), metric.subject().map(str::to_owned));
            (key, ranked.collect())
        };
        Ok(Self {
            run: run.map_err(|error| error.to_string())?,
            distributions: trace.metrics().all().iter().map(distribution).collect(),
        })
    }

    /// The values over its frames of the metric behind `measure`, rising.
    pub fn values(&self, measure: &Measure) -> &[f64] {
        let find = |subject| self.distributions.get(&(measure.kind, subject));
        let values = find(measure.subject.clone()).or_else(|| find(None));
        values.map_or(&[], Vec::as_slice)
    }
}
