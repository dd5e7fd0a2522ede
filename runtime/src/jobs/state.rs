//! The word that says what may happen to a job next. `transitions` has every change to it.

use super::route::Route;
use crate::Priority;

/// The priorities, each at the index that `as usize` gives it.
pub(crate) const PRIORITIES: [Priority; 4] = [
    Priority::High,
    Priority::Normal,
    Priority::Low,
    Priority::Background,
];

/// The priority whose index is the low two bits of `bits`. Unlike a table, this compiles to a mask.
#[inline(always)]
pub(crate) fn priority_at(bits: u64) -> Priority {
    match bits & 3 {
        0 => Priority::High,
        1 => Priority::Normal,
        2 => Priority::Low,
        _ => Priority::Background,
    }
}

/// The two tiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tier {
    Frame,
    Background,
}

impl Tier {
    #[inline]
    pub(crate) fn of(priority: Priority) -> Self {
        if priority == Priority::Background {
            Tier::Background
        } else {
            Tier::Frame
        }
    }

    #[inline]
    pub(crate) fn priorities(self) -> &'static [Priority] {
        match self {
            Tier::Frame => &PRIORITIES[..3],
            Tier::Background => &PRIORITIES[3..],
        }
    }
}

/// A job moves down this list, and may skip steps. Only a future goes back up it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// No job, or one that is still being written.
    Free,
    /// The count is of unfinished dependencies.
    Waiting,
    /// A signal that nobody has set, or a future that nobody has woken.
    Unset,
    /// It has an item to claim. For a parallel job the count is of running batches.
    Ready,
    /// All its items are claimed. A future's count is twice its polls, plus one once it is woken.
    Running,
}

/// One bit of a [`State`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Flags(u64);

impl Flags {
    pub(crate) const NONE: Flags = Flags(0);
    /// It is polled, and may be suspended and made ready many times. On a signal it marks the
    /// wait of a `block_on`.
    pub(crate) const FUTURE: Flags = Flags(1 << 15);
    pub(crate) const CANCELLED: Flags = Flags(1 << 21);
    /// A sleeper wants to know when it becomes ready or forks.
    pub(crate) const WATCHED: Flags = Flags(1 << 22);
    /// A dependency failed.
    pub(crate) const POISONED: Flags = Flags(1 << 23);
    /// It runs as batches, which several threads may claim.
    pub(crate) const PARALLEL: Flags = Flags(1 << 28);
    /// Part of a `join` or a loop: it borrows from a caller that waits, and cannot be cancelled.
    pub(crate) const FORK: Flags = Flags(1 << 26);
    pub(crate) const TAGGED: Flags = Flags(1 << 27);

    /// A thread that may not run it is waiting for it.
    pub(crate) const STRANDED: Flags = Flags(1 << 29);
    /// It has no closure, and finishes as soon as its dependencies have.
    pub(crate) const BODILESS: Flags = Flags(1 << 30);
    /// The slot counts against the capacity. This one outlives the job.
    pub(crate) const COUNTED: Flags = Flags(1 << 31);

    #[inline]
    pub(crate) fn when(self, condition: bool) -> Flags {
        if condition { self } else { Flags::NONE }
    }

    #[inline]
    pub(crate) fn contains(self, other: Flags) -> bool {
        self.0 & other.0 != 0
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;

    #[inline]
    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

/// Enough for a batch on every thread that a scheduler can have.
const COUNT_MASK: u64 = 0x7FFF;
const PHASE_SHIFT: u32 = 16;
const PRIORITY_SHIFT: u32 = 19;
const ROUTE_SHIFT: u32 = 24;

/// From the top: a 32-bit generation, [`Flags`] with the [`Route`] among them, the priority, the
/// [`Phase`], one more flag and a 15-bit count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct State(pub(super) u64);

impl State {
    #[inline]
    pub(super) fn free(generation: u32) -> Self {
        State(u64::from(generation) << 32)
    }

    #[inline]
    pub(crate) fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub(crate) fn is(self, phase: Phase) -> bool {
        self.0 >> PHASE_SHIFT & 7 == phase as u64
    }

    #[inline]
    pub(super) fn with_phase(self, phase: Phase) -> Self {
        State(self.0 & !(7 << PHASE_SHIFT) | (phase as u64) << PHASE_SHIFT)
    }

    #[inline]
    pub(crate) fn priority(self) -> Priority {
        priority_at(self.0 >> PRIORITY_SHIFT)
    }

    #[inline]
    pub(crate) fn route(self) -> Route {
        Route::from_bits(self.0 >> ROUTE_SHIFT)
    }

    /// The state of a job that is being written into this free slot, but for its phase.
    #[inline(always)]
    pub(crate) fn for_job(self, priority: Priority, route: Route, flags: Flags) -> Self {
        State(self.with_priority(priority).with(flags).0 | (route as u64) << ROUTE_SHIFT)
    }

    pub(super) fn with_route(self, route: Route) -> Self {
        State(self.0 & !(3 << ROUTE_SHIFT) | (route as u64) << ROUTE_SHIFT)
    }

    /// Whether it is that of a future that nobody has woken.
    pub(crate) fn is_asleep(self) -> bool {
        self.is(Phase::Unset) && !self.has(Flags::BODILESS)
    }

    /// How often a future has been made ready again. It wraps, and is zero for any other job.
    #[inline]
    pub(crate) fn repeats(self) -> u16 {
        match self.has(Flags::FUTURE) && !self.is(Phase::Waiting) {
            true => self.count() as u16 / 2,
            false => 0,
        }
    }

    #[inline]
    fn with_priority(self, priority: Priority) -> Self {
        State(self.0 & !(3 << PRIORITY_SHIFT) | (priority as u64) << PRIORITY_SHIFT)
    }

    #[inline]
    pub(crate) fn tier(self) -> Tier {
        Tier::of(self.priority())
    }

    #[inline]
    pub(crate) fn count(self) -> u64 {
        self.0 & COUNT_MASK
    }

    #[inline]
    pub(super) fn with_count(self, count: u64) -> Self {
        State(self.0 & !COUNT_MASK | count)
    }

    /// A future's state for its next poll.
    pub(super) fn repeated(self) -> Self {
        self.with_count(((self.count() | 1) + 1) & COUNT_MASK)
            .with_phase(Phase::Ready)
    }

    /// This state as `Running`, if it is that of a ready job that is not parallel, a fork, a future, kept
    /// from any thread or to be skipped, and that has `priority` and this end to its generation.
    #[inline(always)]
    pub(super) fn claimed_if_ordinary(self, generation: u16, priority: Priority) -> Option<Self> {
        let special = Flags::PARALLEL
            | Flags::FORK
            | Flags::FUTURE
            | Flags::POISONED
            | Flags::CANCELLED
            | Flags(Route::RESTRICTED << ROUTE_SHIFT);
        let compared = 0xFFFF << 32 | special.0 | 3 << PRIORITY_SHIFT | 7 << PHASE_SHIFT;
        let wanted = State::free(generation.into())
            .with_priority(priority)
            .with_phase(Phase::Ready);
        // The flags are cleared once more so that the compiler knows that they are.
        (self.0 & compared == wanted.0)
            .then(|| State(self.0 & !special.0).with_phase(Phase::Running))
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub(crate) fn has(self, flags: Flags) -> bool {
        self.0 & flags.0 != 0
    }

    #[inline]
    pub(super) fn with(self, flags: Flags) -> Self {
        State(self.0 | flags.0)
    }
}
