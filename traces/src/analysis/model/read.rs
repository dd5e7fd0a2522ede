//! Reads a file, decoding on the caller's thread and building on another.

use std::io::{self, Read};
use std::sync::mpsc;
use std::thread;

use super::{Builder, Trace};
use crate::analysis::two_cores::LARGE;
use crate::format::{Event, ReadError, Reader};

/// Events cross between the threads this many at a time, so that a batch stays in the cache.
const BATCH: usize = 2048;
const BATCHES_IN_FLIGHT: usize = 8;

/// Not generic, so that the decoder is compiled once, and in this crate.
pub(super) fn read(
    source: &mut dyn Read,
    progress: &mut dyn FnMut(u64),
) -> Result<Trace, ReadError> {
    let mut reader = Reader::new(Counted {
        source,
        progress,
        bytes: 0,
    })?;
    let mut builder = Builder::default();
    for event in reader.by_ref().take(LARGE as usize / 10) {
        builder.add(&event);
    }
    if let Some(event) = reader.next() {
        builder.add(&event);
        build_on_another_thread(&mut builder, &mut reader);
    }
    // Whatever is left, if no thread could be started.
    reader.by_ref().for_each(|event| builder.add(&event));
    let header = reader.header().clone();
    Ok(builder.finish(header, reader.finish()?))
}

fn build_on_another_thread(builder: &mut Builder, events: &mut impl Iterator<Item = Event>) {
    let (send_full, full) = mpsc::sync_channel::<Vec<Event>>(BATCHES_IN_FLIGHT);
    let (send_spent, spent) = mpsc::channel();
    let build = move || {
        for mut batch in full {
            batch.iter().for_each(|event| builder.add(event));
            batch.clear();
            // The decoder may be done, and want no more.
            let _ = send_spent.send(batch);
        }
    };
    thread::scope(move |scope| {
        if thread::Builder::new().spawn_scoped(scope, build).is_err() {
            return;
        }
        loop {
            let mut batch = spent.try_recv().unwrap_or_default();
            batch.extend(events.by_ref().take(BATCH));
            if batch.is_empty() || send_full.send(batch).is_err() {
                return;
            }
        }
    });
}

/// Reports how much has been read.
struct Counted<'a> {
    source: &'a mut dyn Read,
    progress: &'a mut dyn FnMut(u64),
    bytes: u64,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.bytes += count as u64;
        (self.progress)(self.bytes);
        Ok(count)
    }
}
