//! `join`, at the cost of a few stores.
//!
//! The second half of each join in progress sits in its caller's stack frame, in a list that only
//! the caller's thread sees. A job keeps just a few of them on offer as real jobs: the oldest, which
//! are the largest. When one is taken, the next is offered. So a deep recursion schedules almost
//! nothing, and idle threads still always find a large piece. While nobody takes them it offers
//! fewer, since the offers made grow with the depth to the power of the number kept.

use std::cell::{Cell, UnsafeCell};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::ptr;

use framewise_trace::format::WaitCall;

use super::active::{Active, with_current};
use super::dependencies::Dependencies;
use super::submit::NewJob;
use super::unwind::discard;
use super::{Core, Cx};
use crate::error::panic_message;
use crate::jobs::body::Once;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::state::Tier;
use crate::pool::obligations::Target;
use crate::recorder::Site;
use crate::sync::atomic::AtomicI32;
use crate::sync::atomic::Ordering::Relaxed;

/// The halves that stay on offer although nobody has been taking them.
const LEAST_OFFERED: i32 = 2;

/// The joins in progress in one job.
pub(crate) struct Halves {
    newest: Cell<*const Header>,
    /// How many more to put on offer. Relaxed throughout: it only paces the offers.
    wanted: AtomicI32,
    /// How many fewer are offered, for lack of takers.
    withheld: Cell<i32>,
}

impl Halves {
    #[inline]
    pub(super) fn new(wanted: i32) -> Self {
        Self {
            newest: Cell::new(ptr::null()),
            wanted: AtomicI32::new(wanted),
            withheld: Cell::new(0),
        }
    }
}

/// The part of a [`Half`] that does not depend on its types.
struct Header {
    older: *const Header,
    /// Set once it is on offer. Those on offer are always the oldest in the list.
    key: Cell<Option<Key>>,
    kind: &'static Kind,
    at: &'static Location<'static>,
}

struct Kind {
    /// Runs the half that the header begins. Returns the message if it panicked.
    run: unsafe fn(*const Header) -> Option<String>,
}

#[repr(C)]
struct Half<B, R> {
    header: Header,
    /// Taken by the one thread that runs it.
    closure: UnsafeCell<ManuallyDrop<B>>,
    /// Written only by a thread that claimed the half as a job.
    result: UnsafeCell<MaybeUninit<Result<R, Payload>>>,
}

impl<B: FnOnce() -> R + Send, R: Send> Half<B, R> {
    const KIND: &'static Kind = &Kind {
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

impl Core {
    #[inline]
    pub(crate) fn join<A, B, RA, RB>(&self, a: A, b: B, at: &'static Location<'static>) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        with_current(
            |current| match current.filter(|active| active.belongs_to(self)) {
                Some(active) => active.join(a, b, at),
                None => self.join_from_outside(a, b, at),
            },
        )
    }

    #[cold]
    #[inline(never)]
    fn join_from_outside<A, B, RA, RB>(
        &self,
        a: A,
        b: B,
        at: &'static Location<'static>,
    ) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        self.with_cx(|cx| {
            cx.seated(|| cx.enter(cx.inherited_work(), |active| active.join(a, b, at)))
        })
    }
}

impl Active {
    /// `self` is the innermost job.
    #[inline]
    pub(crate) fn join<A, B, RA, RB>(&self, a: A, b: B, at: &'static Location<'static>) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        let halves = &self.halves;
        let half = Half::<B, RB> {
            header: Header {
                older: halves.newest.get(),
                key: Cell::new(None),
                kind: Half::<B, RB>::KIND,
                at,
            },
            closure: UnsafeCell::new(ManuallyDrop::new(b)),
            result: UnsafeCell::new(MaybeUninit::uninit()),
        };
        halves.newest.set(ptr::from_ref(&half).cast());
        if halves.wanted.load(Relaxed) > 0 {
            self.offer_halves(false);
        }
        let first = catch_unwind(AssertUnwindSafe(a));
        halves.newest.set(half.header.older);

