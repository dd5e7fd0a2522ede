//! Seats: the right to run items, with the deques and the debt that go with it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;

use crossbeam_utils::CachePadded;

use super::Pool;
use super::inbox::Inbox;
use crate::Priority;
use crate::jobs::key::Entry;
use crate::jobs::state::Tier;
use crate::lockfree::Bounded;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::deque::{Stealer, Worker};
use crate::sync::{UnsafeCell, handshake_after_rmw};

/// crossbeam's deque allocates when it grows past this, so a full one spills instead.
pub(super) const DEQUE_CAPACITY: usize = 64;
/// The debt at which a seat owes the background tier an item (T4).
const SHARE_DUE: u8 = 64;

/// The part of a seat that only its holder touches.
pub(super) struct Owned {
    /// By priority.
    queues: [OwnQueue; 4],
    /// Frame items since the last background item.
    debt: Cell<u8>,
    /// Frame items taken, for the weights.
    pub(super) turn: Cell<u8>,
    /// The seat to steal from first: the last that had something, or else the one after this, so
    /// that thieves start in different places. It may be one past the last seat.
    pub(super) victim: Cell<u16>,
}

/// A seat's deque for one priority, and the counts that keep it from favouring one source for ever.
pub(super) struct OwnQueue {
    pub(super) deque: Worker<Entry>,
    /// Looks in a row that found something of the seat's own.
    pub(super) own_streak: Cell<u32>,
    /// Visits to the shared queues.
    pub(super) fetches: Cell<u32>,
    /// Looks in a row that found nothing anywhere.
    pub(super) misses: Cell<u32>,
}

struct Seat {
    owned: CachePadded<UnsafeCell<Owned>>,
    /// By priority, as are the inboxes.
    stealers: [Stealer<Entry>; 4],
    inboxes: [Inbox; 4],
    /// The frame-tier futures that have yielded here, oldest first. In the shared queue, every poll
    /// would take a cache line from the other seats.
    yielded: [Bounded; 3],
}

// SAFETY: `Owned` is `Send`, and is reached only through the one `HeldSeat` of its seat.
unsafe impl Sync for Seat {}

impl Seat {
    fn new(index: usize) -> Self {
        let owned = Owned {
            queues: std::array::from_fn(|_| OwnQueue {
                deque: Worker::new_lifo(),
                own_streak: Cell::new(0),
                fetches: Cell::new(0),
                misses: Cell::new(0),
            }),
            debt: Cell::new(0),
            turn: Cell::new(0),
            victim: Cell::new(index as u16 + 1),
        };
        let stealers = std::array::from_fn(|priority| owned.queues[priority].deque.stealer());
        Self {
            owned: CachePadded::new(UnsafeCell::new(owned)),
            stealers,
            inboxes: std::array::from_fn(|_| Inbox::new()),
            yielded: std::array::from_fn(|_| {
                Bounded::new(if cfg!(loom) { 2 } else { DEQUE_CAPACITY })
            }),
        }
    }
}

/// Proof that a thread has a seat of the pool `'p` to itself.
#[must_use]
pub(crate) struct HeldSeat<'p> {
    index: u16,
    seat: &'p Seat,
    /// Neither `Sync` nor `Send`: a seat changes threads only through [`Seats`].
    on_one_thread: PhantomData<*const ()>,
}

