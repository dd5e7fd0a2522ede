//! Running a program, and noting all that happens.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;

use framewise::{JobBuilder, JobError, JobHandle, Signal, Spawner};
use framewise_trace::format::Event;

use super::program::{How, Kind, Program, Step};
use crate::support::{builder, count_threads, events, on_pool_thread, quiet_panic};

/// What became of one job.
#[derive(Default)]
pub struct Facts {
    pub handle: OnceLock<JobHandle>,
    pub closures_made: AtomicUsize,
    pub closures_dropped: AtomicUsize,
    /// Counted for each index of a parallel job.
    pub started: AtomicUsize,
    pub ended: AtomicUsize,
    pub ran_outside: AtomicBool,
}

pub struct Run {
    program: Arc<Program>,
    jobs: Spawner,
    pub facts: Vec<Facts>,
    seats_in_use: Vec<AtomicBool>,
    pub problems: Mutex<Vec<String>>,
}

pub struct Report {
    pub run: Arc<Run>,
    pub outcomes: Vec<Option<Result<(), JobError>>>,
    pub most_threads: usize,
    pub threads_left: usize,
    pub events: Vec<Event>,
}

pub fn run(program: &Arc<Program>) -> Report {
    let settings = builder(program.workers)
        .helper_seats(program.helper_seats)
        .idle_workers(program.idle_workers)
        .max_threads(program.max_threads)
        .capacity(program.capacity)
        .frame_guard(program.guard)
        .recording(program.recording);
    let (settings, threads) = count_threads(settings);
    let scheduler = settings.build().unwrap();
    let run = Arc::new(Run {
        program: program.clone(),
        jobs: scheduler.spawner(),
        facts: program.jobs.iter().map(|_| Facts::default()).collect(),
        seats_in_use: (0..scheduler.seat_count())
            .map(|_| AtomicBool::new(false))
            .collect(),
        problems: Mutex::default(),
    });

    thread::scope(|s| {
        let (signals, to_finish) = mpsc::channel::<(Signal, bool)>();
        s.spawn(|| {
            to_finish
                .into_iter()
                .filter(|(_, set)| *set)
                .for_each(|(signal, _)| signal.set())
        });
        for thread in 0..program.outside_threads {
            let (run, signals) = (&run, signals.clone());
            s.spawn(move || run.outside_thread(thread, &signals));
        }
    });
    drop(scheduler);

    let outcome = |facts: &Facts| {
        let handle = *facts.handle.get()?;
        run.expect(run.jobs.is_completed(handle), || {
            "a job was left unfinished by the shutdown".into()
        });
        Some(run.jobs.complete(handle))
    };
    let outcomes = run.facts.iter().map(outcome).collect();
    Report {
        outcomes,
        most_threads: threads.most(),
        threads_left: threads.now(),
        events: events(&run.jobs),
        run,
    }
}

/// What a job's closure owns, so that its drop is counted.
struct Owned(Arc<Run>, usize);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.facts[self.1].closures_dropped.fetch_add(1, SeqCst);
    }
}

impl Owned {
    fn run(&self, index: usize) {
        let Self(run, id) = self;
        let (job, facts) = (&run.program.jobs[*id], &run.facts[*id]);
        facts.started.fetch_add(1, SeqCst);
        facts.ran_outside.fetch_or(!on_pool_thread(), SeqCst);
        run.expect(framewise::current_seat().is_some(), || {
            format!("job {id} started with no seat")
        });
        job.after
            .iter()
            .for_each(|&before| run.expect_finished(before, "its dependent started"));
        if index == 0 {
            run.steps(&job.steps);
        }
        facts.ended.fetch_add(1, SeqCst);
        if index == 0 && job.panics {
            quiet_panic("planned");
        }
    }
}

impl Run {
    fn expect(&self, holds: bool, problem: impl FnOnce() -> String) {
        if !holds {
            self.problems.lock().unwrap().push(problem());
        }
    }

    fn handle(&self, id: usize) -> JobHandle {
        *self.facts[id].handle.wait()
    }

    fn expect_finished(&self, id: usize, when: &str) {
        let facts = &self.facts[id];
        let closures_gone = facts.closures_dropped.load(SeqCst) == facts.closures_made.load(SeqCst);
        let finished = self.jobs.is_completed(self.handle(id))
            && facts.started.load(SeqCst) == facts.ended.load(SeqCst);
        self.expect(finished && closures_gone, || {
            format!("job {id} had not finished when {when}")
        });
    }

