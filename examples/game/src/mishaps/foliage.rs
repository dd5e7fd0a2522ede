//! A system written for rayon, which knows nothing of Framewise.

use rayon::prelude::*;

use super::{System, a_little_work, run};
use crate::faults::{self, Fault};

const TREES: usize = 64;

/// The caller of an iterator starts on its first half, and another thread may take the second.
pub fn trees(fault: Fault) -> System {
    let tallest = if fault == Fault::RayonFirst {
        0
    } else {
        TREES - 1
    };
    Box::new(move |jobs| run!(jobs, "foliage", || sway(tallest, fault)))
}

fn sway(tallest: usize, fault: Fault) {
    (0..TREES).into_par_iter().for_each(|tree| {
        a_little_work();
        if tree == tallest {
            faults::repeat(fault, a_little_work); // guilty: rayon-first rayon-last
        }
    });
}
