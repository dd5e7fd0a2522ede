//! Writes a made-up trace of any size, shaped like an engine's.
//!
//! A frame is 20 stages on four threads. Each stage depends on the last, and is by turns one
//! parallel job and many plain ones. One frame in 50 has a slow item and is late.

use std::fs::File;
use std::io;
use std::num::NonZeroU64;
use std::path::Path;

use framewise::{Name, Scheduler};
use framewise_trace::format::*;

const THREADS: usize = 4;
const STAGES: u32 = 20;
const BUDGET: Nanos = 16_666_667;
const MAIN: ThreadId = ThreadId(0);
const BAKE: SiteId = SiteId(STAGES);
const SCRIPTS: SiteId = SiteId(STAGES + 1);
const VISIBLE: SiteId = SiteId(STAGES + 2);

const LATE_EVERY: u32 = 50;

struct Engine {
    out: Writer<File>,
    rng: fastrand::Rng,
    threads: [Worker; THREADS],
    items_per_stage: usize,
    frame: FrameIndex,
    jobs: u64,
    items: u64,
}

#[derive(Clone, Copy, Default)]
struct Worker {
    free_at: Nanos,
    sampled_at: Nanos,
    debt: u8,
}

/// Writes whole frames until they hold at least this many items.
pub fn write(path: &Path, items: u64) -> io::Result<()> {
    write_until(path, 100, |engine| engine.items >= items)
}

/// Writes this many frames of 300 items each, as a game has.
pub fn write_play(path: &Path, frames: u32) -> io::Result<()> {
    write_until(path, 15, |engine| engine.frame.0 >= frames)
}

/// Fills a folder with what the flight recorder saves of such a game by default, once in each run.
pub fn write_hitches(folder: &Path, runs: u64) -> io::Result<()> {
    let path = |run| folder.join(format!("{run}.fwtrace"));
    write_play(&path(0), 151)?;
    let reader = Reader::new(File::open(path(0))?).map_err(io::Error::other)?;
    let mut header = reader.header().clone();
    let events: Vec<_> = reader.collect();
    for run in 0..runs {
        header.started_unix_ns = run;
        write_trace(File::create(path(run))?, &header, &events)?;
    }
    Ok(())
}

/// Records this many frames of one job each, whose name is each of `names` by turns.
pub fn write_sparse(path: &Path, frames: u32, names: usize) -> io::Result<()> {
    let builder = Scheduler::builder().workers(0).record_to(path);
    let builder = builder.ring_frames(1 << 20).ring_events(1 << 21);
    let jobs = builder.build().map_err(io::Error::other)?;
    let names = (0..names).map(|number| Name::intern(&format!("script {number}")));
    for name in names.cycle().take(frames as usize) {
        let _frame = jobs.begin_frame();
        jobs.scope(|scope| _ = scope.job(name).spawn(|| ()));
    }
    Ok(())
}

fn write_until(
    path: &Path,
    items_per_stage: usize,
    is_done: impl Fn(&Engine) -> bool,
) -> io::Result<()> {
    let mut header = Header::default();
    (header.settings.workers, header.settings.helper_seats) = (THREADS as u32 - 1, 1);
    let mut engine = Engine {
        out: Writer::new(File::create(path)?, &header)?,
        rng: fastrand::Rng::with_seed(1),
        threads: [Worker::default(); THREADS],
        items_per_stage,
        frame: FrameIndex(0),
        jobs: 0,
        items: 0,
    };
    engine.define()?;
    let mut time = 0;
    while !is_done(&engine) {
        time = engine.run_frame(time)?.max(time + BUDGET);
        engine.frame.0 += 1;
    }
    let reason = SaveReason::Requested;
    engine.out.write(&Event::End(End { time, reason }))?;
    engine.out.finish().map(drop)
}

impl Engine {
    fn define(&mut self) -> io::Result<()> {
        let stages = (0..STAGES).map(|stage| format!("stage {stage}"));
        let names = stages.chain(["bake", "scripts", "visible"].map(String::from));
        for (id, name) in (0..).zip(names) {
            self.out.write(&Event::Site(Site {
                id: SiteId(id),
                name,
                file: "src/frame.rs".into(),
                line: 10 + id,
            }))?;
        }
        for id in (0..THREADS as u32).map(ThreadId) {
            let (name, role) = match id {
                MAIN => ("main".into(), ThreadRole::Outside),
                _ => (format!("worker {}", id.0 - 1), ThreadRole::Worker),
            };
            self.out.write(&Event::Thread(Thread { id, name, role }))?;
        }
        Ok(())
    }

