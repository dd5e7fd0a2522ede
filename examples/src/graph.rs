//! The frame graph. Each job declares its data, and the scheduler works out the edges.

use std::hint::black_box;
use std::str::FromStr;

use framewise::{Graph, GraphBuilder, GraphInput, Priority, Spawner, chunks, indexed};
use glam::Vec3;

use crate::fault::Plan;
use crate::systems::{self, BATCH, Draw, Grid, Pose};
use crate::{Camera, World};

const FLOCKING: &str = "flocking";
const ANIMATION: &str = "animation";
const AUDIO_MIX: &str = "audio mix";

/// Advances the world by one frame, with a graph that is built for the purpose.
pub fn simulate(jobs: &Spawner, world: &mut World) {
    FrameGraph::new(jobs, ExtraWork::default()).simulate(world);
}

/// The jobs of a frame. It is built once, and lent the world for each run.
#[derive(Debug)]
pub struct FrameGraph {
    graph: Graph<'static>,
    inputs: Inputs,
}

#[derive(Clone, Copy, Debug)]
struct Inputs {
    time: GraphInput<f32>,
    camera: GraphInput<Camera>,
    plan: GraphInput<Plan>,
    positions: GraphInput<[Vec3]>,
    velocities: GraphInput<[Vec3]>,
    steering: GraphInput<[Vec3]>,
    poses: GraphInput<[Pose]>,
    depths: GraphInput<[Option<f32>]>,
    grid: GraphInput<Grid>,
    draws: GraphInput<Vec<Draw>>,
    audio: GraphInput<[f32]>,
}

impl FrameGraph {
    /// Describes the jobs.
    pub fn new(jobs: &Spawner, extra: ExtraWork) -> Self {
        let mut graph = jobs.graph();
        let inputs = Inputs {
            time: graph.input("time"),
            camera: graph.input("camera"),
            plan: graph.input("plan"),
            positions: graph.input("positions"),
            velocities: graph.input("velocities"),
            steering: graph.input("steering"),
            poses: graph.input("poses"),
            depths: graph.input("depths"),
            grid: graph.input("grid"),
            draws: graph.input("draws"),
            audio: graph.input("audio"),
        };
        add_motion(&mut graph, inputs, jobs, extra);
        add_output(&mut graph, inputs, jobs, extra);
        let graph = graph
            .build()
            .expect("edges from declared data have no cycle");
        Self { graph, inputs }
    }

    /// Advances the world by one frame.
    pub fn simulate(&mut self, world: &mut World) {
        self.run(world, &Plan::default());
    }

    pub(crate) fn run(&mut self, world: &mut World, plan: &Plan) {
        let (time, camera, inputs) = (world.time(), world.camera(), self.inputs);
        (self.graph.prepare())
            .lend_ref(inputs.time, &time)
            .lend_ref(inputs.camera, &camera)
            .lend_ref(inputs.plan, plan)
            .lend(inputs.positions, &mut world.positions)
            .lend(inputs.velocities, &mut world.velocities)
            .lend(inputs.steering, &mut world.steering)
            .lend(inputs.poses, &mut world.poses)
            .lend(inputs.depths, &mut world.depths)
            .lend(inputs.grid, &mut world.grid)
            .lend(inputs.draws, &mut world.draws)
            .lend(inputs.audio, &mut world.audio)
            .run()
            .expect("no node is mail or in the background, so none is cancelled");
        world.frame += 1;
    }
}

/// This chain is High, so that the rest fills the gaps in its loops instead of delaying it.
fn add_motion(graph: &mut GraphBuilder<'_>, data: Inputs, jobs: &Spawner, extra: ExtraWork) {
    let birds = || (data.positions.read(), data.velocities.read());
    (graph.node("spatial grid").priority(Priority::High))
        .with((data.grid.write(), birds(), data.plan.read()))
        .add(|(grid, (positions, velocities), plan)| {
            plan.grid.run(|| grid.rebuild(positions, velocities));
        });

    let spawner = jobs.spawner();
    (graph.node(FLOCKING).priority(Priority::High))
        .with((data.steering.write(), data.grid.read(), birds()))
        .add(move |(steering, grid, (positions, velocities))| {
            fill(&spawner, FLOCKING, extra, steering, |first, out| {
                systems::steer(grid, positions, velocities, first, out);
            });
        });

    let spawner = jobs.spawner();
    (graph.node("integration").priority(Priority::High))
        .with((
            data.positions.write(),
            data.velocities.write(),
            data.steering.read(),
        ))
        .add(move |birds| {
            (spawner.job("integration")).for_each(chunks(birds, 4 * BATCH), |(p, v, steering)| {
                systems::integrate(p, v, steering);
            });
        });
}

