//! Reads the events of some frames.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::cores::in_order;
use super::outline::{BATCH, Outline};
use super::selection::with_neighbours;
use super::times::{Times, life};
use crate::analysis::Trace;
use crate::analysis::explain::{FRAMES_PER_POINT, Trends};
use crate::analysis::model::Builder;
use crate::format::index::tag;
use crate::format::{Event, FrameIndex, Nanos, ReadError, SpanKind, ThreadId};

/// A window also has this many frames on each side of its own, since work strays across frames.
const MARGIN: u32 = 16;

/// What a window holds.
pub(super) struct Plan {
    /// Rising positions in the outline.
    pub frames: Vec<u32>,
    times: Times,
}

impl Outline {
    /// For a window that owns these frames and this time, and explains those frames `explained`.
    pub fn plan(
        &self,
        own: Range<u32>,
        time: Range<Nanos>,
        explained: impl Iterator<Item = u32>,
    ) -> Plan {
        let count = self.trace.frames().len() as u32;
        let mut ordinary: Vec<_> = explained
            .flat_map(|at| self.trace.ordinary_frames(self.frame(at)))
            .collect();
        // A frame that is late by a trend is compared with the first.
        ordinary.extend(self.trend_frames.iter().take(FRAMES_PER_POINT));
        let near = own.start.saturating_sub(MARGIN)..count.min(own.end + MARGIN);
        let mut frames: Vec<_> = ordinary
            .into_iter()
            .map(|at| at as u32)
            .chain(near)
            .collect();
        frames.sort_unstable();
        self.plan_for(frames, time)
    }

    fn plan_for(&self, frames: Vec<u32>, time: Range<Nanos>) -> Plan {
        let frames = with_neighbours(&self.trace, frames, 1);
        let times = frames.iter().map(|&at| self.time_of(at));
        let times = times.chain([time]).collect();
        Plan { frames, times }
    }

    /// Starts a window with the events of its times that are not frames, and that `admits`.
    pub fn load(
        &self,
        plan: &Plan,
        mut admits: impl FnMut(&Event) -> bool,
    ) -> Result<Builder, ReadError> {
        let mut builder =
            Builder::within(&self.trace, &self.index.definitions, self.trace.extent());
        let add = |event: &Event| {
            if plan.holds(event) && !is_about_a_frame(event) && admits(event) {
                builder.add(event);
            }
        };
        let chunks = plan.times.chunks(&self.index);
        self.index.read(chunks, |_| true, add)?;
        Ok(builder)
    }

    /// The window for finding one frame's causes.
    pub fn window_around(&self, position: u32) -> Result<Trace, ReadError> {
        let plan = self.plan_around(position);
        self.finish_window(self.load(&plan, |_| true)?, &plan)
    }

    /// The same with all that frame's log lines, which takes a look at every later chunk.
    pub fn window_with_logs(&self, position: u32) -> Result<Trace, ReadError> {
        let (plan, own) = (self.plan_around(position), Some(self.frame(position).index));
        let is_own_line = |event: &Event| matches!(event, Event::Log(log) if log.frame == own);
        let mut builder = self.load(&plan, |event| !is_own_line(event))?;
        self.add_logs(&mut builder, Some(&[position]), &|_, _| ())?;
        self.finish_window(builder, &plan)
    }

    fn plan_around(&self, position: u32) -> Plan {
        let start = self.frame(position).start;
        self.plan(position..position + 1, start..start, [position].into_iter())
    }

    fn finish_window(&self, builder: Builder, plan: &Plan) -> Result<Trace, ReadError> {
        let window = self.finish(builder, &plan.frames);
        self.trends()?.give_to(&window);
        Ok(window)
    }

    /// The trends of all the outline's frames. The first call reads the few that they rest on.
    pub fn trends(&self) -> Result<&Trends, ReadError> {
        if let Some(known) = self.trends.get() {
            return Ok(known);
        }
        let plan = self.plan_for(
            self.trend_frames.iter().map(|&at| at as u32).collect(),
            0..0,
        );
        let window = self.finish(self.load(&plan, |_| true)?, &plan.frames);
        let in_window = |&at: &usize| window.frame(self.frame(at as u32).index);
        let frames: Vec<_> = self.trend_frames.iter().filter_map(in_window).collect();
        Ok(self.trends.get_or_init(|| Trends::among(&window, &frames)))
    }

