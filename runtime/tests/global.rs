//! The free functions outside a job. It is one test in a binary of its own, since a global scheduler
//! would change what they do in every other.

#![cfg(not(loom))]

use std::sync::Barrier;
use std::time::Duration;

use framewise::{BuildError, Scheduler, Spawner};
use framewise_trace::format::{Event, SpanKind};

/// What a library with no `Spawner` does.
fn library() {
    let _timer = framewise::timer("library");
    framewise::for_each("library loop", 0..4, |_| ());
}

/// The library's timers and loops in the trace.
fn recorded(jobs: &Spawner) -> [usize; 2] {
    let events = jobs.recorder().snapshot(Duration::MAX);
    let is_named = |id, name| {
        let mut events = events.iter();
        events.any(
            |e| matches!(e, Event::Site(s) if (s.id, &*s.name, &*s.file) == (id, name, file!())),
        )
    };
    let (mut timers, mut loops) = (0, Vec::new());
    for event in &events {
        match event {
            Event::Span(span) => {
                timers += usize::from(
                    matches!(span.kind, SpanKind::Timer(id) if is_named(id, "library")),
                );
            }
            Event::Item(item) if is_named(item.site, "library loop") => loops.push(item.job),
            _ => {}
        }
    }
    [timers, loops.len().min(1)]
}

#[test]
fn only_a_scheduler_that_opts_in_is_found_outside_its_jobs() {
    let private = Scheduler::builder().workers(1).build().unwrap();
    library();
    assert!(framewise::current().is_none());
    assert_eq!(recorded(&private), [0, 0]);

    let build_global = || Scheduler::builder().workers(1).global(true).build();
    let global = build_global().unwrap();
    let refused = build_global();
    assert!(matches!(
        refused,
        Err(BuildError::Setting { name: "global", .. })
    ));
    std::thread::spawn(library).join().unwrap();
    assert_eq!((recorded(&global), recorded(&private)), ([1, 1], [0, 0]));
    // This ends only if the halves run side by side.
    let both = Barrier::new(2);
    framewise::join(|| both.wait(), || both.wait());

    private.complete(private.job("job").spawn(library)).unwrap();
    assert_eq!((recorded(&global), recorded(&private)), ([1, 1], [1, 1]));

    let survivor = global.spawner();
    drop(global);
    library();
    assert!(framewise::current().is_none());
    assert_eq!(recorded(&survivor), [1, 1]);
    drop(build_global().unwrap());
}
