//! Tumbling crates, on rapier. Its `parallel` feature spreads a step over the scheduler's seats.

use hecs::World;
use rapier3d::prelude::*;

use crate::crowd::Position;
use crate::graphics::Sprite;
use crate::navigation::MAP_SIZE;

const CRATES: usize = 24;
const CENTRE: Vector = Vector::new(MAP_SIZE / 2.0, 0.0, MAP_SIZE / 2.0);

struct Body(RigidBodyHandle);

pub struct Physics {
    world: PhysicsWorld,
    crates: Vec<RigidBodyHandle>,
    kicks: usize,
}

impl Physics {
    pub fn new(entities: &mut World, random: &mut fastrand::Rng) -> Self {
        let mut world = PhysicsWorld::new();
        world.insert(
            RigidBodyBuilder::fixed().translation(CENTRE),
            ColliderBuilder::cuboid(MAP_SIZE, 0.1, MAP_SIZE),
        );
        let drop_crate = |_| {
            let offset = Vector::new(random.f32() - 0.5, 0.1 + random.f32(), random.f32() - 0.5);
            let body = RigidBodyBuilder::dynamic().translation(CENTRE + offset * 8.0);
            let (handle, _) = world.insert(
                body.can_sleep(false),
                ColliderBuilder::cuboid(0.5, 0.5, 0.5),
            );
            entities.spawn((Body(handle), Position(CENTRE), Sprite { texture: 0 }));
            handle
        };
        let crates = (0..CRATES).map(drop_crate).collect();
        Self {
            world,
            crates,
            kicks: 0,
        }
    }

    /// A kick sends the next crate up, and back towards the centre.
    pub fn step(&mut self, kick: bool) {
        if kick {
            self.kicks += 1;
            let body = &mut self.world.bodies[self.crates[self.kicks % CRATES]];
            body.set_linvel((CENTRE - body.translation()) * 0.5 + Vector::Y * 6.0, true);
            tracing::debug!(kicks = self.kicks, "kicked a crate");
        }
        let _span = tracing::info_span!("rapier step").entered();
        self.world.step();
    }

    pub fn place_entities(&self, entities: &World) {
        for (body, position) in &mut entities.query::<(&Body, &mut Position)>() {
            position.0 = self.world.bodies[body.0].translation();
        }
    }
}
