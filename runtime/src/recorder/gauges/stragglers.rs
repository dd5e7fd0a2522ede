//! Times a loop's elements a few at a time, so that one which takes very long can be named.

use std::ops::Range;

use framewise_trace::format::Nanos;

use super::Measure;
use crate::recorder::Recorder;

/// About how long a step should take. Reading the clock is a hundredth of that.
pub(crate) const STEP: Nanos = 2_000;
/// A step that takes this long is recorded.
const SLOW: Nanos = 500_000;

/// What a loop's indices stand for: each is `per_index` of the caller's `total` elements.
#[derive(Clone, Copy)]
pub(crate) struct ElementCount {
    pub per_index: usize,
    pub total: usize,
}

impl ElementCount {
    pub(crate) fn indices(self) -> usize {
        match self.per_index {
            // Spares the shortest loops a division.
            1 => self.total,
            per_index => self.total.div_ceil(per_index),
        }
    }

    fn first_of(self, index: usize) -> u64 {
        index.saturating_mul(self.per_index).min(self.total) as u64
    }
}

/// Calls `body` on ranges that cover `batch`, at first of `step` indices. Returns the time taken.
pub(crate) fn run_in_steps(
    recorder: &Recorder,
    elements: ElementCount,
    mut batch: Range<usize>,
    step: usize,
    body: &dyn Fn(Range<usize>),
) -> Nanos {
    let mut step = match step {
        _ if !recorder.0.recording => usize::MAX,
        // So that a vectorised body has no ragged end.
        32.. => step & !31,
        _ => step.max(1),
    };
    let began = recorder.now();
    let mut start = began;
    while !batch.is_empty() {
        let indices = batch.start..batch.start + step.min(batch.len());
        body(indices.clone());
        let end = recorder.now();
        match end.saturating_sub(start) {
            SLOW.. => record(recorder, elements, &indices, start..end),
            took if took < STEP / 2 => step = step.saturating_mul(2),
            _ => {}
        }
        (batch.start, start) = (indices.end, end);
    }
    start.saturating_sub(began)
}

#[cold]
fn record(recorder: &Recorder, elements: ElementCount, indices: &Range<usize>, time: Range<Nanos>) {
    if let Some(log) = recorder.engine_log() {
        let first = elements.first_of(indices.start);
        let count = elements.first_of(indices.end) - first;
        log.measure(Measure::SlowElements { first, count }, time.start, time.end);
    }
}
