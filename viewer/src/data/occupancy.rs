//! What a thread did in each column of a graph.

use std::ops::Range;

use framewise_trace::analysis::{Activity, Graphs, Lane, TimeSpent};
use framewise_trace::format::Nanos;

use super::overview::Grid;

const ACTIVITIES: usize = Activity::ALL.len();

/// The time spent on each of [`Activity::ALL`].
#[derive(Clone, Copy, Default)]
pub struct Shares([Nanos; ACTIVITIES]);

impl From<TimeSpent> for Shares {
    fn from(spent: TimeSpent) -> Self {
        Self(std::array::from_fn(|index| spent.of(Activity::ALL[index])))
    }
}

impl Shares {
    /// Each activity, with its part of the whole.
    pub fn fractions(self) -> impl Iterator<Item = (Activity, f32)> {
        let total = self.0.iter().sum::<Nanos>().max(1) as f32;
        Activity::ALL
            .iter()
            .copied()
            .zip(self.0.map(|time| time as f32 / total))
    }
}

/// A busy thread's running totals on a grid, for columns that span several of its buckets.
pub struct Totals {
    grid: Grid,
    totals: Vec<Shares>,
}

impl Totals {
    pub fn new(graphs: &Graphs, lane: Lane, extent: Range<Nanos>) -> Self {
        let grid = Grid::new(extent, 1 << 15);
        let mut totals = vec![Shares::default()];
        for spent in graphs.occupancy(lane, &grid.edges()) {
            let (before, spent) = (totals[totals.len() - 1], Shares::from(spent));
            totals.push(Shares(std::array::from_fn(|i| before.0[i] + spent.0[i])));
        }
        Self { grid, totals }
    }

    /// `None` if the columns are too narrow. Each edge moves by less than half a column.
    pub fn columns(&self, edges: &[Nanos]) -> Option<Vec<Shares>> {
        let total = |time| self.totals[self.grid.bucket(time)].0;
        let column = |edge: &[Nanos]| {
            let (from, to) = (total(edge[0]), total(edge[1]));
            let wide_enough = edge[1] - edge[0] >= 2 * self.grid.step;
            wide_enough.then(|| Shares(std::array::from_fn(|i| to[i] - from[i])))
        };
        edges.windows(2).map(column).collect()
    }
}

#[cfg(test)]
mod tests {
    use framewise_trace::analysis::Trace;

    use super::*;
    use crate::tests::fixture::{self, MS};

    #[test]
    fn totals_agree_with_the_analysis_until_the_columns_are_too_narrow() {
        let trace = Trace::from_events(fixture::header(), fixture::events(MS));
        let graphs = Graphs::new(&trace);
        let edges = |width: Nanos| Vec::from_iter((2..100).map(|column| column * width));
        for lane in trace.lanes() {
            let totals = Totals::new(&graphs, lane, trace.extent());
            let columns = totals.columns(&edges(47 * MS)).unwrap();
            for (rough, exact) in columns.iter().zip(graphs.occupancy(lane, &edges(47 * MS))) {
                for (rough, exact) in rough.fractions().zip(Shares::from(exact).fractions()) {
                    assert!((rough.1 - exact.1).abs() < 0.01, "{rough:?}, {exact:?}");
                }
            }
            assert!(totals.columns(&edges(MS / 10)).is_none());
        }
    }
}
