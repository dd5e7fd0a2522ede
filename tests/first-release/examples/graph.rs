//! Jobs with priorities and edges, and a job that returns a value.

use framewise::{Priority, Scheduler};

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;

    let physics = jobs
        .job("physics")
        .priority(Priority::High)
        .spawn(|| println!("physics"));
    let ai = jobs
        .job("ai")
        .spawn_parallel(4, |squad| println!("ai for squad {squad}"));
    let simulated = jobs.combine(&[physics, ai]);

    let score = jobs
        .job("score")
        .priority(Priority::Low)
        .after(simulated)
        .spawn_task(|| 42);

    // This thread runs jobs too while it waits.
    println!("the score is {}", score.complete()?);
    Ok(())
}
