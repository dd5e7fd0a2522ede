//! Making a program from a seed. A job waits only for top-level jobs before its own, and for its
//! children, so no wait is part of a cycle.

use fastrand::Rng;
use framewise::Priority;

#[derive(Debug)]
pub struct Program {
    pub workers: usize,
    pub helper_seats: usize,
    pub idle_workers: usize,
    pub max_threads: usize,
    pub capacity: usize,
    pub guard: bool,
    pub recording: bool,
    pub outside_threads: usize,
    /// Whether each outside thread drops its mailbox after its last step, with mail still to come.
    pub closes_mailboxes: bool,
    /// The workers and the cap of a second scheduler, which steps may pass through.
    pub other: Option<(usize, usize)>,
    pub shutdown: Shutdown,
    /// Every job, children too. Its index here is its tag.
    pub jobs: Vec<Job>,
    /// In the order they are scheduled, each by one of the outside threads.
    pub top_level: Vec<TopLevel>,
}

#[derive(Clone, Copy, Debug)]
pub struct Shutdown {
    /// The top-level job whose scheduling it follows. With `None` the outside threads finish first.
    pub after: Option<usize>,
    pub cancels: bool,
    pub is_inside_a_job: bool,
}

#[derive(Debug)]
pub struct TopLevel {
    pub job: usize,
    /// What the outside thread does afterwards.
    pub then: Vec<Step>,
}

#[derive(Debug)]
pub struct Job {
    pub kind: Kind,
    pub priority: Priority,
    pub after: Vec<usize>,
    pub may_block: bool,
    pub prefer_local: Option<bool>,
    /// The outside thread that it is bound to.
    pub on: Option<usize>,
    /// What a future awaits before its last poll.
    pub awaits: Vec<usize>,
    pub steps: Vec<Step>,
    pub panics: bool,
    pub is_cancelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    /// Only index 0 takes the steps.
    Parallel(usize),
    /// It yields this often, and takes the steps in its last poll.
    Future(usize),
    Combined,
    /// Set, or else dropped.
    Signal(bool, Setter),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setter {
    /// One that does nothing else.
    Thread,
    /// A background job, which those who wait for the signal are likely to overtake.
    Job,
}

#[derive(Clone, Copy, Debug)]
pub enum How {
    Complete,
    CompleteOnly,
    Wait,
    BlockOn,
}

#[derive(Debug)]
pub enum Step {
    Compute,
    Checkpoint,
    Cancel(usize),
    WaitFor(usize, How),
    Spawn(usize, Option<How>),
    Scope(Vec<usize>, Vec<Step>),
    Blocking(Vec<Step>),
    Join(Vec<Step>, Vec<Step>),
    Loop(Option<usize>, Vec<Vec<Step>>),
    /// Takes the steps in a job of the second scheduler, which may be marked `may_block`.
    Elsewhere(bool, How, Vec<Step>),
}

struct Generator {
    rng: Rng,
    jobs: Vec<Job>,
    earlier: Vec<usize>,
    /// A frame job that waits for work that checkpoints may rightly get `Deadlock`, so a program
    /// has either checkpoints or waits for other jobs.
    checkpoints: bool,
    failures: bool,
    jobs_set_signals: bool,
    has_other_scheduler: bool,
    /// The outside threads that jobs may be bound to.
    owners: usize,
    /// Whether it has signals or futures, for which a wait inside a job runs any frame mail. Mail
    /// that waits for that job then rightly gets `Deadlock`, as it may with several owners.
    is_opaque: bool,
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let workers = if rng.u8(..50) == 0 {
            64
        } else {
            rng.choice([0, 1, 1, 2, 2, 3, 4, 8, 16]).unwrap()
        };
        let (length, ends_early) = (rng.usize(1..40), rng.u8(..4) == 0);
        let has_other_scheduler = rng.u8(..6) == 0;
        let outside_threads = rng.usize(1..=3);
        // A thread that waits in one scheduler does not run its mail from another.
        let has_mail = !has_other_scheduler && rng.u8(..3) == 0;
        let mut generator = Generator {
            owners: outside_threads * usize::from(has_mail),
            is_opaque: !has_mail || rng.bool(),
            rng: rng.fork(),
            jobs: Vec::new(),
            earlier: Vec::new(),
            checkpoints: rng.u8(..6) == 0,
            failures: rng.bool(),
            // With no workers, `complete_only` would never run such a job.
            jobs_set_signals: workers > 0 && !ends_early && rng.u8(..8) == 0,
            has_other_scheduler,
        };
        let top_level: Vec<_> = (0..length).map(|_| generator.top_level()).collect();
        let shutdown = Shutdown {
            after: ends_early.then(|| top_level[rng.usize(..length)].job),
            cancels: rng.u8(..3) == 0,
            is_inside_a_job: ends_early && rng.u8(..3) == 0,
        };
        let (others, has_idle_workers) = (rng.usize(..=2), workers > 0 && rng.u8(..4) == 0);
        Self {
            workers,
            helper_seats: rng.usize(1..=2),
            idle_workers: usize::from(has_idle_workers) * rng.usize(1..=3),
            max_threads: workers + rng.choice([0, 0, 1, 2, 64]).unwrap(),
            capacity: rng.choice([1, 4, 64, 64, 1024]).unwrap(),
            guard: rng.bool(),
            recording: rng.u8(..4) != 0,
            outside_threads,
            closes_mailboxes: has_mail && rng.u8(..3) == 0,
            other: has_other_scheduler.then(|| (others, others + rng.choice([0, 2, 64]).unwrap())),
            shutdown,
            jobs: generator.jobs,
            top_level,
        }
    }
}

