//! The Framewise trace format and its analysis.
#![forbid(unsafe_code)]

pub mod format;
