//! The ordinary frames that a frame is compared with.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::between::Reach;
use super::profile::Profile;
use crate::analysis::model::{Derived, NameId};
use crate::analysis::{FrameInfo, Trace};
use crate::format::Nanos;
use crate::lateness::median;

/// How many ordinary frames make a baseline.
const NEIGHBOURS: usize = 15;

/// A long trace offers only the frames whose index is a multiple of this, so that its late frames
/// share most of their baselines, and a window of it offers the same ones as the whole.
/// It is a prime, so as not to beat with work that is done every second, third or fourth frame.
const STRIDE: u32 = 7;

/// With fewer on-time frames in its own phase, a frame is compared with those of any phase.
const FEWEST_OF_A_PHASE: usize = 3;

/// How many profiles are kept for the next baseline.
const KEPT: usize = 512;

/// A trace's whole frames that were on time, by position.
#[derive(Debug, Default)]
struct OrdinaryFrames {
    all: Candidates,
    by_phase: HashMap<Option<NameId>, Candidates>,
    profiles: Mutex<HashMap<(usize, Reach), Arc<Profile>>>,
}

#[derive(Debug, Default)]
struct Candidates {
    each: Vec<usize>,
    strided: Vec<usize>,
}

/// The profiles of some ordinary frames; none if the trace has no such frame.
pub(super) struct Baseline(Vec<Arc<Profile>>);

fn phase(trace: &Trace, frame: &FrameInfo) -> Option<NameId> {
    frame.phase.map(|site| trace.names.of(site))
}

fn is_comparable(frame: &FrameInfo) -> bool {
    frame.is_whole() && !frame.crowded
}

impl Derived for OrdinaryFrames {
    fn of(trace: &Trace) -> OrdinaryFrames {
        let mut ordinary = OrdinaryFrames::default();
        for frame in (trace.frames().iter()).filter(|frame| is_comparable(frame) && !frame.late) {
            ordinary.all.add(frame);
            let of_phase = ordinary.by_phase.entry(phase(trace, frame)).or_default();
            of_phase.add(frame);
        }
        ordinary
    }
}

impl OrdinaryFrames {
    fn profile(&self, trace: &Trace, position: usize, reach: Reach) -> Arc<Profile> {
        let kept = || self.profiles.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(profile) = kept().get(&(position, reach)) {
            return profile.clone();
        }
        let frame = reach.stretch(trace, &trace.frames()[position]);
        let profile = Arc::new(Profile::new(trace, &frame, None));
        let mut kept = kept();
        if kept.len() >= KEPT {
            kept.clear();
        }
        kept.insert((position, reach), profile.clone());
        profile
    }
}

impl Candidates {
    fn add(&mut self, frame: &FrameInfo) {
        self.each.push(frame.position);
        if frame.index.0.is_multiple_of(STRIDE) {
            self.strided.push(frame.position);
        }
    }

    /// [`NEIGHBOURS`] of them from around `position`, without it.
    fn nearest(&self, position: usize) -> Vec<usize> {
        let around = |positions: &[usize]| {
            let before = positions.partition_point(|&other| other < position);
            let after = positions.partition_point(|&other| other <= position);
            let fewest_before = NEIGHBOURS.saturating_sub(positions.len() - after);
            let start = before.saturating_sub(fewest_before.max(NEIGHBOURS / 2));
            let others = positions[start..before].iter().chain(&positions[after..]);
            others.take(NEIGHBOURS).copied().collect::<Vec<_>>()
        };
        let strided = Some(around(&self.strided)).filter(|chosen| chosen.len() == NEIGHBOURS);
        strided.unwrap_or_else(|| around(&self.each))
    }
}

impl Trace {
    /// The positions of the frames that `frame` is compared with. The choice reads only the list of
    /// frames, and is the same in any part of that list which holds those chosen.
    pub(crate) fn ordinary_frames(&self, frame: &FrameInfo) -> Vec<usize> {
        let ordinary = self.derived::<OrdinaryFrames>();
        let of_phase = ordinary.by_phase.get(&phase(self, frame));
        let mut chosen = of_phase.map_or(Vec::new(), |of_phase| of_phase.nearest(frame.position));
        if chosen.len() < FEWEST_OF_A_PHASE {
            chosen = ordinary.all.nearest(frame.position);
        }
        if chosen.is_empty() {
            // Where every frame is late, one can still be far later than those around it.
            let around = &self.frames()[frame.position.saturating_sub(NEIGHBOURS)..];
            let around = around.iter().take(2 * NEIGHBOURS + 1);
            let shorter = around.filter(|other| other.duration() < frame.duration() / 3 * 2);
            let comparable = shorter.filter(|other| is_comparable(other));
            chosen = comparable.map(|other| other.position).collect();
        }
        chosen
    }
}

impl Baseline {
    pub fn new(trace: &Trace, positions: &[usize], reach: Reach) -> Baseline {
        let ordinary = trace.derived::<OrdinaryFrames>();
        let profile = |&position| ordinary.profile(trace, position, reach);
        Baseline(positions.iter().map(profile).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn times(&self) -> impl ExactSizeIterator<Item = Range<Nanos>> {
        (self.0.iter()).map(|profile| profile.start..profile.start + profile.duration)
    }

    /// The median over the ordinary frames; 0 if there are none.
    pub fn usual(&self, value: impl Fn(&Profile) -> u64) -> u64 {
        median(self.0.iter().map(|profile| value(profile))).unwrap_or(0)
    }
}
