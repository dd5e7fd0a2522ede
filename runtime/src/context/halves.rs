//! The second halves of the joins that one job is in the middle of.
//!
//! Each half sits in its caller's stack frame, in a list that the job's thread, the owner, pushes
//! and pops with plain stores. The oldest few are on offer, as real jobs. The rest are held back.
//!
//! The owner may spend long in a leaf, so whoever takes the last half on offer offers more in its
//! place. That thread may follow the list, because the owner cannot get past it meanwhile:
//!
//! 1. After each push and pop the owner passes a light fence and reads `wanted`. If that is above
//!    zero and halves are held back, it takes its thread's lock for offers.
//! 2. A taker has that lock, has seen both conditions, and keeps them true until it has done. It
//!    passes a heavy fence before it reads `newest`.
//!
//! So either the taker sees a pop, and never meets that half; or the owner sees `wanted`, and waits
//! with the half's frame still whole, to find out whether it has been offered.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::ptr;

use crate::jobs::key::Key;
use crate::recorder::{ForkMoment, Ticks};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};
use crate::sync::{UnsafeCell, uneven};

/// The halves that stay on offer although nobody has been taking them.
const LEAST_OFFERED: i32 = 2;

/// The joins in progress in one job.
pub(crate) struct Halves {
    newest: AtomicPtr<Header>,
    /// How many more to put on offer. Only a holder of the lock lowers it.
    wanted: AtomicI32,
    /// How many are on offer and unclaimed.
    on_offer: AtomicI32,
    /// How many fewer are offered, for lack of takers. Only the owner uses it.
    withheld: Cell<i32>,
    /// The joins whose first half has ended, for the trace. Only the owner uses it.
    joins: Cell<u32>,
    /// Whether the list may have a half that the owner saw no call to offer.
    holds_back: AtomicBool,
}

/// The part of a half that does not depend on its types.
pub(crate) struct Header {
    older: *mut Header,
    /// Meaningful only during `offer_oldest`.
    newer: Cell<MaybeUninit<*mut Header>>,
    /// Those on offer are always the oldest in the list.
    offer: UnsafeCell<Option<Offer>>,
    pub(crate) kind: &'static HalfKind,
    pub(crate) at: &'static Location<'static>,
}

pub(crate) struct HalfKind {
    /// Runs the half that the header begins. Returns the message if it panicked.
    pub(crate) run: unsafe fn(*const Header) -> Option<String>,
}

/// The job that a half has become.
#[derive(Clone, Copy)]
pub(crate) struct Offer {
    pub(crate) key: Key,
    pub(crate) by: Offerer,
    pub(crate) at: ForkMoment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offerer {
    Owner,
    Taker,
}

impl Header {
    /// # Safety
    /// The caller has the lock. Or it is the owner, has popped this half, and has since seen that no
    /// more are wanted, or that none is held back, or has had the lock.
    #[inline(always)]
    pub(crate) unsafe fn offer(&self) -> Option<Offer> {
        // SAFETY: by step 1 above, no taker is at it, and the last one's writes are visible.
        self.offer.with(|offer| unsafe { *offer })
    }
}

impl Halves {
    #[inline]
    pub(super) fn new(wanted: i32) -> Self {
        Self {
            newest: AtomicPtr::new(ptr::null_mut()),
            wanted: AtomicI32::new(wanted),
            on_offer: AtomicI32::new(0),
            withheld: Cell::new(0),
            joins: Cell::new(0),
            holds_back: AtomicBool::new(false),
        }
    }

    /// For the owner.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        // Relaxed: only the owner writes it.
        self.newest.load(Relaxed).is_null()
    }

    /// For the owner: the header of the half that it will push next.
    #[inline(always)]
    pub(crate) fn next_header(
        &self,
        kind: &'static HalfKind,
        at: &'static Location<'static>,
    ) -> Header {
        Header {
            // Relaxed: only the owner writes it.
            older: self.newest.load(Relaxed),
            newer: Cell::new(MaybeUninit::uninit()),
            offer: UnsafeCell::new(None),
            kind,
            at,
        }
    }

