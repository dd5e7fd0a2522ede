//! Writes traces event by event. Times are microseconds from the begin of the current frame.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::ops::Range;

use framewise_trace::analysis::{Cause, CauseKind, Explanation, Trace};
use framewise_trace::format::*;

pub const MAIN: ThreadId = ThreadId(0);
pub const WORKER: ThreadId = ThreadId(1);
pub const OTHER_WORKER: ThreadId = ThreadId(2);
pub const RENDER: ThreadId = ThreadId(3);

pub const US: Nanos = 1_000;
pub const MS: Nanos = 1_000_000;
pub const BUDGET: Nanos = 10 * MS;
pub const PERIOD: Nanos = 100 * MS;

/// The number of the frame that [`among_ordinary`] lets a test write.
pub const ODD: u64 = 5;

#[derive(Default)]
pub struct Script {
    pub events: Vec<Event>,
    pub frame: u32,
    pub origin: Nanos,
    /// Zero stands for a number that is not known.
    pub cores: u32,
    pub max_threads: u32,
    names: Vec<String>,
    jobs: u64,
    /// Time off the core that no span accounts for, and whether it was voluntary.
    absences: Vec<(ThreadId, Range<Nanos>, bool)>,
    /// In a park or a wait that is shorter, the thread keeps its core.
    pub shortest_sleep: Nanos,
}

/// Changes the item that was just written.
pub struct Written<'s>(pub &'s mut Item, Nanos);

impl Written<'_> {
    pub fn ready(self, time: u64, by: Release) -> Self {
        (self.0.ready, self.0.released_by) = (self.1 + time * US, by);
        self
    }

    pub fn scheduled(self, time: u64) -> Self {
        self.ready(time, Release::Thread(MAIN))
    }

    pub fn after(self, time: u64, job: JobId) -> Self {
        self.ready(time, Release::Dependency(job))
    }

    pub fn background(self) -> Self {
        self.0.priority = Priority::Background;
        self
    }

    pub fn batch_of(self, job: JobId) -> Self {
        (self.0.job, self.0.batch) = (job, true);
        self
    }

    pub fn open(self) -> Self {
        self.0.end = None;
        self
    }

    pub fn id(self) -> JobId {
        self.0.job
    }
}

impl Script {
    pub fn new() -> Script {
        let threads = [
            (MAIN, "main", ThreadRole::Outside),
            (WORKER, "worker 0", ThreadRole::Worker),
            (OTHER_WORKER, "worker 1", ThreadRole::Worker),
            (RENDER, "render", ThreadRole::Outside),
        ];
        let define = |(id, name, role): (_, &str, _)| {
            let name = name.into();
            Event::Thread(Thread { id, name, role })
        };
        Script {
            events: threads.map(define).into(),
            ..Script::default()
        }
    }

    pub fn at(&self, time: u64) -> Nanos {
        self.origin + time * US
    }

    pub fn index(&self) -> Option<FrameIndex> {
        Some(FrameIndex(self.frame))
    }

    pub fn site(&mut self, name: &str) -> SiteId {
        if let Some(known) = self.names.iter().position(|known| known == name) {
            return SiteId(known as u32);
        }
        let id = SiteId(self.names.len() as u32);
        self.names.push(name.into());
        self.events.push(Event::Site(Site {
            id,
            name: name.into(),
            file: "game.rs".into(),
            line: 10 + id.0,
        }));
        id
    }

    pub fn job(&mut self) -> JobId {
        self.jobs += 1;
        JobId(NonZeroU64::new(self.jobs).unwrap())
    }

