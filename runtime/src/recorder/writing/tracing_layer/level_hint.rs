//! Whether the layer may tell `tracing` the finest level that it wants.
//!
//! The process's level is the finest of the layers' hints, and a layer that gives none is treated
//! in two ways. Beside a layer with a filter of its own it counts as `TRACE`, which turns on every
//! `trace!` in the process. Anywhere else it counts for nothing, so that a hint of ours would
//! silence that layer. So this one gives a hint only beside filtered layers.

use std::any::TypeId;
use std::sync::OnceLock;

use tracing_core::metadata::Kind;
use tracing_core::{Callsite, Dispatch, Interest, Level, Metadata, Subscriber, metadata};
use tracing_subscriber::Registry;

#[derive(Clone, Default)]
pub(super) struct LevelHint {
    /// Whether the layers below this one limit their level. `None` if there are none.
    below_has_hint: Option<bool>,
    beside_filtered_layers: OnceLock<bool>,
}

impl LevelHint {
    pub(super) fn above<S: Subscriber>(below: &S) -> Self {
        let has_layers = TypeId::of::<S>() != TypeId::of::<Registry>();
        Self {
            below_has_hint: has_layers.then(|| below.max_level_hint().is_some()),
            beside_filtered_layers: OnceLock::new(),
        }
    }

    /// Layers above this one show only in what the whole subscriber says of a `TRACE` event:
    /// "always" if nothing filters it, "never" if a global filter does, and "sometimes" if some
    /// layers turn it down.
    pub(super) fn look_at(&self, subscriber: &Dispatch) {
        let ask = || subscriber.register_callsite(&PROBE).is_sometimes();
        self.beside_filtered_layers.get_or_init(ask);
    }

    pub(super) fn is_safe(&self) -> bool {
        match self.beside_filtered_layers.get() {
            Some(&is_beside) => is_beside && self.below_has_hint != Some(false),
            // A subscriber in a `Box` or an `Arc` is not shown to its layers.
            None => self.below_has_hint == Some(true),
        }
    }
}

struct Probe;

static PROBE_SITE: Probe = Probe;
static PROBE: Metadata<'static> = metadata! {
    name: "probe",
    target: module_path!(),
    level: Level::TRACE,
    fields: &[],
    callsite: &PROBE_SITE,
    kind: Kind::EVENT,
};

impl Callsite for Probe {
    fn set_interest(&self, _: Interest) {}

    fn metadata(&self) -> &Metadata<'_> {
        &PROBE
    }
}
