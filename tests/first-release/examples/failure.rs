//! A panic or a cancellation fails its job and those that depend on it. The pool carries on.

use framewise::{Priority, Scheduler};

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;

    let parse = jobs.job("parse level").spawn(|| panic!("no spawn point"));
    let enter = jobs
        .job("enter level")
        .after(parse)
        .spawn(|| println!("this never runs"));

    let bake = jobs.job("bake").priority(Priority::Background).spawn(|| {
        // A job that has already started stops only if it asks.
        while !framewise::is_cancelled() {
            framewise::checkpoint();
        }
    });
    let upload = jobs
        .job("upload")
        .after(bake)
        .spawn(|| println!("nor does this"));
    jobs.cancel(bake);

    for job in [parse, enter, bake, upload] {
        if let Err(error) = jobs.complete(job) {
            println!("{error}");
        }
    }
    Ok(())
}
