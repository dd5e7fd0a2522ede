//! Putting a thread to sleep so that any other can rouse it without a lock.
//!
//! Every thread that uses the scheduler has a `Sleeper`. To sleep, it publishes what it is waiting
//! for, passes a handshake, and looks once more. A thread that brings such a thing about passes a
//! handshake too, and then looks for sleepers. So one of the two always sees the other.

use std::time::Duration;

use crate::lock::RwLock;
use crossbeam_utils::CachePadded;

use super::Pool;
use super::continuers::Line;
use super::obligations::{LockedOffers, Obligation, Obligations, Offers};
use super::seat::HeldSeat;
use crate::jobs::key::{FIRST_SLOTLESS, Key};
use crate::lockfree::Slab;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{handshake, park_for, thread};

/// A reason to be roused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interest {
    /// A thread of the pool with no job and no seat.
    Spare,
    /// A waiter that would take, or step aside for, a frame item.
    FrameWork,
    /// The same, for a background item.
    BackgroundWork,
    /// An idle thread with no job and no seat.
    IdleWork,
    /// A waiter that still has its seat, and would give it to a job that can continue.
    Continuers,
    /// An outside thread that wants a helper seat.
    HelperSeat,
    /// A shutdown that waits for the pool to fall quiet.
    Quiet,
    /// Any waiter: it is among the watchers of the jobs that it needs.
    Jobs,
    /// A waiter on a thread of the pool, which can run what outside and idle threads may not.
    Stranded,
    /// A waiter that can break a deadlock, by failing or by skipping a job.
    Cycles,
    /// A worker with no job and no seat, which a stand-in may hand one.
    OwnSeat,
    // The rest are not counted. They only say what kind of sleeper it is.
    /// An outside thread that takes any item.
    Taker,
    /// A waiter inside a job.
    InJob,
    /// A waiter whose wait may be failed to free its thread.
    Fallible,
}

/// Those that are counted.
const INTERESTS: usize = Interest::Taker as usize;

/// A set of [`Interest`]s.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Interests(u32);

impl Interests {
    pub(crate) fn of(interest: Interest) -> Self {
        Self(1 << interest as u32)
    }

    pub(crate) fn and(self, interest: Interest, condition: bool) -> Self {
        Self(self.0 | u32::from(condition) << interest as u32)
    }

    fn are_all_in(self, state: u32) -> bool {
        state != AWAKE && state < IN_LINE && state & self.0 == self.0
    }
}

// A sleeper's state is one of these, or else asleep: a set of interests, and maybe a line.
const AWAKE: u32 = 0;
/// Roused, and standing in line for a seat.
const IN_LINE: u32 = 1 << 30;
/// Awake, with the seat in the low bits to be picked up.
const SEATED: u32 = 1 << 31;
const LINE_SHIFT: u32 = 24;

#[derive(Default)]
struct Sleeper {
    state: AtomicU32,
    /// Written only when it changes owner, so rousers never wait for each other.
    thread: RwLock<Option<thread::Thread>>,
    obligations: Obligations,
    /// Whether it was roused to fail its wait. Relaxed: rousing it publishes that.
    is_turned_down: std::sync::atomic::AtomicBool,
    offers: Offers,
    /// Counts the loops that its threads ran without a slot, to give them ids.
    slotless_loops: AtomicU32,
}

/// What the rouser of a sleeper must do next.
#[must_use]
pub(super) enum Roused {
    /// Nothing more is needed than to unpark it.
    Awake,
    /// It stepped aside, and must be put in this line for a seat.
    NeedsSeat(Line),
}

pub(super) struct Sleepers {
    all: Slab<CachePadded<Sleeper>>,
    /// Sleepers by interest. A count may be too high for a moment, but never too low.
    counts: CachePadded<[AtomicU32; INTERESTS]>,
    /// A plugin has its own standard library, whose parking the host's handles would not end.
    park: fn(),
    park_for: fn(Duration),
}

