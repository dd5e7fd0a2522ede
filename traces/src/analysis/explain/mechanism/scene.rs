//! The times at which some code ran in one frame, and what was measured during them.

use std::ops::Range;

use super::super::ledger::timed_pieces;
use crate::analysis::model::off_core::off_core;
use crate::analysis::model::{NameId, Periods, Shape, ThreadMeasures, overlap, scale};
use crate::analysis::{Entry, Lane, Trace};
use crate::format::{Log, Nanos, ThreadId};
use crate::lateness::median;

/// Items this close together are measured as one run, since samples are further apart than they.
const SEAM: Nanos = 5_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    /// Every item of this name.
    Job(NameId),
    /// A thread's own code, where this timer or none is the innermost.
    Outside(ThreadId, Option<NameId>),
}

/// A time for which one thread was in the subject.
#[derive(Clone)]
pub(super) struct Run<'t> {
    pub lane: Lane<'t>,
    pub time: Range<Nanos>,
}

pub(super) struct Scene<'t> {
    /// Lane by lane, each in order of time.
    pub runs: Vec<Run<'t>>,
    /// Each with its own time in the frame.
    pub items: Vec<(Entry<'t>, Nanos)>,
}

/// What was measured during a scene.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// Less the time for which it was preempted.
    pub time: Nanos,
    pub asleep: Nanos,
    pub sleeps: u64,
    pub kernel: Nanos,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub fault_bytes: u64,
    pub read: u64,
    pub written: u64,
    pub from_disk: u64,
    pub calls: u64,
    pub lock_wait: Nanos,
    pub lines: u64,
}

impl<'t> Scene<'t> {
    pub fn new(trace: &'t Trace, subject: Subject, time: Range<Nanos>) -> Self {
        let mut scene = Scene {
            runs: Vec::new(),
            items: Vec::new(),
        };
        for lane in trace.lanes() {
            match subject {
                Subject::Job(name) => scene.add_job(lane, name, time.clone()),
                Subject::Outside(thread, timer) if thread == lane.thread() => {
                    scene.add_own_code(lane, timer, time.clone())
                }
                Subject::Outside(..) => {}
            }
        }
        scene
    }

    fn add_job(&mut self, lane: Lane<'t>, name: NameId, time: Range<Nanos>) {
        for stretch in lane.stretches(time) {
            let Some(item) = stretch
                .entry
                .and_then(item_in_its_code)
                .filter(|item| item.name_id() == name)
            else {
                continue;
            };
            let mut pieces: Vec<_> = timed_pieces(lane, stretch.time, true).collect();
            pieces.retain(|(_, wait)| wait.is_none());
            let length: Nanos = pieces.iter().map(|(time, _)| time.end - time.start).sum();
            match self.items.last_mut() {
                Some((last, own)) if *last == item => *own += length,
                _ => self.items.push((item, length)),
            }
            pieces
                .into_iter()
                .rev()
                .for_each(|(time, _)| self.add_run(lane, time));
        }
    }

    fn add_own_code(&mut self, lane: Lane<'t>, name: Option<NameId>, time: Range<Nanos>) {
        let names = &lane.trace().names;
        for stretch in lane
            .stretches(time)
            .filter(|stretch| stretch.entry.is_none())
        {
            let pieces: Vec<_> = timed_pieces(lane, stretch.time, false).collect();
            for (time, timer) in pieces.into_iter().rev() {
                if timer.map(|timer| (timer.external, names.of(timer.site)))
                    == name.map(|name| (false, name))
                {
                    self.add_run(lane, time);
                }
            }
        }
    }

    fn add_run(&mut self, lane: Lane<'t>, time: Range<Nanos>) {
        match self.runs.last_mut() {
            Some(last) if last.lane == lane && time.start <= last.time.end + SEAM => {
                last.time.end = time.end
            }
            _ => self.runs.push(Run { lane, time }),
        }
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.runs.iter().for_each(|run| tally.add(run));
        tally
    }

    /// For how long at least one thread was in it.
    pub fn extent(&self) -> Nanos {
        let mut times: Vec<_> = self.runs.iter().map(|run| run.time.clone()).collect();
        times.sort_by_key(|time| time.start);
        let (mut total, mut reached) = (0, 0);
        for time in times {
            total += time.end.saturating_sub(time.start.max(reached));
            reached = time.end.max(reached);
        }
        total
    }

    pub fn threads(&self) -> usize {
        self.runs.chunk_by(|a, b| a.lane == b.lane).count()
    }

