//! Uses a second thread where a trace is large enough to repay starting one.

use std::panic::resume_unwind;
use std::thread;

use super::Trace;

/// Below this many events, all is done on the caller's thread. A game's live overlay stays there.
pub(super) const LARGE: u64 = 200_000;

/// The results of both. `second` runs on another thread, if one is worth having and can be had.
pub(super) fn both<A, B: Send>(
    trace: &Trace,
    first: impl FnOnce() -> A,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    thread::scope(|scope| {
        let start = || thread::Builder::new().spawn_scoped(scope, &second).ok();
        let helper = (trace.item_count() >= LARGE).then(start).flatten();
        let first = first();
        match helper {
            Some(helper) => (
                first,
                helper.join().unwrap_or_else(|panic| resume_unwind(panic)),
            ),
            None => (first, second()),
        }
    })
}
