//! Turns storage into a trace's events, while it is written.

mod lane_reader;
pub(super) mod tap;
