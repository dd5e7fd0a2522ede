//! Scratch values that stay with a seat.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::lock::{Mutex, MutexGuard};
use crossbeam_utils::CachePadded;

use crate::Spawner;

/// Scratch space for jobs, one value for each seat, made when it is first needed.
///
/// A value is checked out rather than borrowed in place, because a job may lose its seat while it
/// waits or blocks. A second user of the same seat, or one with no seat, gets a spare value.
///
/// ```
/// let jobs = framewise::Scheduler::builder().build().unwrap();
/// let mut visible = jobs.per_seat(Vec::new);
/// jobs.job("cull").for_each(0..100, |entity| visible.checkout().push(entity));
/// assert_eq!(visible.iter_mut().map(|list| list.len()).sum::<usize>(), 100);
/// ```
pub struct PerSeat<T> {
    /// Only ever tried, never waited for.
    seats: Box<[CachePadded<Mutex<Option<T>>>]>,
    spares: Mutex<Vec<T>>,
    make: Box<dyn Fn() -> T + Send + Sync>,
}

impl Spawner {
    /// Scratch space with a value from `make` for each seat that uses it.
    pub fn per_seat<T>(&self, make: impl Fn() -> T + Send + Sync + 'static) -> PerSeat<T> {
        let seats = (0..self.seat_count())
            .map(|_| CachePadded::default())
            .collect();
        PerSeat {
            seats,
            spares: Mutex::default(),
            make: Box::new(make),
        }
    }
}

impl<T> PerSeat<T> {
    /// The current seat's value, as its last user left it, or else a spare.
    pub fn checkout(&self) -> SeatValue<'_, T> {
        let seat = crate::current_seat().and_then(|seat| self.seats.get(seat)?.try_lock());
        let mut place = seat.map_or_else(|| Place::Spare(self.spares.lock().pop()), Place::Seat);
        place.value().get_or_insert_with(&self.make);
        SeatValue {
            place,
            spares: &self.spares,
        }
    }

    /// Every value that has been made, to gather or reset between frames.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.seats
            .iter_mut()
            .filter_map(|seat| seat.get_mut().as_mut())
            .chain(self.spares.get_mut())
    }
}

enum Place<'a, T> {
    Seat(MutexGuard<'a, Option<T>>),
    Spare(Option<T>),
}

impl<T> Place<'_, T> {
    fn value(&mut self) -> &mut Option<T> {
        match self {
            Place::Seat(value) => value,
            Place::Spare(value) => value,
        }
    }
}

/// A value checked out of a [`PerSeat`]. Dropping it puts the value back.
pub struct SeatValue<'a, T> {
    place: Place<'a, T>,
    spares: &'a Mutex<Vec<T>>,
}

impl<T> Deref for SeatValue<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        let value = match &self.place {
            Place::Seat(value) => value,
            Place::Spare(value) => value,
        };
        value.as_ref().expect("made at checkout")
    }
}

impl<T> DerefMut for SeatValue<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.place.value().as_mut().expect("made at checkout")
    }
}

impl<T> Drop for SeatValue<'_, T> {
    fn drop(&mut self) {
        if let Place::Spare(value) = &mut self.place {
            self.spares.lock().extend(value.take());
        }
    }
}

impl<T> fmt::Debug for PerSeat<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerSeat")
            .field("seats", &self.seats.len())
            .finish_non_exhaustive()
    }
}

impl<T: fmt::Debug> fmt::Debug for SeatValue<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
