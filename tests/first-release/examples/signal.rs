//! A job that depends on something outside, such as a GPU fence, with no thread waiting for it.

use std::thread;

use framewise::Scheduler;

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;
    let fence = jobs.signal("gpu fence");
    let readback = jobs
        .job("readback")
        .after(&fence)
        .spawn(|| println!("reading back"));

    thread::spawn(move || {
        println!("the driver is done");
        fence.set();
    });
    jobs.complete(readback)?;
    Ok(())
}
