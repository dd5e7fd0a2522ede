//! The demo engine's frame graph, and the very same systems on rayon.

use std::time::Instant;

use framewise::Spawner;
use framewise_demo::systems::{self, BATCH};
use framewise_demo::{Config, ExtraWork, FrameGraph, World};
use rayon::prelude::*;

use crate::pools::{ON, RAYON};
use crate::race::{Race, nanos_each};
use crate::report::Target::Below;
use crate::{Bench, Report};

const REPEATS: usize = 7;

/// Every round starts from the same world, and must end with the same checksum.
pub struct Flight {
    start: World,
    checksum: u32,
}

impl Flight {
    pub fn new() -> Self {
        let config = Config::default();
        let start = World::new(config.entities, config.seed);
        let mut end = start.clone();
        crate::pools::rayon_of(1)
            .install(|| (0..=REPEATS).for_each(|_| simulate_on_rayon(&mut end)));
        Self {
            start,
            checksum: end.checksum(),
        }
    }

    /// Microseconds a frame.
    fn measure(&self, mut simulate: impl FnMut(&mut World)) -> f64 {
        let mut world = self.start.clone();
        let micros = nanos_each(1000, REPEATS, || {
            let start = Instant::now();
            simulate(&mut world);
            start.elapsed()
        });
        assert_eq!(
            world.checksum(),
            self.checksum,
            "every scheduler must give the same world"
        );
        micros
    }

    pub fn on_framewise(&self, jobs: &Spawner) -> f64 {
        let mut graph = FrameGraph::new(jobs, ExtraWork::default());
        self.measure(|world| {
            let _frame = jobs.begin_frame();
            graph.simulate(world);
        })
    }

    pub fn on_rayon(&self, pool: &rayon::ThreadPool) -> f64 {
        pool.install(|| self.measure(simulate_on_rayon))
    }
}

/// The demo's graph as nested joins, with the same batches.
fn simulate_on_rayon(world: &mut World) {
    let (time, camera) = (world.time(), world.camera());
    let World {
        positions,
        velocities,
        steering,
        poses,
        depths,
        grid,
        draws,
        audio,
        ..
    } = world;
    let wide = 4 * BATCH;
    rayon::join(
        || {
            grid.rebuild(positions, velocities);
            steering
                .par_chunks_mut(BATCH)
                .enumerate()
                .for_each(|(batch, out)| {
                    systems::steer(grid, positions, velocities, batch * BATCH, out);
                });
            (
                positions.par_chunks_mut(wide),
                velocities.par_chunks_mut(wide),
                steering.par_chunks(wide),
            )
                .into_par_iter()
                .for_each(|(p, v, steering)| systems::integrate(p, v, steering));
            depths
                .par_chunks_mut(wide)
                .enumerate()
                .for_each(|(batch, out)| {
                    systems::cull(&camera, positions, batch * wide, out);
                });
        },
        || {
            poses
                .par_chunks_mut(BATCH)
                .enumerate()
                .for_each(|(batch, out)| {
                    systems::animate(time, batch * BATCH, out);
                });
        },
    );
    rayon::join(
        || systems::sort_draws(depths, positions, velocities, poses, draws),
        || systems::mix_audio(positions, camera.eye, time, 0, audio),
    );
    world.frame += 1;
}

pub fn run(bench: &Bench, report: &mut Report) {
    let (ours, rayon, flight) = (bench.recorder_on_and_off(), bench.rayon(), Flight::new());
    let mut race = Race::new(bench);
    for (name, jobs) in &ours {
        race.enter(*name, || [flight.on_framewise(jobs)]);
    }
    race.enter(RAYON, || [flight.on_rayon(&rayon)]);
    let [times] = race.run();

    let title = "The demo's frame";
    report.figures(title, &[("µs a frame", &times)]);
    report.compare(title, &times, [ON, RAYON], Below(1.0));
}
