//! Stacks are sampled in a long frame, saved, and resolved to the lines of this file.
#![cfg(all(target_arch = "x86_64", any(target_os = "linux", windows)))]

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use framewise::Scheduler;
use framewise_trace::analysis::{Call, Trace};
use framewise_trace::format::{Event, Header, Reader};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn scheduler(budget: Duration) -> Scheduler {
    let builder = Scheduler::builder()
        .workers(1)
        .profilers(false)
        .stacks(true);
    let builder = builder.on_recorder_report(|report| panic!("{report}"));
    builder.frame_budget(budget).build().unwrap()
}

fn events(jobs: &Scheduler) -> Vec<Event> {
    let mut file = Vec::new();
    jobs.recorder().write_to(&mut file).unwrap();
    Reader::new(file.as_slice()).unwrap().collect()
}

fn trace(events: Vec<Event>) -> Trace {
    Trace::from_events(Header::default(), events)
}

/// The worker's stacks that run through this line of this file.
fn stacks_through(trace: &Trace, line: u32) -> Vec<Vec<Call>> {
    let lane = trace.lanes().last().unwrap();
    let stacks = trace.stacks(lane.thread(), 0..u64::MAX);
    let calls = stacks.map(|stack| trace.calls(stack).cloned().collect::<Vec<_>>());
    let is_here = |call: &Call| call.line == Some(line) && call.own;
    calls.filter(|calls| calls.iter().any(is_here)).collect()
}

/// Runs `job` on the worker in one long frame, until it has been sampled at the line that it stores.
fn sample(job: impl FnOnce(&AtomicU32) + Send, release: impl FnOnce()) -> (Vec<Event>, u32) {
    let jobs = scheduler(Duration::from_millis(3));
    let (line, start) = (AtomicU32::new(0), Instant::now());
    let frame = jobs.begin_frame();
    jobs.scope(|s| {
        s.job("fault").spawn(|| job(&line));
        while stacks_through(&trace(events(&jobs)), line.load(SeqCst)).len() < 3
            && start.elapsed() < PATIENCE
        {
            thread::sleep(Duration::from_millis(20));
        }
        release();
    });
    drop(frame);
    (events(&jobs), line.into_inner())
}

#[inline(always)]
fn inlined_spin(stop: &AtomicBool) {
    while !black_box(stop).load(SeqCst) {}
}

fn sample_a_spin() -> (Vec<Event>, u32) {
    let stop = AtomicBool::new(false);
    let spin = |line: &AtomicU32| (line.store(line!(), SeqCst), inlined_spin(&stop)).1;
    sample(spin, || stop.store(true, SeqCst))
}

#[test]
fn a_running_job_is_found_at_its_line_with_what_was_inlined() {
    let (events, line) = sample_a_spin();
    let stacks = stacks_through(&trace(events), line);
    let named = |call: &Call, name| call.function.as_ref().unwrap().contains(name);
    let spinning = |calls: &&Vec<Call>| {
        let mut own = calls.iter().filter(|call| call.own);
        own.next().is_some_and(|call| named(call, "inlined_spin"))
            && own.next().unwrap().line == Some(line)
    };
    let calls = stacks.iter().find(spinning).expect("a stack in the spin");
    for call in calls.iter().filter(|call| call.own) {
        assert!(call.file.as_ref().unwrap().ends_with("stacks.rs"), "{call}");
    }
    let is_scheduler = |call: &Call| {
        call.function
            .as_ref()
            .is_some_and(|name| name.starts_with("framewise::"))
    };
    assert!(calls.iter().any(is_scheduler), "{calls:#?}");
}

#[test]
fn a_job_that_sleeps_on_a_lock_or_a_channel_is_found_at_its_line() {
    let lock = Mutex::new(());
    let held = lock.lock();
    let wait = |line: &AtomicU32| drop((line.store(line!(), SeqCst), lock.lock()));
    let on_lock = sample(wait, || drop(held));

    let (sender, receiver) = mpsc::channel::<()>();
    let wait = move |line: &AtomicU32| _ = (line.store(line!(), SeqCst), receiver.recv());
    let on_channel = sample(wait, || drop(sender));

    for (events, line) in [on_lock, on_channel] {
        assert!(stacks_through(&trace(events), line).len() >= 3);
    }
}

/// A read with a time limit fails on any signal, whatever `SA_RESTART` says.
#[cfg(unix)]
#[test]
fn a_sleeping_read_is_sampled_and_not_interrupted() {
    use std::io::{Read, Write};

    let (mut near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
    near.set_read_timeout(Some(2 * PATIENCE)).unwrap();
    let mut interruptions = 0;
    let read = |line: &AtomicU32| {
        while (line.store(line!(), SeqCst), near.read(&mut [0]))
            .1
            .is_err()
        {
            interruptions += 1;
        }
    };
    let (events, line) = sample(read, || far.write_all(&[1]).unwrap());
    assert!(stacks_through(&trace(events), line).len() >= 3);
    // A signal that was already on its way may catch it as it falls asleep.
    assert!(interruptions <= 1, "{interruptions}");
}

#[test]
fn frames_within_their_time_are_not_sampled() {
    let jobs = scheduler(100 * PATIENCE);
    for _ in 0..20 {
        let _frame = jobs.begin_frame();
        thread::sleep(Duration::from_millis(2));
    }
    assert!(
        !events(&jobs)
            .iter()
            .any(|event| matches!(event, Event::Stack(_)))
    );
}

#[test]
fn symbols_come_only_from_the_recorded_build() {
    let (events, line) = sample_a_spin();
    let changed = |change: &dyn Fn(&mut framewise_trace::format::Module)| {
        let mut events = events.clone();
        for event in &mut events {
            if let Event::Module(module) = event {
                change(module);
            }
        }
        trace(events)
    };
    let executable = env::current_exe().unwrap();

    let mut moved = changed(&|module| module.path = "shipped/game".into());
    assert!(stacks_through(&moved, line).is_empty());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes"), "no symbols").unwrap();
    assert!(moved.use_symbols(folder.path()).is_err());
    assert!(moved.use_symbols(folder.path().join("notes")).is_err());
    fs::copy(&executable, folder.path().join("kept")).unwrap();
    moved.use_symbols(folder.path()).unwrap();
    assert!(stacks_through(&moved, line).len() >= 3);

    let mut rebuilt = changed(&|module| module.build_id.push(1));
    assert!(stacks_through(&rebuilt, line).is_empty());
    let error = rebuilt.use_symbols(&executable).unwrap_err();
    assert!(error.to_string().contains("another build"), "{error}");
}
