//! No stream of events makes the analysis panic or hang.

use std::num::NonZeroU64;

use fastrand::Rng;
use framewise_trace::analysis::{Graphs, Selection, Trace, TraceFile};
use framewise_trace::format::*;

use crate::script::*;

/// Draws from so few ids and moments that they collide, and now and then from the largest.
struct Dice(Rng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn time(&mut self) -> u64 {
        match self.0.u8(..30) {
            0 => u64::MAX - self.0.u64(..3),
            1 => self.0.u64(..),
            _ => self.0.u64(..24) * 300 * US,
        }
    }

    fn id(&mut self) -> u32 {
        self.pick(&[0, 0, 0, 1, 1, 1, 2, 3, u32::MAX])
    }

    fn job(&mut self) -> JobId {
        JobId(NonZeroU64::MIN.saturating_add(self.0.u64(..6)))
    }

    fn maybe<T>(&mut self, value: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.0.u8(..6) > 0).then(|| value(self))
    }

    fn event(&mut self) -> Event {
        let (thread, site, job) = (ThreadId(self.id()), SiteId(self.id()), self.job());
        let (time, end) = (self.time(), self.maybe(Self::time));
        let (frame, flag) = (self.maybe(|dice| FrameIndex(dice.id())), self.0.bool());
        let priority = self.pick(&[Priority::High, Priority::Normal, Priority::Background]);
        let other_thread = ThreadId(self.id());
        match self.0.u8(..32) {
            0..10 => {
                let by = self.job();
                Event::Item(Item {
                    thread,
                    job,
                    site,
                    priority,
                    end,
                    frame,
                    tag: self.maybe(Self::time),
                    seat: self.maybe(|dice| dice.id() as u16),
                    ready: self.time(),
                    start: time,
                    source: Source::Stolen(u16::MAX),
                    share: flag,
                    debt: self.0.u8(..),
                    batch: self.0.bool(),
                    panicked: false,
                    ran_in: self.maybe(|dice| FrameIndex(dice.id())),
                    released_by: self.pick(&[
                        Release::Thread(other_thread),
                        Release::Parent(by),
                        Release::Dependency(by),
                    ]),
                })
            }
            10..19 => {
                let wait = SpanKind::Wait(Wait {
                    call: self.pick(&[WaitCall::Scope, WaitCall::Complete]),
                    target: self.maybe(Self::job),
                    target_site: flag.then_some(site),
                    priority,
                    ended_by: self.maybe(Self::job),
                });
                use SpanKind::{Blocking, Checkpoint, External, MakeRoom, Park, SeatWait, Timer};
                let kinds = [
                    wait,
                    wait,
                    wait,
                    Park,
                    Blocking,
                    SeatWait,
                    MakeRoom,
                    Checkpoint,
                    Timer(site),
                    External(site),
                ];
                Event::Span(Span {
                    thread,
                    start: time,
                    end,
                    frame,
                    kind: self.pick(&kinds),
                })
            }
            19..22 => Event::Frame(Frame {
                index: FrameIndex(self.0.u32(..8)),
                number: self.time(),
                start: time,
                end,
                begin_thread: thread,
                end_thread: other_thread,
                budget: self.time(),
                phase: flag.then_some(site),
                guard: flag,
            }),
            22..25 => {
                use MarkKind::*;
                let kind = self.pick(&[
                    FrameEntered,
                    SeatTaken(1),
                    SignalSet(job, site),
                    Backlog(u32::MAX),
                ]);
                Event::Mark(Mark {
                    thread,
                    time,
                    frame,
                    kind,
                })
            }
            25..29 => Event::Usage(Usage {
                thread,
                time,
                cpu: self.time(),
                switches: self.maybe(|dice| Switches {
                    voluntary: dice.time(),
                    involuntary: dice.time(),
                }),
            }),
            29 => Event::Counter(Counter {
                thread,
                time,
                frame,
                site,
                unit: Unit::Count,
                adds: flag,
                value: self.pick(&[f64::NAN, f64::INFINITY, -1.0]),
            }),
            _ => Event::Pending(Pending {
                job,
                site,
                priority,
                ready: end.filter(|_| flag),
                waits_for: self.maybe(Self::job).into_iter().collect(),
            }),
        }
    }
}

