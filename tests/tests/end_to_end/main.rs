//! Tests across the crates.

mod explain;
mod following;
mod hitches;
mod replay;
mod whole_run;

use std::path::Path;
use std::time::Duration;

use framewise_demo::{Config, Engine};

const FRAMES: u64 = 40;

/// A small engine in which only a fault is late.
fn small_engine(workers: usize) -> Config {
    let mut config = Config::default();
    config.entities = 500;
    config.workers = Some(workers);
    // A fault outlasts the budget, and no hiccup of a loaded machine comes near one so long.
    config.budget = Duration::from_millis(600);
    config
}

/// Runs [`FRAMES`] frames, stops the scheduler, and saves what the rings hold.
fn run_and_save(config: Config, file: &Path) {
    let mut engine = Engine::start(config).unwrap();
    (0..FRAMES).for_each(|_| engine.step().unwrap());
    engine.finish().unwrap();
    engine.jobs().recorder().save(file).unwrap();
}
