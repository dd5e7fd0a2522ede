//! The recorder's own threads: the stream's and the flight recorder's.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle, Thread};

use crate::lock::Mutex;

#[derive(Default)]
pub(crate) struct Savers {
    closing: AtomicBool,
    running: Mutex<Vec<JoinHandle<()>>>,
}

impl Savers {
    /// `run` should sleep by parking, and return once `is_closing`.
    pub(crate) fn start(
        &self,
        name: &str,
        run: impl FnOnce() + Send + 'static,
    ) -> io::Result<Thread> {
        let started = thread::Builder::new().name(name.to_owned()).spawn(run);
        let handle = started.map_err(|error| {
            let message = format!("cannot start the thread {name}: {error}");
            io::Error::new(error.kind(), message)
        })?;
        let thread = handle.thread().clone();
        self.running.lock().push(handle);
        Ok(thread)
    }

    pub(crate) fn is_closing(&self) -> bool {
        // Acquire: a thread's last read of the rings must see all that came before `close`.
        self.closing.load(Ordering::Acquire)
    }

    pub(crate) fn close(&self) {
        // Release pairs with `is_closing`.
        self.closing.store(true, Ordering::Release);
        let running = std::mem::take(&mut *self.running.lock());
        for handle in running {
            handle.thread().unpark();
            // The engine's report callback may drop the scheduler, on one of these very threads.
            if handle.thread().id() != thread::current().id() {
                // Only that callback can panic there, and the panic hook has told of it.
                let _ = handle.join();
            }
        }
    }
}
