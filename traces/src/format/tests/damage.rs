//! Truncation and damage: every whole chunk is read, and every loss is owned up to.

use super::super::chunk::kind;
use super::*;

/// A stream of six rounds. Each drains two threads in turn, and the second a little later.
fn stream() -> (Vec<u8>, Vec<Event>) {
    let mut writer = Writer::new(Vec::new(), &every_kind::header()).unwrap();
    let mut events = Vec::new();
    for round in 0..6 {
        let now = 100 * (u64::from(round) + 1);
        let drained = [
            site(round, "job"),
            log(now - 95, "first thread"),
            log(now, "first thread"),
            log(now - 50, "second thread"),
            log(now + 10, "second thread"),
        ];
        drained
            .iter()
            .for_each(|event| writer.write(event).unwrap());
        writer.flush().unwrap();
        events.extend(drained);
    }
    (writer.finish().unwrap(), events)
}

/// Nothing is made up or repeated, and each missing event lies in a gap.
#[track_caller]
fn assert_honest(contents: &Contents, written: &[Event]) {
    let damage = &contents.damage;
    let missing: Vec<_> = written
        .iter()
        .filter(|e| !contents.events.contains(e))
        .collect();
    assert_eq!(contents.events.len() + missing.len(), written.len());
    for (start, end) in missing.iter().filter_map(|event| period(event)) {
        assert!(
            damage
                .gaps
                .iter()
                .any(|gap| gap.from <= start && end <= gap.to),
            "{damage:?}"
        );
    }
    if !damage.truncated {
        assert_eq!(damage.lost_events(), missing.len() as u64);
    }
    assert_eq!(damage.lost_header, contents.header != every_kind::header());
}

fn logs(contents: &Contents) -> usize {
    contents
        .events
        .iter()
        .filter(|event| matches!(event, Event::Log(_)))
        .count()
}

#[test]
fn truncation_at_every_byte_gives_the_whole_chunks() {
    let (file, written) = stream();
    let chunks = chunks(&file);
    for length in 0..file.len() {
        let result = read(&file[..length]);
        if length < chunks[0].1.end {
            assert!(matches!(
                result,
                Err(ReadError::Empty | ReadError::NothingWhole)
            ));
            continue;
        }
        let contents = result.unwrap();
        let whole = chunks
            .iter()
            .filter(|(head, at)| head.kind == kind::EVENTS && at.end <= length);
        assert_eq!(logs(&contents), 4 * whole.count());
        assert!(contents.damage.truncated);
        assert_honest(&contents, &written);
    }
}

#[test]
fn a_killed_stream_is_trusted_up_to_the_round_before_the_last() {
    let (file, _) = stream();
    let end_chunk = chunks(&file).pop().unwrap().1;
    let damage = read(&file[..end_chunk.start]).unwrap().damage;
    assert_eq!(
        damage.gaps,
        [Gap {
            from: 510,
            to: Nanos::MAX,
            events: None
        }]
    );
}

#[test]
fn a_truncated_snapshot_is_trusted_up_to_its_last_whole_chunk() {
    let events: Vec<_> = (0..5_000)
        .rev()
        .map(|time| log(time, &format!("{time:50}")))
        .collect();
    let file = write_trace(Vec::new(), &Header::default(), &events).unwrap();
    let contents = read(&file[..file.len() * 2 / 3]).unwrap();
    assert!(logs(&contents) > 1_000);
    assert_eq!(contents.damage.gaps[0].from, logs(&contents) as u64 - 1);
}

#[test]
fn a_flipped_bit_in_any_byte_costs_at_most_its_chunk_of_events() {
    let (file, written) = stream();
    for (head, at) in chunks(&file) {
        for byte in at {
            let mut file = file.clone();
            file[byte] ^= 1 << (byte % 8);
            let contents = read(file.as_slice()).unwrap();
            let lost = if head.kind == kind::EVENTS { 4 } else { 0 };
            assert_eq!(contents.events.len(), written.len() - lost);
            assert!(!contents.damage.is_none() && !contents.damage.lost_header);
            assert_honest(&contents, &written);
        }
    }
}

#[test]
fn a_damaged_signature_costs_nothing() {
    let (mut file, written) = stream();
    file[0] = b'?';
    let contents = read(file.as_slice()).unwrap();
    assert_eq!(contents.events, written);
    assert_eq!(contents.damage.skipped_bytes, PREAMBLE_BYTES as u64);
}

#[test]
fn one_lost_chunk_is_placed_exactly() {
    let (mut file, _) = stream();
    let third = chunks(&file)
        .into_iter()
        .filter(|(head, _)| head.kind == kind::EVENTS)
        .nth(2);
    file[third.unwrap().1].fill(0);
    let damage = read(file.as_slice()).unwrap().damage;
    assert_eq!(
        damage.gaps,
        [Gap {
            from: 205,
            to: 310,
            events: Some(4)
        }]
    );
}

#[test]
fn any_run_of_chunks_can_be_wiped_or_cut_out() {
    let (file, written) = stream();
    let chunks = chunks(&file);
    for (index, (_, first)) in chunks.iter().enumerate() {
        for (_, last) in &chunks[index..] {
            let run = first.start..last.end;
            if run.len() == file.len() - PREAMBLE_BYTES {
                continue;
            }
            let mut wiped = file.clone();
            wiped[run.clone()].fill(0);
            assert_honest(&read(wiped.as_slice()).unwrap(), &written);
            let mut cut = file.clone();
            cut.drain(run);
            assert_honest(&read(cut.as_slice()).unwrap(), &written);
        }
    }
}

#[test]
fn bytes_cut_out_of_a_chunk_or_put_into_it_spare_the_next() {
    let (file, written) = stream();
    for (head, at) in chunks(&file) {
        let lost = if head.kind == kind::EVENTS { 4 } else { 0 };
        let (before, after) = file.split_at(at.end - 5);
        for file in [
            [before, &after[3..]].concat(),
            [before, &[0xF8; 5_000], after].concat(),
        ] {
            let contents = read(file.as_slice()).unwrap();
            assert_eq!(contents.events.len(), written.len() - lost);
            assert_honest(&contents, &written);
        }
    }
}

#[test]
fn a_repeated_chunk_is_read_once() {
    let (file, written) = stream();
    for (_, at) in chunks(&file) {
        let file = [&file[..at.end], &file[at.start..]].concat();
        assert_eq!(read(file.as_slice()).unwrap().events, written);
    }
}

#[test]
fn a_second_trace_after_the_end_is_reported_and_not_mixed_in() {
    let (file, written) = stream();
    let contents = read(file.repeat(2).as_slice()).unwrap();
    assert_eq!(contents.events, written);
    assert_eq!(contents.damage.skipped_bytes, file.len() as u64);
}
