//! Finds the calling thread's log, or makes it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use framewise_trace::format::ThreadRole;

use super::thread_log::ThreadLog;
use crate::recorder::{RecorderReport, Shared};

thread_local! {
    /// This thread's log for each recorder that it has used.
    static LOGS: RefCell<Vec<ThreadLog>> = const { RefCell::new(Vec::new()) };
    /// An allocator or a panic hook that logs may ask for a log while one is being made.
    static IS_MAKING: Cell<bool> = const { Cell::new(false) };
}

pub(crate) type FindLog = fn(&Arc<Shared>, ThreadRole) -> Option<ThreadLog>;

/// `None` if there is no memory for one. Call it through the recorder's own pointer, so that a
/// plugin finds its host's logs.
pub(crate) fn find_log(recorder: &Arc<Shared>, role: ThreadRole) -> Option<ThreadLog> {
    let known = LOGS.try_with(|logs| {
        let logs = logs.try_borrow().ok()?;
        logs.iter().find(|log| log.belongs_to(recorder)).cloned()
    });
    match known {
        Ok(known) => known.or_else(|| make_log(recorder, role, false)),
        Err(_) => make_log(recorder, role, true),
    }
}

/// Once the thread's locals are being destroyed it is `late`, and the log serves only its caller.
#[cold]
fn make_log(recorder: &Arc<Shared>, role: ThreadRole, late: bool) -> Option<ThreadLog> {
    if IS_MAKING.replace(true) {
        return None;
    }
    let acquired = recorder.lanes.acquire(role, recorder.clock.now());
    let log =
        (acquired.lane).map(|(lane, handover)| ThreadLog::new(recorder, lane, handover, late));
    let _ = LOGS.try_with(|logs| {
        let mut logs = logs.borrow_mut();
        logs.retain(|log| log.has_recorder());
        logs.extend(log.clone());
    });
    IS_MAKING.set(false);
    if let Some(ring_events) = acquired.shrunk_to {
        let report = || RecorderReport::NoMemory { ring_events };
        recorder.warn_once(&recorder.warned.memory, report);
    }
    log
}

impl ThreadLog {
    /// The log that this thread began last, for a caller that has no recorder at hand.
    pub(crate) fn newest_of_this_thread() -> Option<(Arc<Shared>, Self)> {
        let with_recorder = |log: &Self| Some((log.recorder()?, log.clone()));
        let newest = |logs: &RefCell<Vec<Self>>| {
            logs.try_borrow().ok()?.iter().rev().find_map(with_recorder)
        };
        LOGS.try_with(newest).ok().flatten()
    }
}
