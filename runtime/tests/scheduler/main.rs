//! The scheduler's rules, through its public API. Order is tested with zero workers, and all else
//! with gates and counts. A time limit only catches a hang.
#![cfg(not(loom))]

mod blocking;
mod building;
mod cancellation;
mod capacity;
mod declared_data;
mod deferred;
mod failing;
mod futures;
mod graphs;
mod guard;
mod idle_workers;
mod jobs;
mod loops;
mod mail;
mod random;
mod reported_faults;
mod seats;
mod shutdown;
mod streaks;
mod support;
mod taking;
mod thread_cap;
mod threads;
mod two_schedulers;
mod waiting;
mod width;
