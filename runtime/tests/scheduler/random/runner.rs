//! Running a program, and noting all that happens.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use framewise::{
    Address, JobBuilder, JobError, JobHandle, Mailbox, Priority, RecorderReport, Scheduler, Signal,
    Spawner,
};
use framewise_trace::format::Event;

use super::program::{How, Kind, Program, Setter, Step};
use crate::support::{
    Reports, builder, count_threads, events, eventually, keep_reports, on_pool_thread, quiet_panic,
};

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
    is_scoped: AtomicBool,
}

pub struct Run {
    program: Arc<Program>,
    jobs: Spawner,
    other: Option<Spawner>,
    pub facts: Vec<Facts>,
    /// Each outside thread, and its mailbox.
    owners: Vec<OnceLock<(ThreadId, Address)>>,
    /// The outside threads that have taken their last step.
    finished: AtomicUsize,
    seats_in_use: Vec<AtomicBool>,
    pub problems: Mutex<Vec<String>>,
}

pub struct Report {
    pub run: Arc<Run>,
    pub outcomes: Vec<Option<Result<(), JobError>>>,
    pub most_threads: usize,
    pub threads_left: usize,
    pub events: Vec<Event>,
    pub reports: Reports,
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
    let (settings, reports) = keep_reports(settings);
    let scheduler = settings.build().unwrap();
    let other = program.other.map(|(workers, max_threads)| {
        let settings = builder(workers).max_threads(max_threads).capacity(16);
        keep_reports(settings.thread_name("other").recording(false))
            .0
            .build()
            .unwrap()
    });
    let run = Arc::new(Run {
        program: program.clone(),
        jobs: scheduler.spawner(),
        other: other.as_ref().map(|other| other.spawner()),
        facts: program.jobs.iter().map(|_| Facts::default()).collect(),
        owners: vec![OnceLock::new(); program.outside_threads],
        finished: AtomicUsize::new(0),
        seats_in_use: (0..scheduler.seat_count())
            .map(|_| AtomicBool::new(false))
            .collect(),
        problems: Mutex::default(),
    });

    let (mut scheduler, mut dropper) = (Some(scheduler), None);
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
        if let Some(job) = program.shutdown.after {
            run.handle(job);
            dropper = run.shut_down(scheduler.take().unwrap());
        }
    });
    let is_last = scheduler
        .map(|scheduler| run.shut_down(scheduler))
        .is_some();
    dropper.inspect(|&job| run.jobs.complete(job).unwrap());
    let left_jobs = reports.any(|report| matches!(report, RecorderReport::JobsLeftRunning { .. }));

    // What was scheduled after an early shutdown is left to the spawner, with all that it schedules.
    run.complete_all(|job| {
        run.expect(!is_last || left_jobs || run.jobs.is_completed(job), || {
            "a job was left unfinished by the shutdown".into()
        });
    });
    // Only a shutdown that waited for all the jobs has joined every thread. One that may not raise
    // the idle threads' priority leaves them to end by themselves.
    if !is_last || (program.shutdown.cancels && program.idle_workers > 0) {
        eventually(|| threads.now() == 0);
    }
    let outcome = |facts: &Facts| Some(run.jobs.complete(facts.handle.get()?));
    let outcomes = run.facts.iter().map(outcome).collect();
    Report {
        outcomes,
        most_threads: threads.most(),
        threads_left: threads.now(),
        events: events(&run.jobs),
        reports,
        run,
    }
}

