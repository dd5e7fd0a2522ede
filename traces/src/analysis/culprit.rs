//! Whether the build or the machine made a frame late. The gates hold only the first against it.

use std::collections::BTreeSet;

use super::{CauseKind, FrameInfo, Trace};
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
    /// `causes` come largest first.
    pub fn among(
        causes: impl Iterator<Item = (CauseKind, Option<SiteId>, Nanos)> + Clone,
        frame: &FrameInfo,
    ) -> Culprit {
        let machines = causes.clone().find(|cause| cause.0 == CauseKind::Preempted);
        let preempted = machines.map_or(0, |cause| cause.2);
        // A job that fills a frame by itself is to blame, however long it was also preempted.
        let own = (causes.clone().find(|cause| cause.0 != CauseKind::Preempted))
            .filter(|cause| cause.2 >= preempted.min(frame.budget));
        Culprit {
            kind: own.or(machines).map(|cause| cause.0),
            site: own.and_then(|cause| cause.1),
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
        let causes = self.causes(frame);
        let brief = causes.iter().map(|c| (c.kind, c.site, c.time));
        Culprit::among(brief, frame)
    }
}
