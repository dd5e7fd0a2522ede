//! A small headless game: crates tumble in an arena while a crowd hunts the player.
//!
//! It stands for an engine that adopts Framewise. Its physics, entities, images, futures and logging
//! come from other people's crates, and it presents to a simulated display.

mod assets;
mod crowd;
mod display;
mod endings;
mod faults;
mod game;
mod graphics;
mod mishaps;
mod navigation;
mod options;
mod physics;
mod window;

use anyhow::Result;
use clap::Parser;
use framewise::{FlightRecorder, LogAdapter, Recorder, Scheduler, Stream, TracingLayer};
use tracing_subscriber::prelude::*;

use display::Display;
use game::Game;
use options::{Mark, Options, Present};
use window::Window;

fn main() -> Result<()> {
    let options = Options::parse();
    faults::plant(&options.faults, options.refresh_period());
    let jobs = scheduler(&options)?;
    rayon_core::use_framewise(&jobs);
    let recorder = jobs.recorder();
    capture_logs(recorder)?;
    recorder.set_key("map", "arena");

    let mut game = Game::load(&jobs, &options)?;
    let mut window = Window::open(options.seed);
    let mut display = Display::open(options.refresh_period());
    let mut present = |number| {
        let _wait = match options.mark {
            Mark::External => Some(recorder.external_wait("present")),
            Mark::Pacing => Some(recorder.pacing_wait("present")),
            Mark::None => None,
        };
        display.present(number);
    };

    for number in 0..options.frames {
        let input = {
            let _timer = recorder.timer("events");
            window.pump_events()
        };
        faults::enter_frame(number);
        let frame = jobs.begin_frame();
        game.update(&jobs, number, input);
        game.draw(&jobs);
        match options.present {
            Present::Inside => present(number),
            Present::After => {
                drop(frame);
                present(number);
            }
            Present::Never => {}
        }
    }

    log::info!("quitting after {} frames", options.frames);
    print_results(&options, &display, game.checksum());
    Ok(())
}

fn scheduler(options: &Options) -> Result<Scheduler> {
    let mut builder = Scheduler::builder()
        .frame_guard(true)
        .allow_environment(true);
    if options.hz != 60 {
        builder = builder.frame_budget(options.refresh_period());
    }
    if let Some(workers) = options.workers {
        builder = builder.workers(workers);
    }
    if let Some(path) = &options.record {
        builder = match options.rotate_at {
            Some(bytes) => builder.stream(Stream::new(path).rotate_at(bytes)),
            None => builder.record_to(path),
        };
    }
    if let Some(folder) = &options.hitches {
        builder = builder.flight_recorder(FlightRecorder::new(folder));
    }
    Ok(builder.build()?)
}

/// Lines go to the trace, and to the terminal as far as `RUST_LOG` asks.
fn capture_logs(recorder: &Recorder) -> Result<()> {
    let terminal = env_logger::Logger::from_default_env();
    log::set_boxed_logger(Box::new(LogAdapter::new(recorder, terminal)))?;
    log::set_max_level(log::LevelFilter::Info);
    let subscriber = tracing_subscriber::registry().with(TracingLayer::new(recorder));
    Ok(tracing::subscriber::set_global_default(subscriber)?)
}

fn print_results(options: &Options, display: &Display, checksum: u64) {
    let (frames, missed, late) = (options.frames, display.missed(), display.late_frames());
    if options.json {
        let ready = display.ready_after().iter().map(|time| time.as_micros());
        let results = serde_json::json!({
            "frames": frames,
            "missed_vsyncs": missed,
            "late_frames": late,
            "ready_after_us": ready.collect::<Vec<_>>(),
            "checksum": checksum,
        });
        println!("{results}");
    } else {
        println!("{frames} frames, {missed} missed vsyncs, checksum {checksum:016x}");
        if !late.is_empty() {
            println!("shown late: {late:?}");
        }
    }
}
