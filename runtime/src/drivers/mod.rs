//! Whole operations, made from the layers above: what the public API calls, and a worker's life.

mod cancel;
mod checkpoint;
pub(crate) mod foreign;
#[cfg(feature = "futures")]
mod futures;
mod in_turn;
mod join;
mod loops;
mod mail;
mod plan;
mod room;
mod shutdown;
mod worker;

pub(crate) use cancel::{cancel, cancel_for_shutdown};
pub(crate) use checkpoint::checkpoint;
#[cfg(feature = "futures")]
pub(crate) use futures::{Awaiting, block_on, poll_job, spawn_future};
pub(crate) use in_turn::run_in_turn;
pub(crate) use join::{finish_and_resume, join, join_in};
pub(crate) use loops::run_loop;
pub(crate) use mail::{close_mailbox, open_mailbox, run_mail_for};
pub(crate) use plan::{NodeIds, end_plan, start_plan};
pub(crate) use room::reserve;
pub(crate) use shutdown::shut_down;
pub(crate) use worker::serve;
