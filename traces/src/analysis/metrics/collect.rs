//! Computes every metric.

use std::collections::BTreeMap;

use super::outside::outside_jobs;
use super::{Absent, Column, Metric, MetricKind as Kind};
use crate::analysis::model::{NameId, Shape};
use crate::analysis::{Activity, Entry, FrameInfo, Lane, Trace};
use crate::format::{FrameIndex, Nanos, Priority, Source};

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
    pub fn of_event(&mut self, frame: Option<FrameIndex>, time: Nanos) -> Option<u32> {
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

    fn finish(mut self, combine: impl Fn(f64, f64) -> f64 + Copy) -> Column {
        self.0.sort_by_key(|cell| cell.0);
        let mut merged = Cells::default();
        for (position, value) in self.0 {
            merged.merge(position, value, combine);
        }
        merged.0.into_iter().collect()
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
    list: Vec<Metric>,
}

/// Those that a frame's own events decide, so that a long trace can be taken a window at a time.
pub(super) fn of_details(trace: &Trace) -> Vec<Metric> {
    let list = Vec::new();
    let mut collector = Collector { trace, list };
    collector.each_frame(Kind::FrameTime, |frame| frame.duration() as f64);
    collector.intervals();
    collector.items();
    collector.threads();
    collector.outside_jobs();
    collector.timers();
    collector.list
}

pub(super) fn of_backlog(trace: &Trace) -> Vec<Metric> {
    let list = Vec::new();
    let mut collector = Collector { trace, list };
    collector.backlog();
    collector.list
}

impl Collector<'_> {
    fn push(&mut self, kind: Kind, subject: Option<&str>, cells: Column) -> &mut Metric {
        self.list.push_mut(Metric::new(kind, subject, cells))
    }

    fn each_frame(&mut self, kind: Kind, value: impl Fn(&FrameInfo) -> f64) {
        let cell = |frame: &FrameInfo| (frame.position as u32, value(frame));
        self.push(kind, None, self.trace.frames().iter().map(cell).collect());
    }

    fn intervals(&mut self) {
        let cell = |frame: &FrameInfo| Some((frame.position as u32, frame.interval? as f64));
        let cells = self.trace.frames().iter().filter_map(cell).collect();
        self.push(Kind::FrameInterval, None, cells).absent = Absent::Nothing;
    }

    fn items(&mut self) {
        let trace = self.trace;
        let mut jobs = vec![<[Cells; 3]>::default(); trace.names.len()];
        let mut tallies = vec![Tally::default(); trace.frames().len()];
        let mut homes = Homes::new(trace);
        for entry in trace.lanes().flat_map(Lane::entries) {
            let Some(item) = entry.item_shape() else {
                if *entry.shape() == Shape::Blocking
                    && let Some(owner) = entry.owner()
                    && let Some(at) = homes.of_event(entry.frame(), entry.start())
                {
                    let [.., blocking] = &mut jobs[owner.name_id().0 as usize];
                    blocking.merge(at, entry.self_time() as f64, sum);
                }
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
            let [job_time, job_count, _] = &mut jobs[entry.name_id().0 as usize];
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
            let cells: Column = (0..).zip(&tallies).filter_map(delay).collect();
            if cells.last_by(u32::MAX).is_some() {
                self.push(Kind::QueueDelay, Some(name), cells).absent = Absent::Nothing;
            }
        }
        for (name, all) in jobs.into_iter().enumerate() {
            let name = Some(trace.names.text(NameId(name as u32)));
            let kinds = [Kind::JobTime, Kind::JobCount, Kind::BlockingTime];
            for (kind, cells) in kinds.into_iter().zip(all) {
                if !cells.0.is_empty() {
                    self.push(kind, name, cells.finish(sum));
                }
            }
        }
    }

    fn outside_jobs(&mut self) {
        let trace = self.trace;
        self.each_frame(Kind::OutsideJobs, |frame| {
            let next = trace.period(frame).end;
            let end = frame.end.min(next);
            let lane = trace.lane(frame.begin_thread).filter(|_| frame.is_whole());
            lane.map_or(0, |lane| outside_jobs(lane, frame.start..end, end..next)) as f64
        });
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
        for lane in trace.lanes() {
            // How far each name has been counted, so that a timer nested in itself counts once.
            let mut counted = foldhash::HashMap::default();
            for timer in lane.timers() {
                let key = (timer.external, trace.names.of(timer.site));
                let until: &mut Nanos = counted.entry(key).or_default();
                let time = timer.end.saturating_sub(timer.start.max(*until));
                if let Some(at) = homes.of_event(timer.frame, timer.start) {
                    *until = timer.end.max(*until);
                    timers.entry(key).or_default().merge(at, time as f64, sum);
                }
            }
        }
        for ((external, name), cells) in timers {
            let kind = [Kind::Timer, Kind::ExternalWait][usize::from(external)];
            self.push(kind, Some(trace.names.text(name)), cells.finish(sum));
        }
    }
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
