//! Saves a trace when a thread panics.
//!
//! The save is made inside the hook, on the thread that panicked: the process may end as soon as
//! the hook returns, and the job that panicked is still open then.

use std::panic::{self, PanicHookInfo};
use std::sync::{Arc, Once, Weak};
use std::thread;

use crate::lock::Mutex;
use framewise_trace::format::{Level, SaveReason};

use super::{Trigger, watcher};
use crate::recorder::{Recorder, Shared};

static WATCHED: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

pub(super) fn watch(recorder: &Recorder) {
    static INSTALL: Once = Once::new();
    // The hook cannot be changed by a thread that is unwinding.
    if !thread::panicking() {
        INSTALL.call_once(|| {
            let earlier_hook = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                earlier_hook(info);
                save_all(info);
            }));
        });
    }
    let mut watched = WATCHED.lock();
    watched.retain(|recorder| recorder.strong_count() > 0);
    watched.push(Arc::downgrade(&recorder.0));
}

fn save_all(info: &PanicHookInfo<'_>) {
    let watched = WATCHED.lock().clone();
    for recorder in watched.iter().filter_map(Weak::upgrade).map(Recorder) {
        let shared = &recorder.0;
        if let Some(flight) = &shared.flight
            && !shared.savers.is_closing()
        {
            recorder.log(Level::Error, info);
            if flight
                .panics
                .allows(shared.clock.nanos(recorder.now()), 0, 1)
            {
                let trigger = Trigger::in_newest_frame(SaveReason::Panic, &recorder);
                watcher::save(&recorder, flight, trigger);
            }
        }
    }
}
