//! A file's frames with their verdicts, and none of what happened in them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::cores::in_order;
use super::times::Times;
use super::{Selection, TraceFile, locate};
use crate::analysis::explain::Trends;
use crate::analysis::model::Builder;
use crate::analysis::{FrameInfo, Trace};
use crate::format::index::{Chunk, Index, tag};
use crate::format::{Event, Frame, Nanos, ReadError, Span, SpanKind};
use crate::lateness::HISTORY;

/// A thread takes this many chunks at a time.
pub(super) const BATCH: usize = 64;

/// Around a range of frames, the outline reads this many windows on each side. That is a minute or
/// more of a usual game, for its rhythm, its ordinary frames and the log lines of its long jobs.
const WINDOWS_AROUND: u64 = 16;

/// An open frame is followed for this many later ones.
const LONGEST_OPEN: usize = 16;

pub(super) struct Outline {
    pub index: Arc<Index>,
    pub trace: Trace,
    /// The chunks that it was read from.
    pub chunks: Range<usize>,
    /// The positions of the frames that trends are measured from, and those trends.
    pub trend_frames: Vec<usize>,
    pub trends: OnceLock<Trends>,
}

impl Outline {
    /// It has the selected frames, and enough on each side to judge them by.
    pub fn read(file: &TraceFile, selection: &Selection) -> Result<Outline, ReadError> {
        let all = 0..file.index.chunks.len();
        let near = match &selection.frames {
            Some(numbers) if !file.is_short() => locate::chunks_of(&file.index, numbers)?,
            _ => None,
        };
        let numbered = Selection {
            frames: selection.frames.clone(),
            ..Selection::default()
        };
        let (near, mut bytes) = (
            near.unwrap_or(all.clone()),
            WINDOWS_AROUND * file.window_bytes,
        );
        loop {
            let (before, after) = (
                &file.index.chunks[..near.start],
                &file.index.chunks[near.end..],
            );
            let from = near.start - count_within(before.iter().rev(), bytes);
            let to = near.end + count_within(after.iter(), bytes);
            let outline = Outline::of_chunks(file, from..to, &|_| ())?;
            let (found, frames) = (numbered.positions(&outline.trace), outline.trace.frames());
            let margin = HISTORY + selection.neighbours as usize;
            let has_before = found.first().is_some_and(|&at| at as usize >= margin);
            let has_after = (found.last()).is_some_and(|&at| at as usize + margin < frames.len());
            if (has_before || from == all.start) && (has_after || to == all.end) {
                return Ok(outline);
            }
            bytes = bytes.saturating_mul(4);
        }
    }

    /// Shows `found` each frame as soon as it is read.
    pub fn of_chunks(
        file: &TraceFile,
        chunks: Range<usize>,
        found: &dyn Fn(&Frame),
    ) -> Result<Outline, ReadError> {
        let index = &file.index;
        let mut builder = Builder::default();
        index
            .definitions
            .iter()
            .for_each(|event| builder.add(event));
        builder.cover(index.extent.clone());
        let mut add = |event: &Event| {
            if let Event::Frame(frame) = event {
                found(frame);
            }
            builder.add(event);
        };
        let batches: Vec<_> = index.chunks[chunks.clone()].chunks(BATCH).collect();
        in_order(
            &batches,
            |done| (file.progress)("finding frames", done),
            |batch| framing_events(index, batch),
            |events| events.iter().for_each(&mut add),
        )?;
        let mut trace = builder.finish(index.header.clone(), index.damage());
        trace.forget_timers();
        let index = Arc::clone(index);
        Ok(Outline {
            index,
            trend_frames: trace.trend_frames(),
            trends: OnceLock::new(),
            trace,
            chunks,
        })
    }

    pub fn frame(&self, position: u32) -> &FrameInfo {
        &self.trace.frames()[position as usize]
    }

    /// All the time that counts in a frame.
    pub fn time_of(&self, position: u32) -> Range<Nanos> {
        let frame = self.frame(position);
        // A frame that was never dropped would take all the rest of the file.
        let later = self.trace.frames().get(position as usize + LONGEST_OPEN);
        if let Some(later) = later.filter(|_| frame.open) {
            return frame.start..later.start;
        }
        let next = self.trace.frames().get(position as usize + 1);
        let next = next.filter(|next| next.index.0 == frame.index.0.wrapping_add(1));
        frame.start..frame.until.max(next.map_or(0, |next| next.start))
    }

    pub fn times_of(&self, positions: &[u32]) -> Times {
        positions.iter().map(|&at| self.time_of(at)).collect()
    }

    /// Starts a trace of the `chosen` frames.
    pub fn start(&self, selection: &Selection, chosen: &[u32]) -> Builder {
        let extent = match selection.is_everything() {
            true => self.trace.extent(),
            false => self.times_of(chosen).hull(),
        };
        Builder::within(&self.trace, &self.index.definitions, extent)
    }

    /// A trace of the `chosen` frames, with every event of their time.
    pub fn details(
        &self,
        selection: &Selection,
        chosen: &[u32],
        progress: &dyn Fn(&str, f64),
    ) -> Result<Trace, ReadError> {
        let mut builder = self.start(selection, chosen);
        self.events_of(chosen, progress, |event| builder.add(event))?;
        Ok(self.finish(builder, chosen))
    }

    pub fn finish(&self, builder: Builder, chosen: &[u32]) -> Trace {
        builder.finish_within(&self.trace, chosen, self.index.damage())
    }
}

/// How many of `chunks` it takes to hold `bytes`.
fn count_within<'c>(chunks: impl Iterator<Item = &'c Chunk>, bytes: u64) -> usize {
    let mut passed = 0;
    let is_needed = |chunk: &&Chunk| {
        passed += chunk.inflated_bytes();
        passed - chunk.inflated_bytes() < bytes
    };
    chunks.take_while(is_needed).count()
}

/// The events that the verdicts rest on.
fn framing_events(index: &Index, chunks: &[Chunk]) -> Result<Vec<Event>, ReadError> {
    let (mut events, mut timers, mut frames) = (Vec::new(), Vec::new(), Vec::new());
    let details = [tag::ITEM, tag::MARK, tag::COUNTER, tag::LOG, tag::USAGE];
    let is_detail = |tag| details.contains(&tag) || tag::STRUCTURE.contains(&tag);
    let sort = |event: &Event| match *event {
        Event::Span(span) => match span.kind {
            SpanKind::Timer(_) => timers.push(span),
            SpanKind::External(_) | SpanKind::Pacing(_) => events.push(event.clone()),
            _ => {}
        },
        Event::Frame(frame) => frames.push(frame),
        Event::Pacing(_) | Event::End(_) => events.push(event.clone()),
        _ => {}
    };
    index.read(chunks, |tag| !is_detail(tag), sort)?;

    // Only the timers between frames matter, on a thread that begins frames.
    let inside = |frame: &Frame| Some(frame.start..frame.end?.checked_sub(1)?);
    let inside = frames.iter().filter_map(inside);
    let inside: Times = inside.filter(|time| !time.is_empty()).collect();
    let threads: HashSet<_> = frames.iter().map(|frame| frame.begin_thread).collect();
    let matters = |timer: &Span| {
        inside.touching(timer.start, timer.start).is_none()
            && (threads.is_empty() || threads.contains(&timer.thread))
    };
    events.extend(timers.into_iter().filter(matters).map(Event::Span));
    events.extend(frames.into_iter().map(Event::Frame));
    Ok(events)
}
