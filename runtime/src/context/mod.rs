//! A scheduler's state: what all threads share ([`Core`]), what each keeps ([`Local`]), and the jobs
//! on a thread's stack ([`Active`]). [`Cx`] pairs the first two, and every layer below takes one.
//!
//! The pointers that tie them together are all followed here, so that those layers need not.

mod active;
mod core;
mod cx;
mod halves;
mod home;
mod lease;
mod local;
mod mailboxes;
mod probe;
mod search_lists;
mod spin;

pub(crate) use self::core::Core;
pub(crate) use active::{Active, Work, with_current};
pub(crate) use cx::Cx;
pub(crate) use halves::{HalfKind, Header, Offer, Offerer};
pub(crate) use home::Home;
pub(crate) use lease::Lease;
#[cfg(feature = "futures")]
pub(crate) use local::BlockedOn;
pub(crate) use local::Ending;
pub(crate) use search_lists::SearchLists;
pub(crate) use spin::{Spin, spin_for};
