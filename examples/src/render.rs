//! The last stage of a frame: the draw list becomes shapes on a screen.
//!
//! It runs on the frame thread, or on a render thread while the next frame is simulated.

use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, anyhow};
use framewise::{Frame, Spawner};
use glam::{Vec2, Vec3};

use crate::Camera;
use crate::systems::{BATCH, Draw};

/// A bird on a screen that spans -1 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bird {
    /// The beak, the tail, the right wrist and tip, and the left wrist and tip.
    pub points: [Vec2; 6],
    /// Its distance along the line of sight.
    pub depth: f32,
}

/// A simulated frame on its way to the screen. The frame ends when this is dropped.
pub struct Packet {
    pub frame: Frame,
    pub camera: Camera,
    pub draws: Vec<Draw>,
    /// How long the GPU is still busy with the frame before. The demo has none, and sleeps.
    pub gpu_busy: Duration,
}

type Screen = Arc<Mutex<Arc<Vec<Bird>>>>;

pub struct Renderer {
    jobs: Spawner,
    screen: Screen,
    thread: Option<(SyncSender<Packet>, JoinHandle<()>)>,
}

impl Renderer {
    pub fn start(jobs: &Spawner, own_thread: bool) -> anyhow::Result<Self> {
        let mut renderer = Self {
            jobs: jobs.clone(),
            screen: Screen::default(),
            thread: None,
        };
        if own_thread {
            // With no buffer, the simulation is never more than one frame ahead.
            let (sender, packets) = mpsc::sync_channel::<Packet>(0);
            let (jobs, screen) = (jobs.clone(), renderer.screen.clone());
            let thread = thread::Builder::new().name("render".into()).spawn(move || {
                for packet in packets {
                    let _entered = packet.frame.enter();
                    render(&jobs, &packet, &screen);
                }
            });
            renderer.thread = Some((sender, thread.context("cannot start the render thread")?));
        }
        Ok(renderer)
    }

    pub fn submit(&self, packet: Packet) -> anyhow::Result<()> {
        let Some((sender, _)) = &self.thread else {
            render(&self.jobs, &packet, &self.screen);
            return Ok(());
        };
        let _waiting = self.jobs.recorder().external_wait("render thread");
        sender
            .send(packet)
            .map_err(|_| anyhow!("the render thread has stopped"))
    }

    /// The birds of the last frame that was finished.
    pub fn birds(&self) -> Arc<Vec<Bird>> {
        self.screen
            .lock()
            .expect("no holder of the screen panics")
            .clone()
    }

    /// Waits until every submitted frame has ended.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        let Some((sender, thread)) = self.thread.take() else {
            return Ok(());
        };
        drop(sender);
        thread
            .join()
            .map_err(|_| anyhow!("the render thread panicked"))
    }
}

fn render(jobs: &Spawner, packet: &Packet, screen: &Screen) {
    let (camera, draws) = (&packet.camera, &packet.draws[..]);
    let mut birds = vec![Bird::default(); draws.len()];
    jobs.job("skinning")
        .batch(2 * BATCH)
        .for_each((&mut birds[..], draws), |(bird, draw)| {
            *bird = skin(camera, draw);
        });
    {
        let _waiting = jobs.recorder().external_wait("gpu fence");
        thread::sleep(packet.gpu_busy);
    }
    *screen.lock().expect("no holder of the screen panics") = Arc::new(birds);
}

fn skin(camera: &Camera, draw: &Draw) -> Bird {
    let forward = draw.velocity.normalize_or(Vec3::Z);
    let right = Vec3::Y.cross(forward).normalize_or(Vec3::X);
    let up = forward.cross(right);
    let (wrist, tip, mirror) = (draw.pose.wrist, draw.pose.tip, Vec3::new(-1.0, 1.0, 1.0));
    let model = [
        Vec3::Z * 0.6,
        Vec3::Z * -0.6,
        wrist,
        tip,
        wrist * mirror,
        tip * mirror,
    ];
    let place = |point: Vec3| draw.position + right * point.x + up * point.y + forward * point.z;
    Bird {
        points: model.map(|point| camera.project(place(point))),
        depth: draw.depth,
    }
}
