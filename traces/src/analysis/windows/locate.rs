//! Finds frames by their numbers, in a few chunks.

use std::ops::{Range, RangeInclusive};

use crate::format::index::{Index, tag};
use crate::format::{Event, Frame, ReadError};

/// The chunks near which these frames are; `None` if the engine's numbers do not keep rising.
pub(super) fn chunks_of(
    index: &Index,
    numbers: &RangeInclusive<u64>,
) -> Result<Option<Range<usize>>, ReadError> {
    let mut search = Search {
        index,
        seen: Vec::new(),
    };
    let count = index.chunks.len();
    search.frame_in(0..count)?;
    search.frame_in((0..count).rev())?;
    let from = search.first_chunk(|number| number >= *numbers.start())?;
    let to = search.first_chunk(|number| number > *numbers.end())?;

    search.seen.sort_by_key(|frame| frame.index);
    let rises = |[a, b]: &[Frame; 2]| {
        let step = b.number.checked_sub(a.number);
        step.is_some_and(|step| step >= u64::from(b.index.0 - a.index.0))
    };
    let is_rising = search.seen.array_windows().all(rises);
    Ok(is_rising.then(|| from.min(to)..to))
}

struct Search<'i> {
    index: &'i Index,
    seen: Vec<Frame>,
}

impl Search<'_> {
    /// The first frame in `chunks` that has ended. One that has not is written out of turn.
    fn frame_in(
        &mut self,
        chunks: impl Iterator<Item = usize>,
    ) -> Result<Option<Frame>, ReadError> {
        let mut found = None;
        for at in chunks {
            let note = |event: &Event| match event {
                Event::Frame(frame) if frame.end.is_some() => found = found.or(Some(*frame)),
                _ => {}
            };
            let chunk = &self.index.chunks[at];
            self.index.read([chunk], |tag| tag == tag::FRAME, note)?;
            if found.is_some() {
                break;
            }
        }
        self.seen.extend(found);
        Ok(found)
    }

    /// The first chunk from which on the next frame's number `is_reached`.
    fn first_chunk(&mut self, is_reached: impl Fn(u64) -> bool) -> Result<usize, ReadError> {
        let (mut from, mut to) = (0, self.index.chunks.len());
        while from < to {
            let middle = from.midpoint(to);
            match self.frame_in(middle..to)? {
                Some(frame) if !is_reached(frame.number) => from = middle + 1,
                _ => to = middle,
            }
        }
        Ok(from)
    }
}
