//! Puts traces on disk: on request, as a stream, or after a hitch.

pub(super) mod flight;
mod save;
pub(super) mod savers;
pub(super) mod stream;
