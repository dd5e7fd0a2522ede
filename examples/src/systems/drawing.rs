//! Frustum culling and the draw list.

use std::cmp::Reverse;

use glam::Vec3;

use super::Pose;
use crate::Camera;

const BIRD_RADIUS: f32 = 2.0;

/// All that the renderer needs of one visible bird.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// Its distance along the line of sight.
    pub depth: f32,
    /// Where it is.
    pub position: Vec3,
    /// Where it is going.
    pub velocity: Vec3,
    /// Its wings.
    pub pose: Pose,
}

/// Gives each bird its depth, or `None` if the camera cannot see it.
pub fn cull(camera: &Camera, positions: &[Vec3], first: usize, out: &mut [Option<f32>]) {
    for (out, &position) in out.iter_mut().zip(&positions[first..]) {
        let view = camera.view(position);
        *out = camera.sees(view, BIRD_RADIUS).then_some(view.z);
    }
}

/// Lists the visible birds, farthest first.
pub fn sort_draws(
    depths: &[Option<f32>],
    positions: &[Vec3],
    velocities: &[Vec3],
    poses: &[Pose],
    draws: &mut Vec<Draw>,
) {
    draws.clear();
    draws.extend(depths.iter().enumerate().filter_map(|(bird, &depth)| {
        Some(Draw {
            depth: depth?,
            position: positions[bird],
            velocity: velocities[bird],
            pose: poses[bird],
        })
    }));
    // Depths are positive, so their bits sort as they do.
    draws.sort_unstable_by_key(|draw| Reverse(draw.depth.to_bits()));
}
