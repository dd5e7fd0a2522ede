//! A flood of one kind of event costs no other kind (R3).

use std::collections::{BTreeMap, BTreeSet};

use framewise::{Level, Spawner, Unit};
use framewise_trace::format::{Detail, Event, MarkKind, SpanKind};

use crate::support::*;

const KINDS: [&str; 7] = [
    "item", "span", "mark", "external", "timer", "counter", "log",
];

fn record(jobs: &Spawner, kind: &str, count: usize) {
    let recorder = jobs.recorder();
    let repeat = |once: &dyn Fn()| (0..count).for_each(|_| once());
    match kind {
        "item" => jobs.job("item").batch(1).for_each(0..count, |_| ()),
        "span" => {
            let block = move || (0..count).for_each(|_| framewise::blocking(|| ()));
            jobs.complete(jobs.job("blocks").spawn(block)).unwrap();
        }
        "mark" => repeat(&|| jobs.signal("mark").set()),
        "external" => repeat(&|| drop(recorder.external_wait("external"))),
        "timer" => repeat(&|| drop(recorder.timer("timer"))),
        "counter" => repeat(&|| recorder.counter("counter", Unit::Count).set(1.0)),
        _ => repeat(&|| recorder.log(Level::Info, "line")),
    }
}

fn count_by_kind(trace: &Trace) -> BTreeMap<&'static str, usize> {
    let kind_of = |event: &Event| match event {
        Event::Item(item) if trace.name(item.site) == "item" => Some("item"),
        Event::Span(span) => match span.kind {
            SpanKind::Blocking => Some("span"),
            SpanKind::External(_) => Some("external"),
            SpanKind::Timer(_) => Some("timer"),
            _ => None,
        },
        Event::Mark(mark) if matches!(mark.kind, MarkKind::SignalSet(..)) => Some("mark"),
        Event::Counter(_) => Some("counter"),
        Event::Log(_) => Some("log"),
        _ => None,
    };
    let mut counts = BTreeMap::new();
    for kind in trace.events.iter().filter_map(kind_of) {
        *counts.entry(kind).or_default() += 1;
    }
    counts
}

#[test]
fn each_kind_survives_a_flood_of_any_other() {
    for flooded in KINDS {
        let jobs = builder(0).ring_events(50).build().unwrap();
        KINDS.iter().for_each(|kind| record(&jobs, kind, 1));
        record(&jobs, flooded, 1000);

        let trace = Trace::of(&jobs);
        let mut counts = count_by_kind(&trace);
        counts.remove(flooded);
        assert!(
            counts.into_values().eq([1; 6]),
            "after a flood of {flooded}"
        );

        let mut details: Vec<_> = all!(trace, LostOnly)
            .iter()
            .map(|only| only.detail)
            .collect();
        let cutting = all!(trace, Lost).len() - details.len();
        // A slow run may outlast the samples of processor time.
        details.retain(|&detail| detail != Detail::Usage);
        let expected = match flooded {
            "timer" => (0, vec![Detail::Timers]),
            "counter" => (0, vec![Detail::Counters]),
            "log" => (0, vec![Detail::Logs]),
            // Each batch has its range.
            "item" => (1, vec![Detail::Structure]),
            _ => (1, vec![]),
        };
        assert_eq!((cutting, details), expected, "{flooded}");
    }
}

fn totals(trace: &Trace) -> BTreeMap<(u32, &str), f64> {
    let mut totals = BTreeMap::new();
    for counter in all!(trace, Counter) {
        let key = (counter.frame.unwrap().0, trace.name(counter.site));
        *totals.entry(key).or_default() += counter.value;
    }
    totals
}

#[test]
fn thousands_of_additions_a_frame_keep_every_total_in_a_save_and_in_a_stream() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.fwtrace");
    let jobs = builder(2)
        .ring_events(4000)
        .record_to(&path)
        .build()
        .unwrap();
    let [draws, bytes] = ["draws", "bytes"].map(|name| jobs.recorder().counter(name, Unit::Count));
    let add = |_| {
        draws.add(1.0);
        bytes.add(3.0);
    };
    for _ in 0..20 {
        let _frame = jobs.begin_frame();
        (0..1000).for_each(add);
        jobs.job("draw").batch(500).for_each(0..4000, add);
    }
    let saved = Trace::of(&jobs);
    drop(jobs);

    for trace in [saved, Trace::open(&path)] {
        let totals = totals(&trace);
        assert_eq!(totals.len(), 40);
        for ((frame, name), total) in totals {
            let each = if name == "draws" { 1.0 } else { 3.0 };
            assert_eq!(total, 5000.0 * each, "{name} in frame {frame}");
        }
    }
}

#[test]
fn a_save_in_mid_frame_has_every_addition_to_more_counters_than_can_be_summed() {
    let jobs = scheduler(0);
    let names = (0..100).map(|n| framewise::Name::intern(&format!("counter {n}")));
    let counter = |name| jobs.recorder().counter(name, Unit::Count);
    let counters: Vec<_> = names.map(counter).collect();
    let _frame = jobs.begin_frame();
    for round in 1..=5 {
        counters.iter().for_each(|counter| counter.add(2.0));
        let trace = Trace::of(&jobs);
        assert!(totals(&trace).into_values().eq([f64::from(2 * round); 100]));
    }
}

#[test]
fn summing_keeps_the_peaks_of_a_level() {
    let jobs = scheduler(0);
    let alive = jobs.recorder().counter("alive", Unit::Count);
    let frame = jobs.begin_frame();
    for (start, step) in [(0.0, 1.0), (1000.0, 2.0)] {
        alive.set(start);
        (0..100).for_each(|_| alive.add(step));
        (0..50).for_each(|_| alive.add(-step));
    }
    drop(frame);

    let mut level = 0.0;
    let follow = |counter: framewise_trace::format::Counter| {
        level = counter.value + if counter.adds { level } else { 0.0 };
        level as u32
    };
    let levels: BTreeSet<_> = all!(Trace::of(&jobs), Counter)
        .into_iter()
        .map(follow)
        .collect();
    assert!(
        levels.is_superset(&[100, 50, 1200, 1100].into()),
        "{levels:?}"
    );
}
