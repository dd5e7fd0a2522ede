//! An engine's `tracing` spans, as timers and frames.

#![cfg(feature = "tracing")]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use framewise::TracingLayer;
use framewise_trace::format::{Span, SpanKind};
use tracing::level_filters::LevelFilter;
use tracing::subscriber::with_default;
use tracing::{Dispatch, Subscriber, debug_span, field, info_span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry;

use crate::support::*;

fn record(layer: impl FnOnce(TracingLayer) -> TracingLayer, engine: impl FnOnce()) -> Trace {
    let jobs = scheduler(0);
    let layer = layer(TracingLayer::new(jobs.recorder()));
    with_default(registry().with(layer), engine);
    Trace::of(&jobs)
}

/// In the order of their starts.
fn timers(trace: &Trace) -> Vec<(&str, Span)> {
    let timer = |span: Span| match span.kind {
        SpanKind::Timer(site) => Some((trace.name(site), span)),
        _ => None,
    };
    let mut timers: Vec<_> = all!(trace, Span).into_iter().filter_map(timer).collect();
    timers.sort_by_key(|timer| timer.1.start);
    timers
}

fn names(trace: &Trace) -> Vec<&str> {
    timers(trace).into_iter().map(|timer| timer.0).collect()
}

#[test]
fn each_entry_of_a_span_is_a_timer_with_the_spans_own_line() {
    let mut line = 0;
    let trace = record(
        |layer| layer,
        || {
            let span;
            (span, line) = (info_span!("physics", bodies = 3), line!());
            span.in_scope(|| info_span!("solver").in_scope(|| ()));
            span.in_scope(|| ());
            drop(info_span!("never entered"));
        },
    );
    assert_eq!(names(&trace), ["physics", "solver", "physics"]);
    let site = all!(trace, Site).into_iter().find(|s| s.name == "physics");
    assert_eq!(site.map(|s| (s.file, s.line)), Some((file!().into(), line)));
}

#[test]
fn spans_may_be_left_in_any_order_and_entered_on_several_threads() {
    let trace = record(
        |layer| layer,
        || {
            let (first, second) = (info_span!("first"), info_span!("second"));
            let (in_first, in_second) = (first.enter(), second.enter());
            std::thread::scope(|s| drop(s.spawn(|| first.in_scope(|| ()))));
            drop(in_first);
            drop(in_second);
        },
    );
    let mut timers = timers(&trace);
    timers.sort_by_key(|timer| timer.1.end.unwrap());
    let [("first", away), ("first", first), ("second", second)] = timers[..] else {
        panic!("{timers:?}");
    };
    assert!(away.thread != first.thread && first.thread == second.thread);
}

#[test]
fn a_name_field_names_the_timer_however_it_is_given() {
    #[derive(Debug)]
    struct Update;
    let long = "é".repeat(200);
    let trace = record(
        |layer| layer,
        || {
            for name in ["steer", "draw", "", &long] {
                info_span!("system", name).in_scope(|| ());
            }
            info_span!("system", name = %"displayed").in_scope(|| ());
            info_span!("system", name = ?"quoted").in_scope(|| ());
            info_span!("schedule", name = ?Update).in_scope(|| ());
            let late = info_span!("system", name = field::Empty);
            late.record("name", "late").in_scope(|| ());
            // Another kind of span, about the same system.
            info_span!("commands", name = "steer").in_scope(|| ());
        },
    );
    let given = ["steer", "draw", "system", &long[..256]];
    let formatted = ["displayed", "quoted", "Update", "late", "steer (commands)"];
    assert_eq!(names(&trace), [&given[..], &formatted].concat());
}

#[test]
fn endless_names_fall_back_to_the_spans_own() {
    let trace = record(
        |layer| layer,
        || (0..5000).for_each(|n| info_span!("load", name = n).in_scope(|| ())),
    );
    let names = names(&trace);
    assert_eq!((names[0], names[4095]), ("0", "4095"));
    assert_eq!(names[4096..], ["load"; 904]);
}

#[test]
fn the_engine_sets_the_levels() {
    let engine = || {
        info_span!("coarse").in_scope(|| debug_span!("fine").in_scope(|| tracing::debug!("line")));
    };
    let seen = |trace: Trace| (names(&trace).join(" "), all!(trace, Log).len());
    assert_eq!(seen(record(|layer| layer, engine)), ("coarse".into(), 1));
    let finer = |layer: TracingLayer| layer.span_level(tracing::Level::DEBUG);
    assert_eq!(seen(record(finer, engine)), ("coarse fine".into(), 1));
    let off = LevelFilter::OFF;
    let none = |layer: TracingLayer| layer.span_level(off).event_level(LevelFilter::INFO);
    assert_eq!(seen(record(none, engine)), (String::new(), 0));
}

#[test]
fn chosen_spans_mark_the_frames_and_the_waits() {
    let trace = record(
        |layer| {
            layer
                .frame_span("Main")
                .wait_span("fence")
                .pacing_span("present")
        },
        || {
            for _ in 0..3 {
                let _frame = info_span!("schedule", name = "Main").entered();
                info_span!("schedule", name = "Main").in_scope(|| ());
                debug_span!("fence").in_scope(|| ());
                info_span!("present").in_scope(|| ());
            }
        },
    );
    assert_eq!(trace.frame_numbers(), [0, 1, 2]);
    assert!(all!(trace, Frame).iter().all(|frame| frame.end.is_some()));
    let nested = timers(&trace).into_iter();
    let nested: Vec<_> = nested.map(|(n, t)| (n, t.frame.unwrap().0)).collect();
    assert_eq!(nested, [("Main", 0), ("Main", 1), ("Main", 2)]);
    let is_fence =
        |span: &&Span| matches!(span.kind, SpanKind::External(site) if trace.name(site) == "fence");
    assert_eq!(all!(trace, Span).iter().filter(is_fence).count(), 3);
    let is_present = |span: &&Span| matches!(span.kind, SpanKind::Pacing(_));
    assert_eq!(all!(trace, Span).iter().filter(is_present).count(), 3);
}

/// One of the engine's own layers. It counts its events.
#[derive(Clone, Default)]
struct Existing(Arc<AtomicUsize>);

impl<S: Subscriber> Layer<S> for Existing {
    fn on_event(&self, _: &tracing::Event<'_>, _: Context<'_, S>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// The level that `subscriber` gives the process.
fn level<S: Subscriber + Send + Sync>(subscriber: S) -> LevelFilter {
    let registered = Dispatch::new(subscriber);
    let subscriber = registered.downcast_ref::<S>().unwrap();
    subscriber.max_level_hint().unwrap_or(LevelFilter::TRACE)
}

#[test]
fn the_layer_raises_the_process_level_only_to_its_own_and_never_lowers_it() {
    use LevelFilter as L;
    let jobs = scheduler(0);
    let ours = || TracingLayer::new(jobs.recorder());
    let plain = Existing::default;
    macro_rules! level {
        ($($layer:expr),+) => { level(registry()$(.with($layer))+) };
    }
    for (theirs, both) in [(L::WARN, L::INFO), (L::INFO, L::INFO), (L::DEBUG, L::DEBUG)] {
        assert_eq!(level!(plain().with_filter(theirs), ours()), both);
        assert_eq!(level!(ours(), plain().with_filter(theirs)), both);
        assert_eq!(level!(theirs, plain(), ours()), theirs);
        assert_eq!(level!(ours(), theirs, plain()), theirs);
        assert_eq!(
            level!(plain(), plain().with_filter(theirs), ours()),
            L::TRACE
        );
    }
    let shared = registry().with(plain().with_filter(L::INFO)).with(ours());
    assert_eq!(level(Arc::new(shared)), L::INFO);
    let finer = ours().span_level(L::DEBUG);
    assert_eq!(level!(plain().with_filter(L::INFO), finer), L::DEBUG);
    assert_eq!(level!(plain(), ours()), L::TRACE);
    assert_eq!(level!(ours(), plain()), L::TRACE);
}

#[test]
fn a_quieter_layer_beside_it_holds_nothing_back_and_gets_nothing_more() {
    let (jobs, existing) = (scheduler(0), Existing::default());
    let subscriber = registry()
        .with(existing.clone().with_filter(LevelFilter::WARN))
        .with(TracingLayer::new(jobs.recorder()));
    with_default(subscriber, || {
        info_span!("physics").in_scope(|| tracing::info!("settled"));
        tracing::warn!("tunnelled");
    });
    let trace = Trace::of(&jobs);
    assert_eq!(
        (names(&trace), all!(trace, Log).len()),
        (vec!["physics"], 2)
    );
    assert_eq!(existing.0.load(Ordering::Relaxed), 1);
}
