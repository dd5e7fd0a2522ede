//! Systems over a hecs world. Two run side by side, and one spreads its query over the workers.

use framewise::{Scheduler, Spawner};
use hecs::World;

struct Position(f32);
struct Velocity(f32);
struct Health(u32);

fn movement(jobs: &Spawner, world: &World) {
    let mut query = world.query::<(&mut Position, &Velocity)>();
    let mut batches: Vec<_> = query.iter_batched(1024).collect();
    jobs.job("movement batch").for_each(&mut batches, |batch| {
        batch.for_each(|(position, velocity)| position.0 += velocity.0);
    });
}

fn healing(world: &World) {
    world
        .query::<&mut Health>()
        .iter()
        .for_each(|health| health.0 += 1);
}

fn lava(world: &World) {
    for (position, health) in &mut world.query::<(&Position, &mut Health)>() {
        if position.0 > 100.0 {
            health.0 = health.0.saturating_sub(10);
        }
    }
}

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;
    let mut world = World::new();
    for number in 0..10_000 {
        world.spawn((Position(0.0), Velocity((number % 5) as f32), Health(100)));
    }

    for _ in 0..60 {
        let _frame = jobs.begin_frame();
        jobs.scope(|s| {
            // hecs checks its borrows at run time. The edges keep apart the systems that clash.
            let moved = s.job("movement").spawn(|| movement(&jobs, &world));
            let healed = s.job("healing").spawn(|| healing(&world));
            s.job("lava")
                .after(moved)
                .after(healed)
                .spawn(|| lava(&world));
        });
    }

    let alive = world
        .query_mut::<&Health>()
        .into_iter()
        .filter(|health| health.0 > 0)
        .count();
    println!("{alive} of {} are alive", world.len());
    Ok(())
}
