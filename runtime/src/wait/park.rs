//! Parking a waiter, and keeping a shutdown or a panic from waiting for ever on a signal (J6, J9).

use std::time::{Duration, Instant};

use framewise_trace::format::SpanKind;

use super::needs::Needs;
use crate::context::{Cx, Ending};
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, Phase, State};
use crate::pool::obligations::Target;
use crate::unwind::OnExit;
use crate::{RecorderReport, graph};

/// How often a sleeper wakes, if it has anything to keep an eye on.
const TICK: Duration = Duration::from_millis(50);
/// How long a panic waits for a signal. The code that would have set it may be what panicked.
const PANIC_PATIENCE: Duration = Duration::from_secs(2);
/// How long a shutdown waits for signals, once nothing but waits is left.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);

/// Told how long the thread has slept, it says whether it should wake by itself.
pub(crate) type Alarm<'a> = &'a mut dyn FnMut(Duration) -> bool;

/// Sleeps until roused, or until `alarm` says so. The thread has prepared to.
pub(super) fn park(cx: Cx<'_>, target: Option<Target>, mut alarm: Option<Alarm<'_>>) {
    let (pool, me) = (&cx.core.pool, cx.local.index);
    cx.begin_span(SpanKind::Park);
    let has_clock = cfg!(not(any(loom, target_family = "wasm")));
    if has_clock && (alarm.is_some() || cx.local.ending.get().is_some() || pool.lacks_overseer()) {
        let start = Instant::now();
        loop {
            if (alarm.as_mut()).is_some_and(|rings| rings(start.elapsed())) && pool.cancel_sleep(me)
            {
                break;
            }
            let next_look = pool.lacks_overseer().then(|| pool.look_at_cap()).flatten();
            if pool.park_at_most(me, next_look.unwrap_or(TICK)) {
                break;
            }
            give_up_on_signals(cx, target);
        }
    }
    pool.park(me);
    cx.end_span(None);
}

/// Runs `f`, whose waits stand between a panic and its end.
pub(crate) fn while_unwinding<R>(cx: Cx<'_>, f: impl FnOnce() -> R) -> R {
    while_ending(cx, Ending::Unwinding(None), f)
}

/// Runs `f`, whose waits stand between a shutdown and its end.
pub(crate) fn while_shutting_down<R>(cx: Cx<'_>, f: impl FnOnce() -> R) -> R {
    while_ending(cx, Ending::Shutdown(None), f)
}

fn while_ending<R>(cx: Cx<'_>, ending: Ending, f: impl FnOnce() -> R) -> R {
    let outer = cx.local.ending.replace(Some(ending));
    let _restore = OnExit(|| {
        cx.local.ending.set(outer);
        cx.core.pool.deliver_reports();
    });
    f()
}

fn give_up_on_signals(cx: Cx<'_>, target: Option<Target>) {
    let (pool, ending) = (&cx.core.pool, &cx.local.ending);
    match ending.get() {
        None => {}
        Some(Ending::Unwinding(since)) => {
            let since = since.unwrap_or_else(Instant::now);
            ending.set(Some(Ending::Unwinding(Some(since))));
            if let Some(target) = target.filter(|_| since.elapsed() >= PANIC_PATIENCE) {
                let all = Needs::all_of(cx, target);
                cancel_signals(cx, all.unfinished());
                for (future, _) in all.unfinished().filter(|(_, state)| state.is_asleep()) {
                    graph::cancel_future(cx, future);
                }
            }
        }
        Some(Ending::Shutdown(since)) => {
            pool.hurry_idle_threads();
            // A job that is running may yet set them, however long it takes.
            let since = (pool.only_waiters_remain()).then(|| since.unwrap_or_else(Instant::now));
            ending.set(Some(Ending::Shutdown(since)));
            if since.is_some_and(|since| since.elapsed() >= SHUTDOWN_PATIENCE) {
                let all = cx.core.slots.in_flight();
                cancel_signals(cx, all.filter(|(_, state)| state.has(Flags::WATCHED)));
            }
        }
    }
}

fn cancel_signals(cx: Cx<'_>, jobs: impl Iterator<Item = (Key, State)>) {
    for (key, _) in jobs.filter(|(_, state)| state.is(Phase::Unset) && !state.has(Flags::FUTURE)) {
        let signal = graph::name_of(cx, key);
        cx.core
            .pool
            .report(RecorderReport::SignalGivenUp { signal });
        graph::finish_signal(cx, key, false);
    }
}
