//! The recorder's own threads: the stream's and the flight recorder's.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle, Thread};

use super::disk::{DiskUse, Patience};
use crate::lock::Mutex;

#[derive(Default)]
pub(crate) struct Savers {
    closing: AtomicBool,
    running: Mutex<Vec<JoinHandle<()>>>,
    /// The flight recorder's. A stream's thread leaves the disk to another, and gives up by itself.
    pub(super) disk: DiskUse,
}

impl Savers {
    /// `run` must return soon after `is_closing`. The thread is unparked then.
    pub(crate) fn start(
        &self,
        name: &str,
        run: impl FnOnce() + Send + 'static,
    ) -> io::Result<Thread> {
        let handle = spawn(name, run)?;
        let thread = handle.thread().clone();
        let mut running = self.running.lock();
        running.retain(|earlier| !earlier.is_finished());
        running.push(handle);
        Ok(thread)
    }

    pub(crate) fn is_closing(&self) -> bool {
        // Acquire: a thread's last read of the rings must see all that came before the closing.
        self.closing.load(Ordering::Acquire)
    }

    pub(super) fn begin_closing(&self) {
        // Release pairs with `is_closing`.
        self.closing.store(true, Ordering::Release);
        for handle in &*self.running.lock() {
            handle.thread().unpark();
        }
    }

    /// The handles stay in the list meanwhile, so that an exit during a shutdown waits as well.
    pub(super) fn join(&self, mut patience: Patience) -> io::Result<()> {
        if self.running.lock().is_empty() {
            return Ok(());
        }
        // The engine's report callback may drop the scheduler, on one of these very threads.
        let this = thread::current().id();
        let is_over =
            |handle: &JoinHandle<()>| handle.is_finished() || handle.thread().id() == this;
        let outcome = patience.wait_until(|| self.running.lock().iter().all(is_over));
        let running = std::mem::take(&mut *self.running.lock());
        for handle in running.into_iter().filter(JoinHandle::is_finished) {
            // The panic hook has told of any panic.
            let _ = handle.join();
        }
        outcome
    }
}

pub(super) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let started = thread::Builder::new().name(name.to_owned()).spawn(run);
    started.map_err(|error| {
        let message = format!("cannot start the thread {name}: {error}");
        io::Error::new(error.kind(), message)
    })
}
