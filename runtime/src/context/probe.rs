//! What the recorder may ask of the scheduler.

use std::sync::{Arc, Weak};

use framewise_trace::format::{Nanos, Pending};

use super::core::Core;
use crate::jobs::key::Key;
use crate::jobs::state::{Phase, State};
use crate::jobs::store::SlotStore;
use crate::recorder::{Probe, Ticks};

/// It exists before the core, because the core holds the recorder.
#[derive(Default)]
pub(crate) struct CoreProbe(std::sync::OnceLock<Weak<Core>>);

impl CoreProbe {
    pub(super) fn attach(&self, core: &Arc<Core>) {
        self.0.get_or_init(|| Arc::downgrade(core));
    }

    fn core(&self) -> Option<Arc<Core>> {
        self.0.get()?.upgrade()
    }
}

impl Probe for CoreProbe {
    fn backlog(&self) -> u32 {
        self.core().map_or(0, |core| core.pool.backlog())
    }

    fn frame_guard(&self) -> bool {
        self.core().is_some_and(|core| core.guard_is_on())
    }

    fn pending(&self, to_nanos: &dyn Fn(Ticks) -> Nanos) -> Vec<Pending> {
        self.core()
            .map_or_else(Vec::new, |core| unstarted_jobs(&core.slots, to_nanos))
    }
}

fn unstarted_jobs(slots: &SlotStore, to_nanos: &dyn Fn(Ticks) -> Nanos) -> Vec<Pending> {
    let unstarted = slots
        .in_flight()
        .filter(|(_, state)| !state.is(Phase::Running));
    let describe = |(key, state): (Key, State)| {
        let slot = slots.get(key.index());
        let pending = Pending {
            job: key.id(),
            site: slot.site()?.id(),
            priority: state.priority(),
            ready: state.is(Phase::Ready).then(|| to_nanos(slot.release().0)),
            waits_for: slots.unfinished_dependencies(key),
        };
        slot.still_holds(key).then_some(pending)
    };
    unstarted.filter_map(describe).collect()
}
