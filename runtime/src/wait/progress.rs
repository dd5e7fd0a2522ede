//! Telling slow work from work that nobody is doing.

use super::needs::Needs;
use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, Phase};
use crate::pool::obligations::Target;

/// What is left of work that no thread is on. Any progress changes it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Standstill {
    jobs: usize,
    indices: usize,
}

/// `None` if `key`'s job or a prerequisite is under way, or if this thread could not finish them.
pub(crate) fn standstill(cx: Cx<'_>, key: Key) -> Option<Standstill> {
    let needs = Needs::of(cx, Target::Job(key));
    let start = Some(Standstill::default()).filter(|_| !needs.is_stuck)?;
    needs.unfinished().try_fold(start, |left, (key, state)| {
        let is_untouched =
            state.is(Phase::Waiting) || (state.is(Phase::Ready) && state.count() == 0);
        let batches = &cx.core.slots.get(key.index()).batches;
        let indices = if state.has(Flags::PARALLEL) {
            batches.remaining()
        } else {
            0
        };
        (is_untouched && cx.may_run(state)).then(|| Standstill {
            jobs: left.jobs + 1,
            indices: left.indices.wrapping_add(indices),
        })
    })
}