impl Sleepers {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            all: Slab::new(threads),
            counts: CachePadded::default(),
            park: thread::park,
            park_for,
        }
    }

    #[inline]
    fn get(&self, index: u32) -> &Sleeper {
        self.all.get(index)
    }

    pub(super) fn indices(&self) -> std::ops::Range<u32> {
        0..self.all.high_water()
    }

    #[inline]
    pub(super) fn any(&self, interest: Interest) -> bool {
        // Relaxed: the caller has passed a handshake.
        self.counts[interest as usize].load(Relaxed) != 0
    }

    /// Whether thread `index` is asleep with all of `interests`. Relaxed: it is only a sample.
    pub(super) fn has(&self, index: u32, interests: Interests) -> bool {
        interests.are_all_in(self.get(index).state.load(Relaxed))
    }

    /// The threads that are asleep with `interest`, as of no one moment.
    pub(super) fn count(&self, interest: Interest) -> usize {
        (self
            .indices()
            .filter(|&index| self.has(index, Interests::of(interest))))
        .count()
    }

    /// Returns what it was before.
    pub(super) fn set_turned_down(&self, index: u32, is: bool) -> bool {
        self.get(index).is_turned_down.swap(is, Relaxed)
    }

    fn counts_of(&self, state: u32) -> impl Iterator<Item = &AtomicU32> {
        self.counts
            .iter()
            .enumerate()
            .filter(move |(at, _)| state >> at & 1 == 1)
            .map(|(_, count)| count)
    }

    fn end_sleep(&self, index: u32, wanted: Interests, next: impl Fn(u32) -> u32) -> Option<u32> {
        // AcqRel: pairs with `prepare_to_sleep`, and shows the sleeper what it was roused for.
        let state = &self.get(index).state;
        let old = state
            .fetch_update(AcqRel, Acquire, |old| {
                wanted.are_all_in(old).then(|| next(old))
            })
            .ok()?;
        // Relaxed: see `prepare_to_sleep`.
        for count in self.counts_of(old) {
            count.fetch_sub(1, Relaxed);
        }
        Some(old)
    }

    /// Ends the sleep of thread `index`, if it has all of `interests`. At most one caller succeeds.
    pub(super) fn rouse(&self, index: u32, interests: Interests) -> Option<Roused> {
        let line = |state: u32| {
            (state >> LINE_SHIFT)
                .checked_sub(1)
                .map(|at| Line::ALL[at as usize])
        };
        let next = |state| {
            if line(state).is_some() {
                IN_LINE
            } else {
                AWAKE
            }
        };
        let old = self.end_sleep(index, interests, next)?;
        Some(line(old).map_or(Roused::Awake, Roused::NeedsSeat))
    }

    /// Ends the sleep of a resting worker, which then goes on only once it is granted a seat.
    pub(super) fn call_worker(&self) -> Option<u32> {
        let call = |&index: &u32| {
            (self.end_sleep(index, Interests::of(Interest::OwnSeat), |_| IN_LINE)).is_some()
        };
        self.any(Interest::OwnSeat)
            .then(|| self.indices().find(call))
            .flatten()
    }

    /// For a thread that joins a line by itself.
    pub(super) fn mark_in_line(&self, me: u32) {
        // Relaxed: joining the line publishes it.
        self.get(me).state.store(IN_LINE, Relaxed);
    }

    /// Gives `seat` to a thread that was taken from a line.
    pub(super) fn grant(&self, index: u32, seat: HeldSeat<'_>) {
        // Release: pairs with `pick_up_seat`.
        self.get(index)
            .state
            .store(SEATED | u32::from(seat.hand_over()), Release);
        self.unpark(index);
    }

    pub(super) fn unpark(&self, index: u32) {
        // The lock is let go first, because waking a thread may well preempt this one.
        let thread = self.get(index).thread.read().clone();
        thread.inspect(|thread| thread.unpark());
    }
}

impl Pool {
    /// Gives the calling thread an index, by which others rouse it.
    pub(crate) fn register_thread(&self) -> u32 {
        let index = self.sleepers.all.take();
        let thread = thread::current();
        *self.sleepers.get(index).thread.write() = Some(thread);
        index
    }

