//! This crate's side of `scripts/rayon speed`. It reads a workload's number, and prints its time.

#[path = "../../benches/src/bin/rayon/workloads.rs"]
mod workloads;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let jobs = framewise::Scheduler::builder().build()?;
    rayon_core::use_framewise(&jobs);
    let mut works = workloads::ALL.map(|(_, _, setup)| setup());
    for line in std::io::stdin().lines() {
        println!("{}", workloads::round(&mut works[line?.parse::<usize>()?]));
    }
    Ok(())
}
