//! A stand-in for a waiter when there are no workers (W7).
//!
//! A job that waits runs only what it needs. With no workers nobody runs the rest, and that may
//! hold the job that would set its signal. Nor could it leave a job to others, once its own stack is
//! too deep. So another thread helps out as an outside thread, until the wait is over.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::taker::help;
use crate::context::Cx;
use crate::dispatch::{self, Tiers};
use crate::graph;
use crate::jobs::route::Runner;
use crate::jobs::state::Tier;
use crate::pool::overseer::{LAST_PATIENCE, LONG_PATIENCE};
use crate::pool::seat::SeatKind;

/// One wait's rescuer, if it has had one. That goes on for as long as this lives.
#[derive(Default)]
pub(super) struct Rescue(OnceCell<Arc<()>>);

impl Rescue {
    /// For a waiter that has slept for `waited`: starts a rescuer if one is due, and at the hard
    /// limit turns the wait down.
    pub(super) fn consider(&self, cx: Cx<'_>, waited: Duration, is_too_deep: bool) {
        let (pool, wait) = (&cx.core.pool, self.0.get_or_init(Arc::default));
        // Each of a long line of such jobs would otherwise be given the same time again.
        let is_failing =
            (cx.local.turned_down.get()).is_some_and(|at| at.elapsed() < LONG_PATIENCE);
        let is_due =
            is_too_deep || is_failing || cx.local.is_rescuer.get() || waited >= LONG_PATIENCE;
        let has_work = || {
            [Tier::Frame, Tier::Background]
                .into_iter()
                .any(|tier| pool.has_ready(tier, Runner::Any))
        };
        if !is_due
            || Arc::weak_count(wait) > 0
            || pool.vacancies(SeatKind::Helper) == 0
            || !has_work()
        {
            return;
        }
        let (core, wait) = (cx.core.to_arc(), Arc::downgrade(wait));
        let errand = move || {
            core.with_cx(|cx| {
                cx.local.is_rescuer.set(true);
                graph::settling(cx, |cx| {
                    while wait.strong_count() > 0 && help(cx, Tiers::Both) {}
                });
                dispatch::leave_scheduler(cx);
            });
        };
        if !pool.start_rescuer(errand) && (is_failing || waited >= LAST_PATIENCE) {
            cx.local.turned_down.set(Some(Instant::now()));
            pool.turn_down(cx.local.index);
        }
    }
}
