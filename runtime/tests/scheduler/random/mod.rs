//! Seeded random programs, held against what running them one job at a time would give.
//!
//! `FRAMEWISE_PROGRAMS` sets how many, and `FRAMEWISE_FIRST_SEED` where to start.

mod oracle;
mod program;
mod runner;

use std::sync::{Arc, Mutex};

use crate::support::watchdog;
use program::Program;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

/// Programs that run at once. Some spend most of their time asleep, waiting for the cap to give way.
const SIDE_BY_SIDE: usize = 8;

#[test]
fn random_programs_finish_and_agree_with_the_oracle() {
    let first = setting("FRAMEWISE_FIRST_SEED", 0);
    let seeds = Mutex::new(first..first + setting("FRAMEWISE_PROGRAMS", 1500));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|threads| {
        for _ in 0..SIDE_BY_SIDE {
            threads.spawn(|| std::iter::from_fn(next).for_each(check));
        }
    });
}

fn check(seed: u64) {
    let program = Arc::new(Program::generate(seed));
    let described = program.clone();
    let _watchdog = watchdog(move || format!("seed {seed}: {described:?}"));
    let problems = oracle::check(&program, &runner::run(&program));
    assert!(
        problems.is_empty(),
        "seed {seed}: {problems:#?}\n{program:?}"
    );
}
