//! Frames a second, as players and reviewers quote them.

use crate::analysis::FrameInfo;

/// The frame rate of some frames, from their intervals. A pause does not count.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FrameRate {
    /// Frames a second, over all of them.
    pub mean: f64,
    /// The same over the slowest hundredth, which is at least one frame.
    pub one_percent_low: f64,
}

impl FrameRate {
    /// `None` if no time passed from any of them to the next.
    pub fn of<'f>(frames: impl IntoIterator<Item = &'f FrameInfo>) -> Option<FrameRate> {
        let mut intervals: Vec<_> = frames.into_iter().filter_map(|f| f.interval).collect();
        intervals.sort_unstable();
        let rate = |intervals: &[u64]| {
            let total: f64 = intervals.iter().map(|&nanos| nanos as f64).sum();
            (total > 0.0).then(|| 1e9 * intervals.len() as f64 / total)
        };
        let slowest = &intervals[intervals.len() - intervals.len().div_ceil(100)..];
        Some(FrameRate {
            mean: rate(&intervals)?,
            one_percent_low: rate(slowest)?,
        })
    }
}
