//! Waiting for a job or a scope, and being useful meanwhile.
//!
//! An outside thread that completes something takes any item, like a worker (`taker`). Every other
//! wait runs only what it needs (`selective`), which it finds by searching backwards (`needs`).

mod cycles;
mod mail;
mod needs;
mod park;
mod progress;
mod rescue;
mod selective;
mod sleep;
mod taker;
mod target;

pub(crate) use mail::run_mail;
#[cfg(feature = "futures")]
pub(crate) use needs::needs_own_stack;
pub(crate) use park::{while_shutting_down, while_unwinding};
pub(crate) use progress::Standstill;
pub(crate) use taker::{TakerSleep, help, sleep_as_taker};
#[cfg(feature = "futures")]
pub(crate) use target::{Stuck, record_for_replay};
pub(crate) use target::{for_job, until};
