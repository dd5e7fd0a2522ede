//! Puts traces on disk: on request, as a stream, or after a hitch, a panic or a crash.

mod claim;
mod disk;
pub(super) mod ending;
pub(super) mod flight;
mod replace;
mod save;
pub(super) mod savers;
pub(super) mod stream;
