//! Which thread held a seat.

use super::{Lane, Trace};
use crate::format::{MarkKind, Nanos};

/// How many of a thread's last entries and marks are searched.
const LOOK_BACK: usize = 64;

impl Trace {
    /// The thread that was last seen with this seat before `time`, if one was of late.
    #[doc(hidden)]
    pub fn seat_holder(&self, seat: u16, time: Nanos) -> Option<Lane<'_>> {
        let last_seen = |lane: Lane<'_>| {
            let earlier = (0..lane.first_from(time)).rev().take(LOOK_BACK);
            let mut items = earlier.filter_map(|index| lane.at(index).item());
            let started = items.find(|item| item.seat == Some(seat));
            let marks = &lane.marks()[..lane.marks().partition_point(|mark| mark.time < time)];
            let mut marks = marks.iter().rev().take(LOOK_BACK);
            let taken = marks.find(|mark| mark.kind == MarkKind::SeatTaken(seat));
            (started.map(|item| item.start)).max(taken.map(|mark| mark.time))
        };
        let seen = (self.lanes()).filter_map(|lane| Some((last_seen(lane)?, lane)));
        seen.max_by_key(|(time, _)| *time).map(|(_, lane)| lane)
    }
}
