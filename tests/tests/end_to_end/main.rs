//! Tests across the crates.

mod explain;
