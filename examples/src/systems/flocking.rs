//! Flocking and integration.

use glam::Vec3;

use super::{BOX_MIN, BOX_SIZE, Grid, TIME_STEP};

const SIGHT: f32 = 12.0;
const SLOWEST: f32 = 12.0;
const FASTEST: f32 = 26.0;

/// Works out each bird's acceleration: with its neighbours, towards them, and not into them.
pub fn steer(grid: &Grid, positions: &[Vec3], velocities: &[Vec3], first: usize, out: &mut [Vec3]) {
    let birds = positions[first..].iter().zip(&velocities[first..]);
    for (out, (&position, &velocity)) in out.iter_mut().zip(birds) {
        let (mut pull, mut weights) = (Vec3::ZERO, 1e-3);
        for row in grid.around(position) {
            for other in row {
                let offset = other.position - position;
                let squared = offset.length_squared();
                let weight = (1.0 - squared * (1.0 / (SIGHT * SIGHT))).max(0.0);
                let crowding = 90.0 / (squared + 0.5);
                pull += weight * ((other.velocity - velocity) * 2.0 + offset * (2.0 - crowding));
                weights += weight;
            }
        }
        let above_middle = position.y - (BOX_MIN.y + BOX_SIZE.y / 2.0);
        *out = pull / weights - Vec3::Y * (0.3 * above_middle + 0.5 * velocity.y);
    }
}

/// Moves the birds one step. One that leaves by a side of the box comes back by the other.
pub fn integrate(positions: &mut [Vec3], velocities: &mut [Vec3], steering: &[Vec3]) {
    for ((position, velocity), &steering) in positions.iter_mut().zip(velocities).zip(steering) {
        *velocity = (*velocity + steering * TIME_STEP).clamp_length(SLOWEST, FASTEST);
        let moved = *position + *velocity * TIME_STEP;
        *position = ((moved - BOX_MIN).rem_euclid(BOX_SIZE) + BOX_MIN).with_y(moved.y);
    }
}
