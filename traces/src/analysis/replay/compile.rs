//! The second half of making a [`Program`]: each strand's moments become steps.

use std::ops::Range;

use foldhash::HashMap;

use super::gather::{Gathered, Moment};
use super::program::{Elements, Helping, Node, NodeId, Pace, Program, Step, StrandId};
use crate::analysis::model::off_core::off_core;
use crate::analysis::model::scale;
use crate::analysis::{Lane, TimerSpan};
use crate::format::{BatchCut, Fork, Nanos};
use crate::lateness::median;

/// An iterator splits for as long as there are threads to take the halves.
const ANY_NUMBER: u64 = 1 << 16;

pub(super) fn compile(mut gathered: Gathered<'_>) -> Program {
    let leads = |lane: Lane<'_>| (gathered.frames.iter()).any(|f| f.begin_thread == lane.thread());
    let threads = gathered.program.threads.iter().map(|thread| thread.1);
    let leading: Vec<_> = (threads.filter(|&id| leads(gathered.strands[id].lane))).collect();
    // The others add moments to these.
    let others = (0..gathered.strands.len()).filter(|id| !leading.contains(id));
    for id in others.chain(leading.iter().copied()) {
        Writer::new(&mut gathered, id, leading.contains(&id)).write();
    }
    (0..gathered.program.nodes.len()).for_each(|node| find_elements(&mut gathered, node));
    gathered.program
}

struct Writer<'g, 't> {
    gathered: &'g mut Gathered<'t>,
    id: StrandId,
    lane: Lane<'t>,
    /// For a thread that begins no frame, such as a render thread. The trace does not show what it
    /// sleeps for, so it is taken to be the frame thread.
    follows: bool,
    /// The part of the strand's own time that has no step yet.
    own: Range<Nanos>,
    is_blocked: bool,
    /// Its waits for vsync, latest first.
    paces: Vec<(Range<Nanos>, Pace)>,
    /// The second halves that it is inside, each of which is a strand of its own.
    halves: Vec<StrandId>,
    /// The second halves of the joins that it has offered and not finished.
    offered: Vec<(&'t Fork, Option<NodeId>)>,
    /// The item's count of joins when that was last known, and where its steps had got to.
    counted: (u32, usize),
}

impl<'g, 't> Writer<'g, 't> {
    fn new(gathered: &'g mut Gathered<'t>, id: StrandId, leads: bool) -> Self {
        let (lane, is_thread) = (
            gathered.strands[id].lane,
            gathered.strands[id].node.is_none(),
        );
        Writer {
            paces: if is_thread {
                paces(gathered, lane)
            } else {
                Default::default()
            },
            gathered,
            id,
            lane,
            follows: is_thread && !leads,
            own: 0..0,
            is_blocked: false,
            halves: Vec::new(),
            offered: Vec::new(),
            counted: (0, 0),
        }
    }

    fn steps(&mut self) -> &mut Vec<Step> {
        &mut self.gathered.program.strands[self.halves.last().copied().unwrap_or(self.id)]
    }

    fn write(mut self) {
        let mut moments = std::mem::take(&mut self.gathered.strands[self.id].moments);
        // Whatever is released as a wait begins comes before it.
        let waits = |moment: &Moment<'_>| matches!(moment, Moment::Step(Step::Await(..)));
        moments.sort_by_key(|(time, moment)| (*time, waits(moment)));
        for (time, moment) in moments {
            self.pass_to(time);
            match moment {
                Moment::Step(step) => self.steps().push(step),
                Moment::Runs { end, is_blocked } => {
                    (self.own, self.is_blocked) = (time.max(self.own.start)..end, is_blocked);
                }
                Moment::Entered => {}
                Moment::Offered(fork) => self.offer(fork),
                Moment::Rejoined(fork) => self.rejoin(fork),
                Moment::Joined(fork) => self.join(fork),
            }
        }
        self.pass_to(Nanos::MAX);
        if let Some(task) = self.gathered.strands[self.id].library_task {
            let is_endless = task.splits_further && task.joins > 0;
            self.divide(
                0,
                if is_endless {
                    ANY_NUMBER
                } else {
                    task.joins.into()
                },
            );
        }
    }

