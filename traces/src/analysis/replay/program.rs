//! Recorded frames with their times taken out: what each thread and job did, and in what order.

use crate::analysis::model::NameId;
use crate::format::{BatchCut, Nanos, Priority, ThreadId};

/// A place in [`Program::nodes`].
pub(super) type NodeId = usize;
/// A place in [`Program::strands`].
pub(super) type StrandId = usize;

#[derive(Default)]
pub(super) struct Program {
    pub start: Nanos,
    pub nodes: Vec<Node>,
    /// Each is what one item did, or one of the engine's threads.
    pub strands: Vec<Vec<Step>>,
    pub threads: Vec<(ThreadId, StrandId)>,
}

/// A job, or something else that can be waited for: a scope, a signal, a combined handle.
#[derive(Clone)]
pub(super) struct Node {
    /// `None` for the half of a `join`, and for what has no body.
    pub name: Option<NameId>,
    pub priority: Priority,
    /// Its items, which may run side by side.
    pub strands: Vec<StrandId>,
    /// Takes their place, where other seats would cut the job differently.
    pub elements: Option<Elements>,
    pub after: Vec<NodeId>,
    /// How many [`Step::Release`] it waits for.
    pub holds: u32,
    /// The job that it is a loop, a half or a library's task of.
    pub forker: Option<NodeId>,
    /// For mail, a place in [`Program::threads`].
    pub owner: Option<usize>,
    pub may_block: bool,
    /// Whether it calls `checkpoint`.
    pub yields: bool,
    /// For the nodes of a reusable graph, which start in an order of their own: lowest first.
    pub rank: Option<Nanos>,
}

impl Default for Node {
    fn default() -> Node {
        Node {
            name: None,
            priority: Priority::Normal,
            strands: Vec::new(),
            elements: None,
            after: Vec::new(),
            holds: 0,
            forker: None,
            owner: None,
            may_block: false,
            yields: false,
            rank: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Work(Nanos),
    /// Work that was made of `leaves` halves, which the trace does not show one by one.
    Divisible {
        time: Nanos,
        leaves: u64,
    },
    /// Time inside `blocking`, or in a wait for something that is not in the trace.
    Block(Nanos),
    /// Schedules a job or sets a signal, `delay` from now.
    Release {
        node: NodeId,
        delay: Nanos,
    },
    Await(NodeId, Helping),
    /// Runs the thread's mail, if any is ready.
    ReadMail,
    Pace(Pace),
    /// A frame begins or ends. It is counted from the program's first.
    Begin(usize),
    End(usize),
}

/// What a thread does while it waits: rules W1 to W3.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Helping {
    /// Any item, unless it is in a job.
    Freely,
    /// Only what it needs. A job with none of that to run steps aside.
    AsNeeded,
    /// The same, but it keeps its seat, as a `join` or a loop does.
    InPlace,
}

/// A wait for vsync or in a frame limiter. Its times count from the end of the one before.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub period: Nanos,
    pub began: Nanos,
    pub ended: Nanos,
    /// Whether the engine marked it as pacing.
    pub is_declared: bool,
}

impl Pace {
    /// When it would have ended if it had begun at `began`. Any time beyond the refresh is kept.
    pub fn end_if_begun(self, began: Nanos) -> Nanos {
        let period = self.period.max(1);
        let off_beat = self.ended % period;
        let is_vsync = off_beat.min(period - off_beat) <= period / 10;
        let due = |ready: Nanos| match is_vsync {
            true => ready.max(1).div_ceil(period).saturating_mul(period),
            false => ready.max(period),
        };
        let end = due(began).saturating_add(self.ended);
        end.saturating_sub(due(self.began)).max(began)
    }
}

/// What the elements of a loop cost.
#[derive(Clone)]
pub(super) struct Elements {
    /// The count and time of each run of elements, in order. Within one they are taken to be alike.
    pub runs: Vec<(u64, Nanos)>,
    pub cut: BatchCut,
}

/// The longest loop that the scheduler does not share, and the least that it puts in a batch.
const SHORT_LOOP: f64 = 25_000.0;
const LEAST_BATCH: f64 = 2_000.0;

impl Elements {
    pub fn alike(count: u64, time: Nanos) -> Elements {
        Elements {
            runs: vec![(count, time)],
            cut: BatchCut::Alone,
        }
    }

    /// The times of the batches that `seats` would cut, before they are scaled by `factor`.
    pub fn batches(&self, seats: usize, factor: f64) -> Vec<Nanos> {
        let sum = |(count, time): (u64, Nanos), run: &(u64, Nanos)| {
            (count.saturating_add(run.0), time.saturating_add(run.1))
        };
        let (count, time) = self.runs.iter().fold((0, 0), sum);
        let (scaled, shares) = (time as f64 * factor, 4 * seats as u64);
        let least = match self.cut {
            BatchCut::Tapered(least) if seats > 1 => u64::from(least).min(count / shares),
            _ if seats == 1 || scaled < SHORT_LOOP => return vec![time],
            _ => ((LEAST_BATCH * count as f64 / scaled) as u64).min(count / shares),
        };

        let (mut batches, mut remaining) = (Vec::new(), count);
        let (mut runs, mut run) = (self.runs.iter().copied(), (0, 0));
        while remaining > 0 {
            let mut wanted = (remaining / shares).max(least).clamp(1, remaining);
            remaining -= wanted;
            let mut batch: Nanos = 0;
            while wanted > 0 {
                if run.0 == 0 {
                    run = runs.next().unwrap_or((wanted, 0));
                }
                let taken = wanted.min(run.0);
                let cost = crate::analysis::model::scale(run.1, taken, run.0);
                (run, wanted) = ((run.0 - taken, run.1 - cost), wanted - taken);
                batch = batch.saturating_add(cost);
            }
            batches.push(batch);
        }
        batches
    }
}