impl Generator {
    fn top_level(&mut self) -> TopLevel {
        let kind = match self.rng.u8(..12) {
            0 => Kind::Combined,
            1 if self.is_opaque => {
                let setter = if self.jobs_set_signals {
                    Setter::Job
                } else {
                    Setter::Thread
                };
                Kind::Signal(!self.failures || self.rng.u8(..4) != 0, setter)
            }
            _ => self.kind(),
        };
        let job = self.job(kind, 0);
        self.earlier.push(job);
        TopLevel {
            job,
            then: if self.rng.u8(..4) == 0 {
                self.steps(1)
            } else {
                Vec::new()
            },
        }
    }

    fn kind(&mut self) -> Kind {
        match self.rng.u8(..5) {
            0 => Kind::Parallel(self.rng.usize(..12)),
            1 if self.is_opaque && cfg!(feature = "futures") => Kind::Future(self.rng.usize(..4)),
            _ => Kind::Plain,
        }
    }

    fn earlier_job(&mut self) -> Option<usize> {
        let recent = self
            .earlier
            .len()
            .saturating_sub(if self.rng.bool() { 3 } else { 40 });
        self.rng.choice(&self.earlier[recent..]).copied()
    }

    fn job(&mut self, kind: Kind, depth: usize) -> usize {
        let has_body = matches!(kind, Kind::Plain | Kind::Parallel(1..) | Kind::Future(_));
        let on = (has_body && self.owners > 0 && self.rng.u8(..4) == 0)
            .then(|| self.rng.usize(..self.owners));
        let awaits = match kind {
            Kind::Future(_) if !self.checkpoints => self.rng.usize(..3),
            _ => 0,
        };
        let edges = match kind {
            Kind::Signal(..) => 0,
            _ if self.checkpoints && depth > 0 => 0,
            _ => self.rng.choice([0, 0, 0, 1, 1, 2, 3, 9]).unwrap(),
        };
        let job = Job {
            kind,
            priority: self
                .rng
                .choice([
                    Priority::High,
                    Priority::Normal,
                    Priority::Low,
                    Priority::Background,
                    Priority::Background,
                ])
                .unwrap(),
            after: (0..edges).filter_map(|_| self.earlier_job()).collect(),
            may_block: self.rng.u8(..6) == 0,
            prefer_local: self
                .rng
                .choice([None, None, Some(true), Some(false)])
                .unwrap(),
            on,
            awaits: (0..awaits).filter_map(|_| self.earlier_job()).collect(),
            steps: match on {
                _ if !has_body => Vec::new(),
                Some(_) if self.is_opaque || self.owners > 1 => {
                    self.steps_that_wait_for_no_other(depth + 1)
                }
                _ => self.steps(depth + 1),
            },
            panics: has_body && self.failures && self.rng.u8(..12) == 0,
            is_cancelled: false,
        };
        self.jobs.push(job);
        self.jobs.len() - 1
    }

    fn child(&mut self, depth: usize) -> usize {
        let kind = self.kind();
        self.job(kind, depth)
    }

    fn how(&mut self) -> How {
        let all = [How::Complete, How::CompleteOnly, How::Wait, How::BlockOn];
        all[self.rng.usize(..3 + usize::from(self.is_opaque))]
    }

    fn steps_that_wait_for_no_other(&mut self, depth: usize) -> Vec<Step> {
        let earlier = std::mem::take(&mut self.earlier);
        let steps = self.steps(depth);
        self.earlier = earlier;
        steps
    }

    fn steps(&mut self, depth: usize) -> Vec<Step> {
        let count = self
            .rng
            .usize(..=3usize.saturating_sub(depth / 2 + depth / 4));
        (0..count).map(|_| self.step(depth)).collect()
    }

    fn step(&mut self, depth: usize) -> Step {
        match (
            self.rng.u8(..if depth > 4 { 6 } else { 13 }),
            self.earlier_job(),
        ) {
            (0..=2, _) if self.checkpoints => Step::Checkpoint,
            (0..=2, Some(job)) => Step::WaitFor(job, self.how()),
            (3, Some(job)) if self.failures && self.rng.u8(..3) == 0 => {
                self.jobs[job].is_cancelled = true;
                Step::Cancel(job)
            }
            (4, _) if self.has_other_scheduler && depth <= 4 => {
                Step::Elsewhere(self.rng.bool(), self.how(), self.steps(depth + 1))
            }
            (6 | 7, _) => Step::Spawn(
                self.child(depth),
                (!self.checkpoints && self.rng.bool()).then(|| self.how()),
            ),
            (8, _) => Step::Scope(
                (0..self.rng.usize(..4))
                    .map(|_| self.child(depth + 1))
                    .collect(),
                self.steps(depth + 2),
            ),
            (9 | 10, _) => Step::Blocking(self.steps(depth + 2)),
            (11, _) => Step::Join(self.steps(depth + 1), self.steps(depth + 1)),
            (12, _) => Step::Loop(
                self.rng.bool().then_some(1),
                (0..self.rng.usize(..5))
                    .map(|_| self.steps(depth + 2))
                    .collect(),
            ),
            _ => Step::Compute,
        }
    }
}
