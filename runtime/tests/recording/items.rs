//! What is known of each item, and of what is still running (R2, R4, R6).

use std::sync::mpsc;
use std::time::{Duration, UNIX_EPOCH};

use framewise::Priority;
use framewise_trace::format::{self, Failure, MarkKind, Release, Source, SpanKind, ThreadRole};

use crate::support::*;

#[test]
fn an_item_has_its_name_place_tag_priority_and_releaser() {
    let jobs = scheduler(0);
    let frame = jobs.begin_frame();
    let (line, first) = (line!(), jobs.job("first").tag(7).spawn(|| ()));
    let second = jobs.job("second").priority(Priority::Low).after(first);
    jobs.complete(second.spawn(|| ())).unwrap();
    drop(frame);

    let trace = Trace::of(&jobs);
    let (first, second) = (trace.item("first"), trace.item("second"));
    assert_eq!((first.tag, second.tag), (Some(7), None));
    assert_eq!(second.priority, format::Priority::Low);
    assert_eq!(first.released_by, Release::Thread(first.thread));
    assert_eq!(second.released_by, Release::Dependency(first.job));
    assert!(second.ready >= first.start && second.start >= first.end.unwrap());
    let frame = Some(all!(trace, Frame)[0].index);
    assert_eq!(
        (first.frame, first.ran_in, first.seat),
        (frame, frame, Some(0))
    );
    let sites = all!(trace, Site);
    let site = sites.iter().find(|site| site.id == first.site).unwrap();
    assert_eq!((site.file.as_str(), site.line), (file!(), line));
}

#[test]
fn the_fairness_share_and_the_debt_are_recorded() {
    let jobs = scheduler(0);
    let background = jobs.job("bake").priority(Priority::Background).spawn(|| ());
    let work: Vec<_> = (0..70).map(|_| jobs.job("work").spawn(|| ())).collect();
    jobs.complete(jobs.combine(&work)).unwrap();
    assert!(jobs.is_completed(background));

    let trace = Trace::of(&jobs);
    let bake = trace.item("bake");
    assert_eq!((bake.share, bake.debt), (true, 64));
    let debts = trace.items("work").into_iter().map(|item| item.debt);
    assert!(debts.eq((0..64).chain(0..6)));
}

#[test]
fn a_steal_names_its_victim() {
    let jobs = scheduler(2);
    let spawner = jobs.spawner();
    let parent = jobs.job("parent").spawn(move || {
        let (ran, has_run) = mpsc::channel();
        spawner.job("child").spawn(move || ran.send(()).unwrap());
        has_run.recv_timeout(PATIENCE).unwrap();
    });
    jobs.wait(parent).unwrap();

    let trace = Trace::of(&jobs);
    let (parent, child) = (trace.item("parent"), trace.item("child"));
    assert_eq!(child.source, Source::Stolen(parent.seat.unwrap()));
    assert_eq!(child.released_by, Release::Parent(parent.job));
    let threads = all!(trace, Thread);
    let thread = threads.iter().find(|t| t.id == child.thread).unwrap();
    assert_eq!(thread.role, ThreadRole::Worker);
}

#[test]
fn a_panic_and_the_jobs_it_skips_are_recorded() {
    let jobs = scheduler(0);
    let broken = jobs.job("broken").spawn(|| panic!("on purpose"));
    let skipped = jobs.job("skipped").after(broken).spawn(|| ());
    jobs.complete(skipped).unwrap_err();

    let trace = Trace::of(&jobs);
    assert!(trace.item("broken").panicked);
    let failure = |mark: &format::Mark| match mark.kind {
        MarkKind::Failed(_, site, failure) => Some((trace.name(site), failure)),
        _ => None,
    };
    let failures: Vec<_> = all!(trace, Mark).iter().filter_map(failure).collect();
    assert!(failures.contains(&("broken", Failure::Panicked)));
    assert!(failures.contains(&("skipped", Failure::DependencyFailed)));
}