    pub(crate) fn unregister_thread(&self, index: u32) {
        self.sleepers.all.give_back(index);
    }

    /// From now on thread `me` can be roused. With a `line`, that puts it in line for a seat.
    pub(crate) fn prepare_to_sleep(&self, me: u32, interests: Interests, line: Option<Line>) {
        // Relaxed: the store below orders these before the rouser's decrements.
        for count in self.sleepers.counts_of(interests.0) {
            count.fetch_add(1, Relaxed);
        }
        let line = line.map_or(0, |line| line as u32 + 1);
        // Release: see above.
        self.sleepers
            .get(me)
            .state
            .store(interests.0 | line << LINE_SHIFT, Release);
        handshake();
    }

    /// Takes back `prepare_to_sleep`. Returns false if another thread has roused this one meanwhile.
    #[must_use]
    pub(crate) fn cancel_sleep(&self, me: u32) -> bool {
        self.sleepers
            .end_sleep(me, Interests::default(), |_| AWAKE)
            .is_some()
    }

    pub(crate) fn pick_up_seat(&self, me: u32) -> Option<HeldSeat<'_>> {
        let state = &self.sleepers.get(me).state;
        // Acquire: pairs with `grant`.
        let granted = state.load(Acquire).checked_sub(SEATED)?;
        // Relaxed: nobody else writes a state that is not asleep or in line.
        state.store(AWAKE, Relaxed);
        // SAFETY: `grant` handed the seat over, and the store above makes this the only pick-up.
        Some(unsafe { self.seats.accept(granted as u16) })
    }

    /// Whether thread `me` has been roused, and given a seat if it needs one.
    pub(crate) fn may_go_on(&self, me: u32) -> bool {
        // Acquire: pairs with `end_sleep` and `grant`.
        let state = self.sleepers.get(me).state.load(Acquire);
        state == AWAKE || state >= SEATED
    }

    pub(crate) fn park(&self, me: u32) {
        while !self.may_go_on(me) {
            (self.sleepers.park)();
        }
    }

    /// Parks until it may go on, or for about `limit`. Returns whether it may. If not, it is still
    /// asleep as far as others can tell.
    pub(crate) fn park_at_most(&self, me: u32, limit: Duration) -> bool {
        let start = std::time::Instant::now();
        while !self.may_go_on(me) {
            // Loom has no time, and each of its runs must go the same way.
            match limit.checked_sub(if cfg!(loom) {
                Duration::ZERO
            } else {
                start.elapsed()
            }) {
                Some(left) => (self.sleepers.park_for)(left),
                None => return false,
            }
        }
        true
    }

    /// Whether thread `me` was roused to fail its wait, for lack of threads.
    pub(crate) fn was_turned_down(&self, me: u32) -> bool {
        self.sleepers.set_turned_down(me, false)
    }

    /// Every index that `register_thread` has given out.
    pub(crate) fn thread_indices(&self) -> std::ops::Range<u32> {
        self.sleepers.indices()
    }

    /// The stack that only thread `me` writes.
    #[inline]
    pub(crate) fn obligations(&self, me: u32) -> &Obligations {
        &self.sleepers.get(me).obligations
    }

    /// All that the jobs on `thread`'s stack cannot finish without.
    pub(crate) fn obligations_of(&self, thread: u32) -> impl Iterator<Item = Obligation> {
        let sleeper = self.sleepers.get(thread);
        sleeper
            .obligations
            .iter()
            .chain(sleeper.offers.by_takers.iter())
    }

    pub(crate) fn lock_offers(&self, thread: u32) -> LockedOffers<'_> {
        self.sleepers.get(thread).offers.lock()
    }

    /// A new name in the trace, for a loop that thread `me` runs without a slot.
    pub(crate) fn slotless_key(&self, me: u32) -> Key {
        let count = &self.sleepers.get(me).slotless_loops;
        // Relaxed: only this thread uses it.
        let generation = count.load(Relaxed).checked_add(1).unwrap_or(1);
        count.store(generation, Relaxed);
        Key::new(FIRST_SLOTLESS + me, generation)
    }
}
