//! The engine's frame.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{Context, bail};
use framewise::{Counter, JobHandle, Level, Scheduler, Spawner, Unit};
use glam::Vec3;

use crate::clipmap::{CLOUD_HEIGHT, Clouds};
use crate::fault::{Consumer, Plan, lasting};
use crate::lighting::Sky;
use crate::navigation::Navigation;
use crate::render::{Packet, Renderer};
use crate::replay::Replay;
use crate::server::Server;
use crate::terrain::Streamer;
use crate::{Bird, Camera, Config, Fault, FaultKind, FrameGraph, World};

const LOADING_FRAMES: u64 = 10;
const SIGHT_LINES: usize = 16;
const LIGHT_PROBES: usize = 4;
const FRAMES_PER_BAKE: u64 = 4;

/// The whole engine: a world, a scheduler, and the work that goes on behind the frames.
pub struct Engine {
    // First, so that its jobs have ended before the server that they talk to stops.
    scheduler: Option<Scheduler>,
    jobs: Spawner,
    config: Config,
    world: World,
    graph: FrameGraph,
    faults: BTreeMap<u64, FaultKind>,
    clouds: Clouds,
    streamer: Streamer,
    navigation: Navigation,
    replay: Replay,
    renderer: Renderer,
    probes: Vec<JobHandle>,
    ray_hits: Arc<AtomicU32>,
    counters: Counters,
    failed_writes: mpsc::Receiver<io::Error>,
    _server: Server,
}

struct Counters {
    visible: Counter,
    ray_hits: Counter,
    alignment: Counter,
}

impl Engine {
    /// Starts the scheduler and the asset server, and scatters the flock.
    pub fn start(config: Config) -> anyhow::Result<Self> {
        let (failures, failed_writes) = mpsc::channel();
        let scheduler = config.build_scheduler(failures)?;
        let jobs = scheduler.spawner();
        let recorder = jobs.recorder();
        recorder.set_key(
            "engine",
            concat!("framewise-demo ", env!("CARGO_PKG_VERSION")),
        );
        recorder.set_key(
            "build",
            if cfg!(debug_assertions) {
                "debug"
            } else {
                "release"
            },
        );
        recorder.set_key("entities", config.entities.to_string());
        recorder.set_key("seed", config.seed.to_string());
        let (streamer, server) = Streamer::start(&jobs, config.seed)?;
        let mut engine = Self {
            world: World::new(config.entities, config.seed),
            graph: FrameGraph::new(&jobs, config.extra_work.unwrap_or_default()),
            faults: BTreeMap::new(),
            clouds: Clouds::new(config.seed),
            streamer,
            navigation: Navigation::default(),
            replay: Replay::new(&jobs, server.client()),
            renderer: Renderer::start(&jobs, config.render_thread)?,
            probes: Vec::new(),
            ray_hits: Arc::default(),
            counters: Counters {
                visible: recorder.counter("visible birds", Unit::Count),
                ray_hits: recorder.counter("rays in cloud", Unit::Count),
                alignment: recorder.counter("flock alignment", Unit::Percent),
            },
            failed_writes,
            _server: server,
            config,
            jobs,
            scheduler: Some(scheduler),
        };
        for fault in std::mem::take(&mut engine.config.faults) {
            engine.plant(fault)?;
        }
        Ok(engine)
    }

    /// Runs one frame. With a render thread, the frame ends there a little after this returns.
    pub fn step(&mut self) -> anyhow::Result<()> {
        let (number, camera) = (self.world.frame, self.world.camera());
        let sky = Sky {
            clipmap: self.clouds.current.clone(),
            anchor: camera.anchor,
            hits: self.ray_hits.clone(),
        };
        let mut plan = self.plan(&sky)?;

        let frame = self.jobs.begin_frame();
        frame.set_phase(if number < LOADING_FRAMES {
            "loading"
        } else {
            "flying"
        });
        if number == LOADING_FRAMES {
            self.jobs.recorder().log(Level::Info, "loading is over");
        }
        self.run_scripts(&plan);
        self.poll_background(&camera, &sky)?;
        self.run_jobs(&plan, &sky)?;
        plan.conclude(&self.jobs, &sky)?;
        let probes = 0..LIGHT_PROBES + plan.extra_probes;
        self.probes
            .extend(probes.map(|probe| sky.probe(&self.jobs, probe)));

        self.counters.visible.set(self.world.draws.len() as f64);
        // Relaxed: a statistic, which orders nothing.
        self.counters
            .ray_hits
            .set(f64::from(self.ray_hits.swap(0, Ordering::Relaxed)));
        let draws = self.world.draws.clone();
        self.renderer.submit(Packet {
            frame,
            camera,
            draws,
            gpu_busy: plan.gpu_busy,
        })
    }

    fn plan(&mut self, sky: &Sky) -> anyhow::Result<Plan> {
        let frame = self.world.frame;
        let Some(kind) = self.faults.remove(&frame) else {
            return Ok(Plan::default());
        };
        let fault = Fault { kind, frame };
        self.check(fault)?;
        Plan::prepare(fault, self.config.budget, &self.jobs, sky)
            .with_context(|| format!("cannot commit {fault}"))
    }

