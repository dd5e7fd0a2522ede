//! The game's state, and the jobs of one frame.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use framewise::{Counter, Mailbox, Priority, Spawner, Unit};
use hecs::World;
use rapier3d::math::Vector;

use crate::assets::{Assets, TEXTURES};
use crate::crowd::{self, Position};
use crate::faults::{self, Fault};
use crate::graphics::{self, DrawCall, Graphics};
use crate::mishaps;
use crate::navigation::{FlowField, MAP_SIZE};
use crate::options::Options;
use crate::physics::Physics;
use crate::window::Input;

/// The simulation's step, in seconds. It is fixed, so a run is the same at any frame rate.
pub const STEP: f32 = 1.0 / 60.0;
const PLAYER_SPEED: f32 = 6.0;
/// A texture is streamed in after this many frames.
const STREAM_EVERY: u64 = 10;
/// How much of a frame the uploads may take.
const UPLOAD_SLICE: Duration = Duration::from_millis(1);

pub struct Game {
    world: World,
    physics: Physics,
    flow: FlowField,
    player: Vector,
    draw_list: Vec<DrawCall>,
    assets: Assets,
    main_thread: Mailbox,
    graphics: Rc<RefCell<Graphics>>,
    draw_calls: Counter,
    mishaps: Vec<mishaps::System>,
}

impl Game {
    pub fn load(jobs: &Spawner, options: &Options) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(options.seed);
        let mut world = World::new();
        crowd::spawn(&mut world, &mut random);
        let physics = Physics::new(&mut world, &mut random);
        let graphics = Rc::new(RefCell::new(Graphics::new()));
        log::info!("the arena has {} entities", world.len());
        Ok(Self {
            world,
            physics,
            flow: FlowField::new(&mut random),
            player: Vector::new(MAP_SIZE / 2.0, 0.0, MAP_SIZE / 2.0),
            draw_list: Vec::new(),
            assets: Assets::install(graphics.clone())?,
            main_thread: jobs.mailbox("main"),
            graphics,
            draw_calls: jobs.recorder().counter("draw calls", Unit::Count),
            mishaps: mishaps::install(jobs)?,
        })
    }

    pub fn update(&mut self, jobs: &Spawner, frame: u64, input: Input) {
        let moved = self.player + input.stick * PLAYER_SPEED * STEP;
        self.player = moved.clamp(Vector::ZERO, Vector::splat(MAP_SIZE - 1.0));
        if frame.is_multiple_of(STREAM_EVERY) {
            let texture = (frame / STREAM_EVERY) as usize % TEXTURES;
            self.assets.request(jobs, &self.main_thread, texture);
        }

        let (world, player) = (&self.world, self.player);
        jobs.scope(|s| {
            let (physics, flow) = (s.share(&mut self.physics), s.share(&mut self.flow));
            let draw_list = s.share(&mut self.draw_list);

            let step = s.job("physics").priority(Priority::High);
            (step.with(physics.write())).spawn(move |physics| physics.step(input.kick));
            s.job("navigate").with(flow.write()).spawn(move |flow| {
                flow.lead_to(player);
                faults::repeat(Fault::SlowJob, || flow.lead_to(player)); // guilty: slow-job
                crate::endings::end_if_planted();
            });
            // hecs checks its borrows at run time. These edges keep apart the systems that clash.
            let steered =
                (s.job("steer").with(flow.read())).spawn(|flow| crowd::steer(jobs, world, flow));
            let placed = (s.job("place crates").after(steered).with(physics.read()))
                .spawn(|physics| physics.place_entities(world));
            let name = faults::strike(Fault::RenamedJob).map_or("animate", |_| "pose");
            let animated = s.job(name).spawn(|| {
                crowd::animate(world);
                faults::repeat(Fault::RenamedJob, || crowd::pose(0.5));
            });
            let cull = s.job("cull").after(placed).after(animated);
            cull.with(draw_list.write()).spawn(move |list| {
                graphics::cull(world, player, list);
                faults::repeat(Fault::RareHitches, || graphics::cull(world, player, list));
            });
        });
        self.mishaps.iter_mut().for_each(|system| system(jobs));
        faults::repeat(Fault::SlowFrameThread, || self.checksum());
    }

    pub fn draw(&mut self, jobs: &Spawner) {
        self.main_thread.run_for(UPLOAD_SLICE);

        let _timer = jobs.recorder().timer("draw");
        self.graphics.borrow_mut().draw(&self.draw_list);
        self.draw_calls.add(self.draw_list.len() as f64);
    }

    /// Equal for any two runs of one seed and length, whatever their threads and timing.
    pub fn checksum(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for position in &mut self.world.query::<&Position>() {
            for coordinate in position.0.to_array() {
                hasher.write_u32(coordinate.to_bits());
            }
        }
        hasher.finish()
    }
}