        let was_taken = match half.header.key.get() {
            Some(key) => !self.take_back(key),
            None => {
                if halves.wanted.load(Relaxed) > 0 {
                    self.offer_halves(false);
                }
                false
            }
        };
        let second = || match was_taken {
            // SAFETY: the job that ran the half wrote its result, and has finished.
            true => unsafe { (*half.result.get()).assume_init_read() }
                .unwrap_or_else(|payload| resume_unwind(payload)),
            // SAFETY: the half was never on offer, or was taken back unclaimed.
            false => (unsafe { half.take_closure() })(),
        };
        match first {
            Ok(first) => (first, second()),
            Err(payload) => finish_and_resume(second, payload),
        }
    }

    /// Before a job waits, blocks or forks in another way, so that no half is stuck behind it.
    #[inline]
    pub(crate) fn offer_all_halves(&self) {
        if !self.halves.newest.get().is_null() && self.cx().core.limits.workers > 0 {
            self.offer_halves(true);
        }
    }

    #[cold]
    fn offer_halves(&self, all: bool) {
        let (cx, halves) = (self.cx(), &self.halves);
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
                priority: self.work.priority,

                ..NewJob::link(&const { Dependencies::NONE })
            };
            let offered = Offered {
                header: oldest,
                wanted: &halves.wanted,
            };
            // SAFETY: `join` does not return before it has taken the job back or seen it finish.
            header.key.set(Some(unsafe {
                cx.submit_fork(&job, Once(move || offered.run()))
            }));
        }
    }

    /// Returns true if nobody had claimed the half. Otherwise it waits for it to finish.
    #[cold]
    fn take_back(&self, key: Key) -> bool {
        let cx = self.cx();
        let unclaimed = cx.withdraw(key);
        self.renew_offer(unclaimed);
        if !unclaimed {
            // It fails only for a job that has dependencies, or is on this thread's stack.
            let waited = cx.wait(Target::Job(key), WaitCall::Join);
            debug_assert!(waited.is_ok());
        }
        if self.work.key.is_some() {
            cx.obligations().truncate(cx.obligations().len() - 1);
        }
        unclaimed
    }

    /// Decides how many halves to offer next, once one has come off offer.
    fn renew_offer(&self, unclaimed: bool) {
        let Halves {
            newest,
            wanted,
            withheld,
        } = &self.halves;
        // The taker of a half has asked for the next one itself.
        let returned = withheld.get() + i32::from(unclaimed);
        let most_withheld = (self.cx().core.limits.offered_halves - LEAST_OFFERED).max(0);
        let starts_afresh = !unclaimed || newest.get().is_null();
        withheld.set(if starts_afresh {
            0
        } else {
            returned.min(most_withheld)
        });
        wanted.fetch_add(returned - withheld.get(), Relaxed);
    }
}

impl Cx<'_> {
    /// Finishes a half that nobody has claimed, without running it. Its closure needs no drop.
    fn withdraw(self, key: Key) -> bool {
        let slot = self.core.slots.get(key.index());
        let Some(state) = slot.claim(|state| state.generation() == key.generation()) else {
            return false;
        };
        if state.tier() == Tier::Background {
            self.core.change_backlog(-1);
        }
        if let Some(seat) = self.seat().as_ref() {
            let deque = &seat.lanes[state.priority() as usize].deque;
            if let Some(other) = deque.pop().filter(|&newest| newest != key.entry()) {
                deque.push(other);
                self.core.announce_again(state.priority());
            }
        }
        self.finish(key, 0, self.as_releaser());
        true
    }
}

/// J4: the second half still runs when the first has panicked, and the first panic is the one resumed.
#[cold]
pub(crate) fn finish_and_resume<R>(second: impl FnOnce() -> R, payload: Payload) -> ! {
    discard(catch_unwind(AssertUnwindSafe(second)));
    resume_unwind(payload)
}