    /// Adds the log lines of the frames at these positions, or all lines. A job may log long after
    /// the frame that it belongs to.
    pub fn add_logs(
        &self,
        builder: &mut Builder,
        positions: Option<&[u32]>,
        progress: &dyn Fn(&str, f64),
    ) -> Result<(), ReadError> {
        let frames = positions.map(|positions| self.indices(positions));
        let since = positions.map_or(0, |positions| self.times_of(positions).hull().start);
        let mut chunks = Vec::from_iter(&self.index.chunks[self.chunks.clone()]);
        chunks.retain(|chunk| chunk.to >= since);
        let read = |batch: &&[_]| {
            let mut logs = Vec::new();
            let keep = |event: &Event| {
                if frames
                    .as_ref()
                    .is_none_or(|all| all.contains(&frame_of(event)))
                {
                    logs.push(event.clone());
                }
            };
            (self.index).read(batch.iter().copied(), |tag| tag == tag::LOG, keep)?;
            Ok(logs)
        };
        in_order(
            &Vec::from_iter(chunks.chunks(BATCH)),
            |done| progress("finding log lines", done),
            read,
            |logs| logs.iter().for_each(|log| builder.add(log)),
        )
    }

    /// Gives `each` the frames at these positions, and the events of their time.
    pub fn events_of(
        &self,
        positions: &[u32],
        progress: &dyn Fn(&str, f64),
        mut each: impl FnMut(&Event),
    ) -> Result<(), ReadError> {
        let (times, frames) = (self.times_of(positions), self.indices(positions));
        let belongs = |event: &Event| {
            let (from, to) = life(event)?;
            let time = times.touching(from, to)?;
            let only_touches = from == time.end || to == time.start;
            Some(match only_touches || is_about_a_frame(event) {
                true if frame_of(event).is_some() => frames.contains(&frame_of(event)),
                _ => !matches!(event, Event::End(_)),
            })
        };
        let chunks = times.chunks(&self.index);
        for (done, batch) in chunks.chunks(BATCH).enumerate() {
            progress("reading", (done * BATCH) as f64 / chunks.len() as f64);
            let keep = |event: &Event| {
                if belongs(event) == Some(true) {
                    each(event);
                }
            };
            self.index.read(batch.iter().copied(), |_| true, keep)?;
        }
        Ok(())
    }

    /// Adds what is nested in the items that outlast a window, so that their self times are right.
    /// `ends` has the last end of one on each thread. Only the outermost entries are needed.
    pub fn add_nested(
        &self,
        builder: &mut Builder,
        plan: &Plan,
        from: Nanos,
        ends: &BTreeMap<ThreadId, Nanos>,
    ) -> Result<(), ReadError> {
        let mut outermost = BTreeMap::<(ThreadId, Nanos), (Nanos, Event)>::new();
        let keep = |event: &Event| {
            let thread = match event {
                Event::Item(item) => item.thread,
                Event::Span(span) if nests(span.kind) => span.thread,
                _ => return,
            };
            let (start, end) = life(event).unwrap_or_default();
            let is_within = ends
                .get(&thread)
                .is_some_and(|&last| (from..last).contains(&start));
            let before = || outermost.range((thread, 0)..=(thread, start)).next_back();
            if is_within && !plan.holds(event) && before().is_none_or(|(_, held)| held.0 < end) {
                let held = outermost.extract_if((thread, start)..(thread, end), |_, _| true);
                held.for_each(drop);
                outermost.insert((thread, start), (end, event.clone()));
            }
        };
        let times: Times = ends.values().map(|&end| from..end).collect();
        let may_nest = |tag| tag == tag::ITEM || tag == tag::SPAN;
        self.index.read(times.chunks(&self.index), may_nest, keep)?;
        (outermost.values()).for_each(|(_, event)| builder.add(event));
        Ok(())
    }

    fn indices(&self, positions: &[u32]) -> HashSet<Option<FrameIndex>> {
        let index = |&at: &u32| Some(self.frame(at).index);
        positions.iter().map(index).collect()
    }
}

impl Plan {
    #[inline]
    fn holds(&self, event: &Event) -> bool {
        life(event).is_some_and(|(from, to)| self.times.touching(from, to).is_some())
    }

    /// How far it holds everything, from `time` on.
    pub fn whole_until(&self, time: Nanos) -> Nanos {
        self.times.touching(time, time).map_or(time, |all| all.end)
    }
}

fn nests(kind: SpanKind) -> bool {
    use SpanKind::{External, Pacing, Timer};
    !matches!(kind, Timer(_) | External(_) | Pacing(_))
}

fn is_about_a_frame(event: &Event) -> bool {
    matches!(event, Event::Frame(_) | Event::Pacing(_))
}

fn frame_of(event: &Event) -> Option<FrameIndex> {
    match event {
        Event::Frame(frame) => Some(frame.index),
        Event::Pacing(pacing) => Some(pacing.frame),
        Event::Item(item) => item.frame,
        Event::Span(span) => span.frame,
        Event::Mark(mark) => mark.frame,
        Event::Counter(counter) => counter.frame,
        Event::Log(log) => log.frame,
        _ => None,
    }
}
