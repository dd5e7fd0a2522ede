//! How events get into storage: from the scheduler, and from the engine.

pub(super) mod frame;
pub(super) mod instruments;
#[cfg(feature = "log")]
pub(super) mod log_adapter;
mod structure;
mod sums;
pub(super) mod this_thread;
pub(super) mod thread_log;
#[cfg(feature = "tracing")]
pub(super) mod tracing_layer;
mod waits;
