//! The 64 bytes that stand for an item or a nesting span.

use crate::format::{FrameIndex, Nanos, Priority, SiteId, Source, WaitCall};

/// Stands for a missing index.
pub(crate) const NONE: u32 = u32::MAX;

/// Later moments are taken as this one, 36 years in, so that sums of a few cannot overflow.
pub(crate) const LAST_MOMENT: Nanos = 1 << 60;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub start: Nanos,
    pub end: Nanos,
    /// An item's job or a wait's target, or 0.
    pub job: u64,
    /// What released an item or ended a wait, or 0.
    pub link: u64,
    /// From ready to start; [`NONE`] if the ready time is in the lane's extras, after any tag.
    pub delay: u32,
    /// Where its values start in the lane's extras.
    pub extra: u32,
    pub shape: u32,
    pub parent: u32,
    pub frame: u32,
    pub ran_in: u32,
    /// [`NONE`] if it does not fit, and must be worked out from the children.
    pub self_time: u32,
    pub depth: u16,
    pub debt: u8,
    pub open: bool,
}

const _: () = assert!(size_of::<Record>() == 64);

/// The facts that many records have in common, stored once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Item(ItemShape),
    Wait {
        call: WaitCall,
        site: Option<SiteId>,
        priority: Priority,
    },
    Park,
    Blocking,
    SeatWait,
    MakeRoom,
    Checkpoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ItemShape {
    pub site: SiteId,
    pub priority: Priority,
    pub seat: Option<u16>,
    pub source: Source,
    pub link: Link,
    pub share: bool,
    pub batch: bool,
    pub panicked: bool,
    pub tagged: bool,
}

/// Which kind of `Release` a record's `link` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Thread,
    Parent,
    Dependency,
}

impl Shape {
    /// A number that no other shape has. It hashes and compares far faster than the fields do.
    #[inline]
    pub fn key(&self) -> u128 {
        let (kind, detail, seats) = match *self {
            Shape::Item(item) => {
                let (source, victim) = match item.source {
                    Source::Own => (0, 0),
                    Source::Shared => (1, 0),
                    Source::Stolen(victim) => (2, victim),
                    Source::Claimed => (3, 0),
                };
                let flags = [
                    item.share,
                    item.batch,
                    item.panicked,
                    item.tagged,
                    item.seat.is_some(),
                ];
                let flags = flags
                    .into_iter()
                    .fold(0, |bits, flag| bits << 1 | u8::from(flag));
                let detail = [item.priority as u8, source, item.link as u8, flags];
                (0, detail, [item.seat.unwrap_or(0), victim])
            }
            Shape::Wait {
                call,
                site,
                priority,
            } => (
                1,
                [priority as u8, call as u8, site.is_some().into(), 0],
                [0; 2],
            ),
            Shape::Park => (2, [0; 4], [0; 2]),
            Shape::Blocking => (3, [0; 4], [0; 2]),
            Shape::SeatWait => (4, [0; 4], [0; 2]),
            Shape::MakeRoom => (5, [0; 4], [0; 2]),
            Shape::Checkpoint => (6, [0; 4], [0; 2]),
        };
        let site = self.site().map_or(0, |site| site.0);
        let seats = u32::from(seats[0]) << 16 | u32::from(seats[1]);
        let words = [kind, u32::from_le_bytes(detail), seats, site];
        words
            .into_iter()
            .fold(0, |key, word| key << 32 | u128::from(word))
    }

    pub fn site(&self) -> Option<SiteId> {
        match *self {
            Shape::Item(item) => Some(item.site),
            Shape::Wait { site, .. } => site,
            _ => None,
        }
    }

    /// Of two records with the same bounds, the one with the lower rank holds the other.
    pub fn rank(&self) -> u8 {
        match self {
            Shape::Wait { .. } | Shape::MakeRoom | Shape::Checkpoint => 0,
            Shape::Item(_) => 1,
            Shape::Blocking | Shape::SeatWait => 2,
            Shape::Park => 3,
        }
    }
}

pub(crate) fn pack_frame(frame: Option<FrameIndex>) -> u32 {
    frame.map_or(NONE, |frame| frame.0)
}

pub(crate) fn unpack_frame(frame: u32) -> Option<FrameIndex> {
    (frame != NONE).then_some(FrameIndex(frame))
}