    pub fn longest_item(&self) -> Option<(Entry<'t>, Nanos)> {
        self.items.iter().copied().max_by_key(|&(_, time)| time)
    }

    pub fn logs(&self) -> impl Iterator<Item = &'t Log> {
        self.runs.iter().flat_map(Run::logs)
    }

    /// The events of one kind that lie mostly in it.
    pub fn events<T: 't>(
        &self,
        kind: fn(&ThreadMeasures) -> &Periods<T>,
    ) -> impl Iterator<Item = (Nanos, &'t T)> {
        self.runs.iter().flat_map(move |run| {
            let events = kind(run.measures()).during(&run.time);
            let inside =
                events.filter(|(time, _)| overlap(time, &run.time) > (time.end - time.start) / 2);
            inside.map(|(time, event)| (time.end - time.start, event))
        })
    }
}

/// The item, if this entry is the item itself or its call of `blocking`.
pub(super) fn item_in_its_code(entry: Entry<'_>) -> Option<Entry<'_>> {
    matches!(entry.shape(), Shape::Item(_) | Shape::Blocking).then(|| entry.owner())?
}

impl<'t> Run<'t> {
    pub fn length(&self) -> Nanos {
        self.time.end - self.time.start
    }

    fn measures(&self) -> &'t ThreadMeasures {
        self.lane.trace().measures.of(self.lane.thread())
    }

    fn logs(&self) -> impl Iterator<Item = &'t Log> + use<'t> {
        let (logs, thread) = (self.lane.trace().logs(), self.lane.thread());
        let logs = &logs[..logs.partition_point(|log| log.time < self.time.end)];
        let logs = &logs[logs.partition_point(|log| log.time < self.time.start)..];
        logs.iter().filter(move |log| log.thread == thread)
    }
}

impl Tally {
    fn add(&mut self, run: &Run<'_>) {
        // An event that reaches beyond the run counts by the part that is inside.
        let add = |total: &mut u64, amount: u64, time: &Range<Nanos>| {
            *total = total.saturating_add(scale(
                amount,
                overlap(time, &run.time),
                time.end - time.start,
            ));
        };
        let off = off_core(run.lane, run.time.clone());
        add(&mut self.time, run.length() - off.preempted, &run.time);
        add(&mut self.asleep, off.asleep, &run.time);
        add(&mut self.sleeps, off.sleeps, &run.time);
        self.lines += run.logs().count() as u64;

        let measures = run.measures();
        for (time, work) in measures.kernel.during(&run.time) {
            let faults = u64::from(work.minor_faults) + u64::from(work.major_faults);
            add(&mut self.kernel, work.time.min(time.end - time.start), time);
            add(&mut self.minor_faults, work.minor_faults.into(), time);
            add(&mut self.major_faults, work.major_faults.into(), time);
            add(
                &mut self.fault_bytes,
                faults.saturating_mul(work.page_bytes.into()),
                time,
            );
        }
        for (time, moved) in measures.transfers.during(&run.time) {
            add(&mut self.read, moved.read, time);
            add(&mut self.written, moved.written, time);
            add(&mut self.from_disk, moved.from_disk, time);
            add(&mut self.calls, moved.calls.into(), time);
        }
        for (time, wait) in measures.lock_waits.during(&run.time) {
            add(
                &mut self.lock_wait,
                wait.earlier.saturating_add(time.end - time.start),
                time,
            );
        }
    }

    fn each(field: impl Fn(fn(&Tally) -> u64) -> u64) -> Tally {
        Tally {
            time: field(|t| t.time),
            asleep: field(|t| t.asleep),
            sleeps: field(|t| t.sleeps),
            kernel: field(|t| t.kernel),
            minor_faults: field(|t| t.minor_faults),
            major_faults: field(|t| t.major_faults),
            fault_bytes: field(|t| t.fault_bytes),
            read: field(|t| t.read),
            written: field(|t| t.written),
            from_disk: field(|t| t.from_disk),
            calls: field(|t| t.calls),
            lock_wait: field(|t| t.lock_wait),
            lines: field(|t| t.lines),
        }
    }

    pub fn median(tallies: &[Tally]) -> Tally {
        Tally::each(|field| median(tallies.iter().map(field)).unwrap_or(0))
    }

    pub fn beyond(&self, usual: &Tally) -> Tally {
        Tally::each(|field| field(self).saturating_sub(field(usual)))
    }
}
