//! A flow field, which leads from every cell of the map to the player.

use std::collections::VecDeque;

use rapier3d::math::Vector;

const CELLS: usize = 64;
/// In metres. A cell is one across.
pub const MAP_SIZE: f32 = CELLS as f32;
const UNREACHED: u16 = u16::MAX;

pub struct FlowField {
    walls: Vec<bool>,
    distances: Vec<u16>,
}

impl FlowField {
    pub fn new(random: &mut fastrand::Rng) -> Self {
        Self {
            walls: (0..CELLS * CELLS).map(|_| random.u32(..8) == 0).collect(),
            distances: vec![UNREACHED; CELLS * CELLS],
        }
    }

    pub fn lead_to(&mut self, goal: Vector) {
        self.distances.fill(UNREACHED);
        self.distances[cell_at(goal)] = 0;
        let mut frontier = VecDeque::from([cell_at(goal)]);
        while let Some(cell) = frontier.pop_front() {
            for next in neighbours(cell) {
                if !self.walls[next] && self.distances[next] == UNREACHED {
                    self.distances[next] = self.distances[cell] + 1;
                    frontier.push_back(next);
                }
            }
        }
    }

    pub fn direction_at(&self, place: Vector) -> Vector {
        let nearest = (neighbours(cell_at(place)).into_iter())
            .min_by_key(|&cell| self.distances[cell])
            .unwrap_or_default();
        let centre = Vector::new((nearest % CELLS) as f32, 0.0, (nearest / CELLS) as f32);
        (centre + Vector::new(0.5, 0.0, 0.5) - place).normalize_or_zero()
    }
}

fn cell_at(place: Vector) -> usize {
    let along = |metres: f32| (metres as usize).min(CELLS - 1);
    along(place.z) * CELLS + along(place.x)
}

/// At the map's edge, a cell is its own neighbour.
fn neighbours(cell: usize) -> [usize; 4] {
    let (x, z) = (cell % CELLS, cell / CELLS);
    [
        cell - usize::from(x > 0),
        cell + usize::from(x < CELLS - 1),
        cell - usize::from(z > 0) * CELLS,
        cell + usize::from(z < CELLS - 1) * CELLS,
    ]
}
