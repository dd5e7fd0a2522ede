//! What a thread does: schedule, take, run, finish and wait.
//!
//! [`Core`] is the state that all threads share, and [`Cx`] pairs it with the calling thread's.
//! Each file here adds one job's worth of methods to `Cx`.

pub(crate) mod active;
pub(crate) mod aside;
pub(crate) mod cancel;
pub(crate) mod checkpoint;
pub(crate) mod dependencies;
pub(crate) mod fail;
pub(crate) mod finish;
pub(crate) mod join;
pub(crate) mod local;
pub(crate) mod loops;
pub(crate) mod needs;
pub(crate) mod progress;
pub(crate) mod run;
pub(crate) mod run_here;
pub(crate) mod settle;
pub(crate) mod shutdown;
pub(crate) mod sources;
pub(crate) mod spin;
pub(crate) mod streak;
pub(crate) mod submit;
pub(crate) mod take;
pub(crate) mod unwind;
pub(crate) mod wait;
pub(crate) mod wait_inside;
pub(crate) mod wait_outside;
pub(crate) mod worker;

mod core;

pub(crate) use self::core::Core;
pub(crate) use local::Cx;
