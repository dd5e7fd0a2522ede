//! Whether the build or the machine made a frame late. The gates hold only the first against it.

use std::collections::BTreeSet;

use super::ledger::{Account, Charge};
use super::{CauseKind, Surveyed};
use crate::analysis::{FrameInfo, Trace};
use crate::format::{Nanos, SiteId};

/// If the OS made more than one frame in this many late, that is no accident, and none is excused.
const FRAMES_FOR_EACH_EXCUSED: usize = 4;

/// A late frame's causes, in brief.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Culprit {
    /// `Preempted` only if the build's own causes were small. `None` if no cause was found.
    pub kind: Option<CauseKind>,
    pub site: Option<SiteId>,
    /// The time for which the OS had the core.
    pub preempted: Nanos,
}

impl Culprit {
    /// `blamed` comes in the order of a frame's causes.
    pub(super) fn among(blamed: &[(Account, Charge)], frame: &FrameInfo) -> Culprit {
        let is_preemption = |cause: &&(Account, Charge)| cause.0.0 == CauseKind::Preempted;
        let machines = blamed.iter().find(is_preemption);
        let preempted = machines.map_or(0, |(_, charge)| charge.time);
        // A job that fills a frame by itself is to blame, however long it was also preempted.
        let own = (blamed.iter().find(|cause| !is_preemption(cause)))
            .filter(|(_, charge)| charge.time >= preempted.min(frame.budget));
        Culprit {
            kind: own.or(machines).map(|&((kind, _), _)| kind),
            site: own.and_then(|((_, name), charge)| name.and(charge.site)),
            preempted,
        }
    }

    pub fn is_the_machine(self) -> bool {
        self.kind == Some(CauseKind::Preempted)
    }
}

impl Trace {
    /// The positions of those of `frames` that the machine made late.
    pub(crate) fn excused(&self, frames: &[&FrameInfo]) -> BTreeSet<u32> {
        let late = frames.iter().filter(|frame| frame.late);
        let excused = late.filter(|frame| self.culprit(frame).is_the_machine());
        let excused: BTreeSet<_> = excused.map(|frame| frame.position as u32).collect();
        match excused.len() * FRAMES_FOR_EACH_EXCUSED <= frames.len() {
            true => excused,
            false => BTreeSet::new(),
        }
    }

    pub(crate) fn culprit(&self, frame: &FrameInfo) -> Culprit {
        let known = Surveyed::of(self).and_then(|all| all.culprits.get(&frame.index).copied());
        known.unwrap_or_else(|| Culprit::among(&self.blame(frame), frame))
    }
}
