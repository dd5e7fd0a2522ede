//! The runs of each job and timer. A run is one job with all of its batches, or one use of a timer.

use std::ops::Range;

use foldhash::HashMap;

use super::Stats;
use super::jobs::Histogram;
use super::times::Times;
use crate::analysis::model::NameId;
use crate::analysis::{Entry, EntryId, Lane, TimerSpan, Trace};
use crate::format::{JobId, Nanos, Priority, Source};

/// What a run is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum RunKind {
    /// A job.
    Job,
    /// A timer.
    Timer,
    /// A marked wait.
    Wait,
}

/// Where to look for a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunPlace {
    /// A job's longest item.
    Item(EntryId),
    /// One of [`Lane::timers`].
    Timer {
        /// The lane's position.
        lane: usize,
        /// The timer's place among its timers.
        index: usize,
    },
}

/// One job with all of its batches, or one use of a timer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobRun {
    /// From its first start to its last end, with any waits in it.
    pub time: Range<Nanos>,
    /// The self time of its items on all threads; for a timer, its time outside inner timers.
    pub self_time: Nanos,
    /// Its items. A timer has none.
    pub items: u64,
    /// Those of them that were stolen.
    pub steals: u64,
    /// A job's priority.
    pub priority: Option<Priority>,
    /// Where to look.
    pub place: RunPlace,
}

/// The runs of one name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunStats {
    /// The name.
    pub name: String,
    /// What has that name.
    pub kind: RunKind,
    /// How long the runs took.
    pub time: Stats,
    /// Their self time.
    pub self_time: Nanos,
    /// Their items.
    pub items: u64,
    /// Those of them that were stolen.
    pub steals: u64,
    /// The longest of them.
    pub longest: JobRun,
    /// How many took a time in each range, as in [`JobStats`](super::JobStats).
    pub histogram: Vec<(Range<Nanos>, u64)>,
}

type Subject = (RunKind, NameId);

impl JobRun {
    /// How long it took.
    pub fn duration(&self) -> Nanos {
        self.time.end - self.time.start
    }

    fn of_item(item: Entry<'_>) -> Option<JobRun> {
        let shape = item.item_shape()?;
        Some(JobRun {
            time: item.time(),
            self_time: item.self_time(),
            items: 1,
            steals: matches!(shape.source, Source::Stolen(_)).into(),
            priority: Some(shape.priority),
            place: RunPlace::Item(item.id()),
        })
    }

    fn absorb(&mut self, batch: &JobRun) {
        self.time = self.time.start.min(batch.time.start)..self.time.end.max(batch.time.end);
        self.self_time = self.self_time.saturating_add(batch.self_time);
        self.items += batch.items;
        self.steals += batch.steals;
    }
}

impl Trace {
    /// The runs of each job, timer and marked wait that start during `time`, most time first. Of a
    /// parallel job, only the batches that start then count.
    pub fn run_stats(&self, time: Range<Nanos>) -> Vec<RunStats> {
        let mut tallies = HashMap::<Subject, (Times, JobRun, JobRun)>::default();
        self.each_run(time, &|_| true, &mut |subject, run| {
            match tallies.get_mut(&subject) {
                Some((times, sum, longest)) => {
                    times.add(run.duration());
                    sum.absorb(&run);
                    if run.duration() > longest.duration() {
                        *longest = run;
                    }
                }
                None => {
                    let mut times = Times::default();
                    times.add(run.duration());
                    tallies.insert(subject, (times, run.clone(), run));
                }
            };
        });
        let finish = |((kind, name), (times, sum, longest)): (Subject, (Times, JobRun, _))| {
            let mut histogram = Histogram::default();
            Some(RunStats {
                name: self.names.text(name).to_owned(),
                kind,
                time: times.finish(|time, count| histogram.add(time, count))?,
                self_time: sum.self_time,
                items: sum.items,
                steals: sum.steals,
                longest,
                histogram: histogram.counts,
            })
        };
        let mut all: Vec<_> = tallies.into_iter().filter_map(finish).collect();
        all.sort_by(|a, b| {
            let by_name = || (&a.name, a.kind).cmp(&(&b.name, b.kind));
            b.time.total.total_cmp(&a.time.total).then_with(by_name)
        });
        all
    }

