//! Computes every metric.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Absent, Metric, MetricKind as Kind};
use crate::analysis::model::NameId;
use crate::analysis::{Activity, Entry, FrameInfo, Lane, Trace};
use crate::format::{Counter, FrameIndex, Nanos, Priority, Source, Unit};

const PRIORITIES: [&str; 4] = ["high", "normal", "low", "background"];

/// Finds the frame that something counts in. Neighbours mostly share one, so it keeps the last.
pub(crate) struct Homes<'t> {
    trace: &'t Trace,
    last: Option<&'t FrameInfo>,
}

impl<'t> Homes<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Homes { trace, last: None }
    }

    /// The frame that scheduled it, unless it is background work or that frame was over by then.
    #[inline]
    pub fn of_item(&mut self, item: Entry<'_>) -> Option<&'t FrameInfo> {
        if item.activity() == Activity::FrameWork {
            let own = self.find(item.frame());
            if own.is_some_and(|frame| item.start() <= frame.end) {
                return own;
            }
        }
        self.find(item.ran_in().or(item.frame()))
    }

    /// Likewise for a timer or a counter, which a long job may use long after its own frame.
    fn of_event(&mut self, frame: Option<FrameIndex>, time: Nanos) -> Option<u32> {
        let own = self.find(frame).filter(|frame| time <= frame.end);
        Some(own.or_else(|| self.trace.frame_at(time))?.position as u32)
    }

    #[inline]
    fn find(&mut self, index: Option<FrameIndex>) -> Option<&'t FrameInfo> {
        let index = index?;
        if self.last.is_none_or(|last| last.index != index) {
            self.last = self.trace.frame(index);
        }
        self.last
    }
}

/// Values by frame position, added in any order.
#[derive(Clone, Default)]
struct Cells(Vec<(u32, f64)>);

impl Cells {
    #[inline]
    fn merge(&mut self, position: u32, value: f64, combine: impl Fn(f64, f64) -> f64 + Copy) {
        match self.0.last_mut() {
            Some(last) if last.0 == position => last.1 = combine(last.1, value),
            _ => self.0.push((position, value)),
        }
    }

    fn finish(mut self, combine: impl Fn(f64, f64) -> f64 + Copy) -> Vec<(u32, f64)> {
        self.0.sort_by_key(|cell| cell.0);
        let mut merged = Cells::default();
        for (position, value) in self.0 {
            merged.merge(position, value, combine);
        }
        merged.0
    }
}

fn sum(a: f64, b: f64) -> f64 {
    a + b
}

/// What the items of one frame come to.
#[derive(Clone, Default)]
struct Tally {
    items: u64,
    work: Nanos,
    steals: u64,
    shares: u64,
    background_ended: u64,
    debt: u8,
    delays: [Option<Nanos>; PRIORITIES.len()],
}

struct Collector<'t> {
    trace: &'t Trace,
    whole: Arc<[u32]>,
    list: Vec<Metric>,
}

pub(super) fn all(trace: &Trace) -> Vec<Metric> {
    let whole = trace.frames().iter().filter(|frame| frame.is_whole());
    let mut collector = Collector {
        trace,
        whole: whole.map(|frame| frame.position as u32).collect(),
        list: Vec::new(),
    };
    collector.each_frame(Kind::FrameTime, |frame| frame.duration() as f64);
    collector.items();
    collector.threads();
    collector.backlog();
    collector.timers();
    collector.counters();
    collector.list
}

