//! Reads a lane once with no lock, no allocation and little stack, as a crash handler must.

use super::decode::{Decoder, Found, Gap, Text};
use crate::recorder::gauges::Measure;
use crate::recorder::storage::lane::{Lane, Running};
use crate::recorder::storage::record::{Note, Record};
use crate::recorder::storage::track::Track;
use crate::recorder::time::clock::{Clock, Ticks};

/// The memory that a visit works in. Make it beforehand.
pub(crate) struct Scratch {
    running: Running,
    text: Text,
}

impl Scratch {
    pub(crate) fn new() -> Box<Self> {
        Box::new(Self {
            running: Running::new(),
            text: [0; _],
        })
    }
}

/// Gives what is open, and then what ended from `since` on, with the losses. No event owns memory.
pub(crate) fn visit(
    lane: &Lane,
    since: Ticks,
    cut: Ticks,
    clock: &Clock,
    scratch: &mut Scratch,
    give: &mut dyn FnMut(Found<'_>),
) {
    let (decoder, Scratch { running, text }) = (Decoder { lane, clock, cut }, scratch);
    lane.copy_running(true, running);
    let held = Track::ALL.map(|track| lane.ring(track).held());
    for &open in running.iter() {
        let (ring, held) = (lane.ring(open.track()), &held[open.track() as usize]);
        let newest_first = held.clone().rev().map_while(|number| ring.get(number));
        decoder.open(open, newest_first, text).map(&mut *give);
    }
    for (track, held) in Track::ALL.into_iter().zip(held) {
        let ring = lane.ring(track);
        let first = ring.first_since(since).min(held.end);
        let mut gap = Gap {
            count: held.start.saturating_sub(first),
            from: lane.created,
            to: None,
        };
        for number in first.max(held.start)..held.end {
            match ring.get(number).map(Record) {
                None => (gap.count, gap.to) = (gap.count + 1, None),
                Some(record) if track == Track::Usage && would_allocate(record) => {}
                Some(record) => drop(decoder.ended(track, record, &mut gap, text).map(&mut *give)),
            }
        }
        decoder
            .loss(track, gap)
            .map(Found::Event)
            .for_each(&mut *give);
    }
}

fn would_allocate(record: Record) -> bool {
    matches!(
        record.to_note(),
        Some(Note::Measure(Measure::OtherThread { .. }))
    )
}
