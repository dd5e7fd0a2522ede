//! Completes a recorder's files however it ends: by a shutdown, a fatal panic, or the exit of a
//! process that never dropped its scheduler.

use std::process;
use std::sync::{Arc, Weak};

use crate::lock::Mutex;
use crate::recorder::{Recorder, Shared};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Shutdown,
    /// A shutdown on a thread that is unwinding.
    Unwinding,
    /// The process aborts once the panic hook returns.
    FatalPanic,
    Exit,
}

/// The recorders that have written files by themselves, each with the process that it belongs to.
static WATCHED: Mutex<Vec<(u32, Weak<Shared>)>> = Mutex::new(Vec::new());

/// Has the recorder closed when the process exits.
pub(super) fn watch(recorder: &Recorder) {
    let this = Arc::downgrade(&recorder.0);
    let mut watched = WATCHED.lock();
    watched.retain(|(_, other)| other.strong_count() > 0 && !other.ptr_eq(&this));
    watched.push((process::id(), this));
    close_all_at_exit();
}

/// A forked child inherits the list but none of the threads, and must leave those recorders alone.
pub(super) fn watched() -> Vec<Recorder> {
    let watched = WATCHED.lock();
    let ours = watched.iter().filter(|(id, _)| *id == process::id());
    ours.filter_map(|(_, recorder)| recorder.upgrade().map(Recorder))
        .collect()
}

#[cfg(any(unix, windows))]
fn close_all_at_exit() {
    unsafe extern "C" {
        fn atexit(function: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn close_all() {
        for recorder in watched() {
            recorder.end(Ending::Exit);
        }
    }
    static REGISTER: std::sync::Once = std::sync::Once::new();
    // SAFETY: the C library has this function, with this signature. If this code is in a library
    // that is unloaded, the C library calls `close_all` then, and not later.
    REGISTER.call_once(|| unsafe { _ = atexit(close_all) });
}

#[cfg(not(any(unix, windows)))]
fn close_all_at_exit() {}

impl Recorder {
    /// Ends the stream, makes the saves that are waiting, and joins the recorder's threads.
    pub(crate) fn close(&self) {
        self.end(match std::thread::panicking() {
            true => Ending::Unwinding,
            false => Ending::Shutdown,
        });
    }

    pub(super) fn end(&self, ending: Ending) {
        let Shared {
            savers,
            streams,
            flight,
            ..
        } = &*self.0;
        if let Some(flight) = flight.as_ref().filter(|_| !savers.is_closing()) {
            flight.before_closing(self, ending);
        }
        savers.begin_closing();
        streams.close();
        let patience = match ending {
            Ending::Shutdown | Ending::Unwinding => savers.disk.patience(),
            Ending::FatalPanic | Ending::Exit => savers.disk.patience().with_deadline(),
        };
        let saved = savers.join(patience);
        if let Some(flight) = flight {
            flight.after_closing(self, ending, saved);
        }
    }
}
