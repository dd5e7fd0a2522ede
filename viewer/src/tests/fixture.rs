//! A made-up run whose late frames, spikes and log lines are known.

use std::num::NonZeroU64;

use framewise_trace::format::*;

pub const MS: Nanos = 1_000_000;
pub const FRAMES: u32 = 120;
/// The engine's number for the first frame. The constants below are such numbers.
pub const FIRST: u64 = 1000;
/// Late, because "physics" is slow.
pub const SLOW_FRAMES: [u64; 2] = [1030, 1090];
/// The worst frame, in which the frame thread takes "bake" as the fairness share.
pub const WORST: u64 = 1060;
/// On time, with a spike in "draw calls" and a warning.
pub const SPIKE: u64 = 1045;
/// The time from one frame's begin to the next.
const PERIOD: Nanos = 50 * MS;

const NAMES: [&str; 9] = [
    "physics",
    "animate",
    "cull",
    "bake",
    "input",
    "draw calls",
    "constant",
    "negative",
    "undefined",
];
const MAIN: ThreadId = ThreadId(0);
const WORKER: ThreadId = ThreadId(1);

pub fn start_of(number: u64) -> Nanos {
    (number - FIRST + 1) * PERIOD
}

fn site(name: &str) -> SiteId {
    SiteId(NAMES.iter().position(|known| *known == name).unwrap() as u32)
}

pub fn header() -> Header {
    let mut header = Header::default();
    header.settings.workers = 1;
    header.settings.helper_seats = 1;
    header.settings.capacity = 64;
    header
}

/// The run, with "animate" taking `animate` in each frame.
pub fn events(animate: Nanos) -> Vec<Event> {
    let mut run = Run {
        events: Vec::new(),
        frame: None,
        jobs: 0,
    };
    for name in NAMES {
        let site = Site {
            id: site(name),
            name: name.into(),
            file: "src/game.rs".into(),
            line: 7,
        };
        run.events.push(Event::Site(site));
    }
    for (id, name, role) in [
        (MAIN, "main", ThreadRole::Outside),
        (WORKER, "worker 0", ThreadRole::Worker),
    ] {
        run.events.push(Event::Thread(Thread {
            id,
            name: name.into(),
            role,
        }));
    }
    for index in 0..FRAMES {
        run.frame(index, animate);
    }
    let time = start_of(FIRST + u64::from(FRAMES));
    run.events.push(Event::End(End {
        time,
        reason: SaveReason::Requested,
    }));
    run.events
}

pub fn file(animate: Nanos) -> Vec<u8> {
    file_of(&events(animate))
}

pub fn file_of(events: &[Event]) -> Vec<u8> {
    write_trace(Vec::new(), &header(), events).unwrap()
}

/// A sample of the worker, in the "physics" of the first slow frame.
pub fn stack_at(module: ModuleId, offset: u64) -> Stack {
    let start = start_of(SLOW_FRAMES[0]) + 8 * MS;
    Stack {
        thread: WORKER,
        start,
        end: start + 8 * MS,
        asleep: false,
        calls: vec![CodeAddress { module, offset }],
    }
}

/// Some on-time frames, but that frame [`SPIKE`] is followed by 190 ms in the timer "input".
pub fn stalled_between_frames() -> Vec<Event> {
    let mut events = events(MS);
    let stall = start_of(SPIKE) + 10 * MS;
    let resumed = start_of(SPIKE + 4);
    let begun_meanwhile = |event: &Event| {
        (event.period()).is_some_and(|(start, _)| (stall..resumed).contains(&start))
    };
    events.retain(|event| !begun_meanwhile(event));
    let last_before = FrameIndex((SPIKE - FIRST) as u32);
    events.retain_mut(|event| match event {
        Event::Frame(frame) if frame.index > last_before => {
            frame.index.0 -= 3;
            frame.number < WORST
        }
        Event::Frame(frame) => frame.number > SLOW_FRAMES[0],
        _ => true,
    });
    events.push(Event::Span(Span {
        thread: MAIN,
        start: stall,
        end: Some(resumed),
        frame: Some(last_before),
        kind: SpanKind::Timer(site("input")),
    }));
    events
}

struct Run {
    events: Vec<Event>,
    frame: Option<FrameIndex>,
    jobs: u64,
}

