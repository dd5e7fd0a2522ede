//! The camera, which flies north with the flock.

use glam::{Quat, Vec2, Vec3};

use crate::systems::TIME_STEP;

const SPEED: f32 = 45.0;
const NEAR: f32 = 4.0;
/// The tangents of half the field of view, across and up.
const HALF_VIEW: Vec2 = Vec2::new(0.96, 0.54);

/// Where a frame is seen from. North is +z and up is +y.
#[derive(Clone, Copy, Debug)]
pub struct Camera {
    /// The centre of the flock's box, on the ground. Birds' positions are relative to it.
    pub anchor: Vec3,
    /// The eye, relative to the anchor.
    pub eye: Vec3,
    axes: [Vec3; 3],
}

impl Camera {
    /// The camera of one frame. It depends on nothing else, so every run sees the same.
    pub fn at(frame: u64) -> Self {
        let time = frame as f32 * TIME_STEP;
        let turn = Quat::from_rotation_y(0.12 * (time * 0.3).sin()) * Quat::from_rotation_x(0.3);
        Self {
            anchor: Vec3::new(30.0 * (time * 0.2).sin(), 0.0, time * SPEED),
            eye: Vec3::new(0.0, 140.0, -190.0),
            axes: [Vec3::X, Vec3::Y, Vec3::Z].map(|axis| turn * axis),
        }
    }

    /// A point, given relative to the anchor, as right, up and depth from the eye.
    pub fn view(&self, point: Vec3) -> Vec3 {
        Vec3::from(self.axes.map(|axis| axis.dot(point - self.eye)))
    }

    /// Whether a ball around a point from [`view`](Self::view) may reach into the frustum.
    pub fn sees(&self, view: Vec3, radius: f32) -> bool {
        let reach = HALF_VIEW * view.z + radius * 1.5;
        view.z > NEAR && view.truncate().abs().cmple(reach).all()
    }

    /// A point, given relative to the anchor, on a screen that spans -1 to 1 with y up.
    pub fn project(&self, point: Vec3) -> Vec2 {
        let view = self.view(point);
        view.truncate() / (HALF_VIEW * view.z.max(NEAR))
    }
}
