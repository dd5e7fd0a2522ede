//! The limits of a trace file. The writer and the reader enforce the same ones.

use std::fmt;

use super::Event;

/// A limit on a trace file. Each is far above real use, and keeps a reader's memory bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The size of a chunk in the file.
    StoredChunkBytes,
    /// The size that a chunk inflates to.
    InflatedChunkBytes,
    /// The size of one event, or of the header, with its text.
    EventBytes,
    /// The number of [`Site`](super::Site) events.
    Names,
    /// The number of [`Thread`](super::Thread) events.
    Threads,
    /// The text of all sites and threads together.
    NameBytes,
}

impl Limit {
    /// The largest value allowed.
    pub const fn max(self) -> u64 {
        match self {
            Limit::StoredChunkBytes => 8 << 20,
            Limit::InflatedChunkBytes => 4 << 20,
            Limit::EventBytes => 2 << 20,
            Limit::Names => 1 << 20,
            Limit::Threads => 1 << 16,
            Limit::NameBytes => 128 << 20,
        }
    }

    pub(super) fn allow(self, value: u64) -> Result<(), Limit> {
        if value <= self.max() {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (max, mib) = (self.max(), self.max() >> 20);
        match self {
            Limit::StoredChunkBytes => write!(f, "{mib} MiB for a stored chunk"),
            Limit::InflatedChunkBytes => write!(f, "{mib} MiB for an inflated chunk"),
            Limit::EventBytes => write!(f, "{mib} MiB for one event"),
            Limit::Names => write!(f, "{max} names"),
            Limit::Threads => write!(f, "{max} threads"),
            Limit::NameBytes => write!(f, "{mib} MiB for all names"),
        }
    }
}

/// Counts a file's names and threads against their limits.
#[derive(Debug, Default)]
pub(super) struct NameTally {
    names: u64,
    threads: u64,
    bytes: u64,
}

impl NameTally {
    #[inline]
    pub fn admit(&mut self, event: &Event) -> Result<(), Limit> {
        let (count, limit, bytes) = match event {
            Event::Site(site) => (
                &mut self.names,
                Limit::Names,
                site.name.len() + site.file.len(),
            ),
            Event::Thread(thread) => (&mut self.threads, Limit::Threads, thread.name.len()),
            _ => return Ok(()),
        };
        limit.allow(*count + 1)?;
        Limit::NameBytes.allow(self.bytes + bytes as u64)?;
        *count += 1;
        self.bytes += bytes as u64;
        Ok(())
    }
}
