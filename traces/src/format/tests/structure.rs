//! The events that a replay needs keep their tags and layouts.

use std::num::NonZeroU64;

use super::*;

#[test]
fn edges_ranges_and_forks_read_back_and_keep_their_bytes() {
    let id = |number| NonZeroU64::new(number).unwrap();
    let (thread, time, job) = (ThreadId(1), 2, JobId(id(3)));
    let events = [
        Event::Scheduled(Scheduled {
            thread,
            time,
            job,
            scope: Some(ScopeId(id(4))),
            may_block: true,
            in_graph: false,
            after: [Some(JobId(id(5))), None, None, None],
        }),
        Event::Awaited(Awaited {
            thread,
            time,
            call: WaitCall::Scope,
            target: Awaitable::Scope(ScopeId(id(4))),
        }),
        Event::Batch(Batch {
            thread,
            start: time,
            job,
            first: 4,
            count: 5,
            cut: BatchCut::Tapered(6),
        }),
        Event::Fork(Fork {
            thread,
            offered: 2,
            rejoined: 3,
            end: 4,
            stolen: Some(job),
            joins_by_offer: None,
            joins_by_rejoin: 5,
            joins_by_end: 6,
        }),
        Event::LibraryTask(LibraryTask {
            thread,
            time,
            job,
            half: true,
            joins: 4,
            splits_further: false,
        }),
    ];
    let file = write_trace(Vec::new(), &Header::default(), &events).unwrap();
    assert_eq!(read(file.as_slice()).unwrap().events, events);

    let encoded: [&[u8]; _] = [
        &[25, 1, 2, 3, 1, 4, 1, 0, 1, 5, 0, 0, 0],
        &[26, 1, 2, 3, 1, 4],
        &[27, 1, 2, 3, 4, 5, 1, 6],
        &[28, 1, 2, 3, 4, 1, 3, 0, 5, 6],
        &[29, 1, 2, 3, 1, 4, 0],
    ];
    assert_eq!(
        events.map(|event| postcard::to_allocvec(&event).unwrap()),
        encoded
    );
}
