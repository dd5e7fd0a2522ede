//! A steal may run another library's destructors. It is a binary of its own, since any thread in
//! the process that steals could run them.
#![cfg(not(loom))]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use framewise::Scheduler;
use framewise_trace::format::{EPOCH_DESTRUCTORS, Event};

static DROPPED: AtomicBool = AtomicBool::new(false);

/// The time that the calling thread has had on a core, where that is known.
fn computed() -> Option<Duration> {
    let text = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(Duration::from_nanos(text.split(' ').next()?.parse().ok()?))
}

#[test]
fn a_destructor_that_a_steal_runs_is_an_item_of_its_own() {
    const SLOW: Duration = Duration::from_millis(20);
    let jobs = Scheduler::builder().workers(1).build().unwrap();
    let guard = crossbeam_epoch::pin();
    guard.defer(|| {
        let (start, before) = (Instant::now(), computed());
        let so_far = || {
            before
                .zip(computed())
                .map_or(start.elapsed(), |(before, now)| now - before)
        };
        while so_far() < 2 * SLOW {}
        DROPPED.store(true, SeqCst);
    });
    guard.flush();
    drop(guard);

    // This thread keeps its seat and does not help, so the worker must steal each half.
    for _ in 0..1000 {
        let (sender, stolen) = mpsc::channel();
        jobs.join(
            move || stolen.recv().unwrap(),
            move || sender.send(()).unwrap(),
        );
        if DROPPED.load(SeqCst) {
            break;
        }
    }
    assert!(
        DROPPED.load(SeqCst),
        "a steal no longer collects, so this can go"
    );

    let events = jobs.recorder().snapshot(Duration::MAX);
    let is_ours = |id| {
        events.iter().any(|event| matches!(event, Event::Site(site) if site.id == id && site.name == EPOCH_DESTRUCTORS))
    };
    let is_it = |event: &Event| matches!(event, Event::Item(item) if is_ours(item.site) && item.end.unwrap() - item.start >= SLOW.as_nanos() as u64);
    assert_eq!(events.iter().filter(|event| is_it(event)).count(), 1);
}