impl Collector<'_> {
    fn push(&mut self, kind: Kind, subject: Option<&str>, cells: Vec<(u32, f64)>) -> &mut Metric {
        let unit = match kind {
            Kind::Items | Kind::JobCount | Kind::Steals | Kind::ShareTakes => Unit::Count,
            Kind::Debt | Kind::Backlog | Kind::BackgroundItems | Kind::Counter => Unit::Count,
            Kind::Occupancy => Unit::Percent,
            _ => Unit::Nanoseconds,
        };
        self.list.push_mut(Metric {
            kind,
            subject: subject.map(str::to_owned),
            unit,
            cells,
            absent: Absent::Zero,
            whole: self.whole.clone(),
        })
    }

    fn each_frame(&mut self, kind: Kind, value: impl Fn(&FrameInfo) -> f64) {
        let cell = |frame: &FrameInfo| (frame.position as u32, value(frame));
        self.push(kind, None, self.trace.frames().iter().map(cell).collect());
    }

    fn items(&mut self) {
        let trace = self.trace;
        let mut jobs = vec![[Cells::default(), Cells::default()]; trace.names.len()];
        let mut tallies = vec![Tally::default(); trace.frames().len()];
        let mut homes = Homes::new(trace);
        for entry in trace.lanes().flat_map(Lane::entries) {
            let Some(item) = entry.item_shape() else {
                continue;
            };
            let background = item.priority == Priority::Background;
            if background
                && !entry.is_open()
                && let Some(frame) = trace.frame_at(entry.end())
            {
                tallies[frame.position].background_ended += 1;
            }
            let Some(frame) = homes.of_item(entry) else {
                continue;
            };
            let (at, time) = (frame.position as u32, entry.self_time());
            let [job_time, job_count] = &mut jobs[entry.name_id().0 as usize];
            job_time.merge(at, time as f64, sum);
            job_count.merge(at, 1.0, sum);
            let tally = &mut tallies[frame.position];
            tally.items += 1;
            tally.work = tally.work.saturating_add(if background { 0 } else { time });
            tally.steals += u64::from(matches!(item.source, Source::Stolen(_)));
            tally.shares += u64::from(item.share);
            tally.debt = tally.debt.max(entry.debt());
            let delay = &mut tally.delays[item.priority as usize];
            *delay = (*delay).max(Some(entry.start() - entry.ready()));
        }

        let mut each = |kind, value: fn(&Tally) -> u64| {
            self.each_frame(kind, |frame| value(&tallies[frame.position]) as f64);
        };
        each(Kind::FrameWork, |tally| tally.work);
        each(Kind::Items, |tally| tally.items);
        each(Kind::Steals, |tally| tally.steals);
        each(Kind::ShareTakes, |tally| tally.shares);
        each(Kind::BackgroundItems, |tally| tally.background_ended);
        each(Kind::Debt, |tally| tally.debt.into());
        for (priority, name) in PRIORITIES.into_iter().enumerate() {
            let delay = |(at, tally): (u32, &Tally)| Some((at, tally.delays[priority]? as f64));
            let cells: Vec<_> = (0..).zip(&tallies).filter_map(delay).collect();
            if !cells.is_empty() {
                self.push(Kind::QueueDelay, Some(name), cells).absent = Absent::Nothing;
            }
        }
        for (name, [time, count]) in jobs.into_iter().enumerate() {
            if !count.0.is_empty() {
                let name = Some(trace.names.text(NameId(name as u32)));
                self.push(Kind::JobTime, name, time.finish(sum));
                self.push(Kind::JobCount, name, count.finish(sum));
            }
        }
    }

    /// Background and blocked time are counted until the next frame begins, so that none is missed.
    fn threads(&mut self) {
        let (trace, frames) = (self.trace, self.trace.frames());
        let (mut background, mut blocked) = (Cells::default(), Cells::default());
        let mut by_name = BTreeMap::<&str, Cells>::new();
        for lane in trace.lanes().filter(|lane| !lane.is_empty()) {
            let occupancy = &trace.occupancy()[lane.position()];
            let busy = by_name.entry(lane.name()).or_default();
            let outermost = lane.at(lane.len() - 1).outwards().last();
            let last = outermost.map_or(0, |entry| entry.end());
            let first = lane.at(0).start();
            let begun = &frames[..frames.partition_point(|frame| frame.start <= last)];
            for frame in begun.iter().filter(|frame| frame.is_whole()) {
                let (at, period) = (frame.position as u32, trace.period(frame));
                if frame.end.max(period.end) <= first {
                    continue;
                }
                let during = occupancy.between(lane, frame.time());
                let percent = 100.0 * during.work() as f64 / frame.duration().max(1) as f64;
                busy.merge(at, percent, f64::max);
                let until_next = occupancy.between(lane, period);
                background.merge(at, until_next.of(Activity::BackgroundWork) as f64, sum);
                blocked.merge(at, until_next.of(Activity::Blocked) as f64, sum);
            }
        }
        self.push(Kind::BackgroundTime, None, background.finish(sum));
        self.push(Kind::BlockedTime, None, blocked.finish(sum));
        for (name, cells) in by_name {
            self.push(Kind::Occupancy, Some(name), cells.finish(f64::max));
        }
    }

    fn backlog(&mut self) {
        let (trace, age) = (self.trace, &self.trace.backlog_age);
        self.each_frame(Kind::Backlog, |frame| {
            let level = trace.backlog().between(trace.period(frame));
            level.map_or(0.0, |level| level.max)
        });
        self.each_frame(Kind::BacklogAge, |frame| {
            age.between(trace.period(frame)).max
        });
    }

    fn timers(&mut self) {
        let trace = self.trace;
        let mut homes = Homes::new(trace);
        let mut timers = BTreeMap::<_, Cells>::new();
        for timer in trace.lanes().flat_map(|lane| lane.timers()) {
            if let Some(at) = homes.of_event(timer.frame, timer.start) {
                let cells = timers.entry((timer.external, trace.names.of(timer.site)));
                (cells.or_default()).merge(at, (timer.end - timer.start) as f64, sum);
            }
        }
        for ((external, name), cells) in timers {
            let kind = [Kind::Timer, Kind::ExternalWait][usize::from(external)];
            self.push(kind, Some(trace.names.text(name)), cells.finish(sum));
        }
    }

    fn counters(&mut self) {
        let trace = self.trace;
        let mut homes = Homes::new(trace);
        let mut counters = BTreeMap::<_, Vec<(u32, &Counter)>>::new();
        for counter in trace.counters() {
            if let Some(at) = homes.of_event(counter.frame, counter.time) {
                let values = counters.entry(trace.names.of(counter.site)).or_default();
                values.push((at, counter));
            }
        }
        for (name, mut values) in counters {
            values.sort_by_key(|&(at, _)| at);
            let is_level = values.iter().any(|(_, counter)| !counter.adds);
            let cells = counter_cells(&values, is_level);
            let metric = self.push(Kind::Counter, Some(trace.names.text(name)), cells);
            metric.unit = values[0].1.unit;
            metric.absent = if is_level { Absent::Held } else { Absent::Zero };
        }
    }
}

/// A frame's value is its total, or the highest level in it. The last level lasts until the next.
fn counter_cells(values: &[(u32, &Counter)], is_level: bool) -> Vec<(u32, f64)> {
    let mut cells = Vec::new();
    let mut level = 0.0;
    for frame in values.chunk_by(|a, b| a.0 == b.0) {
        let at = frame[0].0;
        if !is_level {
            cells.push((at, frame.iter().map(|(_, counter)| counter.value).sum()));
            continue;
        }
        let levels = frame.iter().map(|(_, counter)| {
            level = counter.value + if counter.adds { level } else { 0.0 };
            level
        });
        let highest = levels.fold(f64::NAN, f64::max);
        cells.pop_if(|held| held.0 == at);
        cells.extend([(at, highest), (at + 1, level)]);
    }
    cells
}

impl Trace {
    /// From a frame's begin to the next one's, or to its own end if the next is not in the trace.
    fn period(&self, frame: &FrameInfo) -> std::ops::Range<Nanos> {
        frame.start..match self.frames().get(frame.position + 1) {
            Some(next) if next.index.0 == frame.index.0.wrapping_add(1) => next.start,
            Some(later) => frame.end.min(later.start),
            None => frame.end,
        }
    }
}
