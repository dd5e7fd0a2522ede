//! Awkward but legal uses of the safe API: odd closures, panics in `Drop`, forgotten guards, and
//! code that calls back into the scheduler from where it was not expected.
//!
//! `scripts/sanitize` runs these too, and catches what no assertion can.
#![cfg(not(loom))]

mod closures;
mod forgetting;
mod generations;
mod interleavings;
mod panics;
#[cfg(target_os = "linux")]
mod processes;
mod props;
mod reentrancy;
#[expect(dead_code, reason = "these tests need only a part of it")]
#[path = "../scheduler/support.rs"]
mod support;
mod thread_exit;
#[cfg(feature = "futures")]
mod wakers;
