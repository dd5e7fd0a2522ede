//! The recorder, through the public API (rules R).

#![cfg(not(loom))]

mod adapters;
mod clock;
mod endings;
mod flight;
mod floods;
mod frames;
mod gauges;
mod instruments;
mod items;
mod memory;
// QEMU does not pass a limit on memory to the host.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod memory_limits;
mod names;
mod pacing;
mod rings;
mod rotation;
mod saving;
mod spans;
mod streaming;
mod support;
mod waits;