fn wait(jobs: &Spawner, job: JobHandle, how: How) -> Result<(), JobError> {
    match how {
        How::Complete => jobs.complete(job),
        How::CompleteOnly => jobs.complete_only(job),
        How::Wait => jobs.wait(job),
        #[cfg(feature = "futures")]
        How::BlockOn => jobs.block_on(job),
        #[cfg(not(feature = "futures"))]
        How::BlockOn => jobs.complete(job),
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
        let is_in_place = match job.on {
            Some(owner) => run.owners[owner].wait().0 == thread::current().id(),
            None => framewise::current_seat().is_some(),
        };
        run.expect(is_in_place, || {
            format!("job {id} started with no seat, or off its thread")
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

    #[cfg(feature = "futures")]
    async fn run_as_future(self, yields: usize) {
        let Self(run, id) = &self;
        for &awaited in &run.program.jobs[*id].awaits {
            let result = run.handle(awaited).await;
            run.expect_ended(awaited, result);
        }
        for _ in 0..yields {
            futures_lite::future::yield_now().await;
        }
        self.run(0);
    }
}

impl Run {
    fn expect(&self, holds: bool, problem: impl FnOnce() -> String) {
        if !holds {
            self.problems.lock().unwrap().push(problem());
        }
    }

    /// Returns the job that does it, if one does.
    fn shut_down(&self, scheduler: Scheduler) -> Option<JobHandle> {
        let shutdown = self.program.shutdown;
        let end = move || match shutdown.cancels {
            true => scheduler.shutdown_cancelling(),
            false => drop(scheduler),
        };
        if shutdown.is_inside_a_job {
            return Some(self.jobs.job("quit").spawn(end));
        }
        end();
        None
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
        let (program, mailbox) = (&self.program, self.jobs.mailbox("outside"));
        self.owners[thread].get_or_init(|| (thread::current().id(), mailbox.address()));
        for (at, entry) in program
            .top_level
            .iter()
            .enumerate()
            .skip(thread)
            .step_by(program.outside_threads)
        {
            if let Some(before) = at.checked_sub(1).map(|at| program.top_level[at].job) {
                self.serve(&mailbox, || self.facts[before].handle.get().is_some());
                self.handle(before);
            }
            let job = &program.jobs[entry.job];
            let handle = match job.kind {
                Kind::Combined => self.jobs.combine(
                    &job.after
                        .iter()
                        .map(|&id| self.handle(id))
                        .collect::<Vec<_>>(),
                ),
                Kind::Signal(set, setter) => {
                    let signal = self.jobs.signal("signal");
                    let handle = signal.handle();
                    match setter {
                        Setter::Thread => signals.send((signal, set)).unwrap(),
                        Setter::Job => {
                            let job = self.jobs.job("setter").priority(Priority::Background);
                            job.may_block().spawn(move || _ = set.then(|| signal.set()));
                        }
                    }
                    handle
                }
                _ => self.spawn(entry.job, self.jobs.job("top")),
            };
            self.facts[entry.job].handle.get_or_init(|| handle);
            self.steps(&entry.then);
        }
        self.finished.fetch_add(1, SeqCst);
        if self.has_mail() && !program.closes_mailboxes {
            self.serve(&mailbox, || {
                self.finished.load(SeqCst) == program.outside_threads
            });
            self.complete_all(|_| ());
        }
    }

    fn has_mail(&self) -> bool {
        self.program.jobs.iter().any(|job| job.on.is_some())
    }

    /// Runs mail until `is_done`, since what another outside thread does next may need it.
    fn serve(&self, mailbox: &Mailbox, is_done: impl Fn() -> bool) {
        if self.has_mail() {
            eventually(|| is_done() || (mailbox.run_for(Duration::from_micros(100)), false).1);
        }
    }

    /// Completes every job, also those that are scheduled meanwhile, and shows each to `first`.
    fn complete_all(&self, first: impl Fn(JobHandle)) {
        // A wait for a job of an open scope would collect the panic that the scope is to resume.
        let handles = || {
            // The handle is read first, since it is written last.
            (self.facts.iter())
                .filter_map(|facts| facts.handle.get().filter(|_| !facts.is_scoped.load(SeqCst)))
        };
        let mut known = 0;
        while known < handles().count() {
            known = handles().count();
            for &job in handles() {
                first(job);
                let _ = self.jobs.complete(job);
            }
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
        if let Some(owner) = job.on {
            builder = builder.on(&self.owners[owner].wait().1);
        }
        self.facts[id].closures_made.fetch_add(1, SeqCst);
        let owned = Owned(self.clone(), id);
        let handle = match job.kind {
            Kind::Parallel(count) => builder
                .batch(1)
                .spawn_parallel(count, move |index| owned.run(index)),
            #[cfg(feature = "futures")]
            Kind::Future(yields) => builder.spawn_future(owned.run_as_future(yields)).handle(),
            _ => builder.spawn(move || owned.run(0)),
        };
        *self.facts[id].handle.get_or_init(|| handle)
    }

    fn wait_for(&self, id: usize, how: How) {
        self.expect_ended(id, wait(&self.jobs, self.handle(id), how));
    }

    fn expect_ended(&self, id: usize, result: Result<(), JobError>) {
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
                Step::Elsewhere(may_block, how, inner) => self.elsewhere(*may_block, *how, inner),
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

    fn elsewhere(self: &Arc<Self>, may_block: bool, how: How, steps: &[Step]) {
        let other = self.other.as_ref().unwrap();
        other.scope(|s| {
            let job = s.job("elsewhere");
            let job = if may_block { job.may_block() } else { job };
            let outcome = wait(other, job.spawn(|| self.steps(steps)), how);
            self.expect(outcome.is_ok(), || {
                format!("the second scheduler gave {outcome:?}")
            });
        });
    }

    fn scope(self: &Arc<Self>, children: &[usize], meanwhile: &[Step]) {
        let scope = || {
            self.jobs.scope(|s| {
                for &id in children {
                    self.facts[id].is_scoped.store(true, SeqCst);
                    self.spawn(id, s.job("scoped"));
                }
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
        let is_ours = |jobs: Spawner| std::ptr::eq(jobs.recorder(), self.jobs.recorder());
        let seat = framewise::current_seat().filter(|_| framewise::current().is_some_and(is_ours));
        let seat = seat.map(|seat| &self.seats_in_use[seat]);
        self.expect(!seat.is_some_and(|seat| seat.swap(true, SeqCst)), || {
            "two items shared a seat".into()
        });
        match fastrand::u8(..16) {
            0 => thread::sleep(Duration::from_micros(60)),
            1..=7 => thread::yield_now(),
            _ => {}
        }
        seat.inspect(|seat| seat.store(false, SeqCst));
    }
}
