//! Memory that is touched for the first time.

use super::{System, a_little_work, run};
use crate::faults::{self, Fault};

pub fn particles() -> System {
    /// More than an allocator keeps for reuse.
    const BURST_BYTES: usize = 40 << 20;
    Box::new(|jobs| {
        run!(jobs, "particles", || {
            a_little_work();
            faults::repeat(Fault::FreshPages, || vec![1u8; BURST_BYTES]); // guilty: fresh-pages
        });
    })
}

pub fn replay() -> System {
    let mut snapshots = Vec::new();
    Box::new(move |jobs| {
        run!(jobs, "replay", || {
            a_little_work();
            let snapshot = || snapshots.push([7u8; 4096]); // guilty: growing-vec
            faults::repeat(Fault::GrowingVec, snapshot);
        });
    })
}

/// It makes no frame late, until the memory runs out.
pub fn history() -> System {
    let mut states = Vec::new();
    Box::new(move |jobs| run!(jobs, "history", || states.push(vec![1u8; 400 << 10])))
}

/// The world is millions of small allocations.
pub fn regions() -> System {
    const PROPS: usize = 10_000_000;
    let mut loaded: Vec<_> = (0..PROPS).map(Box::new).collect();
    fastrand::shuffle(&mut loaded);
    Box::new(move |_| {
        let _span = tracing::info_span!("unload").entered();
        let unload_some = || loaded.truncate(loaded.len().saturating_sub(1000)); // guilty: unload
        faults::repeat(Fault::Unload, unload_some);
    })
}
