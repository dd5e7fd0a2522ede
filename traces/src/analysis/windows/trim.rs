//! Writes some of a file's frames as a trace that stands alone.

use std::io::{self, Write};

use super::outline::Outline;
use super::{Selection, TraceFile};
use crate::format::{End, Event, Lost, Nanos, ReadError, SaveReason, ThreadId, Writer};

impl TraceFile {
    /// Writes the selected frames with every event of their time, and returns how many they are.
    /// With none, it writes nothing. The outer error is of reading, and the inner of writing.
    pub fn trim(
        &self,
        selection: &Selection,
        out: impl Write,
    ) -> Result<io::Result<usize>, ReadError> {
        let outline = Outline::read(self, selection)?;
        let chosen = selection.positions(&outline.trace);
        let Some(&last) = chosen.last() else {
            return Ok(Ok(0));
        };
        let times = outline.times_of(&chosen);
        let has_ending = last as usize + 1 == outline.trace.frames().len()
            && outline.chunks.end == self.index.chunks.len();
        let end = times.hull().end;

        let mut writer = Writer::new(out, &self.index.header);
        let mut write = |event: &Event| {
            if let Ok(Err(error)) = writer.as_mut().map(|writer| writer.write(event)) {
                writer = Err(error);
            }
        };
        let is_felt = |lost: &Lost| times.touching(lost.from, lost.to).is_some();
        let applies = |event: &&Event| match event {
            Event::Lost(lost) => is_felt(lost),
            Event::LostOnly(only) => is_felt(&only.lost),
            Event::Pending(_) | Event::Crash(_) => has_ending,
            Event::NextFile(_) => false,
            _ => true,
        };
        let definitions = self.index.definitions.iter();
        definitions.filter(applies).for_each(&mut write);
        let write_until_end = |event: &Event| write(&as_of(event, end));
        outline.events_of(&chosen, &self.progress, write_until_end)?;

        // The new file is whole, so it must say in events what the old one lacked.
        for gap in self.index.damage().gaps {
            let lost = Lost {
                thread: Some(
                    outline
                        .trace
                        .lanes()
                        .next()
                        .map_or(ThreadId(0), |l| l.thread()),
                ),
                count: gap.events.unwrap_or(1),
                from: gap.from,
                to: gap.to.min(end),
            };
            if is_felt(&lost) {
                write(&Event::Lost(lost));
            }
        }
        let reason = (outline.trace.save_reason()).filter(|_| has_ending);
        let reason = reason.filter(|&reason| reason != SaveReason::Rotated);
        write(&Event::End(End {
            time: end,
            reason: reason.unwrap_or(SaveReason::Requested),
        }));
        Ok(writer.and_then(Writer::finish).map(|_| chosen.len()))
    }
}

/// An event as it stood at `time`: open, if it ended later.
fn as_of(event: &Event, time: Nanos) -> Event {
    let mut event = event.clone();
    match &mut event {
        Event::Item(item) => item.end = item.end.filter(|&end| end <= time),
        Event::Span(span) => span.end = span.end.filter(|&end| end <= time),
        _ => {}
    }
    event
}
