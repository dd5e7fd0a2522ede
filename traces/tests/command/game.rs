//! Made-up runs whose every figure is known.

use std::num::NonZeroU64;

use framewise_trace::format::*;

pub const MS: Nanos = 1_000_000;

/// The engine numbers its first frame this, so that a number is never taken for an index.
const FIRST_NUMBER: u64 = 100;
const PERIOD: Nanos = 50 * MS;
const MAIN: ThreadId = ThreadId(0);
const LOADING: SiteId = SiteId(1000);
const PLAYING: SiteId = SiteId(1001);
const DRAW_CALLS: SiteId = SiteId(1002);

/// One thread that runs the same chain of jobs in each frame, against a budget of 16 ms. The first
/// five frames are the phase "loading", and the rest "playing".
#[derive(Clone)]
pub struct Game {
    pub frames: u32,
    pub jobs: Vec<(&'static str, Nanos)>,
    /// A frame's number, and what the first job takes longer there.
    pub hitches: Vec<(u64, Nanos)>,
    pub draw_calls: f64,
}

impl Default for Game {
    /// 50 frames of 8 ms.
    fn default() -> Game {
        let jobs = [
            ("physics", 3),
            ("physics sync", 1),
            ("animation", 2),
            ("culling", 1),
            ("audio", 1),
        ];
        let jobs = jobs.map(|(name, millis)| (name, millis * MS)).into();
        Game {
            frames: 50,
            jobs,
            hitches: Vec::new(),
            draw_calls: 500.0,
        }
    }
}

pub fn header() -> Header {
    let mut header = Header::default();
    header.hardware.cpu = "Test CPU".into();
    header.hardware.cores = 4;
    header.hardware.os = "linux".into();
    header.hardware.arch = "x86_64".into();
    header
}

/// When the frame with this number starts.
pub fn start_of(number: u64) -> Nanos {
    (1 + number - FIRST_NUMBER) * PERIOD
}

pub fn log(number: u64, level: Level, message: &str) -> Event {
    let frame = Some(FrameIndex((number - FIRST_NUMBER) as u32));
    Event::Log(Log {
        thread: MAIN,
        time: start_of(number) + 1,
        frame,
        job: None,
        level,
        message: message.into(),
    })
}

/// Cuts the frames before this one.
pub fn lost_before(number: u64) -> Event {
    Event::Lost(Lost {
        thread: Some(MAIN),
        count: 77,
        from: 0,
        to: start_of(number) - 1,
    })
}

impl Game {
    /// Frames 120 and 130 take 28 ms and 38 ms.
    pub fn hitching() -> Game {
        Game {
            hitches: vec![(120, 20 * MS), (130, 30 * MS)],
            ..Game::default()
        }
    }

    pub fn events(&self) -> Vec<Event> {
        let jobs = (0..).map(SiteId).zip(self.jobs.iter().map(|job| job.0));
        let names = jobs.chain([
            (LOADING, "loading"),
            (PLAYING, "playing"),
            (DRAW_CALLS, "draw calls"),
        ]);
        let site = |(id, name): (SiteId, &str)| {
            Event::Site(Site {
                id,
                name: name.into(),
                file: "game.rs".into(),
                line: 7,
            })
        };
        let mut events: Vec<_> = names.map(site).collect();
        events.push(Event::Thread(Thread {
            id: MAIN,
            name: "main".into(),
            role: ThreadRole::Outside,
        }));
        (0..self.frames).for_each(|index| self.frame(FrameIndex(index), &mut events));
        events
    }

    fn frame(&self, index: FrameIndex, events: &mut Vec<Event>) {
        let (number, frame) = (FIRST_NUMBER + u64::from(index.0), Some(index));
        let mut hitch = self
            .hitches
            .iter()
            .find(|hitch| hitch.0 == number)
            .map(|hitch| hitch.1);
        let (mut now, mut released_by) = (start_of(number), Release::Thread(MAIN));
        for (site, &(_, time)) in (0..).zip(&self.jobs) {
            let job = JobId(NonZeroU64::new(events.len() as u64).unwrap());
            let end = now + time + hitch.take().unwrap_or(0);
            events.push(Event::Item(Item {
                thread: MAIN,
                job,
                site: SiteId(site),
                tag: None,
                priority: Priority::Normal,
                seat: Some(0),
                ready: now,
                start: now,
                end: Some(end),
                source: if site == 1 {
                    Source::Stolen(3)
                } else {
                    Source::Own
                },
                share: false,
                debt: 0,
                batch: false,
                panicked: false,
                frame,
                ran_in: frame,
                released_by,
            }));
            (now, released_by) = (end, Release::Dependency(job));
        }
        let half = Counter {
            thread: MAIN,
            time: now,
            frame,
            site: DRAW_CALLS,
            unit: Unit::Count,
            adds: true,
            value: self.draw_calls / 2.0,
        };
        events.extend([Event::Counter(half), Event::Counter(half)]);
        events.push(Event::Frame(Frame {
            index,
            number,
            start: start_of(number),
            end: Some(now),
            begin_thread: MAIN,
            end_thread: MAIN,
            budget: 16 * MS,
            phase: Some(if index.0 < 5 { LOADING } else { PLAYING }),
            guard: false,
        }));
    }
}
