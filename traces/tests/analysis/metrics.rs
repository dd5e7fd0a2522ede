//! Each metric, against values worked out from its definition.

use framewise_trace::analysis::{MetricKind, MetricKind::*, Stats, Trace};
use framewise_trace::format::{self, Event, Lost, MarkKind, Priority, Source, SpanKind, Unit};

use crate::script::*;

fn values(trace: &Trace, kind: MetricKind, subject: Option<&str>) -> Vec<f64> {
    let metric = trace.metrics().get(kind, subject).unwrap();
    let scale = if metric.unit() == Unit::Nanoseconds {
        1e3
    } else {
        1.0
    };
    metric.values().map(|(_, value)| value / scale).collect()
}

fn count(s: &mut Script, name: &str, adds: bool, value: f64) {
    let counter = format::Counter {
        thread: MAIN,
        time: s.at(10),
        frame: s.index(),
        site: s.site(name),
        unit: Unit::Bytes,
        adds,
        value,
    };
    s.events.push(Event::Counter(counter));
}

#[test]
fn every_kind_has_the_value_that_the_manual_defines() {
    let mut s = Script::new();
    s.item(WORKER, "outer", 0..1000).0.debt = 9;
    s.wait(WORKER, 200..700, None);
    let inner = s.item(WORKER, "inner", 300..600).scheduled(50).0;
    (inner.source, inner.priority) = (Source::Stolen(0), Priority::High);
    s.item(MAIN, "inner", 0..100);
    // Scheduled in the first frame, and run between the two.
    s.item(WORKER, "bake", 5000..9000)
        .scheduled(1000)
        .background()
        .0
        .share = true;
    s.span(WORKER, 6000..7000, SpanKind::Blocking);
    s.mark(MAIN, 1000, MarkKind::Backlog(4));
    s.mark(WORKER, 5000, MarkKind::Backlog(0));
    s.timer(MAIN, "scripts", 100..300);
    s.timer(RENDER, "scripts", 100..150);
    s.external(MAIN, "vsync", 1000..2000);
    count(&mut s, "uploaded", true, 5.0);
    count(&mut s, "uploaded", true, 6.0);
    count(&mut s, "heap", false, 70.0);
    count(&mut s, "heap", false, 50.0);
    s.end_frame(2000);
    s.end_frame(3000);
    let trace = s.unsampled();

    let expected: [(_, _, &[f64]); _] = [
        (FrameTime, None, &[2000.0, 3000.0]),
        (FrameInterval, None, &[100_000.0]),
        (FrameWork, None, &[900.0, 0.0]),
        (Items, None, &[4.0, 0.0]),
        (JobTime, Some("outer"), &[500.0, 0.0]),
        (JobTime, Some("inner"), &[400.0, 0.0]),
        (JobCount, Some("inner"), &[2.0, 0.0]),
        (QueueDelay, Some("high"), &[250.0]),
        (QueueDelay, Some("background"), &[4000.0]),
        (Occupancy, Some("worker 0"), &[40.0, 0.0]),
        (Steals, None, &[1.0, 0.0]),
        (ShareTakes, None, &[1.0, 0.0]),
        (Debt, None, &[9.0, 0.0]),
        (Backlog, None, &[4.0, 0.0]),
        (BacklogAge, None, &[4000.0, 0.0]),
        (BackgroundItems, None, &[1.0, 0.0]),
        (BackgroundTime, None, &[3000.0, 0.0]),
        (BlockedTime, None, &[1000.0, 0.0]),
        (Timer, Some("scripts"), &[250.0, 0.0]),
        (ExternalWait, Some("vsync"), &[1000.0, 0.0]),
        (Counter, Some("uploaded"), &[11.0, 0.0]),
        (Counter, Some("heap"), &[70.0, 50.0]),
        (OutsideJobs, None, &[900.0, 3000.0]),
        (BlockingTime, Some("bake"), &[1000.0, 0.0]),
    ];
    for (kind, subject, expected) in expected {
        assert_eq!(
            values(&trace, kind, subject),
            expected,
            "{kind:?} {subject:?}"
        );
    }
    let manual = include_str!("../../../docs/metrics.md");
    for &kind in MetricKind::ALL {
        assert!(
            expected.iter().any(|row| row.0 == kind),
            "{kind:?} is not tested"
        );
        assert!(
            manual.contains(&format!("| `{}` |", kind.key())),
            "{kind:?} is not in the manual"
        );
        assert_eq!(MetricKind::from_key(kind.key()), Some(kind));
    }
}

