//! The frame graph. Each job declares its data, and the scheduler works out the edges.

use std::hint::black_box;
use std::str::FromStr;

use framewise::{Priority, Spawner, chunks, indexed};

use crate::World;
use crate::fault::Plan;
use crate::systems::{self, BATCH};

const FLOCKING: &str = "flocking";
const ANIMATION: &str = "animation";
const AUDIO_MIX: &str = "audio mix";

/// Advances the world by one frame.
pub fn simulate(jobs: &Spawner, world: &mut World) {
    run(jobs, world, ExtraWork::default(), &Plan::default());
}

pub(crate) fn run(jobs: &Spawner, world: &mut World, extra: ExtraWork, plan: &Plan) {
    let (time, camera) = (world.time(), &world.camera());
    jobs.scope(|s| {
        let positions = s.share(&mut world.positions);
        let velocities = s.share(&mut world.velocities);
        let steering = s.share(&mut world.steering);
        let poses = s.share(&mut world.poses);
        let depths = s.share(&mut world.depths);
        let grid = s.share(&mut world.grid);
        let draws = s.share(&mut world.draws);
        let audio = s.share(&mut world.audio);

        // The longest chain is High, so that the rest fills its gaps instead of delaying it.
        s.job("spatial grid")
            .priority(Priority::High)
            .with((grid.write(), positions.read(), velocities.read()))
            .spawn(move |(grid, positions, velocities)| {
                plan.grid.run(|| grid.rebuild(positions, velocities));
            });
        s.job(FLOCKING)
            .priority(Priority::High)
            .with((
                steering.write(),
                grid.read(),
                positions.read(),
                velocities.read(),
            ))
            .spawn(move |(steering, grid, positions, velocities)| {
                fill(jobs, FLOCKING, extra, steering, |first, out| {
                    systems::steer(grid, positions, velocities, first, out);
                });
            });
        s.job("integration")
            .priority(Priority::High)
            .with((positions.write(), velocities.write(), steering.read()))
            .spawn(move |(positions, velocities, steering)| {
                let birds = (&mut positions[..], &mut velocities[..], &steering[..]);
                jobs.job("integration")
                    .for_each(chunks(birds, 4 * BATCH), |(p, v, steering)| {
                        systems::integrate(p, v, steering);
                    });
            });
        s.job(ANIMATION).with(poses.write()).spawn(move |poses| {
            fill(jobs, ANIMATION, extra, poses, |first, out| {
                systems::animate(time, first, out)
            });
        });
        s.job("culling")
            .with((depths.write(), positions.read()))
            .spawn(move |(depths, positions)| {
                let batches = indexed(chunks(&mut depths[..], 4 * BATCH));
                jobs.job("culling").for_each(batches, |(batch, out)| {
                    systems::cull(camera, positions, batch * 4 * BATCH, out);
                });
            });
        s.job("draw sort")
            .with((
                draws.write(),
                depths.read(),
                (positions.read(), velocities.read(), poses.read()),
            ))
            .spawn(move |(draws, depths, (positions, velocities, poses))| {
                plan.sort
                    .run(|| systems::sort_draws(depths, positions, velocities, poses, draws));
            });
        s.job(AUDIO_MIX)
            .priority(Priority::Low)
            .with((audio.write(), positions.read()))
            .spawn(move |(audio, positions)| {
                extra.run(AUDIO_MIX, 0, audio, |first, out| {
                    systems::mix_audio(positions, camera.eye, time, first, out);
                });
            });
    });
    world.frame += 1;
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
