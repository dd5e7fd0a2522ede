//! `join`, at the cost of a few stores.
//!
//! A job keeps just a few of its second halves on offer as real jobs: the oldest, which are the
//! largest. As they are taken the next are offered, by the job's own thread at its next `join`, or
//! by the taker of the last. So a deep recursion schedules almost nothing, and yet an idle seat can
//! always reach a half, however long the leaf that its owner is in. `context/halves.rs` says how.

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::ptr;

use framewise_trace::format::WaitCall;

use crate::context::{Active, Core, HalfKind, Header, Offer, with_current};
use crate::error::panic_message;
use crate::graph::Occasion;
use crate::jobs::group::Payload;
use crate::pool::obligations::Target;
use crate::recorder::ForkMoment;
use crate::unwind::discard;
use crate::{dispatch, graph, wait};

#[repr(C)]
struct Half<B, R> {
    header: Header,
    /// Taken by the one thread that runs it.
    closure: UnsafeCell<ManuallyDrop<B>>,
    /// Written only by a thread that claimed the half as a job.
    result: UnsafeCell<MaybeUninit<Result<R, Payload>>>,
}

impl<B: FnOnce() -> R + Send, R: Send> Half<B, R> {
    const KIND: &'static HalfKind = &HalfKind {
        run: |header| {
            // SAFETY: the pointer was made from a whole `Self`, whose owner waits for this job and
            // touches neither field meanwhile. The claim on the job makes this the only run.
            let half = unsafe { &*header.cast::<Self>() };
            // SAFETY: as above.
            let result = catch_unwind(AssertUnwindSafe(unsafe { half.take_closure() }));
            let message = result
                .as_ref()
                .err()
                .map(|payload| panic_message(&**payload).to_owned());
            // SAFETY: as above.
            unsafe { (*half.result.get()).write(result) };
            message
        },
    };

    /// # Safety
    /// It is called once, by the thread that is to run the half.
    #[inline]
    unsafe fn take_closure(&self) -> B {
        // SAFETY: the caller has the closure to itself, and it is still there.
        unsafe { ManuallyDrop::take(&mut *self.closure.get()) }
    }
}

#[inline(always)]
pub(crate) fn join<A, B, RA, RB>(
    core: &Core,
    a: A,
    b: B,
    at: &'static Location<'static>,
) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    // Out of line, it would copy both closures twice, in pieces that stall the processor's stores.
    with_current(
        #[inline(always)]
        |current| match current.filter(|active| active.belongs_to(core)) {
            Some(active) => join_in(active, a, b, at),
            None => join_from_outside(core, a, b, at),
        },
    )
}

#[cold]
#[inline(never)]
fn join_from_outside<A, B, RA, RB>(
    core: &Core,
    a: A,
    b: B,
    at: &'static Location<'static>,
) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    core.with_cx(|cx| {
        dispatch::seated(cx, || {
            cx.enter(cx.inherited_work(), |active| join_in(active, a, b, at))
        })
    })
}

/// `active` is the innermost job.
#[inline(always)]
pub(crate) fn join_in<A, B, RA, RB>(
    active: &Active,
    a: A,
    b: B,
    at: &'static Location<'static>,
) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    let halves = &active.halves;
    let half = Half::<B, RB> {
        header: halves.next_header(Half::<B, RB>::KIND, at),
        closure: UnsafeCell::new(ManuallyDrop::new(b)),
        result: UnsafeCell::new(MaybeUninit::uninit()),
    };
    // SAFETY: nothing unwinds before the half has been popped, and its offer ended.
    if unsafe { halves.push(ptr::from_ref(&half).cast()) } {
        graph::offer_halves(active, Occasion::Pushed);
    }
    let first = catch_unwind(AssertUnwindSafe(a));
    // SAFETY: each `join` inside `a` has popped its own half.
    if unsafe { halves.pop(&half.header) } && halves.holds_back() {
        graph::offer_halves(active, Occasion::Popped);
    }
    // SAFETY: that is what the lines above have done.
    if let Some(offer) = unsafe { half.header.offer() } {
        // SAFETY: the half has been popped, and nothing else ends its offer.
        return unsafe { rejoin(active, offer, &half, first) };
    }
    // SAFETY: the half was never on offer.
    both(first, || (unsafe { half.take_closure() })())
}

#[inline(always)]
fn both<RA, RB>(first: Result<RA, Payload>, second: impl FnOnce() -> RB) -> (RA, RB) {
    match first {
        Ok(first) => (first, second()),
        Err(payload) => finish_and_resume(second, payload),
    }
}

/// The rest of a `join` whose second half has been on offer.
///
/// # Safety
/// It is called once, when `half` has just been popped, and `offer` is its own.
#[cold]
#[inline(never)]
unsafe fn rejoin<B: FnOnce() -> RB + Send, RA, RB: Send>(
    active: &Active,
    offer: Offer,
    half: &Half<B, RB>,
    first: Result<RA, Payload>,
) -> (RA, RB) {
    let rejoined = ForkMoment {
        time: active.cx().recorded_time(),
        joins: Some(active.halves.joins()),
    };
    let was_taken = !take_back(active, offer, first.is_err());
    let results = both(first, || match was_taken {
        // SAFETY: the job that ran the half wrote its result, and has finished.
        true => unsafe { (*half.result.get()).assume_init_read() }
            .unwrap_or_else(|payload| resume_unwind(payload)),
        // SAFETY: the half was taken back unclaimed.
        false => (unsafe { half.take_closure() })(),
    });
    if let Some(log) = &active.cx().local.log {
        let stolen = was_taken.then(|| offer.key.id());
        log.fork(stolen, [offer.at, rejoined], active.halves.joins());
    }
    results
}

/// Returns true if nobody had claimed the half. Otherwise it waits for it to finish.
#[cold]
fn take_back(active: &Active, offer: Offer, is_unwinding: bool) -> bool {
    graph::end_offer(active, offer, || {
        // It fails only for a job that has dependencies, or is on this thread's stack.
        let wait = || wait::until(active.cx(), Target::Job(offer.key), WaitCall::Join);
        let waited = match is_unwinding {
            true => wait::while_unwinding(active.cx(), wait),
            false => wait(),
        };
        debug_assert!(waited.is_ok());
    })
}

/// The second half still runs when the first has panicked, and the first panic is the one resumed (J4).
#[cold]
pub(crate) fn finish_and_resume<R>(second: impl FnOnce() -> R, payload: Payload) -> ! {
    let finish = || discard(catch_unwind(AssertUnwindSafe(second)));
    with_current(|job| match job {
        Some(job) => wait::while_unwinding(job.cx(), finish),
        None => finish(),
    });
    resume_unwind(payload)
}