    /// An item that the main thread scheduled just as it started.
    pub fn item(&mut self, thread: ThreadId, name: &str, time: Range<u64>) -> Written<'_> {
        let item = Item {
            thread,
            job: self.job(),
            site: self.site(name),
            tag: None,
            priority: Priority::Normal,
            seat: Some(thread.0 as u16),
            ready: self.at(time.start),
            start: self.at(time.start),
            end: Some(self.at(time.end)),
            source: Source::Shared,
            share: false,
            debt: 0,
            batch: false,
            panicked: false,
            frame: self.index(),
            ran_in: self.index(),
            released_by: Release::Thread(MAIN),
        };
        let Event::Item(item) = self.events.push_mut(Event::Item(item)) else {
            unreachable!()
        };
        Written(item, self.origin)
    }

    pub fn span(&mut self, thread: ThreadId, time: Range<u64>, kind: SpanKind) -> &mut Span {
        let span = Span {
            thread,
            start: self.at(time.start),
            end: Some(self.at(time.end)),
            frame: self.index(),
            kind,
        };
        let Event::Span(span) = self.events.push_mut(Event::Span(span)) else {
            unreachable!()
        };
        span
    }

    /// A `complete` of a job, with its name and priority if it has an item; or the end of a scope.
    pub fn wait(&mut self, thread: ThreadId, time: Range<u64>, target: Option<JobId>) -> &mut Span {
        let item = self.events.iter().rev().find_map(|event| match event {
            Event::Item(item) if Some(item.job) == target => Some(item),
            _ => None,
        });
        let wait = Wait {
            call: target.map_or(WaitCall::Scope, |_| WaitCall::Complete),
            target,
            target_site: item.map(|item| item.site),
            priority: item.map_or(Priority::Normal, |item| item.priority),
            ended_by: None,
        };
        self.span(thread, time, SpanKind::Wait(wait))
    }

    pub fn timer(&mut self, thread: ThreadId, name: &str, time: Range<u64>) -> &mut Span {
        let site = self.site(name);
        self.span(thread, time, SpanKind::Timer(site))
    }

    pub fn external(&mut self, thread: ThreadId, name: &str, time: Range<u64>) -> &mut Span {
        let site = self.site(name);
        self.span(thread, time, SpanKind::External(site))
    }

    pub fn mark(&mut self, thread: ThreadId, time: u64, kind: MarkKind) {
        self.events.push(Event::Mark(Mark {
            thread,
            time: self.at(time),
            frame: self.index(),
            kind,
        }));
    }

    pub fn asleep(&mut self, thread: ThreadId, time: Range<u64>) {
        let time = self.at(time.start)..self.at(time.end);
        self.absences.push((thread, time, true));
    }

    pub fn preempted(&mut self, thread: ThreadId, time: Range<u64>) {
        let time = self.at(time.start)..self.at(time.end);
        self.absences.push((thread, time, false));
    }

    /// Writes the current frame, and moves on to the next.
    pub fn end_frame(&mut self, time: u64) -> &mut Frame {
        let frame = Frame {
            index: FrameIndex(self.frame),
            number: self.frame.into(),
            start: self.origin,
            end: Some(self.at(time)),
            begin_thread: MAIN,
            end_thread: MAIN,
            budget: BUDGET,
            phase: None,
            guard: false,
        };
        self.frame += 1;
        self.origin += PERIOD;
        let Event::Frame(frame) = self.events.push_mut(Event::Frame(frame)) else {
            unreachable!()
        };
        frame
    }

    /// Leaves the current frame open, and ends the trace.
    pub fn stall(&mut self, time: u64) {
        let reason = SaveReason::Stalled(FrameIndex(self.frame));
        let end = self.at(time);
        self.events.push(Event::End(End { time: end, reason }));
        self.end_frame(time).end = None;
    }

    /// 4 ms: scripts on the main thread, then physics and after it culling on a worker.
    pub fn ordinary_frame(&mut self) {
        self.timer(MAIN, "scripts", 0..500);
        let physics = self.item(WORKER, "physics", 520..3000).scheduled(500).id();
        let cull = self
            .item(WORKER, "cull", 3000..3990)
            .after(3000, physics)
            .id();
        self.wait(MAIN, 500..4000, Some(cull));
        self.end_frame(4000);
    }

    /// Adds samples as the recorder takes them: where something starts or ends, if the last is old.
    pub fn sample(&mut self, count_switches: bool) {
        let mut moments = BTreeSet::new();
        for event in &self.events {
            let (thread, start, end) = match event {
                Event::Item(item) => (item.thread, item.start, item.end),
                Event::Frame(frame) => (frame.begin_thread, frame.start, frame.end),
                Event::Span(span) => {
                    if let SpanKind::Park
                    | SpanKind::Blocking
                    | SpanKind::External(_)
                    | SpanKind::Pacing(_) = span.kind
                    {
                        let time = span.start..span.end.unwrap_or(Nanos::MAX);
                        if time.end - time.start >= self.shortest_sleep {
                            self.absences.push((span.thread, time, true));
                        }
                    }
                    (span.thread, span.start, span.end)
                }
                _ => continue,
            };
            moments.extend(end.into_iter().chain([start]).map(|time| (thread, time)));
        }
        let mut last = None;
        for (thread, time) in moments {
            if last.is_some_and(|(other, then)| other == thread && time - then < 400 * US) {
                continue;
            }
            last = Some((thread, time));
            let past = || (self.absences.iter()).filter(|a| a.0 == thread && a.1.start < time);
            let away: Nanos = past().map(|a| a.1.end.min(time) - a.1.start).sum();
            let switches = Switches {
                voluntary: past().filter(|a| a.2).count() as u64,
                involuntary: past().filter(|a| !a.2).count() as u64,
            };
            self.events.push(Event::Usage(Usage {
                thread,
                time,
                cpu: time - away,
                switches: count_switches.then_some(switches),
            }));
        }
    }

    pub fn unsampled(self) -> Trace {
        let mut header = Header::default();
        (header.settings.workers, header.settings.capacity) = (2, 64);
        header.settings.max_threads = self.max_threads;
        header.hardware.cores = self.cores;
        Trace::from_events(header, self.events)
    }

    pub fn trace(mut self) -> Trace {
        self.sample(true);
        self.unsampled()
    }
}