impl HeldSeat<'_> {
    #[inline]
    pub(crate) fn index(&self) -> u16 {
        self.index
    }

    #[inline(always)]
    pub(super) fn owned(&self) -> &Owned {
        // SAFETY: each seat has one `HeldSeat`, which is borrowed for as long as the result. The
        // seat moves between threads only by release and acquire.
        self.seat.owned.with_mut(|owned| unsafe { &*owned })
    }

    #[inline(always)]
    pub(super) fn queue(&self, priority: Priority) -> &OwnQueue {
        &self.owned().queues[priority as usize]
    }

    #[inline(always)]
    pub(super) fn inbox(&self, priority: Priority) -> &Inbox {
        &self.seat.inboxes[priority as usize]
    }

    #[inline(always)]
    pub(super) fn yielded(&self, priority: Priority) -> Option<&Bounded> {
        self.seat.yielded.get(priority as usize)
    }

    /// Whether the seat has run so many frame items in a row that a background one goes first (T4).
    #[inline(always)]
    pub(crate) fn owes_share(&self) -> bool {
        self.owned().debt.get() == SHARE_DUE
    }

    /// Counts an item of `tier` in the seat's debt, and returns the debt before.
    #[inline(always)]
    pub(crate) fn charge(&self, tier: Tier) -> u8 {
        let debt = &self.owned().debt;
        debt.replace(match tier {
            Tier::Frame => debt.get() + u8::from(debt.get() < SHARE_DUE),
            Tier::Background => 0,
        })
    }

    /// Gives the seat up to the thread that calls [`Seats::accept`] with the result.
    #[must_use]
    pub(super) fn hand_over(self) -> u16 {
        self.index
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
            all: (0..total).map(Seat::new).collect(),
            kinds,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(super) fn stealer(&self, seat: usize, priority: usize) -> &Stealer<Entry> {
        &self.all[seat].stealers[priority]
    }

    #[inline]
    pub(crate) fn inbox(&self, seat: usize, priority: usize) -> &Inbox {
        &self.all[seat].inboxes[priority]
    }

    pub(super) fn yielded(&self, seat: usize, priority: usize) -> Option<&Bounded> {
        self.all[seat].yielded.get(priority)
    }

    /// The oldest entry of a seat's inbox, or else of its yielded futures, for any thread.
    pub(super) fn steal_waiting(&self, seat: usize, priority: usize) -> Option<Entry> {
        self.inbox(seat, priority).steal().or_else(|| {
            let mut entry = [0];
            (self.yielded(seat, priority)?.pop_into(&mut entry, |_| true) > 0)
                .then_some(Entry(entry[0]))
        })
    }

    /// Relaxed: a caller that must not miss a vacancy has passed a handshake.
    pub(super) fn vacancies(&self, kind: SeatKind) -> usize {
        self.kinds[kind as usize]
            .1
            .iter()
            .map(|word| word.load(Relaxed).count_ones() as usize)
            .sum()
    }

    /// Takes a vacant seat: `preferred`, whose deques and caches are familiar, if it is one.
    #[inline]
    pub(super) fn take(&self, kind: SeatKind, preferred: u16) -> Option<HeldSeat<'_>> {
        let (seats, words) = &self.kinds[kind as usize];
        let at = usize::from(preferred).wrapping_sub(seats.start);
        // A place past the last seat has no word, or a bit that is never set.
        let familiar = words
            .get(at / 64)
            .and_then(|_| self.take_from_word(kind, at / 64, 1 << (at % 64)));
        familiar.or_else(|| self.take_any(kind))
    }

    #[inline(never)]
    fn take_any(&self, kind: SeatKind) -> Option<HeldSeat<'_>> {
        let words = self.kinds[kind as usize].1.len();
        (0..words).find_map(|word| self.take_from_word(kind, word, u64::MAX))
    }

    /// Takes the first vacant seat of those in `among`.
    #[inline(always)]
    fn take_from_word(&self, kind: SeatKind, word: usize, among: u64) -> Option<HeldSeat<'_>> {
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
    pub(super) fn vacate(&self, kind: SeatKind, seat: HeldSeat<'_>) {
        let (seats, words) = &self.kinds[kind as usize];
        let at = usize::from(seat.index) - seats.start;
        // SeqCst: releases the seat, and is the write of the handshake.
        words[at / 64].fetch_or(1 << (at % 64), SeqCst);
        handshake_after_rmw();
    }

    /// # Safety
    /// `index` came from [`HeldSeat::hand_over`] by release and acquire, and is accepted once.
    #[inline]
    pub(super) unsafe fn accept(&self, index: u16) -> HeldSeat<'_> {
        HeldSeat {
            index,
            seat: &self.all[usize::from(index)],
            on_one_thread: PhantomData,
        }
    }
}

impl Pool {
    /// The seats of all kinds.
    #[inline]
    pub(crate) fn seat_count(&self) -> usize {
        self.seats.len()
    }

    pub(crate) fn vacancies(&self, kind: SeatKind) -> usize {
        self.seats.vacancies(kind)
    }

    /// Takes a vacant seat: `preferred`, if it is one.
    #[inline]
    pub(crate) fn take_seat(&self, kind: SeatKind, preferred: u16) -> Option<HeldSeat<'_>> {
        self.seats.take(kind, preferred)
    }
}
