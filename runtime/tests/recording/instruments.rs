//! Timers, counters, log lines and names.

use std::fmt;

use framewise::{Level, Name, Unit};
use framewise_trace::format::{SpanKind, ThreadRole};

use crate::support::*;

#[test]
fn timers_may_overlap_in_any_way_and_any_number() {
    let jobs = scheduler(0);
    let recorder = jobs.recorder();
    let (first, second) = (recorder.timer("first"), recorder.external_wait("second"));
    let many: Vec<_> = (0..100).map(|_| recorder.timer("many")).collect();
    drop((first, many, second));

    let trace = Trace::of(&jobs);
    let spans = all!(trace, Span);
    assert_eq!(spans.len(), 102);
    assert!(spans.iter().all(|span| span.end.is_some()));
    let [first, second] = [spans[0], spans[1]];
    assert!(matches!(first.kind, SpanKind::Timer(site) if trace.name(site) == "first"));
    assert!(matches!(second.kind, SpanKind::External(site) if trace.name(site) == "second"));
    assert!(Some(second.start) <= first.end && first.end <= second.end);
}

#[test]
fn a_thread_of_the_engine_can_count_and_log() {
    let jobs = scheduler(0);
    let _frame = jobs.begin_frame();
    let recorder = jobs.recorder().clone();
    let counter = recorder.counter("audio buffer", Unit::Bytes);
    let audio = std::thread::Builder::new()
        .name("audio".into())
        .spawn(move || {
            counter.set(4096.0);
            counter.add(-0.5);
            recorder.log(Level::Warn, "underrun");
        });
    audio.unwrap().join().unwrap();

    let trace = Trace::of(&jobs);
    let counters = all!(trace, Counter);
    let facts = counters
        .iter()
        .map(|c| (trace.name(c.site), c.unit, c.adds, c.value));
    assert!(facts.eq([
        ("audio buffer", Unit::Bytes, false, 4096.0),
        ("audio buffer", Unit::Bytes, true, -0.5)
    ]));
    let log = &all!(trace, Log)[0];
    assert_eq!(
        (log.level, log.job, log.frame.is_some()),
        (Level::Warn, None, true)
    );
    let thread = all!(trace, Thread)
        .into_iter()
        .find(|t| t.id == log.thread)
        .unwrap();
    assert_eq!(
        (thread.name.as_str(), thread.role),
        ("audio", ThreadRole::Outside)
    );
}

#[test]
fn a_log_line_names_the_innermost_job() {
    let jobs = scheduler(0);
    let spawner = jobs.spawner();
    let outer = jobs.job("outer").spawn(move || {
        let recorder = spawner.recorder().clone();
        let inner = spawner
            .job("inner")
            .spawn(move || recorder.log(Level::Info, "inner"));
        spawner.complete(inner).unwrap();
        spawner.recorder().log(Level::Info, "outer");
    });
    jobs.complete(outer).unwrap();

    let trace = Trace::of(&jobs);
    let logs = all!(trace, Log);
    assert_eq!(logs.len(), 2);
    for log in logs {
        let item = trace.item(&log.message);
        assert_eq!(log.job, Some((item.job, item.site)));
    }
}

#[test]
fn text_stays_as_it_is_and_a_long_line_is_cut_between_characters() {
    let jobs = scheduler(0);
    let exact = "x".repeat(2048);
    let lines = ["", "tab\t\"quote\"\nnul\0 é", &exact, &"é".repeat(5000)];
    for line in lines {
        jobs.recorder().log(Level::Info, line);
    }
    let logs = all!(Trace::of(&jobs), Log);
    let messages: Vec<_> = logs.iter().map(|log| log.message.as_str()).collect();
    assert_eq!(messages[..3], lines[..3]);
    assert_eq!(messages[3], "é".repeat(1022) + "…");
}

#[test]
fn a_message_may_log_while_it_is_formatted() {
    let jobs = scheduler(0);
    let chatty = fmt::from_fn(|f| {
        jobs.recorder().log(Level::Debug, "inner");
        f.write_str("outer")
    });
    jobs.recorder().log(Level::Info, chatty);
    let logs = all!(Trace::of(&jobs), Log);
    assert!(logs.iter().map(|log| &log.message).eq(["inner", "outer"]));
}

#[test]
fn two_recorders_on_one_thread_keep_apart() {
    let schedulers = [scheduler(0), scheduler(0)];
    for (jobs, line) in schedulers.iter().zip(["one", "two"]) {
        jobs.recorder().log(Level::Info, line);
    }
    for (jobs, line) in schedulers.iter().zip(["one", "two"]) {
        let logs = all!(Trace::of(jobs), Log);
        assert!(logs.iter().map(|log| &log.message).eq([line]));
    }
}

#[test]
fn short_lived_threads_reuse_rings_and_lose_nothing() {
    let jobs = scheduler(0);
    for number in 0..200 {
        let recorder = jobs.recorder().clone();
        let thread = std::thread::Builder::new().name(format!("loader {number}"));
        let log = move || recorder.log(Level::Info, format_args!("loader {number}"));
        thread.spawn(log).unwrap().join().unwrap();
    }
    let trace = Trace::of(&jobs);
    let (threads, logs) = (all!(trace, Thread), all!(trace, Log));
    assert_eq!((threads.len(), logs.len()), (16, 200));
    for log in logs {
        let name = &threads.iter().find(|t| t.id == log.thread).unwrap().name;
        assert!(*name == log.message || name == "(short-lived threads)");
    }
}

#[test]
fn names_are_interned_up_to_the_limit() {
    if !is_alone() {
        return;
    }
    assert_eq!(Name::intern(&"é".repeat(200)).as_str(), "é".repeat(128));
    for number in 1..Name::LIMIT {
        let text = number.to_string();
        assert_eq!(Name::intern(&text).as_str(), text);
    }
    assert_eq!(Name::intern("one more"), Name::TOO_MANY);
    assert!(std::ptr::eq(
        Name::intern("7").as_str(),
        Name::intern("7").as_str()
    ));

    // Names that the engine leaks itself meet the limit on sites.
    let jobs = builder(0).ring_events(4).build().unwrap();
    for number in 0..70_000 {
        let name: &'static str = number.to_string().leak();
        jobs.recorder().counter(name, Unit::Count).set(1.0);
    }
    let trace = Trace::of(&jobs);
    assert_eq!(
        trace.name(all!(trace, Counter)[0].site),
        Name::TOO_MANY.as_str()
    );
}

#[test]
fn a_line_from_a_thread_local_destructor_is_kept_whichever_is_destroyed_first() {
    struct Farewell(framewise::Recorder);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.log(Level::Info, "goodbye");
        }
    }
    thread_local! {
        static EARLY: std::cell::OnceCell<Farewell> = const { std::cell::OnceCell::new() };
        static LATE: std::cell::OnceCell<Farewell> = const { std::cell::OnceCell::new() };
    }
    let jobs = scheduler(0);
    let recorder = jobs.recorder().clone();
    let run = move || {
        EARLY.with(|cell| _ = cell.set(Farewell(recorder.clone())));
        recorder.log(Level::Info, "hello");
        LATE.with(|cell| _ = cell.set(Farewell(recorder.clone())));
    };
    std::thread::spawn(run).join().unwrap();
    let lines = all!(Trace::of(&jobs), Log).into_iter();
    assert!(
        lines
            .map(|log| log.message)
            .eq(["hello", "goodbye", "goodbye"])
    );
}
