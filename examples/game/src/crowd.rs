//! The walkers that hunt the player, as hecs components and systems.

use framewise::Spawner;
use hecs::World;
use rapier3d::math::Vector;

use crate::assets::TEXTURES;
use crate::game::STEP;
use crate::graphics::Sprite;
use crate::navigation::{FlowField, MAP_SIZE};

const WALKERS: usize = 1500;
const BATCH: u32 = 256;
const BONES: usize = 8;

pub struct Position(pub Vector);

struct Walker {
    velocity: Vector,
    speed: f32,
}

struct Skeleton {
    time: f32,
    bones: [f32; BONES],
}

pub fn spawn(world: &mut World, random: &mut fastrand::Rng) {
    world.spawn_batch((0..WALKERS).map(|_| {
        let place = Vector::new(random.f32(), 0.0, random.f32()) * MAP_SIZE;
        let walker = Walker {
            velocity: Vector::ZERO,
            speed: 0.5 + random.f32() * 2.0,
        };
        let skeleton = Skeleton {
            time: random.f32(),
            bones: [0.0; BONES],
        };
        let texture = random.usize(..TEXTURES);
        (Position(place), walker, skeleton, Sprite { texture })
    }));
}

pub fn steer(jobs: &Spawner, world: &World, flow: &FlowField) {
    let _span = tracing::info_span!("steer crowd").entered();
    let mut query = world.query::<(&mut Position, &mut Walker)>();
    let mut batches: Vec<_> = query.iter_batched(BATCH).collect();
    jobs.job("steer batch").for_each(&mut batches, |batch| {
        for (position, walker) in batch {
            let wanted = flow.direction_at(position.0) * walker.speed;
            walker.velocity = walker.velocity.lerp(wanted, 0.1);
            position.0 += walker.velocity * STEP;
        }
    });
}

pub fn animate(world: &World) {
    let _span = tracing::info_span!("blend poses").entered();
    for skeleton in &mut world.query::<&mut Skeleton>() {
        skeleton.time += STEP;
        skeleton.bones = pose(skeleton.time);
    }
}

/// Each bone's angle, at this time of the walk cycle.
pub fn pose(time: f32) -> [f32; BONES] {
    std::array::from_fn(|bone| (time * 6.0 + bone as f32 * 0.7).sin() * 0.4)
}
