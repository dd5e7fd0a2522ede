//! A whole run in a few bars, which fill in while its frames are being found.

use std::ops::Range;

use framewise_trace::analysis::Trace;
use framewise_trace::format::Nanos;

/// About as many as a wide screen has pixels.
const BARS: usize = 2048;

#[derive(Default)]
pub struct Sketch {
    extent: Range<Nanos>,
    pub bars: Vec<Bar>,
}

/// The worst frame of a stretch of time.
#[derive(Clone, Copy, Default)]
pub struct Bar {
    pub late: bool,
    pub length: Nanos,
    /// It is known once all the frames are.
    pub place: Option<usize>,
}

impl Sketch {
    pub fn over(extent: Range<Nanos>) -> Self {
        let bars = vec![Bar::default(); BARS];
        Self { extent, bars }
    }

    pub fn of(trace: &Trace) -> Self {
        let mut sketch = Self::over(trace.extent());
        for frame in trace.frames() {
            let (late, length, place) = (frame.late, frame.felt(), Some(frame.position));
            sketch.add(
                frame.start,
                Bar {
                    late,
                    length,
                    place,
                },
            );
        }
        sketch
    }

    pub fn add(&mut self, start: Nanos, bar: Bar) {
        let at = ((self.part_before(start) * BARS as f32) as usize).min(BARS - 1);
        if (bar.late, bar.length) >= (self.bars[at].late, self.bars[at].length) {
            self.bars[at] = bar;
        }
    }

    /// From 0 to 1.
    pub fn part_before(&self, time: Nanos) -> f32 {
        let length = (self.extent.end - self.extent.start).max(1);
        (time.saturating_sub(self.extent.start) as f64 / length as f64) as f32
    }
}
