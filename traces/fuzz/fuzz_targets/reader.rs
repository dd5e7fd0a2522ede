//! Reads any bytes as a trace, and runs all that the command would on it.
//!
//! A fuzzer cannot guess a checksum. So an input that starts with the signature is read as it is,
//! and any other is first wrapped in well-formed chunks, as `docs/file-format.md` describes them.
#![no_main]

use std::io;

use framewise_trace::analysis::budgets::{self, Budgets};
use framewise_trace::analysis::diff::{Diff, Options, Run};
use framewise_trace::analysis::replay::{Replay, Scenario};
use framewise_trace::analysis::{Graphs, Trace, export};

const PREAMBLE: &[u8] = b"\x89FWTRACE\x01\x00";
const MARKER: &[u8] = b"\xF8FW1";
const HISTORY_BYTES: usize = 52;
const END: u8 = 3;

const BUDGETS: &str = "allow_damage = true
    max_cut_frames = '100%'
    budget = [{ metric = 'late_frames', max = 0 }, { metric = 'job_time', mean = '1ns' }]";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = if input.starts_with(PREAMBLE) {
        input.to_vec()
    } else {
        wrap(input)
    };
    if let Ok(trace) = Trace::read(file.as_slice(), |_| ()) {
        analyse(&trace);
    }
});

/// The marker parts the chunks of `input`. Each is a kind, then a history if the kind's top bit is
/// set, then the records.
fn wrap(input: &[u8]) -> Vec<u8> {
    let mut file = PREAMBLE.to_vec();
    let mut rest = input;
    while let Some((&kind, body)) = rest.split_first() {
        let end = body.windows(MARKER.len()).position(|bytes| bytes == MARKER);
        rest = end.map_or(&[], |end| &body[end + MARKER.len()..]);
        let body = &body[..end.unwrap_or(body.len())];
        let (history, records) = body
            .split_first_chunk()
            .filter(|_| kind >= 0x80)
            .unwrap_or((&[0; HISTORY_BYTES], body));
        file.extend(chunk(kind & 0x7F, history, records));
    }
    file.extend(chunk(END, &[0; HISTORY_BYTES], &[0]));
    file
}

fn chunk(kind: u8, history: &[u8; HISTORY_BYTES], records: &[u8]) -> Vec<u8> {
    let stored = lz4_flex::block::compress(records);
    let mut chunk = [MARKER, &[kind]].concat();
    for field in [
        stored.len() as u32,
        records.len() as u32,
        crc32fast::hash(&stored),
    ] {
        chunk.extend(field.to_le_bytes());
    }
    chunk.extend(history);
    chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
    chunk.extend(stored);
    chunk
}

fn analyse(trace: &Trace) {
    trace.damage().to_string();
    trace.summary();
    Graphs::new(trace);
    for frame in trace.frames().iter().take(4) {
        trace.explain(frame).to_string();
    }
    if let Ok(replay) = Replay::new(trace) {
        let job = replay.jobs().first().map_or("", |job| job.0);
        replay.run(&Scenario::default().workers(0));
        replay.run_with_timeline(&Scenario::default().workers(3).split(job).scale(job, 2.0));
    }
    export::chrome(trace, io::sink()).unwrap();
    export::items_csv(trace, io::sink()).unwrap();
    export::frames_csv(trace, io::sink()).unwrap();
    if let Ok(check) = BUDGETS.parse::<Budgets>().unwrap().check(trace) {
        check.report().markdown();
    }
    let _ = budgets::draft(trace, 0, 0.5);
    let options = Options::default();
    if let Ok(run) = Run::of(trace, &options) {
        let runs = [run];
        let diff = Diff::between(&runs, &runs, &options);
        assert_eq!(diff.regressions().count(), 0);
    }
}
