//! How many threads each crew has, and how many of them have stepped aside.

use super::seat::SeatKind;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;

/// The threads that share one kind of seat: its workers, and their stand-ins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Crew {
    Ordinary,
    /// At the lowest OS priority.
    Idle,
}

impl Crew {
    pub(super) const ALL: [Crew; 2] = [Crew::Ordinary, Crew::Idle];

    /// An outside thread counts as ordinary.
    pub(crate) fn of(kind: SeatKind) -> Crew {
        match kind {
            SeatKind::Idle => Crew::Idle,
            SeatKind::Worker | SeatKind::Helper => Crew::Ordinary,
        }
    }

    fn one_thread(self) -> u64 {
        1 << (32 * self as u32)
    }

    fn one_aside(self) -> u64 {
        self.one_thread() << 16
    }
}

/// The counts at one moment.
#[derive(Clone, Copy)]
pub(super) struct Count(u64);

impl Count {
    pub(super) fn threads(self, crew: Crew) -> usize {
        usize::from((self.0 / crew.one_thread()) as u16)
    }

    pub(super) fn aside(self, crew: Crew) -> usize {
        usize::from((self.0 / crew.one_aside()) as u16)
    }

    /// Those that have a seat, or could take one.
    pub(super) fn available(self, crew: Crew) -> usize {
        self.threads(crew).saturating_sub(self.aside(crew))
    }
}

/// Relaxed throughout: it guards no data. All counts change in one word, so that starting, stepping
/// aside and retiring cannot cross.
pub(super) struct Census(AtomicU64);

impl Census {
    pub(super) fn new(workers: usize, idle_workers: usize) -> Self {
        let ordinary = workers as u64 * Crew::Ordinary.one_thread();
        Self(AtomicU64::new(
            ordinary + idle_workers as u64 * Crew::Idle.one_thread(),
        ))
    }

    pub(super) fn now(&self) -> Count {
        Count(self.0.load(Relaxed))
    }

    pub(super) fn step_aside(&self, crew: Crew) {
        self.0.fetch_add(crew.one_aside(), Relaxed);
    }

    pub(super) fn come_back(&self, crew: Crew) {
        self.0.fetch_sub(crew.one_aside(), Relaxed);
    }

    /// Counts one more thread if it is `wanted`. Otherwise it returns the counts that were not.
    pub(super) fn add_if(&self, crew: Crew, wanted: impl Fn(Count) -> bool) -> Result<(), Count> {
        let add = |now| wanted(Count(now)).then(|| now + crew.one_thread());
        self.0
            .fetch_update(Relaxed, Relaxed, add)
            .map(drop)
            .map_err(Count)
    }

    pub(super) fn remove(&self, crew: Crew) {
        self.0.fetch_sub(crew.one_thread(), Relaxed);
    }

    /// Counts one thread fewer, if more than `seats` are available.
    pub(super) fn remove_spare(&self, crew: Crew, seats: usize) -> bool {
        let remove = |now| (Count(now).available(crew) > seats).then(|| now - crew.one_thread());
        self.0.fetch_update(Relaxed, Relaxed, remove).is_ok()
    }
}
