//! Each seat's debt over time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Extremes, Series};
use crate::analysis::{Entry, Trace};
use crate::format::{Nanos, Priority};

/// The debt at which the fairness share is due (T4).
pub const DEBT_LIMIT: u8 = 64;

/// The outline keeps the lowest, the highest and the last of every so many items.
const RUN: usize = 32;

#[derive(Debug, Default)]
pub(super) struct SeatDebt {
    /// Enough for columns that hold many items each.
    outline: Series,
    /// The lanes that held the seat, to read narrower columns from.
    lanes: Vec<usize>,
    pub share_takes: Vec<Nanos>,
}

/// An item's seat, its start, and the seat's debt once it was taken.
fn change(entry: Entry<'_>) -> Option<(u16, (Nanos, f64))> {
    let item = entry.item_shape()?;
    let debt = match item.priority {
        Priority::Background => 0,
        _ => entry.debt().saturating_add(1).min(DEBT_LIMIT),
    };
    Some((item.seat?, (entry.start(), debt.into())))
}

#[derive(Default)]
struct Growing {
    debt: SeatDebt,
    outline: Vec<(Nanos, f64)>,
}

impl Growing {
    fn add_run(&mut self, lane: usize, run: &[(Nanos, f64)]) {
        let by_debt = |&a: &usize, &b: &usize| run[a].1.total_cmp(&run[b].1);
        let (low, high) = (
            (0..run.len()).min_by(by_debt),
            (0..run.len()).max_by(by_debt),
        );
        let kept = (0..run.len()).filter(|&i| [low, high].contains(&Some(i)) || i + 1 == run.len());
        self.outline.extend(kept.map(|i| run[i]));
        if self.debt.lanes.last() != Some(&lane) {
            self.debt.lanes.push(lane);
        }
    }
}

pub(super) fn of_all_seats(trace: &Trace) -> BTreeMap<u16, SeatDebt> {
    let mut seats = BTreeMap::<u16, Growing>::new();
    let mut run = Vec::with_capacity(RUN);
    for lane in trace.lanes() {
        let items = lane.entries().filter_map(|e| Some((e, change(e)?)));
        let mut items = items.peekable();
        while let Some((entry, (seat, point))) = items.next() {
            run.push(point);
            if entry.item_shape().is_some_and(|item| item.share) {
                let growing = seats.entry(seat).or_default();
                growing.debt.share_takes.push(point.0);
            }
            if run.len() == RUN || items.peek().is_none_or(|(_, next)| next.0 != seat) {
                let growing = seats.entry(seat).or_default();
                growing.add_run(lane.position(), &run);
                run.clear();
            }
        }
    }
    let finish = |(seat, mut growing): (u16, Growing)| {
        growing.debt.share_takes.sort_unstable();
        growing.debt.outline = Series::new(growing.outline);
        (seat, growing.debt)
    };
    seats.into_iter().map(finish).collect()
}

impl SeatDebt {
    pub fn columns(&self, trace: &Trace, seat: u16, edges: &[Nanos]) -> Vec<Option<Extremes>> {
        let (Some(&from), Some(&to)) = (edges.first(), edges.last()) else {
            return Vec::new();
        };
        let exact = self.exact(trace, seat, from..to, edges.len() * RUN / 2);
        let series = exact.as_ref().unwrap_or(&self.outline);
        edges
            .windows(2)
            .map(|e| series.between(e[0]..e[1]))
            .collect()
    }

    /// Every change during `time` and the last one before, unless that means reading more than `most`.
    fn exact(&self, trace: &Trace, seat: u16, time: Range<Nanos>, most: usize) -> Option<Series> {
        let outline = self.outline.points();
        let before = outline.partition_point(|point| point.0 < time.start);
        let known = outline[..before].last().copied();
        let lanes = self.lanes.iter().map(|&lane| {
            let lane = trace.lane_at(lane);
            let from = lane.first_from(known.map_or(0, |point| point.0));
            (lane, from..lane.first_from(time.end))
        });
        let lanes: Vec<_> = lanes.collect();
        if lanes.iter().map(|(_, places)| places.len()).sum::<usize>() > most.max(4 * RUN) {
            return None;
        }
        let entries =
            (lanes.into_iter()).flat_map(|(lane, places)| places.map(move |i| lane.at(i)));
        let changes = entries.filter_map(change).filter(|change| change.0 == seat);
        Some(Series::new(changes.map(|change| change.1).collect()))
    }
}
