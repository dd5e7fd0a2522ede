//! The spans of each thread, split into the rows of the timeline.

use std::ops::Range;

use framewise_trace::analysis::{Activity, Entry, EntryId, Lane, RunPlace, TimerSpan, Trace};
use framewise_trace::format::{FrameIndex, Nanos, SpanKind};

use crate::plot::{Axis, Pyramid, Summary};
use crate::theme;

/// Something that the timeline draws as a bar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanRef {
    Entry(EntryId),
    Timer { lane: usize, index: usize },
}

/// A [`SpanRef`], looked up.
#[derive(Clone, Copy)]
pub enum Found<'t> {
    Entry(Entry<'t>),
    Timer(Lane<'t>, &'t TimerSpan),
}

impl From<RunPlace> for SpanRef {
    fn from(place: RunPlace) -> Self {
        match place {
            RunPlace::Item(id) => Self::Entry(id),
            RunPlace::Timer { lane, index } => Self::Timer { lane, index },
        }
    }
}

impl SpanRef {
    pub fn find(self, trace: &Trace) -> Option<Found<'_>> {
        match self {
            Self::Entry(id) => trace.entry(id).map(Found::Entry),
            Self::Timer { lane, index } => {
                let lane = trace.lanes().nth(lane)?;
                Some(Found::Timer(lane, lane.timers().get(index)?))
            }
        }
    }
}

impl<'t> Found<'t> {
    pub fn lane(self) -> Lane<'t> {
        match self {
            Self::Entry(entry) => entry.lane(),
            Self::Timer(lane, _) => lane,
        }
    }

    pub fn time(self) -> Range<Nanos> {
        match self {
            Self::Entry(entry) => entry.start()..entry.end(),
            Self::Timer(_, timer) => timer.start..timer.end,
        }
    }

    pub fn name(self, trace: &'t Trace) -> &'t str {
        match self {
            Self::Entry(entry) => entry.name(),
            Self::Timer(_, timer) => trace.name(timer.site),
        }
    }

    /// The same span in another part of its run.
    pub fn same_in(self, other: &Trace) -> Option<SpanRef> {
        let (lane, time) = (other.lane(self.lane().thread())?, self.time());
        match self {
            Self::Entry(_) => {
                let later = (lane.first_from(time.start)..).map_while(|index| lane.get(index));
                let mut together = later.take_while(|entry| entry.start() == time.start);
                let same = together.find(|entry| entry.end() == time.end)?;
                Some(SpanRef::Entry(same.id()))
            }
            Self::Timer(..) => {
                let is_same = |timer: &TimerSpan| (timer.start..timer.end) == time;
                let index = lane.timers().iter().position(is_same)?;
                let lane = lane.position();
                Some(SpanRef::Timer { lane, index })
            }
        }
    }

    pub fn frame(self) -> Option<FrameIndex> {
        match self {
            Self::Entry(entry) => entry.frame(),
            Self::Timer(_, timer) => timer.frame,
        }
    }
}

/// A stretch of a row, known by its longest span.
#[derive(Clone, Copy, Debug)]
pub struct Longest {
    start: Nanos,
    end: Nanos,
    /// The span's place in the row.
    pub place: u32,
    /// Its duration; zero for a park, which would hide the work around it.
    pub weight: f32,
    /// `None` for a timer. It saves looking up each of thousands of thin spans for its colour.
    pub activity: Option<Activity>,
    /// An item's shade of its tier's colour.
    pub shade: u8,
}

impl Summary for Longest {
    fn start(&self) -> Nanos {
        self.start
    }

    fn end(&self) -> Nanos {
        self.end
    }

    fn then(self, next: Self) -> Self {
        let longest = if next.weight > self.weight {
            next
        } else {
            self
        };
        Self {
            start: self.start,
            end: self.end.max(next.end),
            ..longest
        }
    }
}

/// The entries, or the timers, of one depth on one thread.
pub struct SpanRow {
    members: Members,
    pyramid: Pyramid<Longest>,
}

struct Members {
    timers: bool,
    /// Places among the lane's entries or timers, with [`PARK`] set on parks.
    places: Vec<u32>,
}

/// Saves looking up each span's kind while drawing.
const PARK: u32 = 1 << 31;

impl Members {
    #[inline]
    fn get<'t>(&self, lane: Lane<'t>, place: usize) -> Found<'t> {
        let index = (self.places[place] & !PARK) as usize;
        if self.timers {
            Found::Timer(lane, &lane.timers()[index])
        } else {
            Found::Entry(
                lane.get(index)
                    .expect("a row is used with the lane it was made from"),
            )
        }
    }

    #[inline]
    fn summary(&self, lane: Lane<'_>, place: usize) -> Longest {
        let span = self.get(lane, place);
        let Range { start, end } = span.time();
        let weight = if self.places[place] & PARK == 0 {
            (end - start + 1) as f32
        } else {
            0.0
        };
        Longest {
            start,
            end,
            place: place as u32,
            weight,
            activity: match span {
                Found::Entry(entry) => Some(entry.activity()),
                Found::Timer(..) => None,
            },
            shade: match span {
                Found::Entry(entry) => theme::shade(entry.name()),
                Found::Timer(..) => 0,
            },
        }
    }
}

