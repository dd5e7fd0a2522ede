//! Functions that use the scheduler of the running job, or else the global one, and do the plain
//! thing with neither.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use super::job_loops::part_length;
use super::schedulers::global;
use super::source::sealed::Elements;
use crate::context::with_current;
use crate::{Name, Source, Spawner, Timer, dispatch, drivers};

/// The scheduler of the running job, or else the [global](crate::Builder::global) one, for library
/// code that was not handed one.
pub fn current() -> Option<Spawner> {
    with_current(|active| {
        Some(Spawner {
            core: active?.cx().core.to_arc(),
        })
    })
    .or_else(global)
}

/// [`Recorder::timer`](crate::Recorder::timer) on the [`current`] scheduler. With none it records nothing.
#[track_caller]
pub fn timer(name: impl Into<Name>) -> Timer {
    let (name, at) = (name.into(), Location::caller());
    with_current(|active| match active {
        Some(active) => active.cx().core.recorder.timer_at(name, at),
        None => global().map_or(Timer::IDLE, |jobs| jobs.recorder().timer_at(name, at)),
    })
}

/// The index of the seat that the running job has, below [`Spawner::seat_count`].
///
/// No two running items share one. It may change across a wait or [`blocking`], and is `None`
/// inside `blocking`, outside a job, and for an outside thread that found no helper seat free.
#[inline]
pub fn current_seat() -> Option<usize> {
    with_current(|active| {
        active
            .filter(|active| !active.blocked.get())?
            .cx()
            .seat_index()
            .map(usize::from)
    })
}

/// Calls `f`, which may sleep or do I/O, while another thread takes this job's seat.
///
/// The job gets a seat again ahead of new jobs of its tier. Outside a job this just calls `f`.
///
/// ```
/// let jobs = framewise::Scheduler::builder().build().unwrap();
/// let load = jobs.job("load").may_block().spawn_task(|| framewise::blocking(|| std::fs::read("missing.png")));
/// assert!(load.complete().unwrap().is_err());
/// ```
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    with_current(|active| match active {
        Some(active) => dispatch::blocking(active, f),
        None => f(),
    })
}

/// In a background job, lets waiting frame work through: it runs up to 64 frame items on this
/// thread, and returns. Anywhere else it does nothing.
///
/// With nothing waiting it costs a few loads, so call it every 100 µs or so. Hold no lock across it.
#[inline]
pub fn checkpoint() {
    with_current(|active| active.into_iter().for_each(drivers::checkpoint));
}

/// Whether the running job has been [cancelled](Spawner::cancel), so that it may as well return. In
/// a `join` or a loop it speaks for the job that began it. Outside a job it is false.
#[inline]
pub fn is_cancelled() -> bool {
    with_current(|active| {
        let (core, job) = (active?.cx().core, active?.work.cancelled_with?);
        Some(core.is_cancelled(core.slots.state_of(job)?))
    }) == Some(true)
}

/// [`Spawner::join`] on the [`current`] scheduler. With none it calls `a` and then `b`.
#[inline]
#[track_caller]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    let at = Location::caller();
    with_current(|active| match active {
        Some(active) => drivers::join_in(active, a, b, at),
        None => join_outside_jobs(a, b, at),
    })
}

#[inline(never)]
fn join_outside_jobs<RA, RB: Send>(
    a: impl FnOnce() -> RA,
    b: impl FnOnce() -> RB + Send,
    at: &'static Location<'static>,
) -> (RA, RB) {
    if let Some(jobs) = global() {
        return drivers::join(&jobs.core, a, b, at);
    }
    match catch_unwind(AssertUnwindSafe(a)) {
        Ok(first) => (first, b()),
        Err(payload) => drivers::finish_and_resume(b, payload),
    }
}

/// [`JobBuilder::for_each`](crate::JobBuilder::for_each) on the [`current`] scheduler. With none
/// it is a plain loop.
#[track_caller]
pub fn for_each<S: Source>(name: impl Into<Name>, source: S, f: impl Fn(S::Item) + Sync) {
    match current() {
        Some(jobs) => jobs.job(name).for_each(source, f),
        None => in_order(source).for_each(f),
    }
}

/// [`JobBuilder::reduce`](crate::JobBuilder::reduce) on the [`current`] scheduler. With none
/// it gives the same result on this thread.
#[track_caller]
pub fn reduce<S: Source, T: Send>(
    name: impl Into<Name>,
    source: S,
    identity: impl Fn() -> T + Sync,
    fold: impl Fn(T, S::Item) -> T + Sync,
    combine: impl FnMut(T, T) -> T,
) -> T {
    if let Some(jobs) = current() {
        return jobs.job(name).reduce(source, identity, fold, combine);
    }
    let mut elements = in_order(source);
    let part = part_length(elements.len(), None);
    let parts = (0..elements.len().div_ceil(part))
        .map(|_| elements.by_ref().take(part).fold(identity(), &fold));
    parts.reduce(combine).unwrap_or_else(&identity)
}

fn in_order<S: Source>(source: S) -> impl ExactSizeIterator<Item = S::Item> {
    let elements = source.into_elements();
    // SAFETY: each index below the length comes once.
    (0..elements.len()).map(move |index| unsafe { elements.get(index) })
}
