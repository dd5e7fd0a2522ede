//! The faults that end the process.

use std::hint::black_box;
use std::process;

use crate::faults::{self, Fault};

const ENDINGS: [(Fault, fn()); 6] = [
    (Fault::Segfault, write_through_a_bad_pointer),
    (Fault::Abort, || process::abort()),
    (Fault::StackOverflow, || _ = search_for_ever(0)),
    (Fault::OutOfMemory, || drop(black_box(vec![1u8; 1 << 60]))),
    (Fault::Panic, || panic!("no way to the player")),
    (Fault::Exit, || process::exit(3)),
];

pub fn end_if_planted() {
    for (fault, end) in ENDINGS {
        if faults::strike(fault).is_some() {
            log::warn!("the player has left the map");
            end();
        }
    }
}

#[allow(unsafe_code)]
fn write_through_a_bad_pointer() {
    // SAFETY: none is wanted. The OS stops the write, and the process ends.
    unsafe { std::ptr::without_provenance_mut::<u8>(0x18).write_volatile(1) };
}

fn search_for_ever(depth: u64) -> u64 {
    let visited = black_box([depth; 64]);
    match black_box(true) {
        true => search_for_ever(depth + 1) + black_box(visited)[1],
        false => 0,
    }
}
