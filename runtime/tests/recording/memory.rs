//! Recording allocates nothing once warm (R1).

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use framewise::{Level, Name, Unit};

use crate::support::*;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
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