    fn outside_thread(self: &Arc<Self>, thread: usize, signals: &mpsc::Sender<(Signal, bool)>) {
        let program = &self.program;
        for (at, entry) in program
            .top_level
            .iter()
            .enumerate()
            .skip(thread)
            .step_by(program.outside_threads)
        {
            at.checked_sub(1)
                .map(|before| self.handle(program.top_level[before].job));
            let job = &program.jobs[entry.job];
            let handle = match job.kind {
                Kind::Combined => self.jobs.combine(
                    &job.after
                        .iter()
                        .map(|&id| self.handle(id))
                        .collect::<Vec<_>>(),
                ),
                Kind::Signal(set) => {
                    let signal = self.jobs.signal("signal");
                    let handle = signal.handle();
                    signals.send((signal, set)).unwrap();
                    handle
                }
                _ => self.spawn(entry.job, self.jobs.job("top")),
            };
            self.facts[entry.job].handle.get_or_init(|| handle);
            self.steps(&entry.then);
        }
    }

    fn spawn(self: &Arc<Self>, id: usize, builder: JobBuilder<'_, '_>) -> JobHandle {
        let job = &self.program.jobs[id];
        let mut builder = builder
            .tag(id as u64)
            .priority(job.priority)
            .after_all(job.after.iter().map(|&id| self.handle(id)));
        if job.may_block {
            builder = builder.may_block();
        }
        if let Some(local) = job.prefer_local {
            builder = builder.prefer_local(local);
        }
        self.facts[id].closures_made.fetch_add(1, SeqCst);
        let owned = Owned(self.clone(), id);
        let handle = match job.kind {
            Kind::Parallel(count) => builder
                .batch(1)
                .spawn_parallel(count, move |index| owned.run(index)),
            _ => builder.spawn(move || owned.run(0)),
        };
        *self.facts[id].handle.get_or_init(|| handle)
    }

    fn wait_for(&self, id: usize, how: How) {
        let result = match how {
            How::Complete => self.jobs.complete(self.handle(id)),
            How::CompleteOnly => self.jobs.complete_only(self.handle(id)),
            How::Wait => self.jobs.wait(self.handle(id)),
        };
        self.expect(!matches!(result, Err(JobError::Deadlock { .. })), || {
            format!("a false deadlock on job {id}")
        });
        self.expect_finished(id, "a wait for it returned");
    }

    fn steps(self: &Arc<Self>, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Compute => self.compute(),
                Step::Checkpoint => framewise::checkpoint(),
                Step::Cancel(id) => self.jobs.cancel(self.handle(*id)),
                Step::WaitFor(id, how) => self.wait_for(*id, *how),
                Step::Spawn(id, how) => {
                    self.spawn(*id, self.jobs.job("child"));
                    how.inspect(|&how| self.wait_for(*id, how));
                }
                Step::Scope(children, meanwhile) => self.scope(children, meanwhile),
                Step::Blocking(inner) => framewise::blocking(|| {
                    thread::yield_now();
                    self.steps(inner);
                    self.expect(framewise::current_seat().is_none(), || {
                        "a seat inside `blocking`".into()
                    });
                }),
                Step::Join(a, b) => _ = self.jobs.join(|| self.steps(a), || self.steps(b)),
                Step::Loop(batch, elements) => {
                    let (builder, done) = (self.jobs.job("loop"), AtomicUsize::new(0));
                    let builder = if let Some(batch) = *batch {
                        builder.batch(batch)
                    } else {
                        builder
                    };
                    builder.for_each(elements, |steps| {
                        self.steps(steps);
                        done.fetch_add(1, SeqCst);
                    });
                    self.expect(done.into_inner() == elements.len(), || {
                        "a loop missed or repeated an element".into()
                    });
                }
            }
        }
    }

    fn scope(self: &Arc<Self>, children: &[usize], meanwhile: &[Step]) {
        let scope = || {
            self.jobs.scope(|s| {
                children
                    .iter()
                    .for_each(|&id| _ = self.spawn(id, s.job("scoped")));
                self.steps(meanwhile);
            });
        };
        let panic = catch_unwind(AssertUnwindSafe(scope))
            .err()
            .map(|payload| payload.downcast_ref::<&str>().copied());
        children
            .iter()
            .for_each(|&id| self.expect_finished(id, "its scope ended"));
        let panicked =
            |&id: &usize| self.program.jobs[id].panics && self.facts[id].started.load(SeqCst) > 0;
        let expected = children.iter().any(panicked).then_some(Some("planned"));
        self.expect(panic == expected, || {
            format!("a scope resumed {panic:?}, not {expected:?}")
        });
    }

    /// Holds the seat across a yield, so that another user of it would be caught.
    fn compute(&self) {
        let seat = framewise::current_seat().map(|seat| &self.seats_in_use[seat]);
        self.expect(!seat.is_some_and(|seat| seat.swap(true, SeqCst)), || {
            "two items shared a seat".into()
        });
        match fastrand::u8(..16) {
            0 => thread::sleep(std::time::Duration::from_micros(60)),
            1..=7 => thread::yield_now(),
            _ => {}
        }
        seat.inspect(|seat| seat.store(false, SeqCst));
    }
}
