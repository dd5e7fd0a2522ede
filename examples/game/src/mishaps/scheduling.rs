//! Work that is scheduled in the wrong amount, or waited for in the wrong place.

use std::time::Duration;

use framewise::{Priority, Spawner};

use super::{System, a_little_work, work_for};
use crate::faults::{self, Fault};

pub fn debris() -> System {
    const SPLINTER: Duration = Duration::from_micros(50);
    Box::new(|jobs| {
        let seats = jobs.worker_count() as u32 + 1;
        let explosion = faults::strike(Fault::JobStorm).unwrap_or_default() * seats;
        jobs.scope(|s| {
            for _ in 0..4 + explosion.div_duration_f64(SPLINTER) as u32 {
                s.job("debris").spawn(|| work_for(SPLINTER)); // guilty: job-storm
            }
        });
    })
}

pub fn navmesh() -> System {
    Box::new(|jobs| {
        if let Some(time) = faults::strike(Fault::WaitedBake) {
            let bake = jobs.job("navmesh").priority(Priority::Background);
            let baked = bake.spawn(move || work_for(time)); // guilty: waited-bake
            jobs.complete(baked).ok(); // guilty: waited-bake
        }
    })
}

pub fn meshes(jobs: &Spawner) -> System {
    let uploads = jobs.mailbox("meshes");
    Box::new(move |jobs| {
        jobs.job("mesh upload").on(&uploads.address()).spawn(|| {
            a_little_work();
            faults::repeat(Fault::SlowUpload, a_little_work); // guilty: slow-upload
        });
        uploads.run_for(Duration::from_millis(1));
    })
}

pub fn dialogue() -> System {
    Box::new(|jobs| {
        let line = jobs.job("dialogue").spawn_future(async {
            futures_lite::future::yield_now().await;
            faults::repeat(Fault::SlowPoll, a_little_work); // guilty: slow-poll
        });
        jobs.block_on(line).ok();
    })
}