    /// Returns when the frame ends.
    fn run_frame(&mut self, start: Nanos) -> io::Result<Nanos> {
        let scheduled = start + 300_000;
        self.span(MAIN, start, scheduled, SpanKind::Timer(SCRIPTS))?;
        for thread in 1..THREADS {
            let idle_from = self.threads[thread].free_at;
            self.span(
                ThreadId(thread as u32),
                idle_from,
                scheduled,
                SpanKind::Park,
            )?;
        }
        let (mut ready, mut last) = (scheduled, None);
        for stage in 0..STAGES {
            (ready, last) = self.run_stage(stage, ready, last)?;
        }
        let end = ready.max(self.threads[0].free_at) + 500;
        let wait = Wait {
            call: WaitCall::Scope,
            target: None,
            target_site: None,
            priority: Priority::Normal,
            ended_by: last,
        };
        self.span(MAIN, scheduled, end, SpanKind::Wait(wait))?;
        self.out.write(&Event::Counter(Counter {
            thread: MAIN,
            time: end,
            frame: Some(self.frame),
            site: VISIBLE,
            unit: Unit::Count,
            adds: false,
            value: self.rng.u32(900..1100).into(),
        }))?;
        self.out.write(&Event::Log(Log {
            thread: MAIN,
            time: end,
            frame: Some(self.frame),
            job: None,
            level: Level::Info,
            message: format!("frame {} is drawn", self.frame.0),
        }))?;
        self.out.write(&Event::Frame(Frame {
            index: self.frame,
            number: self.frame.0.into(),
            start,
            end: Some(end),
            begin_thread: MAIN,
            end_thread: MAIN,
            budget: BUDGET,
            phase: None,
            guard: true,
        }))?;
        Ok(end)
    }

    /// Returns when the stage ends, and the job that ends it.
    fn run_stage(
        &mut self,
        stage: u32,
        ready: Nanos,
        after: Option<JobId>,
    ) -> io::Result<(Nanos, Option<JobId>)> {
        let (parallel, shared_job) = (stage.is_multiple_of(2), self.job());
        let is_slow = stage == 7 && self.frame.0 % LATE_EVERY == LATE_EVERY - 1;
        let mut last = (ready, None);
        for number in 0..self.items_per_stage {
            let soonest = (0..THREADS).min_by_key(|&thread| self.threads[thread].free_at);
            let thread = soonest.unwrap_or(0);
            let item = Item {
                thread: ThreadId(thread as u32),
                job: if parallel { shared_job } else { self.job() },
                site: SiteId(stage),
                tag: None,
                priority: Priority::Normal,
                seat: Some(((thread + THREADS - 1) % THREADS) as u16),
                ready,
                start: 0,
                end: None,
                source: [Source::Own, Source::Shared, Source::Stolen(0)][self.rng.usize(..3)],
                share: false,
                debt: 0,
                batch: parallel,
                panicked: false,
                frame: Some(self.frame),
                ran_in: Some(self.frame),
                released_by: after.map_or(Release::Thread(MAIN), Release::Dependency),
            };
            let extra = if is_slow && number == self.items_per_stage / 2 {
                BUDGET
            } else {
                0
            };
            let time = self.rng.u64(2_000..30_000) + extra;
            last = last.max((self.run(item, time)?, Some(item.job)));
            if item.thread != MAIN && self.threads[thread].debt == 64 {
                let share = Item {
                    job: self.job(),
                    site: BAKE,
                    priority: Priority::Background,
                    share: true,
                    batch: false,
                    released_by: Release::Thread(MAIN),
                    ..item
                };
                self.run(share, 100_000)?;
            }
        }
        Ok(last)
    }

    /// Starts an item as soon as it and its thread are ready. Returns when it ends.
    fn run(&mut self, mut item: Item, time: Nanos) -> io::Result<Nanos> {
        let worker = &mut self.threads[item.thread.0 as usize];
        item.start = worker.free_at.max(item.ready);
        worker.free_at = item.start + time;
        (item.end, item.debt) = (Some(worker.free_at), worker.debt);
        worker.debt = if item.share { 0 } else { 64.min(item.debt + 1) };
        self.items += 1;
        self.out.write(&Event::Item(item))?;
        if worker.free_at - worker.sampled_at > 400_000 {
            worker.sampled_at = worker.free_at;
            self.out.write(&Event::Usage(Usage {
                thread: item.thread,
                time: worker.free_at,
                cpu: worker.free_at,
                switches: Some(Switches {
                    voluntary: self.frame.0.into(),
                    involuntary: 0,
                }),
            }))?;
        }
        Ok(worker.free_at)
    }

    fn span(
        &mut self,
        thread: ThreadId,
        start: Nanos,
        end: Nanos,
        kind: SpanKind,
    ) -> io::Result<()> {
        self.out.write(&Event::Span(Span {
            thread,
            start,
            end: Some(end),
            frame: Some(self.frame),
            kind,
        }))
    }

    fn job(&mut self) -> JobId {
        self.jobs += 1;
        JobId(NonZeroU64::MIN.saturating_add(self.jobs))
    }
}
