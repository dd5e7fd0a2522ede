//! A job scheduler for game engines.

// Until the scheduler calls the recorder.
#![allow(dead_code, unused_imports)]

mod builder;
mod recorder;
mod sync;

pub use builder::Builder;
pub use recorder::*;
