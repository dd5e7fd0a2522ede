//! Values over time, for graphs whose cost follows their pixels and not the trace's events.

mod backlog;
mod debt;
mod occupancy;
mod steps;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use backlog::{BackgroundWaits, BacklogAge};
pub use debt::DEBT_LIMIT;
pub(crate) use occupancy::Occupancy;
pub use occupancy::TimeSpent;
pub use steps::{Extremes, Series};

use super::model::Derived;
use super::{Lane, Trace};
use crate::format::Nanos;

/// Occupancy, debt and the backlog's age over time, in about three bytes an item.
///
/// It borrows nothing, so it can be kept beside its trace. Give its methods only that trace and its
/// lanes. `edges` are the rising times between a graph's columns, one more than there are columns.
#[derive(Debug)]
pub struct Graphs {
    occupancy: Arc<[Occupancy]>,
    debt: BTreeMap<u16, debt::SeatDebt>,
    backlog_age: Arc<BacklogAge>,
}

impl Derived for Arc<[Occupancy]> {
    fn of(trace: &Trace) -> Self {
        trace.lanes().map(Occupancy::new).collect()
    }
}

impl Trace {
    /// By lane.
    pub(crate) fn occupancy(&self) -> &Arc<[Occupancy]> {
        self.derived()
    }
}

impl Graphs {
    /// Reads the whole trace once.
    pub fn new(trace: &Trace) -> Graphs {
        Graphs {
            occupancy: trace.occupancy().clone(),
            debt: debt::of_all_seats(trace),
            backlog_age: trace.backlog_age.clone(),
        }
    }

    /// Exactly what a thread did during `time`.
    pub fn time_spent(&self, lane: Lane<'_>, time: Range<Nanos>) -> TimeSpent {
        self.occupancy[lane.position()].between(lane, time)
    }

    /// What a thread did in each column. Where a column holds hundreds of entries, a few of those
    /// at its edges may be counted in its neighbour.
    pub fn occupancy(&self, lane: Lane<'_>, edges: &[Nanos]) -> Vec<TimeSpent> {
        self.occupancy[lane.position()].columns(lane, edges)
    }

    /// The seats that took an item, in order.
    pub fn seats(&self) -> impl Iterator<Item = u16> {
        self.debt.keys().copied()
    }

    /// A seat's debt in each column; `None` before its first item. Where the columns hold many
    /// items each, it keeps the lowest, the highest and the last of every 32.
    pub fn debt(&self, trace: &Trace, seat: u16, edges: &[Nanos]) -> Vec<Option<Extremes>> {
        match self.debt.get(&seat) {
            Some(debt) => debt.columns(trace, seat, edges),
            None => vec![None; edges.len().saturating_sub(1)],
        }
    }

    /// When a seat took the fairness share, in order.
    pub fn share_takes(&self, seat: u16) -> &[Nanos] {
        self.debt.get(&seat).map_or(&[], |debt| &debt.share_takes)
    }

    /// How long the oldest ready background item had been waiting during `time`, in nanoseconds.
    pub fn backlog_age(&self, time: Range<Nanos>) -> Extremes {
        self.backlog_age.between(time)
    }
}
