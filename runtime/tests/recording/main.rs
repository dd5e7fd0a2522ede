//! The recorder, through the public API (rules R).

#![cfg(not(loom))]

mod adapters;
mod flight;
mod frames;
mod gauges;
mod instruments;
mod items;
mod memory;
mod rings;
mod saving;
mod streaming;
mod support;
mod waits;