fn add_output(graph: &mut GraphBuilder<'_>, data: Inputs, jobs: &Spawner, extra: ExtraWork) {
    let spawner = jobs.spawner();
    (graph
        .node(ANIMATION)
        .with((data.poses.write(), data.time.read())))
    .add(move |(poses, &time)| {
        fill(&spawner, ANIMATION, extra, poses, |first, out| {
            systems::animate(time, first, out)
        });
    });

    let spawner = jobs.spawner();
    (graph.node("culling"))
        .with((
            data.depths.write(),
            data.positions.read(),
            data.camera.read(),
        ))
        .add(move |(depths, positions, camera)| {
            let batches = indexed(chunks(depths, 4 * BATCH));
            spawner.job("culling").for_each(batches, |(batch, out)| {
                systems::cull(camera, positions, batch * 4 * BATCH, out);
            });
        });

    let birds = (
        data.positions.read(),
        data.velocities.read(),
        data.poses.read(),
    );
    (graph.node("draw sort"))
        .with((
            data.draws.write(),
            data.depths.read(),
            birds,
            data.plan.read(),
        ))
        .add(|(draws, depths, (positions, velocities, poses), plan)| {
            (plan.sort).run(|| systems::sort_draws(depths, positions, velocities, poses, draws));
        });

    (graph.node(AUDIO_MIX).priority(Priority::Low))
        .with((
            data.audio.write(),
            data.positions.read(),
            data.camera.read(),
            data.time.read(),
        ))
        .add(move |(audio, positions, camera, &time)| {
            extra.run(AUDIO_MIX, 0, audio, |first, out| {
                systems::mix_audio(positions, camera.eye, time, first, out);
            });
        });
}

/// Runs a system over `out` as a parallel loop, one batch to an item.
#[track_caller]
fn fill<T: Send>(
    jobs: &Spawner,
    name: &'static str,
    extra: ExtraWork,
    out: &mut [T],
    system: impl Fn(usize, &mut [T]) + Sync,
) {
    jobs.job(name)
        .batch(1)
        .for_each(indexed(chunks(out, BATCH)), |(batch, out)| {
            extra.run(name, batch * BATCH, out, &system);
        });
}

/// A regression on demand: one job computes a share of its elements twice.
///
/// It is written `JOB=PERCENT`, as in `flocking=15`. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExtraWork {
    job: &'static str,
    percent: u16,
}

impl ExtraWork {
    /// The jobs whose time is proportional to their elements, so that the percentage holds.
    pub const JOBS: [&str; 3] = [FLOCKING, ANIMATION, AUDIO_MIX];

    fn run<T>(self, job: &str, first: usize, out: &mut [T], system: impl Fn(usize, &mut [T])) {
        if job == self.job {
            // Rounding the running total keeps the share exact over all the batches.
            let due_before = |element: usize| element * usize::from(self.percent) / 100;
            let mut due = due_before(first + out.len()) - due_before(first);
            while due > 0 {
                let count = due.min(out.len());
                system(first, &mut out[..count]);
                black_box(&mut *out);
                due -= count;
            }
        }
        system(first, out);
    }
}

impl FromStr for ExtraWork {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (job, percent) = text
            .split_once('=')
            .ok_or("expected JOB=PERCENT, such as flocking=15")?;
        let job = Self::JOBS
            .into_iter()
            .find(|name| *name == job.trim())
            .ok_or_else(|| format!("the job must be one of: {}", Self::JOBS.join(", ")))?;
        match percent.trim().trim_end_matches('%').parse() {
            Ok(percent @ ..=10_000) => Ok(Self { job, percent }),
            _ => Err("the percentage must be a whole number from 0 to 10000".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn elements_computed(extra: &str, job: &str) -> usize {
        let extra: ExtraWork = extra.parse().unwrap();
        let computed = Cell::new(0);
        for (batch, out) in [(); 8000].chunks_mut(BATCH).enumerate() {
            extra.run(job, batch * BATCH, out, |_, out| {
                computed.set(computed.get() + out.len())
            });
        }
        computed.get()
    }

    #[test]
    fn extra_work_is_the_stated_share_of_the_named_job_alone() {
        assert_eq!(elements_computed("flocking=15", FLOCKING), 9200);
        assert_eq!(elements_computed("flocking = 250%", FLOCKING), 28_000);
        assert_eq!(elements_computed("flocking=15", ANIMATION), 8000);
    }
}
