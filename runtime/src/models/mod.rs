//! Small programs that loom runs against the real scheduler, in every order within a bound.
//!
//! `scripts/loom` runs them, and `docs/model-checking.md` says what they can and cannot see.

mod background;
mod containers;
mod edges;
mod forks;
#[cfg(feature = "futures")]
mod futures;
mod graphs;
mod harness;
mod mail;
mod parking;
mod reuse;
mod scopes;
mod search;
mod seats;
mod shutdown;
