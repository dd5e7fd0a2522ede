//! Samples of the threads' stacks, taken only while a frame runs long.
//!
//! Without the `stacks` feature, or on a platform that has no sampler, [`Stacks`] cannot be made.

#[cfg(all(
    feature = "stacks",
    target_arch = "x86_64",
    any(target_os = "linux", windows)
))]
#[path = "sampling/mod.rs"]
mod platform;
#[cfg(not(all(
    feature = "stacks",
    target_arch = "x86_64",
    any(target_os = "linux", windows)
)))]
#[path = "unavailable.rs"]
mod platform;

pub(crate) use platform::{Enrolment, StackReader, Stacks};

use super::RecorderReport;
use super::settings::RecorderConfig;
use crate::Builder;

impl Builder {
    /// Samples the threads' stacks about once a millisecond, but only while a frame has run well
    /// past its usual time. `framewise explain` then names the line of code that made it late.
    ///
    /// It needs the Cargo feature `stacks`, and Linux or Windows on x86-64. Otherwise the scheduler
    /// works without, and [reports](Self::on_recorder_report) why. On Linux it takes the signal
    /// `SIGURG`. It is off by default.
    pub fn stacks(mut self, on: bool) -> Self {
        self.recorder.stacks = on;
        self
    }
}

/// `None` if they are not wanted, or cannot be had, which is reported.
pub(crate) fn prepare(config: &RecorderConfig) -> Option<Stacks> {
    let prepared = match config.recording {
        _ if !config.stacks => return None,
        true => Stacks::new(),
        false => Err("recording is off".to_owned()),
    };
    let report = |reason| (config.report)(RecorderReport::NoStacks { reason });
    prepared.map_err(report).ok()
}
