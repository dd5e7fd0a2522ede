//! A metric's value in each frame, laid along the time axis.

use framewise_trace::analysis::{FrameInfo, Metric};

use crate::plot::{Axis, Graph, Pyramid, Stretch};

pub struct FrameSeries {
    /// By the frame's place; NaN where it has none.
    values: Vec<f64>,
    pyramid: Pyramid<Stretch>,
}

impl FrameSeries {
    pub fn new(metric: &Metric, frames: &[FrameInfo]) -> Self {
        let mut values = vec![f64::NAN; frames.len()];
        metric
            .values()
            .for_each(|(place, value)| values[place] = value);
        let pyramid = Pyramid::new(frames.len(), |place| {
            Self::step(frames, place, values[place])
        });
        Self { values, pyramid }
    }

    /// A frame's value holds until the next frame begins.
    pub fn step(frames: &[FrameInfo], place: usize, value: f64) -> Stretch {
        let end = frames
            .get(place + 1)
            .map_or(frames[place].end, |next| next.start);
        Stretch::new(place, frames[place].start, end, value)
    }

    pub fn graph(&self, frames: &[FrameInfo], axis: Axis) -> Graph {
        Graph::of(&self.pyramid, axis, |place| {
            Self::step(frames, place, self.values[place])
        })
    }
}
