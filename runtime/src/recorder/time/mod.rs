//! What the recorder knows of time.

pub(super) mod clock;
pub(super) mod pace;
pub(super) mod usage;
