//! The events of mechanisms and stacks. Neighbouring fields differ, so that swapping two is caught.

use super::*;

#[test]
fn each_measure_reads_back_and_keeps_its_place_in_the_format() {
    let (thread, start, end) = (ThreadId(1), 2, 3);
    let events = [
        Event::Module(Module {
            id: ModuleId(1),
            path: "a".into(),
            build_id: vec![2],
        }),
        Event::LockWait(LockWait {
            thread,
            start,
            end,
            earlier: 4,
            site: SiteId(5),
            holder: Some(ThreadId(6)),
            holder_site: Some(SiteId(7)),
        }),
        Event::SlowElements(SlowElements {
            thread,
            start,
            end,
            first: 4,
            count: 5,
        }),
        Event::Stack(Stack {
            thread,
            start,
            end,
            asleep: true,
            calls: vec![CodeAddress {
                module: ModuleId(4),
                offset: 5,
            }],
        }),
        Event::KernelWork(KernelWork {
            thread,
            start,
            end,
            time: 4,
            queued: Some(5),
            minor_faults: 6,
            major_faults: 7,
            page_bytes: 8,
        }),
        Event::Transfers(Transfers {
            thread,
            start,
            end,
            read: 4,
            written: 5,
            from_disk: 6,
            calls: 7,
        }),
        Event::Memory(Memory {
            time: 3,
            resident: 4,
        }),
        Event::OtherThread(OtherThread {
            name: "a".into(),
            thread: Some(thread),
            start,
            end,
            cpu: 4,
        }),
    ];
    let file = write_trace(Vec::new(), &Header::default(), &events).unwrap();
    assert_eq!(read(file.as_slice()).unwrap().events, events);

    const FIRST: u8 = 16;
    let encoded: [&[u8]; _] = [
        &[FIRST + 6, 1, 1, b'a', 1, 2],
        &[FIRST + 4, 1, 2, 3, 4, 5, 1, 6, 1, 7],
        &[FIRST + 5, 1, 2, 3, 4, 5],
        &[FIRST + 7, 1, 2, 3, 1, 1, 4, 5],
        &[FIRST, 1, 2, 3, 4, 1, 5, 6, 7, 8],
        &[FIRST + 1, 1, 2, 3, 4, 5, 6, 7],
        &[FIRST + 2, 3, 4],
        &[FIRST + 3, 1, b'a', 1, 1, 2, 3, 4],
    ];
    assert_eq!(
        events.map(|event| postcard::to_allocvec(&event).unwrap()),
        encoded
    );
}
