//! Jobs that simply have too much to do.

use framewise::{Spawner, Unit};

use super::{System, a_little_work, run, work_for};
use crate::faults::{self, Fault};

pub fn squads(jobs: &Spawner) -> System {
    const LOST_SQUAD: u64 = 2;
    let nodes = jobs.recorder().counter("path nodes", Unit::Count);
    Box::new(move |jobs| {
        let think = |squad| {
            let perception = jobs.recorder().timer("perception");
            a_little_work();
            drop(perception);
            let _timer = jobs.recorder().timer("pathfinding");
            let mut searched = 1.0;
            if squad == LOST_SQUAD {
                let expand = || (a_little_work(), searched += 1.0);
                faults::repeat(Fault::LongSearch, expand); // guilty: long-search
            }
            nodes.add(searched);
        };
        jobs.scope(|s| {
            for squad in 1..=2 {
                s.job("squad").tag(squad).spawn(move || think(squad));
            }
        });
    })
}

pub fn cloth() -> System {
    const TANGLED: usize = 137;
    Box::new(|jobs| {
        jobs.job("cloth").for_each(0..200, |patch| {
            a_little_work();
            if patch == TANGLED {
                faults::repeat(Fault::Straggler, a_little_work); // guilty: straggler
            }
        });
    })
}

/// Every frame adds a decal, and none is ever removed.
pub fn decals() -> System {
    let mut decals = Vec::new();
    Box::new(move |jobs| {
        decals.extend(faults::strike(Fault::Drift));
        run!(jobs, "decals", || {
            for &cost in &decals {
                work_for(cost); // guilty: drift
            }
        });
    })
}
