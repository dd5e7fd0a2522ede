//! Seeded random programs, held against what running them one job at a time would give.
//!
//! `FRAMEWISE_PROGRAMS` sets how many, and `FRAMEWISE_FIRST_SEED` where to start.

mod oracle;
mod program;
mod runner;

use std::sync::Arc;

use crate::support::watchdog;
use program::Program;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

#[test]
fn random_programs_finish_and_agree_with_the_oracle() {
    let first = setting("FRAMEWISE_FIRST_SEED", 0);
    for seed in first..first + setting("FRAMEWISE_PROGRAMS", 1500) {
        let program = Arc::new(Program::generate(seed));
        let described = program.clone();
        let _watchdog = watchdog(move || format!("seed {seed}: {described:?}"));
        let problems = oracle::check(&program, &runner::run(&program));
        assert!(
            problems.is_empty(),
            "seed {seed}: {problems:#?}\n{program:?}"
        );
    }
}
