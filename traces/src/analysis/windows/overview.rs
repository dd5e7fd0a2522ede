//! All the frames of a long file, from which a viewer picks the part to show.

use std::fmt;
use std::ops::Range;

use super::outline::Outline;
use super::{Selection, TraceFile};
use crate::analysis::{Cause, FrameInfo, Trace};
use crate::format::{Frame, Nanos, ReadError};

/// A part holds this many windows on each side of its middle: about a million items in all.
const WINDOWS_AROUND: u64 = 3;

/// And this many frames, however large, since a frame is explained by those around it.
const FRAMES_AROUND: usize = 16;

/// Every frame of a file with its verdict. It reads the events of any of them on demand.
pub struct Overview {
    outline: Outline,
    window_bytes: u64,
}

impl TraceFile {
    /// From the file's earliest event to its latest.
    pub fn extent(&self) -> Range<Nanos> {
        self.index.extent.clone()
    }

    /// Finds and judges all the frames, and shows `found` each as soon as it is read.
    #[doc(hidden)]
    pub fn overview(&self, found: impl Fn(&Frame)) -> Result<Overview, ReadError> {
        Ok(Overview {
            outline: Outline::of_chunks(self, 0..self.index.chunks.len(), &found)?,
            window_bytes: self.window_bytes,
        })
    }
}

impl Overview {
    /// The frames, and no events.
    pub fn trace(&self) -> &Trace {
        &self.outline.trace
    }

    /// The positions of as many frames around this one as are quick to read and to hold.
    pub fn around(&self, position: usize) -> Range<usize> {
        let frames = self.trace().frames();
        let middle = frames.get(position).map_or(0, |frame| frame.start);
        let ends = self.outline.index.sizes_by_end();
        let (before, after) = ends.split_at(ends.partition_point(|&(end, _)| end < middle));
        let bytes = WINDOWS_AROUND * self.window_bytes;
        let begun = |time| frames.partition_point(|frame| frame.start < time);
        let from = reach(before.iter().rev(), bytes).map_or(0, begun);
        let to = reach(after.iter(), bytes).map_or(frames.len(), begun);
        let least_end = position.saturating_add(FRAMES_AROUND + 1).min(frames.len());
        from.min(position.saturating_sub(FRAMES_AROUND))..to.max(least_end)
    }

    /// The frames at these positions, with every event of their time.
    pub fn part(&self, positions: Range<usize>) -> Result<Trace, ReadError> {
        let end = positions.end.min(self.trace().frames().len());
        let chosen: Vec<_> = (positions.start..end).map(|at| at as u32).collect();
        let some = Selection::frames(0..=u64::MAX);
        self.outline.details(&some, &chosen, &|_, _| ())
    }

    /// The causes of one of its frames. It reads only the few frames that they rest on.
    pub fn causes(&self, frame: &FrameInfo) -> Result<Vec<Cause>, ReadError> {
        let Some(own) = self.trace().frame(frame.index) else {
            return Ok(Vec::new());
        };
        let window = self.outline.window_around(own.position as u32)?;
        let causes = window.frame(frame.index).map(|frame| window.causes(frame));
        Ok(causes.unwrap_or_default())
    }
}

/// The end of the chunk by which these chunks hold `bytes`.
fn reach<'c>(mut chunks: impl Iterator<Item = &'c (Nanos, u64)>, mut bytes: u64) -> Option<Nanos> {
    chunks.find_map(|&(end, size)| {
        bytes = bytes.saturating_sub(size);
        (bytes == 0).then_some(end)
    })
}

impl fmt::Debug for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Overview").field(self.trace()).finish()
    }
}
