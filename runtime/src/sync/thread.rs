//! Loom's threads, with larger stacks and with parking as `std` has it.
//!
//! Loom's own `unpark` also wakes a thread that waits for a lock or a join, and synchronises with
//! a thread that never parks, which would hide a missing `Acquire`.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;

use loom::sync::{Condvar, Mutex};

/// In words. Loom's default is too small for the scheduler.
const STACK: usize = 1 << 15;

loom::thread_local!(static CURRENT: OnceCell<Thread> = OnceCell::new());

#[derive(Clone, Default)]
pub(crate) struct Thread(Arc<Token>);

#[derive(Default)]
struct Token {
    available: Mutex<bool>,
    changed: Condvar,
}

impl Thread {
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn unpark(&self) {
        let mut available = self.0.available.lock().unwrap();
        *available = true;
        self.0.changed.notify_one();
    }
}

pub(crate) fn current() -> Thread {
    CURRENT.with(|current| current.get_or_init(Thread::default).clone())
}

pub(crate) fn park() {
    let Thread(token) = current();
    let mut available = token.available.lock().unwrap();
    while !std::mem::take(&mut *available) {
        available = token.changed.wait(available).unwrap();
    }
}

pub(crate) struct Builder(loom::thread::Builder);

impl Builder {
    pub(crate) fn new() -> Self {
        Self(loom::thread::Builder::new().stack_size(STACK))
    }

    pub(crate) fn name(self, name: String) -> Self {
        Self(self.0.name(name))
    }

    pub(crate) fn stack_size(self, bytes: usize) -> Self {
        Self(self.0.stack_size(bytes / size_of::<usize>()))
    }

    pub(crate) fn spawn<T: Send + 'static>(
        self,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        let thread = Thread::default();
        let own = thread.clone();
        let handle = self.0.spawn(move || {
            CURRENT.with(|current| _ = current.set(own));
            f()
        })?;
        Ok(JoinHandle { handle, thread })
    }
}

pub(crate) struct JoinHandle<T> {
    handle: loom::thread::JoinHandle<T>,
    thread: Thread,
}

impl<T> JoinHandle<T> {
    pub(crate) fn thread(&self) -> &Thread {
        &self.thread
    }

    pub(crate) fn join(self) -> std::thread::Result<T> {
        self.handle.join()
    }
}

pub(crate) fn yield_now() {
    loom::thread::yield_now();
}
