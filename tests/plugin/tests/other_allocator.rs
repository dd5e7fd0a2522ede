//! A host whose allocator is not the plugin's.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};

use framewise::{Scheduler, Spawner};
use support::Plugin;

/// Keeps a header before each block, as an engine's tracking allocator does.
struct WithHeader;

#[global_allocator]
static ALLOCATOR: WithHeader = WithHeader;

fn with_header(layout: Layout) -> (Layout, usize) {
    Layout::new::<[u64; 8]>().extend(layout).unwrap()
}

// SAFETY: a block lies at a fixed, aligned offset inside a larger one from the system.
unsafe impl GlobalAlloc for WithHeader {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (whole, offset) = with_header(layout);
        // SAFETY: the size is not zero.
        let block = unsafe { System.alloc(whole) };
        block.wrapping_add(if block.is_null() { 0 } else { offset })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (whole, offset) = with_header(layout);
        // SAFETY: this undoes `alloc`.
        unsafe { System.dealloc(block.sub(offset), whole) }
    }
}

/// Other systems' allocators need not give out the last block freed, which the check relies on.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore)]
fn a_plugin_with_another_allocator_is_refused() {
    let jobs = Scheduler::builder()
        .workers(0)
        .profilers(false)
        .build()
        .unwrap();
    let plugin = Plugin::load();
    assert!(
        plugin
            .refusal(&jobs)
            .unwrap()
            .contains("same global allocator")
    );
    assert!(plugin.get::<fn(&Spawner) -> bool>("scheduling_panics")(
        &jobs
    ));
}