    /// Shows `each` the runs of one name that start during `time`, in no order.
    pub fn runs_of(
        &self,
        kind: RunKind,
        name: &str,
        time: Range<Nanos>,
        mut each: impl FnMut(JobRun),
    ) {
        let mut names = (0..self.names.len() as u32).map(NameId);
        let wanted = names.find(|&id| self.names.text(id) == name);
        let is_wanted = |subject| Some(subject) == wanted.map(|name| (kind, name));
        self.each_run(time, &is_wanted, &mut |_, run| each(run));
    }

    fn each_run(
        &self,
        time: Range<Nanos>,
        is_wanted: &impl Fn(Subject) -> bool,
        each: &mut impl FnMut(Subject, JobRun),
    ) {
        // With the self time of the batch that is the run's place.
        let mut parallel = HashMap::<(JobId, NameId), (JobRun, Nanos)>::default();
        for lane in self.lanes() {
            let entries =
                (lane.first_from(time.start)..lane.first_from(time.end)).map(|n| lane.at(n));
            for item in entries.filter(|entry| is_wanted((RunKind::Job, entry.name_id()))) {
                let (Some(run), name) = (JobRun::of_item(item), item.name_id()) else {
                    continue;
                };
                let is_batch = item.item_shape().is_some_and(|shape| shape.batch);
                let Some(job) = item.job().filter(|_| is_batch) else {
                    each((RunKind::Job, name), run);
                    continue;
                };
                let add = |(whole, longest): &mut (JobRun, Nanos)| {
                    whole.absorb(&run);
                    if run.self_time > *longest {
                        (whole.place, *longest) = (run.place, run.self_time);
                    }
                };
                let first = || (run.clone(), run.self_time);
                (parallel.entry((job, name)).and_modify(add)).or_insert_with(first);
            }
            self.each_timer_run(lane, &time, is_wanted, each);
        }
        let mut parallel: Vec<_> = parallel.into_iter().collect();
        parallel.sort_unstable_by_key(|(key, _)| *key);
        for ((_, name), (run, _)) in parallel {
            each((RunKind::Job, name), run);
        }
    }

    fn each_timer_run(
        &self,
        lane: Lane<'_>,
        time: &Range<Nanos>,
        is_wanted: &impl Fn(Subject) -> bool,
        each: &mut impl FnMut(Subject, JobRun),
    ) {
        let timers = lane.timers();
        let first_from = |time| timers.partition_point(|timer| timer.start < time);
        for index in first_from(time.start)..first_from(time.end) {
            let timer = &timers[index];
            let kind = [RunKind::Timer, RunKind::Wait][usize::from(timer.external)];
            let subject = (kind, self.names.of(timer.site));
            if is_wanted(subject) {
                let lane = lane.position();
                let run = JobRun {
                    time: timer.start..timer.end,
                    self_time: outside_inner(timer, &timers[index + 1..]),
                    items: 0,
                    steals: 0,
                    priority: None,
                    place: RunPlace::Timer { lane, index },
                };
                each(subject, run);
            }
        }
    }
}

/// A timer's time outside the `later` ones that start in it.
fn outside_inner(timer: &TimerSpan, mut later: &[TimerSpan]) -> Nanos {
    let mut own = timer.end - timer.start;
    while let Some((inner, rest)) = later.split_first().filter(|(t, _)| t.start < timer.end) {
        own -= inner.end.min(timer.end) - inner.start;
        // Mostly the very next, which saves a search.
        later = match rest.first().is_none_or(|next| next.start >= inner.end) {
            true => rest,
            false => &rest[rest.partition_point(|next| next.start < inner.end)..],
        };
    }
    own
}
