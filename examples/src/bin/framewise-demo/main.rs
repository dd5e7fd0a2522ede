//! The demo engine, with a window or without.

#![forbid(unsafe_code)]

mod headless;
#[cfg(feature = "window")]
mod landscape;
#[cfg(feature = "puffin")]
mod puffin_server;
mod tour;
#[cfg(feature = "window")]
mod window;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::Parser;
use framewise_demo::{Config, Engine};

const HEADLESS_FRAMES: u64 = 600;

/// A small engine on the Framewise scheduler: a flock of birds over streamed terrain.
#[derive(Parser)]
#[command(name = "framewise-demo", version)]
struct Arguments {
    /// Run with no window
    #[arg(long)]
    headless: bool,

    /// Run a few seconds with two faults, explain the worst frames, and open the viewer
    #[arg(long)]
    tour: bool,

    /// Stop after this many frames [default: 600 with --headless, 300 with --tour]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,

    /// Frames a second; 0 runs them back to back
    #[arg(long, value_name = "RATE", default_value_t = 60)]
    hz: u16,

    /// Save the trace to this file at the end
    #[arg(long, value_name = "FILE", help_heading = "Recording")]
    out: Option<PathBuf>,

    #[cfg(feature = "puffin")]
    #[command(flatten)]
    puffin: puffin_server::PuffinFlag,

    #[command(flatten)]
    config: Config,
}

impl Arguments {
    fn period(&self) -> Duration {
        Duration::from_secs(1)
            .checked_div(self.hz.into())
            .unwrap_or_default()
    }

    /// Starts the engine for a run of this many frames, or of no set length.
    fn start_engine(&self, frames: Option<u64>) -> anyhow::Result<Engine> {
        let mut config = self.config.clone();
        if let Some(frames) = frames {
            if let Some(fault) = config.faults.iter().find(|fault| fault.frame >= frames) {
                bail!("cannot commit {fault}: the last frame is {}", frames - 1);
            }
            if self.out.is_some() {
                config
                    .ring_events
                    .get_or_insert(events_in_run(&self.config, frames));
            }
        }
        if let Some(out) = &self.out {
            check_writable(out).with_context(|| format!("cannot write {}", out.display()))?;
        }
        Engine::start(config)
    }

    /// Stops the engine, saves its trace, and prints the checksum.
    fn finish(&self, mut engine: Engine) -> anyhow::Result<()> {
        // A stream that failed is no reason to lose the other trace too.
        let finished = engine.finish();
        let saved = self
            .out
            .as_ref()
            .map(|out| engine.jobs().recorder().save(out).map(|_| out));
        let saved = saved.transpose()?;
        finished?;
        let mut stdout = io::stdout().lock();
        writeln!(stdout, "frames    {}", engine.world().frame)?;
        writeln!(stdout, "checksum  {:08x}", engine.world().checksum())?;
        for trace in saved.into_iter().chain(&self.config.stream) {
            writeln!(stdout, "trace     {}", trace.display())?;
        }
        Ok(())
    }
}

/// A trace that cannot be saved is refused before the run, not after it.
fn check_writable(file: &Path) -> anyhow::Result<()> {
    ensure!(!file.is_dir(), "it is a folder");
    let folder = std::path::absolute(file)?.with_file_name("");
    tempfile::tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
    Ok(())
}

/// More events than any one thread writes in a run, within a bound on memory.
fn events_in_run(config: &Config, frames: u64) -> usize {
    let each_frame = 300 + config.entities as u64 / 15;
    let faults = config.faults.len() as u64 * config.budget.as_micros() as u64;
    (frames.saturating_mul(each_frame).saturating_add(faults)).clamp(1 << 16, 1 << 21) as usize
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    #[cfg(feature = "puffin")]
    let _server = arguments.puffin.serve()?;
    if arguments.tour {
        return tour::run(arguments);
    }
    #[cfg(feature = "window")]
    if !arguments.headless {
        return window::run(&arguments);
    }
    headless::run(&arguments, arguments.frames.unwrap_or(HEADLESS_FRAMES))
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
