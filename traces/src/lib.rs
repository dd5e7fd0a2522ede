//! The Framewise trace format and its analysis.
#![forbid(unsafe_code)]

#[cfg(feature = "analysis")]
pub mod analysis;
pub mod format;
#[doc(hidden)]
pub mod lateness;
