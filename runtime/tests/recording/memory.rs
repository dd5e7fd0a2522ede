//! Recording allocates nothing once warm (R1), and survives a lack of memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use framewise::{Level, Name, RecorderReport, Unit};

use crate::support::*;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    /// This thread cannot have more zeroed memory than this at once, which is what rings ask for.
    static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system's allocator unchanged, or fails.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        if layout.size() > LARGEST.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn memory_is_the_same_after_a_hundred_frames_and_after_a_hundred_thousand() {
    let jobs = scheduler(0);
    let recorder = jobs.recorder();
    let names = ["forest", "harbour"].map(String::from);
    let frame = |number: usize| {
        let frame = jobs.begin_frame();
        frame.set_phase("playing");
        let _entered = frame.enter();
        let _timer = recorder.timer("update");
        let name = Name::intern(&names[number % 2]);
        jobs.complete(jobs.job(name).spawn(|| ())).unwrap();
        recorder.counter("draws", Unit::Count).add(1.0);
        recorder.log(Level::Info, format_args!("frame {number}"));
    };
    (0..100).for_each(frame);
    let warm = ALLOCATIONS.get();
    assert!(warm > 0);
    (100..100_000).for_each(frame);
    assert_eq!(ALLOCATIONS.get(), warm);
}

#[test]
fn no_memory_for_the_frames_is_an_error() {
    LARGEST.set(1 << 20);
    let error = builder(0).build().unwrap_err().to_string();
    assert!(error.contains("no memory for 144000 frames"), "{error}");
}

#[test]
fn a_thread_with_no_memory_for_its_rings_runs_jobs_and_is_reported_once() {
    for (largest, kept) in [(1 << 20, 128), (4000, 0)] {
        let (jobs, reports) = with_reports(builder(0));
        for _ in 0..2 {
            let work = || {
                LARGEST.set(largest);
                run_frame(&jobs, 0, 200);
                jobs.recorder().log(Level::Info, "still here");
            };
            std::thread::scope(|threads| threads.spawn(work).join().unwrap());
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