impl Run {
    /// The main thread reads input and waits, while the worker runs physics, animate and cull.
    fn frame(&mut self, index: u32, animate: Nanos) {
        self.frame = Some(FrameIndex(index));
        let number = FIRST + u64::from(index);
        let (start, noise) = (start_of(number), Nanos::from(index * 7 % 10) * 2_000);
        let ready = start + MS;
        self.span(start, ready, SpanKind::Timer(site("input")));

        let physics = if SLOW_FRAMES.contains(&number) {
            20 * MS
        } else {
            2 * MS
        };
        let (mut time, mut release, mut last) = (ready, Release::Thread(MAIN), None);
        for (debt, (name, length)) in
            (0..).zip([("physics", physics), ("animate", animate), ("cull", MS)])
        {
            let mut item = self.item(WORKER, name, time, length + noise);
            (item.released_by, item.debt) = (release, debt);
            item.source = if name == "physics" {
                Source::Stolen(1)
            } else {
                Source::Own
            };
            (time, release, last) = (
                time + length + noise,
                Release::Dependency(item.job),
                Some(item.job),
            );
            self.events.push(Event::Item(item));
        }
        if number == WORST {
            let mut bake = self.item(MAIN, "bake", ready + 1_000, 30 * MS);
            (bake.priority, bake.share, bake.debt) = (Priority::Background, true, 64);
            time = bake.end.unwrap();
            self.events.push(Event::Item(bake));
        }
        let (call, priority) = (WaitCall::Complete, Priority::Normal);
        let wait = Wait {
            call,
            target: last,
            target_site: Some(site("cull")),
            priority,
            ended_by: last,
        };
        self.span(ready, time + 1_000, SpanKind::Wait(wait));
        self.events.push(Event::Frame(Frame {
            index: FrameIndex(index),
            number,
            start,
            end: Some(time + 2_000),
            begin_thread: MAIN,
            end_thread: MAIN,
            budget: 16 * MS,
            phase: None,
            guard: false,
        }));
        self.counters_and_logs(number, ready);
    }

    fn counters_and_logs(&mut self, number: u64, time: Nanos) {
        let (thread, frame) = (MAIN, self.frame);
        let calls = if number == SPIKE {
            9_000.0
        } else {
            30.0 + (number % 7) as f64
        };
        let negative = -300.0 - (number % 2) as f64 * 100.0;
        for (name, value) in [
            ("draw calls", calls),
            ("constant", 7.0),
            ("negative", negative),
            ("undefined", f64::NAN),
        ] {
            let (site, unit) = (site(name), Unit::Count);
            self.events.push(Event::Counter(Counter {
                thread,
                time,
                frame,
                site,
                unit,
                adds: false,
                value,
            }));
        }
        let lines: &[_] = match number {
            SPIKE => &[
                (Level::Warn, "the atlas overflowed"),
                (Level::Debug, "batching is off"),
            ],
            WORST => &[(Level::Info, "baking the lightmap")],
            _ => &[],
        };
        for &(level, message) in lines {
            self.events.push(Event::Log(Log {
                thread,
                time,
                frame,
                job: None,
                level,
                message: message.into(),
            }));
        }
    }

    fn span(&mut self, start: Nanos, end: Nanos, kind: SpanKind) {
        self.events.push(Event::Span(Span {
            thread: MAIN,
            start,
            end: Some(end),
            frame: self.frame,
            kind,
        }));
    }

    fn item(&mut self, thread: ThreadId, name: &str, start: Nanos, length: Nanos) -> Item {
        self.jobs += 1;
        Item {
            frame: self.frame,
            ran_in: self.frame,
            ..item(self.jobs, thread, name, start, length)
        }
    }
}

fn item(job: u64, thread: ThreadId, name: &str, start: Nanos, length: Nanos) -> Item {
    Item {
        thread,
        job: JobId(NonZeroU64::new(job).unwrap()),
        site: site(name),
        tag: None,
        priority: Priority::Normal,
        seat: Some(if thread == MAIN { 1 } else { 0 }),
        ready: start,
        start,
        end: Some(start + length),
        source: Source::Shared,
        share: false,
        debt: 0,
        batch: false,
        panicked: false,
        frame: None,
        ran_in: None,
        released_by: Release::Thread(MAIN),
    }
}

/// No frames, and `count` items of 100 ns back to back, but for one background item of 2 µs.
pub fn dense(count: u64) -> Vec<u8> {
    let mut events: Vec<Event> = events(MS)
        .into_iter()
        .filter(|event| matches!(event, Event::Site(_) | Event::Thread(_)))
        .collect();
    let mut time = 0;
    for job in 1..=count {
        let mut next = item(job, WORKER, "physics", time, 100);
        if job == count / 3 {
            next = Item {
                priority: Priority::Background,
                ..item(job, WORKER, "bake", time, 2_000)
            };
        }
        time = next.end.unwrap();
        events.push(Event::Item(next));
    }
    write_trace(Vec::new(), &header(), &events).unwrap()
}