#[test]
fn what_is_running_is_open_and_what_is_waiting_is_pending() {
    let jobs = scheduler(1);
    let (started, has_started) = mpsc::channel();
    let (release, gate) = mpsc::channel::<()>();
    let _frame = jobs.begin_frame();
    let _timer = jobs.recorder().external_wait("vsync");
    let stuck = jobs.job("stuck").spawn(move || {
        started.send(()).unwrap();
        gate.recv_timeout(PATIENCE).unwrap_err();
    });
    jobs.job("next").after(stuck).spawn(|| ());
    has_started.recv_timeout(PATIENCE).unwrap();
    let trace = Trace::of(&jobs);
    drop(release);

    let stuck = trace.item("stuck");
    assert_eq!((stuck.end, all!(trace, Frame)[0].end), (None, None));
    let is_open_wait =
        |s: &format::Span| matches!(s.kind, SpanKind::External(_)) && s.end.is_none();
    assert!(all!(trace, Span).iter().any(is_open_wait));
    let pending = all!(trace, Pending);
    assert_eq!(pending.len(), 1);
    assert_eq!(trace.name(pending[0].site), "next");
    assert_eq!(pending[0].waits_for, [stuck.job]);
}

#[test]
fn a_trace_carries_the_time_the_machine_the_settings_and_the_keys() {
    let unix_ns = || UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let before = unix_ns();
    let jobs = builder(2).ring_events(100).build().unwrap();
    jobs.recorder().set_key("map", "menu");
    jobs.recorder().set_key("build", 1234);
    jobs.recorder().set_key("map", "hårbour");

    let trace = Trace::of(&jobs);
    let header = &trace.header;
    assert!((before..=unix_ns()).contains(&header.started_unix_ns));
    assert_eq!(header.hardware.os, std::env::consts::OS);
    assert!(header.hardware.cores >= 1);
    assert_eq!(
        (header.settings.workers, header.settings.ring_events),
        (2, 100)
    );
    let keys = all!(trace, Key);
    let keys: Vec<_> = keys
        .iter()
        .map(|k| format!("{}={}", k.key, k.value))
        .collect();
    assert_eq!(keys, ["map=hårbour", "build=1234"]);
}

#[test]
#[cfg(any(target_os = "linux", all(windows, target_arch = "x86_64")))]
fn usage_samples_bracket_a_long_item_and_tell_that_it_slept() {
    const SLEEP: Duration = Duration::from_millis(50);
    let jobs = scheduler(0);
    let job = jobs.job("sleep").spawn(|| std::thread::sleep(SLEEP));
    jobs.complete(job).unwrap();

    let trace = Trace::of(&jobs);
    let (item, samples) = (trace.item("sleep"), all!(trace, Usage));
    let before = samples.iter().rfind(|s| s.time <= item.start).unwrap();
    let after = samples.iter().find(|s| s.time > item.start).unwrap();
    assert!(item.start - before.time < 1_000_000);
    assert_eq!(Some(after.time), item.end);
    assert!(Duration::from_nanos(after.cpu - before.cpu) < SLEEP / 2);
    if cfg!(target_os = "linux") {
        assert!(after.switches.unwrap().voluntary > before.switches.unwrap().voluntary);
    }
}

/// Each step is timed, and only those too short to hold a preemption are counted.
#[test]
#[cfg(any(target_os = "linux", all(windows, target_arch = "x86_64")))]
fn usage_samples_hold_the_time_that_an_item_computed() {
    const WORK: Duration = Duration::from_millis(40);
    let jobs = scheduler(0);
    let job = jobs.job("compute").spawn(|| {
        let (mut worked, mut last) = (Duration::ZERO, std::time::Instant::now());
        while worked < WORK {
            let step = last.elapsed();
            last += step;
            worked += Some(step)
                .filter(|step| step.as_micros() < 50)
                .unwrap_or_default();
        }
    });
    jobs.complete(job).unwrap();

    let trace = Trace::of(&jobs);
    let (item, samples) = (trace.item("compute"), all!(trace, Usage));
    let before = samples.iter().rfind(|s| s.time <= item.start).unwrap();
    let after = samples.iter().find(|s| s.time > item.start).unwrap();
    assert!(Duration::from_nanos(after.cpu - before.cpu) > WORK * 3 / 4);
}

#[test]
fn short_items_are_not_each_sampled() {
    let jobs = scheduler(0);
    run_frame(&jobs, 0, 2000);
    let samples = all!(Trace::of(&jobs), Usage);
    let gap = |pair: &[format::Usage]| Duration::from_nanos(pair[1].time - pair[0].time);
    assert!(
        samples
            .windows(2)
            .all(|p| gap(p) > Duration::from_micros(300))
    );
}
