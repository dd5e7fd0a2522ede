//! What it cost, in this very recording, to pass work from one thread to another.

use std::ops::Range;

use crate::analysis::Trace;
use crate::analysis::model::Shape;
use crate::format::Nanos;
use crate::lateness::median;

/// How long a seat with nothing to do spins before it parks (T7).
pub(super) const SPIN: Nanos = 30_000;

/// For a trace that shows no such thing, as one with no workers does not.
const USUAL: Costs = Costs {
    take: 100,
    notice: 1_000,
    wake: 50_000,
};

#[derive(Clone, Copy)]
pub(super) struct Costs {
    /// From the end of one item to the start of the next, which stood ready.
    pub take: Nanos,
    /// From an item's being ready to its start, on a seat that was spinning and on one that had parked.
    pub notice: Nanos,
    pub wake: Nanos,
}

impl Costs {
    pub fn measure(trace: &Trace, time: Range<Nanos>) -> Costs {
        let (mut take, mut notice, mut wake) = (Vec::new(), Vec::new(), Vec::new());
        for lane in trace.lanes() {
            for at in lane.first_from(time.start).max(1)..lane.first_from(time.end) {
                let (before, item) = (lane.at(at - 1), lane.at(at));
                let is_next = before.parent() == item.parent() && before.end() <= item.start();
                // An item that was called in place was ready as it started.
                if !item.is_item() || !is_next || item.ready() == item.start() {
                    continue;
                }
                let delay = item.start().saturating_sub(item.ready());
                match before.shape() {
                    Shape::Park if item.ready() >= before.start() => wake.push(delay),
                    Shape::Item(_) if item.ready() > before.end() => notice.push(delay),
                    Shape::Item(_) => take.push(item.start() - before.end()),
                    _ => {}
                }
            }
        }
        let or = |times: Vec<Nanos>, usual| median(times.into_iter()).unwrap_or(usual);
        // A frame pays for many takes, so the dearer ones count too: those that sample, or steal.
        // One that outlasts a spin was preempted.
        take.retain(|&time| time <= SPIN);
        let total: Nanos = take.iter().sum();
        Costs {
            take: total.checked_div(take.len() as u64).unwrap_or(USUAL.take),
            notice: or(notice, USUAL.notice).min(SPIN),
            wake: or(wake, USUAL.wake),
        }
    }
}