    /// Returns whether more halves are wanted on offer.
    ///
    /// # Safety
    /// The caller is the owner. `half` begins with the latest `next_header`, and stays where it is
    /// until it has been popped, and its job, if it has become one, has been withdrawn or has finished.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, half: *const Header) -> bool {
        self.set_newest(half.cast_mut())
    }

    /// Returns whether more halves are wanted on offer.
    ///
    /// # Safety
    /// The caller is the owner, and `header` is the newest in the list.
    #[inline(always)]
    pub(crate) unsafe fn pop(&self, header: &Header) -> bool {
        self.joins.update(|joins| joins.wrapping_add(1));
        self.set_newest(header.older)
    }

    /// For the owner: how many halves it has popped.
    #[inline]
    pub(crate) fn joins(&self) -> u32 {
        self.joins.get()
    }

    #[inline(always)]
    fn set_newest(&self, header: *mut Header) -> bool {
        // Release: a taker that reads it sees the halves from there down.
        self.newest.store(header, Release);
        uneven::light();
        // Acquire: pairs with the end of `offer_oldest`, and so shows what a taker has offered.
        self.wanted.load(Acquire) > 0
    }

    #[inline]
    pub(crate) fn holds_back(&self) -> bool {
        // Acquire: as for `wanted`.
        self.holds_back.load(Acquire)
    }

    /// Makes jobs of the oldest halves that are held back: as many as are wanted, or `at_least`
    /// if that is more and there are so many. `joins` is given if the newest has just been pushed.
    ///
    /// # Safety
    /// The caller has the lock for offers of the owner's thread. It is the owner, or else says that
    /// it is a taker. `make_job` does not unwind.
    pub(crate) unsafe fn offer_oldest(
        &self,
        by: Offerer,
        at_least: i32,
        (time, joins): (Ticks, Option<u32>),
        mut make_job: impl FnMut(*const Header, &Header) -> Key,
    ) {
        // Relaxed: the lock shows each lowering. One who raises it later comes here, or is the owner.
        let wanted = self.wanted.load(Relaxed);
        let goes_on = match by {
            Offerer::Owner => wanted.max(at_least) > 0,
            Offerer::Taker => wanted > 0 && self.holds_back() && uneven::heavy(),
        };
        if !goes_on {
            return;
        }

        // Acquire: pairs with `set_newest`.
        let (mut next, mut oldest, mut held_back) = (self.newest.load(Acquire), ptr::null_mut(), 0);
        // SAFETY: the owner's own list is in frames further down its stack. For a taker they stay
        // there by step 2 above. Only holders of the lock write to a header in the list.
        while let Some(header) = unsafe { next.as_ref().filter(|header| header.offer().is_none()) }
        {
            header.newer.set(MaybeUninit::new(oldest));
            (oldest, next, held_back) = (next, header.older, held_back + 1);
        }
        let count = held_back.min(wanted.max(at_least));
        // Relaxed, on both: whoever takes one of these jobs has acquired it.
        self.on_offer.fetch_add(count, Relaxed);
        if count >= wanted {
            self.holds_back.store(true, Relaxed);
        }
        for _ in 0..count {
            // SAFETY: it is one of those just passed, each of which was given its `newer`.
            let (header, newer) = unsafe { (&*oldest, (*oldest).newer.get().assume_init()) };
            let key = make_job(oldest, header);
            let joins = joins.filter(|_| newer.is_null());
            let at = ForkMoment { time, joins };
            // SAFETY: the owner does not read it until this is over, and the job never does.
            header
                .offer
                .with_mut(|offer| unsafe { *offer = Some(Offer { key, by, at }) });
            oldest = newer;
        }
        // Release, on both: either lets the owner pass without the lock, so they come last.
        self.wanted.fetch_sub(count, Release);
        if count < wanted {
            self.holds_back.store(false, Release);
        }
    }

    /// For a thread that has claimed a half. Returns whether it should offer more, because the
    /// owner may not be back soon, and other threads would find none.
    pub(crate) fn count_taken(&self) -> bool {
        // Relaxed: the next line releases it.
        self.wanted.fetch_add(1, Relaxed);
        // AcqRel: the last taker sees all that the others asked for, and knew of `holds_back`.
        self.on_offer.fetch_sub(1, AcqRel) == 1 && self.holds_back()
    }

    /// For the owner, when it pops a half that was offered. While nobody takes them it offers fewer
    /// than `most`, since the offers made grow with the depth to the power of the number kept.
    pub(crate) fn count_ended(&self, was_withdrawn: bool, most: i32) {
        // The taker of a half has asked for the next one itself.
        let returned = self.withheld.get() + i32::from(was_withdrawn);
        let starts_afresh = !was_withdrawn || self.is_empty();
        let withheld = if starts_afresh {
            0
        } else {
            returned.min((most - LEAST_OFFERED).max(0))
        };
        self.withheld.set(withheld);
        // Relaxed, on both: all older halves are on offer, so no taker has anything to do.
        self.wanted.fetch_add(returned - withheld, Relaxed);
        if was_withdrawn {
            self.on_offer.fetch_sub(1, Relaxed);
        }
    }
}
