//! The easiest route north over the loaded terrain.
//!
//! The search is one long job that cannot be cut into batches, so it calls `checkpoint`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use framewise::{Deferred, JobError, Level, Priority, Spawner};
use glam::Vec3;

use crate::terrain::Terrain;

const SIDE: usize = 288;
const CELL: f32 = 2.0;
const CELLS_PER_CHECKPOINT: usize = 256;

#[derive(Default)]
pub struct Navigation {
    pub route: Vec<Vec3>,
    rebuild: Deferred<Vec<Vec3>>,
    stale: bool,
}

impl Navigation {
    /// Takes a route that is ready, and starts another search if the terrain has changed.
    pub fn update(
        &mut self,
        jobs: &Spawner,
        terrain: &Terrain,
        changed: bool,
        camera: Vec3,
    ) -> Result<(), JobError> {
        if let Some(route) = self.rebuild.poll() {
            self.route = route?;
            let steps = self.route.len();
            jobs.recorder().log(
                Level::Debug,
                format_args!("the new route has {steps} steps"),
            );
        }
        self.stale |= changed;
        if self.stale && !self.rebuild.is_pending() {
            self.stale = false;
            let terrain = terrain.clone();
            let job = jobs.job("navigation").priority(Priority::Background);
            self.rebuild
                .start(job.spawn_task(move || find_route(&terrain, camera)));
        }
        Ok(())
    }
}

/// Dijkstra's search, from under the camera to the far edge. Climbing costs more than walking.
fn find_route(terrain: &Terrain, camera: Vec3) -> Vec<Vec3> {
    let corner = camera - Vec3::new(SIDE as f32 * CELL / 2.0, 0.0, 100.0);
    let mut ground = Vec::with_capacity(SIDE * SIDE);
    for z in (0..SIDE).map(|row| corner.z + row as f32 * CELL) {
        framewise::checkpoint();
        let xs = (0..SIDE).map(|column| corner.x + column as f32 * CELL);
        ground.extend(xs.map(|x| Vec3::new(x, terrain.height(x, z).unwrap_or(0.0), z)));
    }

    let mut came_from = vec![None; SIDE * SIDE];
    let mut costs = vec![u32::MAX; SIDE * SIDE];
    let mut frontier = BinaryHeap::from([Reverse((0, SIDE / 2))]);
    costs[SIDE / 2] = 0;
    let mut visited = 0;
    while let Some(Reverse((cost, cell))) = frontier.pop() {
        visited += 1;
        if visited % CELLS_PER_CHECKPOINT == 0 {
            framewise::checkpoint();
        }
        let (row, column) = (cell / SIDE, cell % SIDE);
        if row == SIDE - 1 {
            let back = std::iter::successors(Some(cell), |&cell| came_from[cell]);
            return back.map(|cell| ground[cell]).collect();
        }
        if cost > costs[cell] {
            continue;
        }
        for row in row.saturating_sub(1)..=row + 1 {
            for next in
                (column.saturating_sub(1)..SIDE.min(column + 2)).map(|column| row * SIDE + column)
            {
                let step = ground[next] - ground[cell];
                let total = cost + (100.0 * step.length() + 800.0 * step.y.abs()) as u32;
                if total < costs[next] {
                    (costs[next], came_from[next]) = (total, Some(cell));
                    frontier.push(Reverse((total, next)));
                }
            }
        }
    }
    Vec::new()
}