#[test]
fn a_timer_nested_in_itself_counts_once() {
    let mut s = Script::new();
    s.timer(MAIN, "walk", 0..1000);
    s.timer(MAIN, "visit", 100..900);
    s.timer(MAIN, "walk", 200..800);
    s.timer(MAIN, "walk", 1500..1600);
    s.timer(WORKER, "walk", 200..210);
    s.end_frame(2000);
    assert_eq!(values(&s.unsampled(), Timer, Some("walk")), [1110.0]);
}

#[test]
fn pacing_is_no_time_outside_jobs_whether_marked_or_not() {
    const NEXT: u64 = PERIOD / US;
    let outside = |write: fn(&mut Script)| {
        let mut s = Script::new();
        s.item(MAIN, "physics", 1000..3000);
        write(&mut s);
        s.end_frame(1000);
        values(&s.trace(), OutsideJobs, None)[0]
    };
    let marked_after_a_sleepy_event_pump = outside(|s| {
        s.asleep(MAIN, 4000..9000);
        s.external(MAIN, "vsync", 9000..NEXT);
        s.end_frame(4000);
    });
    assert_eq!(marked_after_a_sleepy_event_pump, 7000.0);
    let unmarked_between_frames = outside(|s| {
        s.asleep(MAIN, 9000..NEXT);
        s.end_frame(4000);
    });
    assert_eq!(unmarked_between_frames, 7000.0);
    let unmarked_in_the_frame = outside(|s| {
        s.asleep(MAIN, 9000..NEXT);
        s.end_frame(NEXT);
    });
    assert_eq!(unmarked_in_the_frame, 7000.0);
    let preempted_by_its_worker = outside(|s| {
        s.preempted(MAIN, 200..900);
        s.external(MAIN, "vsync", 9000..NEXT);
        s.end_frame(NEXT);
    });
    assert_eq!(preempted_by_its_worker, 6300.0);
}

#[test]
fn frames_with_no_value_are_zeros_among_the_values() {
    let mut s = Script::new();
    for value in [-3.0, 0.0, 0.0, 4.0, 0.0, -1.0, 0.0, 0.0, 0.0, 9.0] {
        if value != 0.0 {
            count(&mut s, "freed", true, value);
        }
        s.end_frame(1000);
    }
    let trace = s.unsampled();
    let stats = trace.metrics().of_kind(Counter)[0].stats();
    assert_eq!(stats, Stats::of(values(&trace, Counter, Some("freed"))));
    assert_eq!(stats.map(|s| [s.min, s.p50, s.p90]), Some([-3.0, 0.0, 4.0]));
}

#[test]
fn work_that_outlives_its_frame_counts_where_it_ran() {
    let mut s = Script::new();
    s.end_frame(1000);
    let first = Some(format::FrameIndex(0));
    s.item(WORKER, "bake", 0..100).background().0.frame = first;
    s.item(WORKER, "again", 100..200).0.frame = first;
    s.timer(WORKER, "slice", 0..50).frame = first;
    s.end_frame(1000);
    let trace = s.unsampled();
    assert_eq!(values(&trace, Items, None), [0.0, 2.0]);
    assert_eq!(values(&trace, Timer, Some("slice")), [0.0, 50.0]);
}

#[test]
fn cut_and_open_frames_stay_out_of_statistics() {
    let mut s = among_ordinary(|s| {
        let (from, to) = (s.at(0), s.at(10));
        s.events.push(Event::Lost(Lost {
            thread: Some(MAIN),
            count: 1,
            from,
            to,
        }));
        s.item(WORKER, "physics", 0..80_000);
        s.end_frame(90_000);
    });
    s.stall(70_000);
    let trace = s.unsampled();
    let frame_time = trace.metrics().get(FrameTime, None).unwrap();
    let stats = frame_time.stats().unwrap();
    assert_eq!((stats.count, stats.max), (9, 4e6));
    assert_eq!(frame_time.value(trace.frame_numbered(ODD).unwrap()), None);

    let physics = &trace.jobs()[0];
    assert_eq!((physics.name.as_str(), physics.count), ("physics", 10));
    assert_eq!(physics.self_time.unwrap().max, 2.48e6);
    assert_eq!(physics.histogram, [(2_097_152..2_621_440, 9)]);
    assert_eq!(trace.entry(physics.longest).unwrap().duration(), 80 * MS);
}

#[test]
fn percentiles_are_by_nearest_rank() {
    let mut values: Vec<f64> = (1..=200).map(f64::from).chain([f64::NAN]).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut values);
    let s = Stats::of(values).unwrap();
    assert_eq!(
        [s.min, s.mean, s.p50, s.p90, s.p95, s.p99, s.max],
        [1.0, 100.5, 100.0, 180.0, 190.0, 198.0, 200.0]
    );
    assert_eq!(Stats::of([f64::NAN]), None);
}
