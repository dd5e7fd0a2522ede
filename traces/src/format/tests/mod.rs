//! Rule R5, on files that are whole, damaged, forged and old.

mod damage;
mod endings;
pub(super) mod every_kind;
mod forged;
mod measures;
mod structure;

use std::io::{self, Read, Write};
use std::ops::Range;

use super::chunk::{Head, PREAMBLE_BYTES, period};
use super::*;

struct Contents {
    header: Header,
    events: Vec<Event>,
    damage: Damage,
}

fn read(source: impl Read) -> Result<Contents, ReadError> {
    let mut reader = Reader::new(source)?;
    let events = reader.by_ref().collect();
    Ok(Contents {
        header: reader.header().clone(),
        events,
        damage: reader.finish()?,
    })
}

/// The chunks of an undamaged file, and where they lie.
fn chunks(file: &[u8]) -> Vec<(Head, Range<usize>)> {
    let mut chunks = Vec::new();
    let mut start = PREAMBLE_BYTES;
    while let Some(head) = Head::parse(&file[start..]) {
        let end = start + Head::BYTES + head.stored_bytes as usize;
        chunks.push((head, start..end));
        start = end;
    }
    chunks
}

fn site(id: u32, name: &str) -> Event {
    Event::Site(Site {
        id: SiteId(id),
        name: name.into(),
        file: "game.rs".into(),
        line: id,
    })
}

fn log(time: Nanos, message: &str) -> Event {
    let (thread, level) = (ThreadId(0), Level::Info);
    Event::Log(Log {
        thread,
        time,
        frame: None,
        job: None,
        level,
        message: message.into(),
    })
}

#[test]
fn a_file_of_many_chunks_reads_back_in_order_of_time() {
    let events: Vec<_> = (0..5_000)
        .rev()
        .map(|time| log(time, &format!("{time:50}")))
        .collect();
    let file = write_trace(Vec::new(), &every_kind::header(), &events).unwrap();
    assert!(chunks(&file).len() > 6);

    let contents = read(file.as_slice()).unwrap();
    assert!(contents.events.iter().eq(events.iter().rev()));
    assert_eq!(contents.header, every_kind::header());
    assert!(contents.damage.is_none());
}

#[test]
fn a_file_with_no_events_is_whole() {
    let file = write_trace(Vec::new(), &Header::default(), &[]).unwrap();
    let contents = read(file.as_slice()).unwrap();
    assert!(contents.events.is_empty() && contents.damage.is_none());
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let error = |bytes: &[u8]| read(bytes).err().unwrap().to_string();
    assert_eq!(error(b""), "the file is empty");
    assert_eq!(error(b"{}"), "not a Framewise trace");
    assert_eq!(error(&[b'x'; 500]), "not a Framewise trace");
    assert!(error(b"\x89FWT").contains("truncated"));
    assert!(error(b"\x89FWTRACE\x02\x00 and who knows what").contains("version 2, which is newer"));
}

#[test]
fn an_endless_source_of_another_kind_is_refused_at_once() {
    assert!(matches!(read(io::repeat(0)), Err(ReadError::NotATrace)));
}

#[test]
fn a_source_that_fails_halfway_is_an_error_and_not_a_short_trace() {
    struct Unplugged;
    impl Read for Unplugged {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("unplugged"))
        }
    }
    let events: Vec<_> = (0..20_000).map(|time| log(time * 7_919, "line")).collect();
    let file = write_trace(Vec::new(), &Header::default(), &events).unwrap();
    let mut reader = Reader::new(file[..file.len() / 2].chain(Unplugged)).unwrap();
    assert!(reader.by_ref().count() > 0);
    assert_eq!(reader.finish().unwrap_err().to_string(), "unplugged");
}

#[test]
fn a_full_disk_is_reported_and_what_was_flushed_survives() {
    let mut disk = [0; 600];
    let mut writer = Writer::new(disk.as_mut_slice(), &Header::default()).unwrap();
    let mut write_round = |time| {
        writer
            .write(&log(time, "line"))
            .and_then(|()| writer.flush())
    };
    let saved = (0..100)
        .take_while(|&time| write_round(time).is_ok())
        .count();
    assert!((1..100).contains(&saved));

    let contents = read(disk.as_slice()).unwrap();
    assert_eq!(contents.events.len(), saved);
    assert!(contents.damage.truncated);
}

#[test]
fn flush_reaches_through_a_buffer() {
    let mut file = Vec::new();
    let mut buffered = io::BufWriter::new(&mut file);
    let mut writer = Writer::new(buffered.by_ref(), &Header::default()).unwrap();
    writer.write(&log(1, "line")).unwrap();
    writer.flush().unwrap();
    assert_eq!(
        read(buffered.get_ref().as_slice()).unwrap().events,
        [log(1, "line")]
    );
}
