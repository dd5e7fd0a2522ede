//! What the recorder knows of time.

mod calibration;
pub(super) mod clock;
#[cfg(all(windows, target_arch = "x86_64"))]
mod cycles;
pub(super) mod pace;
mod source;
pub(super) mod usage;