/// Ten frames that `usual` writes, but for the one that `odd` does.
pub fn among(usual: impl Fn(&mut Script), odd: impl Fn(&mut Script)) -> Script {
    let mut script = Script::new();
    for number in 0..10 {
        if number == ODD {
            odd(&mut script)
        } else {
            usual(&mut script)
        }
    }
    script
}

pub fn among_ordinary(odd: impl Fn(&mut Script)) -> Script {
    among(Script::ordinary_frame, odd)
}

/// Explains the worst frame, and checks what must hold of every explanation.
pub fn explain(trace: &Trace) -> Explanation {
    let explanation = trace.explain(trace.worst_frame().unwrap());
    assert_covers_the_frame(&explanation);
    explanation
}

pub fn assert_covers_the_frame(explanation: &Explanation) {
    let mut now = explanation.frame.start;
    for segment in &explanation.path {
        assert_eq!(segment.span.time.start, now);
        assert!(segment.span.time.end > now);
        now = segment.span.time.end;
    }
    let frame = explanation.frame;
    assert!(now == frame.end || frame.missed && now == frame.until);
    let blamed: Nanos = explanation.causes.iter().map(|cause| cause.time).sum();
    assert!(blamed <= now - frame.start);
    assert!(explanation.span <= now - frame.start);
}

/// Checks the worst frame's first cause, and that its cost is within 5% of `millis`.
#[track_caller]
pub fn assert_cause(trace: &Trace, kind: CauseKind, job: Option<&str>, millis: f64) -> Cause {
    let explanation = explain(trace);
    let cause = explanation.causes.first().expect("a cause").clone();
    assert_eq!(
        (cause.kind, cause.job.as_deref()),
        (kind, job),
        "{explanation}"
    );
    let error = cause.time as f64 / 1e6 / millis - 1.0;
    assert!(error.abs() < 0.05, "{explanation}");
    cause
}
