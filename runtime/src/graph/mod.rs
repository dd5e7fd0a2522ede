//! A job's place in the graph: scheduling it, making it ready, and finishing or failing it.
//! Nothing here runs a job or waits for one.

mod dependencies;
mod fail;
mod finish;
mod forks;
mod futures;
mod halves;
mod plan;
mod ready;
mod settle;
mod submit;

pub(crate) use dependencies::{Dependencies, link};
pub(crate) use fail::{fail_if_skipped, fail_in, fail_with_panic, name_of};
pub(crate) use finish::{abandon, abandon_as, finish, finish_now, finish_signal};
pub(crate) use forks::{begin_forking, publish_fork};
pub(crate) use futures::{abandon_future, cancel_future, suspend, wake};
pub(crate) use halves::{Occasion, end_offer, offer_all_halves, offer_halves};
pub(crate) use plan::{Change, Node, NodeOptions, Plan, ReadySet, Release};
pub(crate) use ready::offer;
pub(crate) use settle::{
    Goal, Settling, has_reached, hold_released, settle, settle_before_idling, settle_other_scopes,
    settle_queues, settling,
};
pub(crate) use submit::{
    NewJob, ScopeRef, overflow, submit, submit_as_of, submit_bodiless, submit_fork, submit_held,
};
#[cfg(feature = "futures")]
pub(crate) use {finish::set_signal, futures::waker};
