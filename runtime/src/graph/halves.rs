//! Turning the halves of a `join` into jobs that other threads can take, and back.

use std::panic::resume_unwind;

use super::dependencies::Dependencies;
use super::finish::finish;
use super::forks::{announce_fork, publish_fork};
use super::settle::settling;
use super::submit::{NewJob, submit_unpublished_fork};
use crate::context::{Active, Cx, Header, Offer, Offerer, with_current};
use crate::jobs::body::Once;
use crate::jobs::key::Key;
use crate::jobs::state::Tier;
use crate::pool::obligations::Target;
use crate::pool::seat::SeatKind;
use crate::unwind::never_unwind;

/// The job whose halves these are, as other threads know it. They use only its `work` and `halves`.
#[derive(Clone, Copy)]
struct Owner {
    active: *const Active,
    thread: u32,
    is_idle_worker: bool,
}

/// A half as the closure of a job.
struct Offered {
    header: *const Header,
    owner: Owner,
}

// SAFETY: a half's closure and result are `Send`, `work` never changes, and `Halves` says what a
// taker may do with it. Both pointers outlive the job, because `join` waits for it.
unsafe impl Send for Offered {}

impl Offered {
    fn run(self) {
        // SAFETY: see the `Send` above.
        if unsafe { &(*self.owner.active).halves }.count_taken() {
            with_current(|half| offer_for(half.expect("a half runs as a job").cx(), self.owner));
        }
        // SAFETY: see the `Send` above. `run` belongs to the half that `header` begins.
        let message = unsafe { ((*self.header).kind.run)(self.header) };
        // The caller of `join` gets the real panic. This one fails the job, for the trace.
        message.inspect(|message| resume_unwind(Box::new(message.clone())));
    }
}

/// Before a job waits, blocks or forks in another way, so that no half is stuck behind it.
#[inline]
pub(crate) fn offer_all_halves(cx: Cx<'_>) {
    cx.with_top(|top| {
        if let Some(top) = top.filter(|top| top.halves.holds_back() && !top.halves.is_empty()) {
            offer_halves(top, Occasion::Leaving);
        }
    });
}

/// Why the owner offers halves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    Pushed,
    Popped,
    /// It may not be back soon, so it offers all.
    Leaving,
}

/// With no workers a half is offered only so that the trace has its shape, and becomes no job.
fn is_only_for_the_trace(cx: Cx<'_>) -> bool {
    cx.core.pool.limits().workers == 0
}

/// Offers the oldest halves of the innermost job.
#[cold]
pub(crate) fn offer_halves(active: &Active, occasion: Occasion) {
    let cx = active.cx();
    let owner = Owner {
        active,
        thread: cx.local.index,
        is_idle_worker: cx.local.seat_kind == SeatKind::Idle,
    };
    let _lock = cx.core.pool.lock_offers(owner.thread);
    let make_job = |half, header: &Header| {
        never_unwind(|| {
            if is_only_for_the_trace(cx) {
                return Key::FOREIGN;
            }
            let key = submit_half(cx, owner, half, header);
            publish_fork(cx, Target::Job(key));
            key
        })
    };
    let at_least = match occasion {
        Occasion::Leaving => i32::MAX,
        _ => 0,
    };
    let joins = (occasion == Occasion::Pushed).then(|| active.halves.joins());
    let at = (cx.recorded_time(), joins);
    // SAFETY: this thread is the owner, and has its lock.
    unsafe {
        active
            .halves
            .offer_oldest(Offerer::Owner, at_least, at, make_job)
    };
}

/// Offers `owner`'s next halves in its place. The caller is running the last that was on offer.
#[cold]
fn offer_for(cx: Cx<'_>, owner: Owner) {
    // The OS may pause an idle worker for long, so no other kind of thread may wait for its lock (G4).
    if cx.local.seat_kind == SeatKind::Idle && !owner.is_idle_worker {
        return;
    }
    // SAFETY: the owner waits for the half that the caller is running.
    let (halves, job) = unsafe { (&(*owner.active).halves, (*owner.active).work.key) };
    let lock = cx.core.pool.lock_offers(owner.thread);
    lock.forget_finished(&cx.core.slots);
    let make_job = |half, header: &Header| {
        never_unwind(|| {
            let key = submit_half(cx, owner, half, header);
            if let Some(job) = job {
                lock.publish(job, key);
                announce_fork(cx, job);
            }
            key
        })
    };
    // One for each idle seat, so that they start together and need no more heavy fences.
    let idle = cx.core.pool.vacancies(SeatKind::Worker) as i32;
    // SAFETY: this thread has the owner's lock.
    unsafe { halves.offer_oldest(Offerer::Taker, idle, (cx.recorded_time(), None), make_job) };
}

/// The thread is running the owner's job or one of its halves, and so has the same to pass on: its
/// priority, its frame, and the job that `is_cancelled` speaks for.
fn submit_half(cx: Cx<'_>, owner: Owner, half: *const Header, header: &Header) -> Key {
    let job = NewJob {
        site: Some(cx.core.recorder.site("join".into(), header.at)),
        priority: cx.default_priority(),
        ..NewJob::link(&const { Dependencies::NONE })
    };
    let offered = Offered {
        header: half,
        owner,
    };
    // SAFETY: `join` does not return before it has taken the job back or seen it finish.
    unsafe { submit_unpublished_fork(cx, &job, Once(move || offered.run())) }
}

/// Ends the `offer` of the half that the innermost job has just popped. Returns true if nobody had
/// claimed it, so that it is the caller's to run. Otherwise it calls `wait` for it.
pub(crate) fn end_offer(active: &Active, offer: Offer, wait: impl FnOnce()) -> bool {
    let cx = active.cx();
    let is_job = !is_only_for_the_trace(cx);
    let was_withdrawn = !is_job || withdraw(cx, offer.key);
    active
        .halves
        .count_ended(was_withdrawn, cx.core.offered_halves);
    if !was_withdrawn {
        wait();
    }
    match offer.by {
        _ if active.work.key.is_none() || !is_job => {}
        Offerer::Owner => cx.obligations().truncate(cx.obligations().len() - 1),
        Offerer::Taker => cx
            .core
            .pool
            .lock_offers(cx.local.index)
            .forget_finished(&cx.core.slots),
    }
    was_withdrawn
}

/// Finishes a half that nobody has claimed, without running it. Its closure needs no drop.
fn withdraw(cx: Cx<'_>, key: Key) -> bool {
    let slot = cx.core.slots.get(key.index());
    let Some(state) = slot.claim(|state| state.generation() == key.generation()) else {
        return false;
    };
    if state.tier() == Tier::Background {
        cx.core.pool.change_backlog(-1);
    }
    if let Some(seat) = cx.seat().as_ref() {
        cx.core
            .pool
            .drop_if_newest(seat, key.entry(), state.priority());
    }
    settling(cx, |cx| finish(cx, slot, key, 0, cx.as_releaser()));
    true
}
