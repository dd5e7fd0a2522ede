//! The API of rayon-core 1.13, on a Framewise scheduler.
//!
//! With this crate patched in, rayon and every library built on it run on the engine's seats, at
//! the priority of the job that calls them, and show in its trace under the user's own functions.
//!
//! ```
//! use rayon::prelude::*;
//!
//! let jobs = framewise::Scheduler::builder().build().unwrap();
//! rayon_core::use_framewise(&jobs);
//! assert_eq!((1..=100).into_par_iter().sum::<i32>(), 5050);
//! ```
//!
//! `docs/rayon.md` has the patch line, and the ways in which it differs from rayon's own core.

mod api;
mod host;
mod names;
mod pool;
mod task;

pub use api::broadcast::{BroadcastContext, broadcast, spawn_broadcast};
pub use api::builder::{ThreadPoolBuildError, ThreadPoolBuilder, max_num_threads};
#[allow(deprecated)]
pub use api::configuration::{Configuration, initialize};
pub use api::current::{
    Yield, current_num_threads, current_thread_has_pending_tasks, current_thread_index,
    use_framewise, yield_local, yield_now,
};
pub use api::join::{FnContext, join, join_context};
pub use api::scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use api::spawn::{spawn, spawn_fifo};
pub use api::thread_pool::ThreadPool;
pub use api::threads::ThreadBuilder;
