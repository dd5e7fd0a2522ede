//! Skeletal animation.

use glam::{Quat, Vec3};

const BONES_TO_WRIST: usize = 2;
const BONES_TO_TIP: usize = 3;
const BONE: Vec3 = Vec3::new(0.45, 0.0, 0.0);

/// Where a bird's right wing is, relative to its body. The left one mirrors it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pose {
    /// The middle joint.
    pub wrist: Vec3,
    /// The end.
    pub tip: Vec3,
}

/// Poses each bird's chain of wing bones for this moment of its wingbeat.
pub fn animate(time: f32, first: usize, out: &mut [Pose]) {
    for (bird, pose) in (first..).zip(out) {
        let beats = time * (1.5 + (bird % 16) as f32 / 16.0) + bird as f32 * 0.618;
        let mut phase = beats.fract() * std::f32::consts::TAU;
        let (mut rotation, mut joint) = (Quat::IDENTITY, Vec3::ZERO);
        let mut extend = |bones| {
            for _ in 0..bones {
                let (flap, sweep) = phase.sin_cos();
                rotation *= Quat::from_rotation_z(0.25 * flap);
                rotation *= Quat::from_rotation_y(0.1 + 0.06 * sweep);
                joint += rotation * BONE;
                phase -= 0.3;
            }
            joint
        };
        *pose = Pose {
            wrist: extend(BONES_TO_WRIST),
            tip: extend(BONES_TO_TIP),
        };
    }
}