fn use_everything(trace: &Trace) {
    for frame in trace.frames() {
        let explanation = trace.explain(frame);
        if !explanation.path.is_empty() {
            assert_covers_the_frame(&explanation);
        }
        assert!(explanation.to_string().starts_with("Frame"));
    }
    assert_eq!(
        trace.summary().items,
        trace.jobs().iter().map(|job| job.count).sum::<u64>()
    );
    trace
        .metrics()
        .all()
        .iter()
        .for_each(|metric| _ = metric.stats());
    let graphs = Graphs::new(trace);
    let edges = [0, 1, MS, 5 * MS, trace.extent().end.max(5 * MS), u64::MAX];
    graphs
        .seats()
        .for_each(|seat| _ = graphs.debt(trace, seat, &edges));
    edges
        .windows(2)
        .for_each(|e| _ = graphs.backlog_age(e[0]..e[1]));
    for lane in trace.lanes() {
        graphs.occupancy(lane, &edges);
        assert_eq!(graphs.time_spent(lane, 0..u64::MAX).total(), u64::MAX);
        let outermost = lane.entries().filter(|entry| entry.depth() == 0);
        assert_eq!(
            lane.entries().map(|entry| entry.self_time()).sum::<u64>(),
            outermost.map(|entry| entry.duration()).sum::<u64>()
        );
        lane.entries()
            .for_each(|entry| _ = (entry.item(), entry.span(), entry.releaser()));
    }
}

#[test]
fn random_events_are_analysed() {
    let seeds = std::env::var("FRAMEWISE_SEEDS").map_or(1500, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut dice = Dice(Rng::with_seed(seed));
        let mut script = Script::new();
        script.site("named");
        script.events.extend((0..seed % 90).map(|_| dice.event()));
        let trace = script.unsampled();
        let outcome = std::panic::catch_unwind(|| use_everything(&trace));
        assert!(outcome.is_ok(), "seed {seed}");
    }
}

#[test]
fn random_events_are_read_in_windows() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for seed in 0..150 {
        let mut dice = Dice(Rng::with_seed(seed));
        let mut writer = Writer::new(Vec::new(), &Header::default()).unwrap();
        for count in 0..90 {
            writer.write(&dice.event()).unwrap();
            if count % 4 == 0 {
                writer.flush().unwrap();
            }
        }
        std::fs::write(&path, writer.finish().unwrap()).unwrap();
        let whole = Trace::open(&path).unwrap();
        let file = TraceFile::open(&path).unwrap().with_window_bytes(1);
        let survey = file.survey(&Selection::default()).unwrap();
        assert_eq!(survey.summary().items, whole.item_count(), "seed {seed}");
        for selection in [Selection::default(), Selection::frames(1..=3)] {
            file.survey(&selection).unwrap().summary();
            use_everything(&file.details(&selection).unwrap());
            if let Some((window, frame)) = file.around(&selection).unwrap() {
                window.explain(&frame);
            }
            file.trim(&selection, Vec::new()).unwrap().unwrap();
        }
    }
}

#[test]
fn nesting_without_end_is_flattened() {
    let mut s = Script::new();
    for level in 0..3000 {
        s.item(MAIN, "deep", level..10_000 - level);
    }
    s.end_frame(20_000);
    let trace = s.unsampled();
    assert_eq!(trace.items().map(|item| item.depth()).max(), Some(1023));
    use_everything(&trace);
}

#[test]
fn frames_that_are_never_dropped_are_not_all_walked() {
    let mut s = Script::new();
    for _ in 0..100 {
        s.item(MAIN, "job", 0..100);
        s.end_frame(0).end = None;
    }
    let trace = s.unsampled();
    assert!(trace.explain(&trace.frames()[50]).notes[0].contains("Too many frames"));
    use_everything(&trace);
}
