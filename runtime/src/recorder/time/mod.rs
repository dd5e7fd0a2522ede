//! What the recorder knows of time.

mod calibration;
pub(super) mod clock;
pub(super) mod pace;
mod source;
pub(super) mod usage;
