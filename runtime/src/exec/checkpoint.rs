//! Letting frame work through in the middle of a background job (G3).

use framewise_trace::format::SpanKind;

use super::Cx;
use super::active::Active;
use super::take::{Next, Tiers};
use crate::Priority;
use crate::jobs::state::Tier;
use crate::pool::continuers::Line;
use crate::pool::ready::{Hints, Reach};
use crate::pool::seat::SeatKind;

/// The frame items that one checkpoint runs at most, so that the background job advances too.
const MOST_ITEMS: usize = 64;

impl Active {
    #[inline]
    pub(crate) fn checkpoint(&self) {
        if self.work.priority == Priority::Background && self.cx().core.hints.any(Hints::FRAME) {
            self.cx().give_way(self);
        }
    }
}

impl Cx<'_> {
    #[cold]
    fn give_way(self, top: &Active) {
        // With a frame job beneath, this job is frame work in all but name, and that job's wait
        // may run nothing else (W2).
        let all_background = self.stack().all(|active| {
            active.work.priority == Priority::Background || active.work.key.is_none()
        });
        if top.blocked.get() || self.local.seat_kind == SeatKind::Idle || !all_background {
            return;
        }
        let mut ran = 0;
        while ran < MOST_ITEMS
            && let Some(next) = self.take(Tiers::FrameOnly)
        {
            if ran == 0 {
                self.begin_span(SpanKind::Checkpoint);
            }
            ran += 1;
            match (next, self.line()) {
                (Next::Run(item), _) => self.run(item),
                (Next::HandOver(continuer), None) => self.hand_over(continuer),
                (Next::HandOver(continuer), Some(line)) => {
                    self.count_aside(line);
                    self.step_aside(Some(continuer));
                    self.wait_for_seat(line);
                    break;
                }
            }
        }
        self.settle();
        if ran > 0 {
            self.end_span(None);
        } else {
            self.lower_frame_hints();
        }
    }

    /// Makes the next checkpoints cheap again.
    fn lower_frame_hints(self) {
        let core = self.core;
        for &priority in Tier::Frame.priorities() {
            if core.hints.any(Hints::of(priority)) {
                core.hints.lower(Hints::of(priority), || {
                    core.has_entries(priority, Reach::All)
                });
            }
        }
        if core.hints.any(Hints::CONTINUER) {
            core.hints
                .lower(Hints::CONTINUER, || core.continuers.any(Line::Frame));
        }
    }
}
