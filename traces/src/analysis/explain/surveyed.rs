//! What explains the frames of a trace that was read in windows, and holds no items itself.

use std::panic::{RefUnwindSafe, UnwindSafe};

use foldhash::HashMap;

use super::culprit::Culprit;
use super::{Cause, Findings, Summary};
use crate::analysis::model::Derived;
use crate::analysis::{FrameInfo, Trace};
use crate::format::FrameIndex;

/// Reads what it takes to explain a frame.
type WindowAround = dyn Fn(&FrameInfo) -> Option<Trace> + Send + Sync + UnwindSafe + RefUnwindSafe;

pub(crate) struct Surveyed {
    pub(super) summary: Summary,
    /// Of the late frames.
    pub(super) culprits: HashMap<FrameIndex, Culprit>,
    window_around: Box<WindowAround>,
}

impl Derived for Option<Surveyed> {
    fn of(_: &Trace) -> Self {
        None
    }
}

impl Surveyed {
    pub fn give_to(trace: &Trace, mut findings: Findings, window_around: Box<WindowAround>) {
        let surveyed = Surveyed {
            culprits: findings.culprits.drain(..).collect(),
            summary: findings.summary(trace),
            window_around,
        };
        trace.derived_or(|| Some(surveyed));
    }

    pub(super) fn of(trace: &Trace) -> Option<&Surveyed> {
        trace.derived::<Option<Surveyed>>().as_ref()
    }

    /// There are none if the file can no longer be read.
    pub(super) fn causes(&self, frame: &FrameInfo) -> Vec<Cause> {
        let window = (self.window_around)(frame);
        let mut causes = window.map_or(Vec::new(), |window| window.causes(frame));
        (causes.iter_mut()).for_each(|cause| cause.span.entry = None);
        causes
    }
}
