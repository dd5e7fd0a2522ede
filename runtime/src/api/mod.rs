//! The public types. They add lifetimes and convenience to what the layers above do.

pub(crate) mod builder;
pub(crate) mod current;
pub(crate) mod data;
pub(crate) mod deferred;
pub mod foreign;
#[cfg(feature = "futures")]
pub(crate) mod future;
pub(crate) mod handle;
mod homebound;
pub(crate) mod job_builder;
mod job_loops;
mod job_with_data;
pub(crate) mod mailbox;
pub(crate) mod per_seat;
pub(crate) mod reusable;
pub(crate) mod scheduler;
mod schedulers;
pub(crate) mod scope;
pub(crate) mod signal;
pub(crate) mod source;
pub(crate) mod spawner;
pub(crate) mod task;
