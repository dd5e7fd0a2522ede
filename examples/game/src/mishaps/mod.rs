//! Systems that each hide one everyday mistake. A system runs only if its fault is planted: then it
//! does a little in every frame, and goes wrong where the fault strikes.
//!
//! A comment marks each guilty line, for the benchmark that scores `explain`.

mod compute;
mod files;
mod foliage;
mod locks;
mod memory;
mod output;
mod scheduling;
mod threads;

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use framewise::Spawner;

use crate::crowd;
use crate::faults::{self, Fault};

/// Runs once a frame, after the game's own jobs.
pub type System = Box<dyn FnMut(&Spawner)>;

pub fn install(jobs: &Spawner) -> Result<Vec<System>> {
    let system = |fault| {
        Some(match fault {
            Fault::LongSearch => Ok(compute::squads(jobs)),
            Fault::Straggler => Ok(compute::cloth()),
            Fault::Drift => Ok(compute::decals()),
            Fault::FreshPages => Ok(memory::particles()),
            Fault::GrowingVec => Ok(memory::replay()),
            Fault::Leak => Ok(memory::history()),
            Fault::CachedRead | Fault::DiskRead => files::level(fault),
            Fault::Convoy => Ok(locks::contacts()),
            Fault::LockHeld => Ok(locks::autosave()),
            Fault::RecordedLock => Ok(locks::atlas()),
            Fault::LibraryWait => threads::video(),
            Fault::BusyPool => threads::shader_pool(),
            Fault::LogFlood => Ok(output::agents()),
            Fault::ScriptPanic => Ok(output::scripts()),
            Fault::RayonFirst | Fault::RayonLast => Ok(foliage::trees(fault)),
            Fault::SyncedSave => files::save_game(),
            Fault::StatStorm => files::hot_reload(),
            Fault::SleepPoll => Ok(threads::lobby()),
            Fault::Subprocess => threads::shader_compiler(),
            Fault::MixerLock => locks::mixer(),
            Fault::Unload => Ok(memory::regions()),
            Fault::JobStorm => Ok(scheduling::debris()),
            Fault::WaitedBake => Ok(scheduling::navmesh()),
            Fault::SlowUpload => Ok(scheduling::meshes(jobs)),
            Fault::SlowPoll => Ok(scheduling::dialogue()),
            _ => return None,
        })
    };
    faults::planted().filter_map(system).collect()
}

/// Runs one job and waits for it. It is a macro, so that the job is recorded with the caller's line.
macro_rules! run {
    ($jobs:expr, $name:expr, $work:expr) => {
        $jobs.scope(|s| {
            s.job($name).spawn($work);
        })
    };
}
use run;

/// A few microseconds of arithmetic.
fn a_little_work() {
    for step in 0..32 {
        black_box(crowd::pose(black_box(step as f32)));
    }
}

fn work_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        a_little_work();
    }
}
