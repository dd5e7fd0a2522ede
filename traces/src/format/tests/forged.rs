//! Files with good checksums that this writer would never make.

use super::super::chunk::{History, kind};
use super::*;

fn chunk(kind: u8, history: History, payload: &[u8]) -> Vec<u8> {
    let stored = lz4_flex::block::compress(payload);
    let head = Head {
        kind,
        stored_bytes: stored.len() as u32,
        inflated_bytes: payload.len() as u32,
        payload_crc: crc32fast::hash(&stored),
        history,
    };
    [&head.to_bytes()[..], &stored].concat()
}

fn record(bytes: &[u8]) -> Vec<u8> {
    postcard::to_allocvec(bytes).unwrap()
}

fn event_record(event: &Event) -> Vec<u8> {
    record(&postcard::to_allocvec(event).unwrap())
}

/// A whole file with no events, and `chunks` before its end.
fn file_with(chunks: &[u8]) -> Vec<u8> {
    let file = write_trace(Vec::new(), &Header::default(), &[]).unwrap();
    let (start, end) = file.split_at(super::chunks(&file)[1].1.start);
    [start, chunks, end].concat()
}

#[track_caller]
fn assert_past(limit: Limit, file: &[u8]) {
    let outcome = Reader::new(file).and_then(Reader::finish);
    assert!(
        matches!(outcome, Err(ReadError::PastLimit(past)) if past == limit),
        "{outcome:?}"
    );
}

#[test]
fn what_a_later_writer_adds_is_skipped_and_counted() {
    let known = log(1, "known");
    let longer = [postcard::to_allocvec(&known).unwrap(), vec![1, 2, 3]].concat();
    let payload = [
        record(&[99, 1, 2, 3]),
        event_record(&known),
        record(&longer),
    ]
    .concat();
    let chunks = [
        chunk(77, History::default(), b"new"),
        chunk(kind::EVENTS, History::default(), &payload),
    ];

    let contents = read(file_with(&chunks.concat()).as_slice()).unwrap();
    assert_eq!(contents.events, [known.clone(), known]);
    assert_eq!(
        contents.damage,
        Damage {
            unknown_events: 1,
            unknown_chunks: 1,
            ..Damage::default()
        }
    );
}

#[test]
fn a_huge_chunk_is_refused_from_its_head_alone() {
    let stored = Head {
        stored_bytes: u32::MAX,
        ..Head::default()
    };
    assert_past(Limit::StoredChunkBytes, &file_with(&stored.to_bytes()));
    let inflated = Head {
        inflated_bytes: u32::MAX,
        ..Head::default()
    };
    assert_past(Limit::InflatedChunkBytes, &file_with(&inflated.to_bytes()));
}

#[test]
fn a_chunk_that_inflates_past_its_stated_size_is_damage() {
    let mut bomb = chunk(kind::EVENTS, History::default(), &vec![0; 100_000]);
    let head = Head {
        inflated_bytes: 100,
        ..Head::parse(&bomb).unwrap()
    };
    bomb[..Head::BYTES].copy_from_slice(&head.to_bytes());
    let damage = read(file_with(&bomb).as_slice()).unwrap().damage;
    assert_eq!(damage.skipped_bytes, bomb.len() as u64);
}

#[test]
fn a_huge_event_is_refused_by_both_sides() {
    let huge = log(1, &"x".repeat(Limit::EventBytes.max() as usize));
    let forged = chunk(kind::EVENTS, History::default(), &event_record(&huge));
    assert_past(Limit::EventBytes, &file_with(&forged));

    let mut writer = Writer::new(Vec::new(), &Header::default()).unwrap();
    assert_eq!(
        writer.write(&huge).unwrap_err().kind(),
        io::ErrorKind::InvalidInput
    );
    writer.write(&log(2, "still usable")).unwrap();
    let contents = read(writer.finish().unwrap().as_slice()).unwrap();
    assert_eq!(contents.events, [log(2, "still usable")]);
}

/// A file that defines `event` again and again, `per_chunk` times in each of `chunks`.
fn definitions(event: &Event, per_chunk: u64, chunks: u64) -> Vec<u8> {
    let payload = event_record(event).repeat(per_chunk as usize);
    let first = chunk(kind::DEFINITIONS, History::default(), &payload);
    let (mut head, mut all) = (Head::parse(&first).unwrap(), Vec::new());
    for index in 0..chunks {
        head.history.definitions = index * per_chunk;
        all.extend(head.to_bytes().iter().chain(&first[Head::BYTES..]));
    }
    file_with(&all)
}

#[test]
fn too_many_threads_are_refused_and_the_limit_itself_is_not() {
    let (id, role) = (ThreadId(0), ThreadRole::Worker);
    let thread = Event::Thread(Thread {
        id,
        name: String::new(),
        role,
    });
    let max = Limit::Threads.max();
    assert_eq!(
        read(definitions(&thread, max, 1).as_slice())
            .unwrap()
            .events
            .len() as u64,
        max
    );
    assert_past(Limit::Threads, &definitions(&thread, max + 1, 1));
}

#[test]
fn too_many_names_are_refused() {
    assert_past(
        Limit::Names,
        &definitions(&site(0, ""), 1 << 10, (1 << 10) + 1),
    );
}

#[test]
fn too_much_text_in_names_is_refused() {
    let name = "long name ".repeat(100_000);
    assert_past(Limit::NameBytes, &definitions(&site(0, &name), 1, 200));
}

/// Checksumming each head's claim afresh would take 100 GB of work, and so look like a hang.
#[test]
fn chunks_nested_in_chunks_take_linear_time() {
    let head = Head {
        stored_bytes: 2 << 20,
        ..Head::default()
    };
    let file = file_with(&head.to_bytes().repeat(80_000));
    assert!(read(file.as_slice()).unwrap().damage.skipped_bytes > 5 << 20);
}

#[test]
fn counts_at_the_top_of_their_range_do_not_overflow() {
    let history = History {
        events: u64::MAX,
        definitions: u64::MAX,
        ..History::default()
    };
    let payload = event_record(&log(1, "line"));
    let chunks = [
        chunk(kind::EVENTS, history, &payload),
        chunk(kind::DEFINITIONS, history, &payload),
    ];
    let damage = read(file_with(&chunks.concat()).as_slice()).unwrap().damage;
    assert_eq!(damage.lost_events(), u64::MAX);
    assert!(damage.to_string().contains("lost"));
}
