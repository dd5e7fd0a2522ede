//! The simulation, as plain functions over slices, so that any scheduler can run it.
//!
//! A parallel system fills a batch of its output and takes `first`, the index of the batch's first
//! element. No result depends on how the batches are cut or on who runs them.

mod animation;
mod audio;
mod drawing;
mod flocking;
mod grid;

pub use animation::{Pose, animate};
pub use audio::{AUDIO_SAMPLES, mix_audio};
pub use drawing::{Draw, cull, sort_draws};
pub use flocking::{integrate, steer};
pub use grid::Grid;

use glam::Vec3;

/// The simulated seconds in a frame.
pub const TIME_STEP: f32 = 1.0 / 60.0;

/// The entities in one batch of a parallel system.
pub const BATCH: usize = 128;

/// The lowest corner of the box that the flock lives in.
pub(crate) const BOX_MIN: Vec3 = Vec3::new(-192.0, 60.0, -192.0);

/// The size of that box.
pub(crate) const BOX_SIZE: Vec3 = Vec3::new(384.0, 40.0, 384.0);
