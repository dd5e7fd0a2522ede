//! Seats: the right to run items, with the deques and the debt that go with it.

use std::cell::Cell;
use std::ops::{Deref, Range};
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::inbox::Inbox;
use crate::jobs::key::Entry;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::deque::{Stealer, Worker};
use crate::sync::{UnsafeCell, handshake_after_rmw};

/// crossbeam's deque allocates when it grows past this, so a full one spills instead.
pub(crate) const DEQUE_CAPACITY: usize = 64;

/// The part of a seat that only its holder touches.
pub(crate) struct Owned {
    /// By priority.
    pub(crate) lanes: [Lane; 4],
    pub(crate) debt: Cell<u8>,
    /// Frame items taken, for the weights.
    pub(crate) turn: Cell<u8>,
    /// The seat to steal from first: the last that had something.
    pub(crate) victim: Cell<u16>,
}

/// A seat's deque for one priority, and the counts that keep it from favouring one source for ever.
pub(crate) struct Lane {
    pub(crate) deque: Worker<Entry>,
    /// Looks in a row that found something of the seat's own.
    pub(crate) own_streak: Cell<u32>,
    /// Visits to the shared queues.
    pub(crate) fetches: Cell<u32>,
    /// Looks in a row that found nothing anywhere.
    pub(crate) misses: Cell<u32>,
}

struct Seat {
    owned: CachePadded<UnsafeCell<Owned>>,
    /// By priority, as are the inboxes.
    stealers: [Stealer<Entry>; 4],
    inboxes: [Inbox; 4],
}

// SAFETY: `Owned` is `Send`, and is reached only through the one `HeldSeat` of its seat.
unsafe impl Sync for Seat {}

impl Seat {
    fn new() -> Self {
        let owned = Owned {
            lanes: std::array::from_fn(|_| Lane {
                deque: Worker::new_lifo(),
                own_streak: Cell::new(0),
                fetches: Cell::new(0),
                misses: Cell::new(0),
            }),
            debt: Cell::new(0),
            turn: Cell::new(0),
            victim: Cell::new(0),
        };
        let stealers = std::array::from_fn(|priority| owned.lanes[priority].deque.stealer());
        Self {
            owned: CachePadded::new(UnsafeCell::new(owned)),
            stealers,
            inboxes: std::array::from_fn(|_| Inbox::new()),
        }
    }
}

/// Proof that a thread has a seat to itself. It is used only while the scheduler is borrowed.
#[must_use]
pub(crate) struct HeldSeat {
    index: u16,
    seat: NonNull<Seat>,
}

impl HeldSeat {
    #[inline]
    pub(crate) fn index(&self) -> u16 {
        self.index
    }

    #[inline]
    pub(crate) fn inbox(&self, priority: usize) -> &Inbox {
        // SAFETY: the scheduler outlives the use of its seats.
        &unsafe { self.seat.as_ref() }.inboxes[priority]
    }

    /// Gives the seat up to the thread that calls [`Seats::accept`] with the result.
    #[must_use]
    pub(crate) fn hand_over(self) -> u16 {
        self.index
    }
}

impl Deref for HeldSeat {
    type Target = Owned;

    #[inline]
    fn deref(&self) -> &Owned {
        // SAFETY: the scheduler outlives the use of its seats, and there is one `HeldSeat` for
        // each. It is not `Sync`, and moves between threads only by release and acquire.
        unsafe { self.seat.as_ref().owned.with_mut(|owned| &*owned) }
    }
}

/// The three kinds of seat. A thread only ever holds one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SeatKind {
    Worker,
    Helper,
    Idle,
}

pub(crate) struct Seats {
    all: Box<[Seat]>,
    /// By kind: its seats, and which of them are vacant.
    kinds: [(Range<usize>, Vacancies); 3],
}

/// A bit for each seat.
type Vacancies = Box<[CachePadded<AtomicU64>]>;

impl Seats {
    /// All start vacant.
    pub(crate) fn new(workers: usize, helpers: usize, idle: usize) -> Self {
        let mut total = 0;
        let kinds = [workers, helpers, idle].map(|count| {
            total += count;
            let word =
                |first: usize| AtomicU64::new(u64::MAX >> (64 - (count - first).min(64))).into();
            (
                total - count..total,
                (0..count).step_by(64).map(word).collect(),
            )
        });
        Self {
            all: (0..total).map(|_| Seat::new()).collect(),
            kinds,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(crate) fn stealer(&self, seat: usize, priority: usize) -> &Stealer<Entry> {
        &self.all[seat].stealers[priority]
    }

    #[inline]
    pub(crate) fn inbox(&self, seat: usize, priority: usize) -> &Inbox {
        &self.all[seat].inboxes[priority]
    }

    /// Relaxed: a caller that must not miss a vacancy has passed a handshake.
    pub(crate) fn vacancies(&self, kind: SeatKind) -> usize {
        self.kinds[kind as usize]
            .1
            .iter()
            .map(|word| word.load(Relaxed).count_ones() as usize)
            .sum()
    }

    /// Takes a vacant seat: `preferred`, whose deques and caches are familiar, if it is one.
    #[inline]
    pub(crate) fn take(&self, kind: SeatKind, preferred: u16) -> Option<HeldSeat> {
        let (seats, words) = &self.kinds[kind as usize];
        let at = usize::from(preferred).wrapping_sub(seats.start);
        // A place past the last seat has no word, or a bit that is never set.
        let familiar = words
            .get(at / 64)
            .and_then(|_| self.take_from_word(kind, at / 64, 1 << (at % 64)));
        familiar.or_else(|| self.take_any(kind))
    }

    #[inline(never)]
    fn take_any(&self, kind: SeatKind) -> Option<HeldSeat> {
        let words = self.kinds[kind as usize].1.len();
        (0..words).find_map(|word| self.take_from_word(kind, word, u64::MAX))
    }

    /// Takes the first vacant seat of those in `among`.
    #[inline(always)]
    fn take_from_word(&self, kind: SeatKind, word: usize, among: u64) -> Option<HeldSeat> {
        let (seats, words) = &self.kinds[kind as usize];
        let first = |vacant: u64| (vacant & among).trailing_zeros() as usize;
        let without_first =
            |vacant: u64| (vacant & among != 0).then(|| vacant ^ 1 << first(vacant));
        // Acquire: pairs with `vacate`, and so sees the seat as its last holder left it.
        let vacant = words[word]
            .fetch_update(Acquire, Relaxed, without_first)
            .ok()?;
        // SAFETY: clearing its bit made the seat ours.
        Some(unsafe { self.accept((seats.start + word * 64 + first(vacant)) as u16) })
    }

    /// Ends with a handshake: the caller goes on to look for threads that want a seat.
    #[inline]
    pub(crate) fn vacate(&self, kind: SeatKind, seat: HeldSeat) {
        let (seats, words) = &self.kinds[kind as usize];
        let at = usize::from(seat.index) - seats.start;
        // SeqCst: releases the seat, and is the write of the handshake.
        words[at / 64].fetch_or(1 << (at % 64), SeqCst);
        handshake_after_rmw();
    }

    /// # Safety
    /// `index` came from [`HeldSeat::hand_over`] by release and acquire, and is accepted once.
    #[inline]
    pub(crate) unsafe fn accept(&self, index: u16) -> HeldSeat {
        HeldSeat {
            index,
            seat: NonNull::from(&self.all[usize::from(index)]),
        }
    }
}
