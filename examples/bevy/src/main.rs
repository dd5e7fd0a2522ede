//! A Bevy app that keeps Bevy's own thread pool, and gets a trace from one `tracing` layer.
//!
//! `cargo run -- bevy.fwtrace`, then `framewise summary bevy.fwtrace` lists each system, and
//! `framewise explain bevy.fwtrace` names the one that made a frame late.

use std::error::Error;
use std::time::{Duration, Instant};

use bevy_app::{App, Startup, TaskPoolPlugin, Update};
use bevy_ecs::prelude::*;
use framewise::{Scheduler, TracingLayer};
use tracing_subscriber::prelude::*;

const FRAMES: u32 = 120;
const SHIPS: u32 = 500;
/// `autosave` holds up this frame.
const SAVE_FRAME: u32 = 90;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("bevy.fwtrace".into());

    // All that Framewise needs. With no workers it starts no thread of a pool.
    let jobs = Scheduler::builder().workers(0).record_to(path).build()?;
    tracing_subscriber::registry()
        .with(TracingLayer::new(jobs.recorder()).frame_span("update"))
        .try_init()?;

    let mut app = App::new();
    app.add_plugins(TaskPoolPlugin::default())
        .add_systems(Startup, launch)
        .add_systems(Update, ((steer, sail).chain(), wear, autosave));
    for _ in 0..FRAMES {
        app.update();
    }
    Ok(())
}

#[derive(Component)]
struct Position([f32; 2]);

#[derive(Component)]
struct Heading(f32);

#[derive(Component)]
struct Hull(f32);

fn launch(mut commands: Commands) {
    let ship = |n: u32| (Position([n as f32, 0.0]), Heading(0.0), Hull(1.0));
    commands.spawn_batch((0..SHIPS).map(ship));
}

fn steer(mut ships: Query<(&Position, &mut Heading)>) {
    for (Position([x, y]), mut heading) in &mut ships {
        heading.0 = (100.0 - y).atan2(100.0 - x);
    }
}

fn sail(mut ships: Query<(&mut Position, &Heading)>) {
    for (mut position, Heading(angle)) in &mut ships {
        position.0[0] += angle.cos();
        position.0[1] += angle.sin();
    }
}

fn wear(mut hulls: Query<&mut Hull>) {
    for mut hull in &mut hulls {
        hull.0 *= 0.999;
    }
}

fn autosave(ships: Query<&Position>, mut frame: Local<u32>) {
    if *frame == SAVE_FRAME {
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(100) {
            std::hint::black_box(ships.iter().map(|at| at.0[0]).sum::<f32>());
        }
    }
    *frame += 1;
}
