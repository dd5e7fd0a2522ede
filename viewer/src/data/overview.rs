//! A long trace's debt and backlog at low resolution.
//!
//! Zoomed far out, asking the analysis for each column reads memory all over the trace.

use std::ops::Range;

use framewise_trace::format::Nanos;

use crate::plot::{Axis, Bounds, Graph};

/// A time cut into equal buckets.
#[derive(Clone, Copy)]
pub struct Grid {
    start: Nanos,
    pub step: Nanos,
    buckets: u64,
}

impl Grid {
    pub fn new(extent: Range<Nanos>, buckets: u64) -> Self {
        Self {
            start: extent.start,
            step: (extent.end - extent.start) / buckets + 1,
            buckets,
        }
    }

    pub fn edges(self) -> Vec<Nanos> {
        (0..=self.buckets)
            .map(|bucket| self.start + bucket * self.step)
            .collect()
    }

    /// The bucket that holds `time`, or one past the last.
    pub fn bucket(self, time: Nanos) -> usize {
        (time.saturating_sub(self.start) / self.step).min(self.buckets) as usize
    }
}

/// The least and greatest value in each bucket, on ever coarser grids.
pub struct Overview(Vec<(Grid, Vec<Bounds>)>);

fn union(all: &[Bounds]) -> Bounds {
    all.iter().copied().fold(Bounds::EMPTY, Bounds::union)
}

impl Overview {
    /// `columns` gives the values between each two of the times that it is given.
    pub fn new(extent: Range<Nanos>, columns: impl FnOnce(&[Nanos]) -> Vec<Bounds>) -> Self {
        let grid = Grid::new(extent, 1 << 15);
        let coarser = |(grid, buckets): &(Grid, Vec<Bounds>)| {
            let grid = Grid {
                step: grid.step * 2,
                buckets: grid.buckets / 2,
                ..*grid
            };
            (grid.buckets >= 2048).then(|| (grid, buckets.chunks(2).map(union).collect()))
        };
        Self(std::iter::successors(Some((grid, columns(&grid.edges()))), coarser).collect())
    }

    /// `None` if the columns are narrower than its buckets. A value may move by up to a column.
    pub fn graph(&self, axis: Axis) -> Option<Graph> {
        let (grid, buckets) = self
            .0
            .iter()
            .rfind(|(grid, _)| grid.step as f64 <= axis.grain())?;
        let edges = axis.edges(1);
        let column = |edge: &[Nanos]| union(&buckets[grid.bucket(edge[0])..grid.bucket(edge[1])]);
        Some(Graph::of_columns(axis, edges.windows(2).map(column)))
    }
}

#[cfg(test)]
mod tests {
    use egui::Rangef;

    use super::*;
    use crate::plot::Window;

    #[test]
    fn a_spike_keeps_its_height_and_place_until_the_view_is_too_close() {
        const SPIKE: Nanos = 700_500_000;
        let value = |edge: &[Nanos]| {
            if (edge[0]..edge[1]).contains(&SPIKE) {
                64.0
            } else {
                1.0
            }
        };
        let overview = Overview::new(5_000..1_000_000_000, |edges| {
            edges
                .windows(2)
                .map(|edge| Bounds::of(value(edge)))
                .collect()
        });
        let axis = |time| Axis::new(Window::around(time, 0.0), Rangef::new(0.0, 1000.0));
        for time in [0..1_100_000_000, 690_000_000..730_000_000] {
            let axis = axis(time);
            let graph = overview.graph(axis).unwrap();
            let high = |x: &f32| graph.at(*x).high == 64.0;
            let spikes: Vec<f32> = (0..1000u16).map(f32::from).filter(high).collect();
            assert_eq!(spikes.len(), 1);
            assert!((spikes[0] - axis.x(SPIKE)).abs() < 2.0);
        }
        assert!(overview.graph(axis(700_000_000..701_000_000)).is_none());
    }
}