impl SpanRow {
    fn new(lane: Lane<'_>, timers: bool, mut places: Vec<u32>) -> Self {
        places.shrink_to_fit();
        let members = Members { timers, places };
        let pyramid = Pyramid::new(members.places.len(), |place| members.summary(lane, place));
        Self { members, pyramid }
    }

    pub fn get<'t>(&self, lane: Lane<'t>, place: usize) -> Found<'t> {
        self.members.get(lane, place)
    }

    pub fn reference(&self, lane: Lane<'_>, place: usize) -> SpanRef {
        match self.get(lane, place) {
            Found::Entry(entry) => SpanRef::Entry(entry.id()),
            Found::Timer(..) => SpanRef::Timer {
                lane: lane.position(),
                index: self.members.places[place] as usize,
            },
        }
    }

    /// Covers what is in view with spans, and with summaries no wider than a column.
    pub fn visit(&self, lane: Lane<'_>, axis: &Axis, emit: impl FnMut(Longest)) {
        let summary = |place| self.members.summary(lane, place);
        self.pyramid
            .visit(axis.range(), axis.grain() as Nanos, summary, emit);
    }

    pub fn touches(&self, lane: Lane<'_>, time: &Range<Nanos>) -> bool {
        let last = self.first_from(lane, time.end).checked_sub(1);
        last.is_some_and(|place| self.get(lane, place).time().end >= time.start)
    }

    /// The place of the first span that starts at or after `time`.
    fn first_from(&self, lane: Lane<'_>, time: Nanos) -> usize {
        let first = if self.members.timers {
            lane.timers().partition_point(|timer| timer.start < time)
        } else {
            lane.first_from(time)
        };
        self.members
            .places
            .partition_point(|place| ((place & !PARK) as usize) < first)
    }
}

/// One thread's rows, by depth.
pub struct LaneRows {
    pub timers: Vec<SpanRow>,
    pub entries: Vec<SpanRow>,
}

/// The rows of every thread: all of their spans, or those that a search found.
pub struct SpanIndex {
    pub lanes: Vec<LaneRows>,
}

impl SpanIndex {
    /// Indexes the spans that `keep` accepts. It reads the whole trace.
    pub fn new<'t>(trace: &'t Trace, mut keep: impl FnMut(Found<'t>) -> bool) -> Self {
        let index_lane = |lane: Lane<'t>| {
            let (mut timers, mut entries) = (Vec::new(), Vec::new());
            for (index, timer) in lane.timers().iter().enumerate() {
                if keep(Found::Timer(lane, timer)) {
                    add(&mut timers, timer.depth.into(), index as u32);
                }
            }
            for entry in lane.entries().filter(|&entry| keep(Found::Entry(entry))) {
                let park = entry.span().is_some_and(|span| span.kind == SpanKind::Park);
                add(
                    &mut entries,
                    entry.depth(),
                    entry.index() as u32 | if park { PARK } else { 0 },
                );
            }
            let rows = |depths: Vec<Vec<u32>>, timers| {
                depths
                    .into_iter()
                    .map(|places| SpanRow::new(lane, timers, places))
                    .collect()
            };
            LaneRows {
                timers: rows(timers, true),
                entries: rows(entries, false),
            }
        };
        Self {
            lanes: trace.lanes().map(index_lane).collect(),
        }
    }

    pub fn len(&self) -> usize {
        let rows = self
            .lanes
            .iter()
            .flat_map(|lane| lane.timers.iter().chain(&lane.entries));
        rows.map(|row| row.members.places.len()).sum()
    }

    /// The span that starts soonest after `time`, or with `forward` false the one last before it.
    pub fn neighbour(&self, trace: &Trace, time: Nanos, forward: bool) -> Option<SpanRef> {
        let rows = trace.lanes().zip(&self.lanes).flat_map(|(lane, rows)| {
            rows.timers
                .iter()
                .chain(&rows.entries)
                .map(move |row| (lane, row))
        });
        let candidates = rows.filter_map(|(lane, row)| {
            let place = if forward {
                Some(row.first_from(lane, time.saturating_add(1)))
            } else {
                row.first_from(lane, time).checked_sub(1)
            };
            let place = place.filter(|&place| place < row.members.places.len())?;
            Some((
                row.get(lane, place).time().start.abs_diff(time),
                row.reference(lane, place),
            ))
        });
        candidates
            .min_by_key(|(distance, _)| *distance)
            .map(|(_, span)| span)
    }
}

fn add(depths: &mut Vec<Vec<u32>>, depth: usize, place: u32) {
    if depths.len() <= depth {
        depths.resize_with(depth + 1, Vec::new);
    }
    depths[depth].push(place);
}
