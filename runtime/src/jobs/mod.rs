//! What is known of each job: its slot, its edges, its scope and its failure. Nothing here
//! knows of threads or queues.

#[cfg_attr(not(feature = "futures"), allow(dead_code))]
pub(crate) mod awaits;
pub(crate) mod batches;
pub(crate) mod body;
pub(crate) mod edges;
mod failure_log;
pub(crate) mod failures;
pub(crate) mod group;
pub(crate) mod key;
mod overflow;
pub(crate) mod promise;
pub(crate) mod route;
pub(crate) mod slot;
pub(crate) mod state;
pub(crate) mod store;
pub(crate) mod transitions;
pub(crate) mod watchers;
