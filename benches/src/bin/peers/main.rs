//! Times Framewise beside rayon, chili, bevy_tasks and oneTBB, and prints Markdown.
//!
//! Every contender gets the same number of executing threads. Rounds are interleaved, and each
//! ratio is taken within a round, so that a machine whose speed drifts treats all alike.

#![forbid(unsafe_code)]

mod bodies;
mod cpp;
mod pools;
mod race;
mod report;
mod workloads;

use std::num::NonZero;
use std::thread;

use clap::builder::RangedU64ValueParser as Within;
use clap::{Parser, ValueEnum};

use cpp::Peers;
use report::Report;
use workloads::Workload;

/// Times Framewise beside its peers, and prints Markdown.
#[derive(Parser)]
struct Arguments {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,

    /// Executing threads for each contender, the calling one included [default: the cores]
    #[arg(long, value_name = "N", value_parser = Within::<usize>::new().range(2..=1024))]
    threads: Option<usize>,

    /// Rounds of each workload [default: 21, or 7 for the long ones]
    #[arg(long, value_name = "N", value_parser = Within::<usize>::new().range(1..=10_000))]
    rounds: Option<usize>,

    /// Time only the contenders whose names hold this text, as when profiling
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
}

/// What every workload is given.
struct Bench {
    threads: usize,
    rounds: Option<usize>,
    only: String,
    cpp: Option<Peers>,
}

fn main() -> anyhow::Result<()> {
    if workloads::build_the_first_if_asked() {
        return Ok(());
    }
    let Arguments {
        mut workloads,
        threads,
        rounds,
        only,
    } = Arguments::parse();
    if workloads.is_empty() {
        workloads = Workload::value_variants().to_vec();
    }
    // Tracy's threads cannot be stopped, and would disturb whatever came after.
    workloads.sort_by_key(|workload| matches!(workload, Workload::Recording));
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = threads.unwrap_or(cores.max(2));
    let cpp = cpp::TBB
        .contains(&only)
        .then(|| Peers::start(threads))
        .and_then(|started| {
            started
                .inspect_err(|error| eprintln!("oneTBB is left out: {error:#}"))
                .ok()
        });
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so its figures mean nothing. Use --release.");
    }

    let bench = Bench {
        threads,
        rounds,
        only,
        cpp,
    };
    let mut report = Report::begin(&bench);
    for workload in workloads {
        workload.run(&bench, &mut report);
    }
    report.end();
    Ok(())
}
