//! Waits for a thread that writes files, but not for a disk that is stuck.
//!
//! Only the time that the thread spends in calls to the disk counts. A plain deadline would throw
//! evidence away on a machine that is merely busy.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// How long one wait puts up with the disk.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_micros(500);
/// A longer sleep than this says that the waiter was kept from running, and nothing of the disk.
const LONGEST_POLL: Duration = Duration::from_millis(50);

/// Whether one thread is in a call to the disk. Relaxed: it is only sampled.
#[derive(Clone, Default)]
pub(super) struct DiskUse(Arc<AtomicBool>);

impl DiskUse {
    pub(super) fn during<R>(&self, call: impl FnOnce() -> R) -> R {
        self.0.store(true, Relaxed);
        let result = call();
        self.0.store(false, Relaxed);
        result
    }

    pub(super) fn watch<W>(&self, file: W) -> Watched<W> {
        let disk = self.clone();
        Watched {
            file,
            disk,
            bytes: 0,
        }
    }

    pub(super) fn patience(&self) -> Patience {
        Patience {
            disk: self.clone(),
            left: PATIENCE,
            deadline: None,
        }
    }
}

/// A file whose writes show in a [`DiskUse`].
pub(super) struct Watched<W> {
    pub(super) file: W,
    pub(super) bytes: u64,
    disk: DiskUse,
}

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.disk.during(|| self.file.write(bytes))?;
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.disk.during(|| self.file.flush())
    }
}

pub(super) struct Patience {
    disk: DiskUse,
    left: Duration,
    deadline: Option<Instant>,
}

impl Patience {
    /// For a waiter that may hold a lock which the engine's report callback needs.
    pub(super) fn with_deadline(mut self) -> Self {
        self.deadline = Some(Instant::now() + Duration::from_secs(10));
        self
    }

    /// Fails once it has run out.
    pub(super) fn wait_until(&mut self, mut done: impl FnMut() -> bool) -> io::Result<()> {
        while !done() {
            let start = Instant::now();
            if self.left.is_zero() || self.deadline.is_some_and(|deadline| start > deadline) {
                let message = "the disk is stuck or too slow";
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
            thread::sleep(POLL_INTERVAL);
            if self.disk.0.load(Relaxed) {
                self.left = self.left.saturating_sub(start.elapsed().min(LONGEST_POLL));
            }
        }
        Ok(())
    }
}

/// Says what could not be done to which path, and keeps the error's kind.
pub(super) fn failed(action: &str, path: &Path, error: &io::Error) -> io::Error {
    let message = format!("cannot {action} {}: {error}", path.display());
    io::Error::new(error.kind(), message)
}
