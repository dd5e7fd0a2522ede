//! The workloads. Each enters its contenders in a race and reports against its targets.

mod background;
mod demo;
mod frames;
mod futures;
mod graph;
mod idle;
mod independent;
mod join;
mod loops;
mod recording;
mod scaling;
mod starting;
mod systems;

use clap::ValueEnum;
pub use starting::build_the_first_if_asked;

use crate::{Bench, Report};

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    /// 10,000 jobs with no edges
    Independent,
    /// 1,200 jobs in layers, built each time and built once
    Graph,
    /// 1,200 jobs in a row, built each time and built once
    Chain,
    /// 200 systems with declared data, scheduled each time and as a `Graph`
    Systems,
    /// A tree of joins with no cutoff
    Join,
    /// A loop of 700 cheap elements
    SmallLoop,
    /// Loops of a million elements, even and skewed
    LargeLoop,
    /// Futures that yield
    Futures,
    /// What the recorder adds to one item
    Recording,
    /// Building a process's first scheduler, and recording into fresh rings
    Starting,
    /// Frames under a standing background load
    Background,
    /// The processor time spent between frames, and with none
    Idle,
    /// The demo engine's frame
    Demo,
    /// Ten times the jobs, edges or fan-out
    Scaling,
    /// 16 and 64 workers, whatever the cores
    Crowded,
}

impl Workload {
    pub fn run(self, bench: &Bench, report: &mut Report) {
        let run = match self {
            Self::Independent => independent::run,
            Self::Graph => graph::run_layers,
            Self::Chain => graph::run_chain,
            Self::Systems => systems::run,
            Self::Starting => starting::run,
            Self::Join => join::run,
            Self::SmallLoop => loops::run_small,
            Self::LargeLoop => loops::run_large,
            Self::Futures => futures::run,
            Self::Recording => recording::run,
            Self::Background => background::run,
            Self::Idle => idle::run,
            Self::Demo => demo::run,
            Self::Scaling => scaling::run_sizes,
            Self::Crowded => scaling::run_crowded,
        };
        run(bench, report);
    }
}
