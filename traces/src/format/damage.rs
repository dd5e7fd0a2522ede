//! What a reader could not get from a file.

use std::fmt;

use super::Nanos;

/// What could not be read from a file. It displays as one sentence.
///
/// Events that the recorder itself overwrote or dropped are [`Lost`](super::Lost) events instead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The times from which events are missing. A frame that overlaps one is cut.
    pub gaps: Vec<Gap>,
    /// Whether the file stops before its end chunk. If so, the last gap has no end.
    pub truncated: bool,
    /// The bytes that belong to no whole chunk.
    pub skipped_bytes: u64,
    /// The sites, threads, keys and `Lost` events of which both copies were damaged.
    pub lost_definitions: u64,
    /// Whether every copy of the header was damaged, so that the reader gives a blank one.
    pub lost_header: bool,
    /// The events of kinds that this version does not know.
    pub unknown_events: u64,
    /// The chunks of kinds that this version does not know.
    pub unknown_chunks: u64,
}

/// A stretch of time from which a file lacks events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Nothing that was over before this is missing.
    pub from: Nanos,
    /// Nothing that began after this is missing. It is `Nanos::MAX` after a truncation.
    pub to: Nanos,
    /// Exactly how many events are missing; `None` after a truncation.
    pub events: Option<u64>,
}

impl Damage {
    /// Whether every byte of the file was read and understood.
    pub fn is_none(&self) -> bool {
        *self == Damage::default()
    }

    /// The events known to be missing. A truncation takes more, which nobody can count.
    pub fn lost_events(&self) -> u64 {
        let counted = self.gaps.iter().filter_map(|gap| gap.events);
        counted.fold(self.lost_definitions, u64::saturating_add)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = |time: Nanos| time as f64 / 1e9;
        let mut parts = Vec::new();
        let counted = || self.gaps.iter().filter(|gap| gap.events.is_some());
        if let (Some(from), Some(to)) = (
            counted().map(|gap| gap.from).min(),
            counted().map(|gap| gap.to).max(),
        ) {
            let events = self.lost_events() - self.lost_definitions;
            let (from, to) = (seconds(from), seconds(to));
            parts.push(format!(
                "damage lost {events} events between {from:.3} s and {to:.3} s"
            ));
        }
        if let Some(gap) = self.gaps.iter().find(|gap| gap.events.is_none()) {
            let from = seconds(gap.from);
            parts.push(format!(
                "the file is truncated, and events after {from:.3} s may be lost"
            ));
        }
        if self.lost_header {
            parts.push("the hardware and the settings are lost".into());
        }
        for (count, what) in [
            (self.lost_definitions, "names, threads or keys are lost"),
            (self.skipped_bytes, "damaged bytes were skipped"),
            (self.unknown_events, "events of unknown kinds were skipped"),
            (self.unknown_chunks, "chunks of unknown kinds were skipped"),
        ] {
            if count > 0 {
                parts.push(format!("{count} {what}"));
            }
        }
        if parts.is_empty() {
            f.write_str("no damage")
        } else {
            f.write_str(&parts.join("; "))
        }
    }
}
