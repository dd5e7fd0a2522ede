//! Some stretches of time.

use std::ops::Range;

use crate::format::index::{Chunk, Index};
use crate::format::{Event, Nanos};

/// Rising, and apart. Each includes its end.
#[derive(Debug)]
pub(super) struct Times(Vec<Range<Nanos>>);

impl FromIterator<Range<Nanos>> for Times {
    fn from_iter<I: IntoIterator<Item = Range<Nanos>>>(times: I) -> Times {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort_by_key(|time| time.start);
        times.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Times(times)
    }
}

impl Times {
    /// The first that has a moment in common with `from..=to`.
    #[inline]
    pub fn touching(&self, from: Nanos, to: Nanos) -> Option<&Range<Nanos>> {
        let first = self.0.partition_point(|time| time.end < from);
        self.0.get(first).filter(|time| time.start <= to)
    }

    /// From the first moment to the last.
    pub fn hull(&self) -> Range<Nanos> {
        let (first, last) = (self.0.first(), self.0.last());
        first.map_or(0, |time| time.start)..last.map_or(0, |time| time.end)
    }

    /// The chunks that may have an event in them.
    pub fn chunks<'i>(&self, index: &'i Index) -> Vec<&'i Chunk> {
        let touches = |chunk: &&Chunk| self.touching(chunk.from, chunk.reach()).is_some();
        index.chunks.iter().filter(touches).collect()
    }
}

/// An event's first and last moment. One that is open has no end.
#[inline]
pub(super) fn life(event: &Event) -> Option<(Nanos, Nanos)> {
    let (from, to) = event.period()?;
    Some((from, if event.is_open() { Nanos::MAX } else { to }))
}
