//! When a thread slept or was preempted, indexed for drawing.

use std::ops::Range;

use framewise_trace::analysis::{Absence, Lane};
use framewise_trace::format::Nanos;

use crate::plot::{Axis, Graph, Pyramid, Stretch};

pub struct Absences {
    pub all: Vec<Absence>,
    pyramid: Pyramid<Stretch>,
}

pub fn off_core(absence: &Absence) -> Nanos {
    absence.asleep + absence.preempted + absence.either
}

impl Absences {
    pub fn new(lane: Lane) -> Self {
        let all = lane.absences();
        let pyramid = Pyramid::new(all.len(), |index| stretch(&all, index));
        Self { all, pyramid }
    }

    /// The peak of each column is the longest absence there.
    pub fn graph(&self, axis: Axis) -> Graph {
        Graph::of(&self.pyramid, axis, |index| stretch(&self.all, index))
    }
}

fn stretch(all: &[Absence], index: usize) -> Stretch {
    let Range { start, end } = all[index].time;
    Stretch::new(index, start, end, off_core(&all[index]) as f64)
}