    /// Makes steps of its own time up to `time`.
    fn pass_to(&mut self, time: Nanos) {
        let until = time.min(self.own.end);
        while let Some((wait, pace)) = self.paces.pop_if(|(wait, _)| wait.start < until) {
            self.spend(wait.start);
            self.steps().push(Step::Pace(pace));
            self.own.start = self.own.start.max(wait.end);
        }
        self.spend(until);
    }

    fn spend(&mut self, until: Nanos) {
        if until <= self.own.start {
            return;
        }
        let (time, off) = (
            until - self.own.start,
            off_core(self.lane, self.own.start..until),
        );
        self.own.start = until;
        if self.follows && off.asleep + off.either + off.unsampled > time / 2 {
            let gate = self.gathered.add_node(Node::default());
            self.gathered.anchor(gate, until);
            return self.steps().push(Step::Await(gate, Helping::InPlace));
        }
        if self.is_blocked {
            return self.steps().push(Step::Block(time));
        }
        // Each thread of a replay has a core to itself.
        let waited = if self.gathered.strands[self.id].sleeps_for_task {
            off.asleep
        } else {
            0
        };
        let (time, floor) = (time.saturating_sub(off.preempted + waited), self.counted.1);
        let steps = self.steps();
        match steps.get_mut(floor..).and_then(<[Step]>::last_mut) {
            Some(Step::Work(before)) => *before += time,
            _ => steps.push(Step::Work(time)),
        }
    }

    fn offer(&mut self, fork: &'t Fork) {
        match fork.joins_by_offer {
            joins if self.offered.is_empty() => self.restart_count(joins.unwrap_or(0)),
            Some(joins) => self.count(joins, 0),
            None => {}
        }
        // In a thread's own code there is no job, and whoever waits for a half helps through that.
        let node_of = |&id: &StrandId| self.gathered.strands[id].node;
        let forker = node_of(&self.id).or_else(|| self.halves.last().and_then(node_of));
        let half = match fork.stolen {
            Some(job) => self.gathered.jobs.get(&job).copied(),
            None => {
                let nodes = &self.gathered.program.nodes;
                let like = forker.map(|forker| &nodes[forker]);
                let half = Node {
                    priority: like.map_or(Node::default().priority, |like| like.priority),
                    holds: 1,
                    ..Node::default()
                };
                let node = self.gathered.add_node(half);
                // One with no count was held back for lack of takers, which a replay may have. Like
                // the joins that were never offered, it is taken to precede the work around it.
                let (from, steps) = (self.counted.1, self.steps());
                let was_held_back = fork.joins_by_offer.is_none()
                    && matches!(steps.get(from..), Some([.., Step::Work(_)]));
                let at = steps.len() - usize::from(was_held_back);
                steps.insert(at, Step::Release { node, delay: 0 });
                Some(node)
            }
        };
        if let Some(half) = half {
            self.gathered.program.nodes[half].forker = forker;
        }
        self.offered.push((fork, half));
    }

    fn half_of(&self, fork: &Fork) -> Option<NodeId> {
        let mut offered = self.offered.iter().rev();
        offered.find(|offer| std::ptr::eq(offer.0, fork))?.1
    }

    fn rejoin(&mut self, fork: &Fork) {
        self.count(fork.joins_by_rejoin, 1);
        let Some(half) = self.half_of(fork) else {
            return;
        };
        self.steps().push(Step::Await(half, Helping::InPlace));
        if fork.stolen.is_none() {
            self.halves
                .push(self.gathered.add_strand(self.lane, Some(half)));
        }
        self.restart_count(fork.joins_by_rejoin);
    }

    fn join(&mut self, fork: &Fork) {
        self.count(fork.joins_by_end, 0);
        if fork.stolen.is_none() {
            self.halves.pop();
        }
        self.offered.retain(|offer| !std::ptr::eq(offer.0, fork));
        self.restart_count(fork.joins_by_end);
    }

    fn restart_count(&mut self, joins: u32) {
        self.counted = (joins, self.steps().len());
    }

    /// Of the joins since the last count, all but the `shown` were inside the work since then.
    fn count(&mut self, joins: u32, shown: u32) {
        let (before, from) = self.counted;
        self.divide(
            from,
            joins.saturating_sub(before).saturating_sub(shown).into(),
        );
        self.restart_count(joins);
    }

