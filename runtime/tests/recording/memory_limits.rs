//! Rings take memory only as they fill, and the recorder survives a lack of it.

use framewise::{Level, RecorderReport};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::*;

const MIB: u64 = 1 << 20;

fn mapped_and_resident() -> [u64; 2] {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    let mut pages = pages.split(' ').map(|count| count.parse::<u64>().unwrap());
    [(); 2].map(|()| 4096 * pages.next().unwrap())
}

fn with_room<R>(bytes: u64, f: impl FnOnce() -> R) -> R {
    let before = getrlimit(Resource::As);
    let current = Some(mapped_and_resident()[0] + bytes);
    setrlimit(Resource::As, Rlimit { current, ..before }).unwrap();
    let result = f();
    setrlimit(Resource::As, before).unwrap();
    result
}

#[test]
fn unused_rings_take_no_memory_even_where_others_have_been_freed() {
    if !is_alone() {
        return;
    }
    for _ in 0..4 {
        let before = mapped_and_resident()[1];
        let jobs = scheduler(0);
        run_frame(&jobs, 0, 10);
        // The rings of one thread and the frames come to 33 MiB.
        assert!(mapped_and_resident()[1] < before + 16 * MIB);
    }
}

#[test]
fn no_memory_for_the_frames_is_an_error() {
    if !is_alone() {
        return;
    }
    let error = with_room(8 * MIB, || builder(0).build())
        .unwrap_err()
        .to_string();
    assert!(error.contains("no memory for 144000 frames"), "{error}");
}

#[test]
fn a_thread_with_no_memory_for_its_rings_runs_jobs_and_is_reported_once() {
    if !is_alone() {
        return;
    }
    for (room, kept) in [(16 * MIB, 128), (3 * MIB, 0)] {
        let (jobs, reports) = with_reports(builder(0));
        let work = || {
            run_frame(&jobs, 0, 200);
            jobs.recorder().log(Level::Info, "still here");
        };
        for _ in 0..2 {
            std::thread::scope(|threads| threads.spawn(|| with_room(room, work)).join().unwrap());
        }
        let reports: Vec<_> = reports.try_iter().collect();
        assert!(
            matches!(reports[..], [RecorderReport::NoMemory { ring_events, .. }] if ring_events == kept),
            "{reports:?}"
        );
        let trace = Trace::of(&jobs);
        assert_eq!(
            (trace.items("work").len(), trace.frame_numbers().len()),
            (kept, 2)
        );
        assert_eq!(all!(trace, Log).len(), kept.min(2));
    }
}
