//! Turning the halves of a `join` into jobs that other threads can take, and back.

use std::panic::resume_unwind;

use super::dependencies::Dependencies;
use super::finish::finish;
use super::settle::settling;
use super::submit::{NewJob, submit_fork};
use crate::context::{Active, Cx, Halves, Header};
use crate::jobs::body::Once;
use crate::jobs::key::Key;
use crate::jobs::state::Tier;
use crate::recorder::Site;
use crate::sync::atomic::AtomicI32;
use crate::sync::atomic::Ordering::Relaxed;

/// The halves that stay on offer although nobody has been taking them.
const LEAST_OFFERED: i32 = 2;

/// A half as the closure of a job.
struct Offered {
    header: *const Header,
    wanted: *const AtomicI32,
}

// SAFETY: a half's closure and result are `Send`, and the other thread touches nothing else of it
// but its immutable `kind`. Both pointers outlive the job, because `join` waits for it.
unsafe impl Send for Offered {}

impl Offered {
    fn run(self) {
        // SAFETY: see the `Send` above. `run` belongs to the half that `header` begins.
        let message = unsafe {
            (*self.wanted).fetch_add(1, Relaxed);
            ((*self.header).kind.run)(self.header)
        };
        // The caller of `join` gets the real panic. This one fails the job, for the trace.
        message.inspect(|message| resume_unwind(Box::new(message.clone())));
    }
}

/// Before a job waits, blocks or forks in another way, so that no half is stuck behind it.
#[inline]
pub(crate) fn offer_all_halves(cx: Cx<'_>) {
    cx.with_top(|top| {
        if let Some(top) = top
            && !top.halves.newest.get().is_null()
            && cx.core.pool.limits().workers > 0
        {
            offer_halves(top, true);
        }
    });
}

/// Offers the oldest halves of the innermost job: as many as are wanted, or `all`.
#[cold]
pub(crate) fn offer_halves(active: &Active, all: bool) {
    let (cx, halves) = (active.cx(), &active.halves);
    // SAFETY: a half is in the list only while its `join` is further down this thread's stack.
    let header = |half: *const Header| unsafe { half.as_ref() };
    let unoffered = |half: *const Header| {
        header(half)
            .is_some_and(|header| header.key.get().is_none())
            .then_some(half)
    };
    while all || halves.wanted.load(Relaxed) > 0 {
        let newest_first = std::iter::successors(unoffered(halves.newest.get()), |&half| {
            unoffered(header(half)?.older)
        });
        let Some((oldest, header)) = newest_first
            .last()
            .and_then(|half| Some((half, header(half)?)))
        else {
            return;
        };
        halves.wanted.fetch_sub(1, Relaxed);
        let job = NewJob {
            site: Some(Site::intern("join".into(), header.at)),
            priority: active.work.priority,

            ..NewJob::link(&const { Dependencies::NONE })
        };
        let offered = Offered {
            header: oldest,
            wanted: &halves.wanted,
        };
        // SAFETY: `join` does not return before it has taken the job back or seen it finish.
        header.key.set(Some(unsafe {
            submit_fork(cx, &job, Once(move || offered.run()))
        }));
    }
}

/// Decides how many halves to offer next, once one has come off offer.
pub(crate) fn renew_offer(active: &Active, unclaimed: bool) {
    let Halves {
        newest,
        wanted,
        withheld,
    } = &active.halves;
    // The taker of a half has asked for the next one itself.
    let returned = withheld.get() + i32::from(unclaimed);
    let most_withheld = (active.cx().core.offered_halves - LEAST_OFFERED).max(0);
    let starts_afresh = !unclaimed || newest.get().is_null();
    withheld.set(if starts_afresh {
        0
    } else {
        returned.min(most_withheld)
    });
    wanted.fetch_add(returned - withheld.get(), Relaxed);
}

/// Finishes a half that nobody has claimed, without running it. Its closure needs no drop.
pub(crate) fn withdraw(cx: Cx<'_>, key: Key) -> bool {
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
