//! The events of a trace, and the `.fwtrace` file that holds them.

mod event;
mod header;

pub use event::*;
pub use header::*;