    /// Shares `joins` among the steps of work from the place `from` on, by their times.
    fn divide(&mut self, from: usize, joins: u64) {
        let steps = self.steps().get_mut(from..).unwrap_or_default();
        let work = |step: &Step| match *step {
            Step::Work(time) => time,
            _ => 0,
        };
        let total = steps.iter().map(work).sum();
        for step in steps {
            let time = work(step);
            let leaves = scale(2 * (joins + 1), time, total).div_ceil(2);
            if leaves > 1 {
                *step = Step::Divisible { time, leaves };
            }
        }
    }
}

/// The waits that keep a thread to the frame rate, latest first.
fn paces(gathered: &Gathered<'_>, lane: Lane<'_>) -> Vec<(Range<Nanos>, Pace)> {
    const ON_THE_BEAT: u64 = 500;
    let (trace, time) = (gathered.trace, &gathered.time);
    let period_at = |wait: &TimerSpan| trace.frame_at(wait.start).map_or(1, |f| f.period.max(1));
    // The frames around show whether a wait keeps to the beat, and when the last one ended.
    let around = time.start.saturating_sub(1_000_000_000)..time.end + 1_000_000_000;
    let mut by_site = HashMap::<_, Vec<_>>::default();
    for wait in lane.timers_in(around).filter(|timer| timer.external) {
        by_site.entry(wait.site).or_default().push(wait);
    }
    let keeps_the_beat = |waits: &Vec<&TimerSpan>| {
        // In thousandths of a period, with `ON_THE_BEAT` for a gap of whole periods.
        let phases = waits.array_windows().map(|[later, earlier]| {
            let (gap, period) = (later.end.saturating_sub(earlier.end), period_at(later));
            let beats = ((gap + period / 2) / period).max(1);
            scale(
                (gap + period / 2).saturating_sub(beats * period),
                1000,
                period,
            )
        });
        // Jitter goes both ways, so it may be far larger than a steady drift.
        let drift = median(phases.clone()).map(|phase| phase.abs_diff(ON_THE_BEAT));
        let jitter = median(phases.map(|phase| phase.abs_diff(ON_THE_BEAT)));
        // One that hardly waits only keeps the beat of something else.
        let lengths = waits.iter().map(|wait| wait.end - wait.start);
        let has_slack = median(lengths) >= Some(period_at(waits[0]) / 20);
        waits[0].pacing
            || has_slack && drift.is_some_and(|drift| drift <= 30) && jitter <= Some(150)
    };
    let mut paces = Vec::new();
    for waits in by_site.into_values().filter(keeps_the_beat) {
        for (at, wait) in waits.iter().enumerate() {
            let last_end = waits.get(at + 1).map_or(0, |earlier| earlier.end);
            let since = last_end.max(time.start);
            let pace = Pace {
                period: period_at(wait),
                began: wait.start.saturating_sub(since),
                ended: wait.end.saturating_sub(since),
                is_declared: wait.pacing,
            };
            paces.extend(
                time.contains(&wait.start)
                    .then_some((wait.start..wait.end, pace)),
            );
        }
    }
    paces.sort_by_key(|(wait, _)| std::cmp::Reverse(wait.start));
    paces
}

/// Lets a loop be cut anew, if its cut depends on the seats and its batches only worked.
fn find_elements(gathered: &mut Gathered<'_>, node: NodeId) {
    let run = |&id: &StrandId| match (
        gathered.strands[id].batch?,
        &gathered.program.strands[id][..],
    ) {
        (batch, &[Step::Work(time)]) => Some((batch, time)),
        (batch, []) => Some((batch, 0)),
        _ => None,
    };
    let strands = gathered.program.nodes[node].strands.iter();
    let Some(mut runs) = strands.map(run).collect::<Option<Vec<_>>>() else {
        return;
    };
    runs.sort_by_key(|(batch, _)| batch.first);
    if let Some(cut @ (BatchCut::Tapered(_) | BatchCut::Alone)) = runs.first().map(|run| run.0.cut)
    {
        let runs = (runs.iter().map(|&(batch, time)| (batch.count.max(1), time))).collect();
        gathered.program.nodes[node].elements = Some(Elements { runs, cut });
    }
}
