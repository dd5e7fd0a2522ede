//! Settings.

use crate::recorder::RecorderConfig;

/// Settings for a scheduler.
#[derive(Debug, Default)]
pub struct Builder {
    pub(crate) recorder: RecorderConfig,
}
