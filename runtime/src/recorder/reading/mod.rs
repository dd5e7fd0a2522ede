//! Turns storage into a trace's events, while it is written.

pub(super) mod decode;
mod lane_reader;
pub(super) mod tap;
#[cfg_attr(not(feature = "crashes"), allow(dead_code))]
pub(super) mod visit;
