//! The ordinary frames that a frame is compared with.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::profile::Profile;
use crate::analysis::model::{Derived, NameId};
use crate::analysis::{FrameInfo, Trace};

/// How many ordinary frames make a baseline.
const NEIGHBOURS: usize = 15;

/// A long trace offers only every so many, so that its late frames share most of their baselines.
/// It is a prime, so as not to beat with work that is done every second, third or fourth frame.
const STRIDE: usize = 7;

/// With fewer on-time frames in its own phase, a frame is compared with those of any phase.
const FEWEST_OF_A_PHASE: usize = 3;

/// How many profiles are kept for the next baseline.
const KEPT: usize = 512;

/// A trace's whole frames that were on time, by position.
#[derive(Debug, Default)]
struct OrdinaryFrames {
    all: Vec<usize>,
    by_phase: HashMap<Option<NameId>, Vec<usize>>,
    profiles: Mutex<HashMap<usize, Arc<Profile>>>,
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
            ordinary.all.push(frame.position);
            let of_phase = ordinary.by_phase.entry(phase(trace, frame)).or_default();
            of_phase.push(frame.position);
        }
        ordinary
    }
}

impl OrdinaryFrames {
    fn profile(&self, trace: &Trace, position: usize) -> Arc<Profile> {
        let kept = || self.profiles.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(profile) = kept().get(&position) {
            return profile.clone();
        }
        let profile = Arc::new(Profile::new(trace, &trace.frames()[position], None));
        let mut kept = kept();
        if kept.len() >= KEPT {
            kept.clear();
        }
        kept.insert(position, profile.clone());
        profile
    }
}

/// [`NEIGHBOURS`] of `positions` from around `position`, without it.
fn nearest(positions: &[usize], position: usize) -> Vec<usize> {
    let stride = if positions.len() > NEIGHBOURS * STRIDE {
        STRIDE
    } else {
        1
    };
    let middle = positions.partition_point(|&other| other < position) / stride;
    let last_start = (positions.len() / stride).saturating_sub(NEIGHBOURS);
    let start = middle.saturating_sub(NEIGHBOURS / 2).min(last_start);
    let around = positions[start * stride..].iter().step_by(stride);
    let others = around.filter(|&&other| other != position);
    others.take(NEIGHBOURS).copied().collect()
}

impl Baseline {
    pub fn new(trace: &Trace, frame: &FrameInfo) -> Baseline {
        let ordinary = trace.derived::<OrdinaryFrames>();
        let of_phase = ordinary.by_phase.get(&phase(trace, frame));
        let mut chosen = nearest(of_phase.map_or(&[], Vec::as_slice), frame.position);
        if chosen.len() < FEWEST_OF_A_PHASE {
            chosen = nearest(&ordinary.all, frame.position);
        }
        if chosen.is_empty() {
            // Where every frame is late, one can still be far later than those around it.
            let around = &trace.frames()[frame.position.saturating_sub(NEIGHBOURS)..];
            let around = around.iter().take(2 * NEIGHBOURS + 1);
            let shorter = around.filter(|other| other.duration() < frame.duration() / 3 * 2);
            let comparable = shorter.filter(|other| is_comparable(other));
            chosen = comparable.map(|other| other.position).collect();
        }
        let profile = |position| ordinary.profile(trace, position);
        Baseline(chosen.into_iter().map(profile).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The median over the ordinary frames; 0 if there are none.
    pub fn usual(&self, value: impl Fn(&Profile) -> u64) -> u64 {
        let mut values: Vec<_> = self.0.iter().map(|profile| value(profile)).collect();
        values.sort_unstable();
        values
            .get(values.len().saturating_sub(1) / 2)
            .map_or(0, |&value| value)
    }
}