    /// Game logic, which stays on the frame thread.
    fn run_scripts(&self, plan: &Plan) {
        let _timer = self.jobs.recorder().timer("scripts");
        let mut alignment = 0.0;
        plan.scripts.run(|| {
            let birds = black_box(&self.world.velocities);
            let headings: Vec3 = birds
                .iter()
                .map(|velocity| velocity.normalize_or_zero())
                .sum();
            alignment = black_box(headings.length() / birds.len() as f32);
        });
        self.counters.alignment.set(100.0 * f64::from(alignment));
    }

    /// Takes whatever the background tier has finished, and gives it more. This never waits.
    fn poll_background(&mut self, camera: &Camera, sky: &Sky) -> anyhow::Result<()> {
        let jobs = &self.jobs;
        let _timer = jobs.recorder().timer("streaming");
        self.clouds.update(jobs, camera.anchor)?;
        let changed = self.streamer.update(jobs, camera.anchor.z)?;
        self.navigation
            .update(jobs, &self.streamer.terrain, changed, camera.anchor)?;
        if self.world.frame.is_multiple_of(FRAMES_PER_BAKE) {
            sky.bake(jobs, || false);
        }
        Ok(())
    }

    /// Schedules the frame's jobs, and helps to run them until all are done.
    fn run_jobs(&mut self, plan: &Plan, sky: &Sky) -> anyhow::Result<()> {
        let jobs = &self.jobs;
        let bake_for = |consumer| {
            let (time, _) = plan.long_bake.filter(|bake| bake.1 == consumer)?;
            Some(sky.bake(jobs, lasting(time)))
        };
        let fans = SIGHT_LINES + plan.extra_sight_lines;
        let sight_lines = sky.sight_lines(jobs, fans, bake_for(Consumer::SightLines));
        let replay = self.replay.record(&self.world.positions, plan);
        self.graph.run(&mut self.world, plan);
        for job in self.probes.drain(..).chain([sight_lines, replay]) {
            jobs.complete(job)?;
        }
        if let Some(bake) = bake_for(Consumer::FrameThread) {
            jobs.complete(bake)?;
        }
        Ok(())
    }

    /// Asks for a fault in a frame to come, or says why it cannot be committed.
    pub fn plant(&mut self, fault: Fault) -> anyhow::Result<()> {
        self.check(fault)?;
        if fault.frame < self.world.frame {
            bail!("cannot commit {fault}: that frame is over");
        }
        let planted = *self.faults.entry(fault.frame).or_insert(fault.kind);
        if planted != fault.kind {
            bail!("cannot commit {fault}: that frame already has {planted}");
        }
        Ok(())
    }

    fn check(&self, fault: Fault) -> anyhow::Result<()> {
        match self.obstacle(fault.kind) {
            Some(obstacle) => bail!("cannot commit {fault}: {obstacle}"),
            None => Ok(()),
        }
    }

    /// Why a kind of fault cannot be committed as things stand, if it cannot.
    pub fn obstacle(&self, kind: FaultKind) -> Option<&'static str> {
        kind.obstacle(self.jobs.worker_count(), self.config.guard)
    }

    /// Whether the frame guard is on.
    pub fn guard(&self) -> bool {
        self.config.guard
    }

    /// Switches the frame guard.
    pub fn set_guard(&mut self, on: bool) {
        self.config.guard = on;
        self.jobs.set_frame_guard(on);
    }

    /// The scheduler, and through it the recorder.
    pub fn jobs(&self) -> &Spawner {
        &self.jobs
    }

    /// The simulation.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// What there is to see.
    pub fn scene(&self) -> Scene<'_> {
        Scene { engine: self }
    }

    /// Ends the last frame and stops the scheduler. The recorder can still be saved.
    ///
    /// It fails if the stream or a hitch could not be written.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        self.renderer.finish()?;
        self.scheduler = None;
        self.failed_writes
            .try_recv()
            .map_or(Ok(()), |error| Err(error.into()))
    }
}

/// A view of the engine for drawing it. Places are in world coordinates.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    engine: &'a Engine,
}

impl<'a> Scene<'a> {
    /// The birds of the last finished frame, farthest first.
    pub fn birds(self) -> Arc<Vec<Bird>> {
        self.engine.renderer.birds()
    }

    /// The height of the ground, where it is loaded.
    pub fn ground(self, x: f32, z: f32) -> Option<f32> {
        self.engine.streamer.terrain.height(x, z)
    }

    /// How far a place is from the shadow of a cloud; negative inside one.
    pub fn distance_to_shadow(self, x: f32, z: f32) -> f32 {
        self.engine
            .clouds
            .current
            .distance(Vec3::new(x, CLOUD_HEIGHT, z))
    }

    /// The easiest route north.
    pub fn route(self) -> &'a [Vec3] {
        &self.engine.navigation.route
    }
}
