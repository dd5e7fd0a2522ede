//! The scheduler's own quantities over time.

use std::ops::Range;

use framewise_trace::analysis::{Extremes, Graphs, Trace};
use framewise_trace::format::Nanos;

use crate::plot::Bounds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// Of this seat.
    Debt(u16),
    Backlog,
    BacklogAge,
}

impl Level {
    pub fn all(graphs: &Graphs) -> impl Iterator<Item = Self> {
        graphs
            .seats()
            .map(Self::Debt)
            .chain([Self::Backlog, Self::BacklogAge])
    }

    /// Its values between each two of `edges`.
    pub fn columns(self, trace: &Trace, graphs: &Graphs, edges: &[Nanos]) -> Vec<Bounds> {
        let bounds = |extremes: Option<Extremes>| {
            extremes.map_or(Bounds::EMPTY, |e| {
                Bounds::of(e.min).union(Bounds::of(e.max))
            })
        };
        let each = |during: &dyn Fn(Range<Nanos>) -> Option<Extremes>| {
            let times = edges
                .windows(2)
                .map(|edge| edge[0]..edge[1].max(edge[0] + 1));
            times.map(during).map(bounds).collect()
        };
        match self {
            Self::Debt(seat) => graphs
                .debt(trace, seat, edges)
                .into_iter()
                .map(bounds)
                .collect(),
            Self::Backlog => each(&|time| trace.backlog().between(time)),
            Self::BacklogAge => each(&|time| Some(graphs.backlog_age(time))),
        }
    }
}
