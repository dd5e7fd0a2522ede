//! Measures a file window by window, and joins the results.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cores::in_order;
use super::outline::Outline;
use super::times::life;
use super::{Selection, TraceFile};
use crate::analysis::explain::{Findings, Surveyed};
use crate::analysis::metrics::{Measured, Merged};
use crate::analysis::model::LAST_MOMENT;
use crate::analysis::{Entry, FrameInfo, Trace};
use crate::format::{Event, Mark, MarkKind, Nanos, Priority, ReadError};

/// What one window found.
struct Found {
    /// The position in the outline of its first own frame.
    first: u32,
    measured: Measured,
    findings: Findings,
    backlog: Vec<Mark>,
    /// When each background item started, and when it had become ready.
    waits: Vec<(Nanos, Nanos)>,
}

struct Survey<'s> {
    outline: &'s Outline,
    /// The positions of the selected frames.
    chosen: &'s [u32],
    is_everything: bool,
}

pub(super) fn survey(
    file: &TraceFile,
    outline: Outline,
    selection: &Selection,
) -> Result<Trace, ReadError> {
    let chosen = selection.positions(&outline.trace);
    let trends = outline.trends()?.clone();
    let survey = Survey {
        outline: &outline,
        chosen: &chosen,
        is_everything: selection.is_everything(),
    };
    let mut builder = outline.start(selection, &chosen);
    let (mut merged, mut findings) = (Merged::default(), Findings::default());
    let join = |found: Found| {
        let place = |nth: u32| match chosen.binary_search(&(found.first + nth)) {
            Ok(place) => Ok(place as u32),
            Err(next) => Err(next as u32),
        };
        merged.add(found.measured, place);
        findings.append(found.findings);
        (found.backlog.into_iter()).for_each(|mark| builder.add(&Event::Mark(mark)));
        (found.waits.into_iter()).for_each(|(start, ready)| builder.add_wait(start, ready));
    };
    in_order(
        &survey.windows(file.window_bytes),
        |done| (file.progress)("measuring", done),
        |time| survey.look_at(time),
        join,
    )?;

    let mut trace = outline.finish(builder, &chosen);
    merged.give_to(&mut trace);
    trends.give_to(&trace);
    let window_around = move |frame: &FrameInfo| {
        let position = outline.trace.frame(frame.index)?.position;
        outline.window_around(position as u32).ok()
    };
    Surveyed::give_to(&trace, findings, Box::new(window_around));
    Ok(trace)
}

impl Survey<'_> {
    /// The times that the windows own. They follow each other, and hold about `bytes` each.
    fn windows(&self, bytes: u64) -> Vec<Range<Nanos>> {
        let all = match self.is_everything {
            true => 0..Nanos::MAX,
            false => {
                let hull = self.outline.times_of(self.chosen).hull();
                hull.start..hull.end + 1
            }
        };
        let mut ends = self.outline.index.sizes_by_end();
        // The model takes any later moment for this one, so no edge may lie between them.
        ends.retain(|(end, _)| all.contains(end) && *end <= LAST_MOMENT);
        let (mut edges, mut held) = (vec![all.start], 0);
        for (end, size) in ends {
            held += size;
            if held >= bytes {
                edges.push(end);
                held = 0;
            }
        }
        edges.push(all.end);
        edges.dedup();
        edges.array_windows().map(|&[from, to]| from..to).collect()
    }

    fn is_chosen(&self, position: u32) -> bool {
        self.is_everything || self.chosen.binary_search(&position).is_ok()
    }

    /// A window owns the frames and the items that start in its time.
    fn look_at(&self, time: &Range<Nanos>) -> Result<Found, ReadError> {
        let (outline, frames) = (self.outline, self.outline.trace.frames());
        let begun = |time: Nanos| frames.partition_point(|frame| frame.start < time) as u32;
        let own = begun(time.start)..begun(time.end);
        let chosen = || own.clone().filter(|&at| self.is_chosen(at));
        let late = chosen().filter(|&at| outline.frame(at).late);
        let plan = outline.plan(own.clone(), time.clone(), late);

        let last_own = own.clone().next_back().map(|at| outline.frame(at));
        let last_start = time.end.max(last_own.map_or(0, |frame| frame.until));
        let whole_until = plan.whole_until(time.start);
        let (mut backlog, mut waits, mut overhangs) = (Vec::new(), Vec::new(), BTreeMap::new());
        let note = |event: &Event| {
            match *event {
                Event::Item(ref item) if (time.start..=last_start).contains(&item.start) => {
                    let (_, end) = life(event).unwrap_or_default();
                    if end > whole_until {
                        let last: &mut Nanos = overhangs.entry(item.thread).or_default();
                        *last = end.max(*last);
                    }
                    if item.priority == Priority::Background && time.contains(&item.start) {
                        waits.push((item.start, item.ready));
                    }
                }
                Event::Mark(mark) if matches!(mark.kind, MarkKind::Backlog(_)) => {
                    backlog.extend(time.contains(&mark.time).then_some(mark));
                }
                _ => {}
            }
            true
        };
        let mut builder = outline.load(&plan, note)?;
        outline.add_nested(&mut builder, &plan, whole_until, &overhangs)?;
        // The outline has found the damaged chunks, and asking the index costs a look at every chunk.
        let window =
            builder.finish_within(&outline.trace, &plan.frames, outline.trace.damage().clone());

        outline.trends()?.give_to(&window);

        let first = plan.frames.partition_point(|&at| at < own.start) as u32;
        let in_window = |at: u32| &window.frames()[(first + (at - own.start)) as usize];
        let owns = |item: Entry<'_>| {
            let frame = || outline.trace.frame_at(item.start());
            time.contains(&item.start())
                && (self.is_everything
                    || frame().is_some_and(|f| self.is_chosen(f.position as u32)))
        };
        Ok(Found {
            first: own.start,
            measured: Measured::of(&window, first..first + (own.end - own.start), owns),
            findings: window.findings(chosen().map(in_window)),
            backlog,
            waits,
        })
    }
}
