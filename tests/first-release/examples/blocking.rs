//! A loader written as plain synchronous code. While it blocks or waits, its seat runs other jobs.

use std::{env, fs, io};

use framewise::{Priority, Scheduler};

fn load() -> io::Result<usize> {
    let bytes = framewise::blocking(|| fs::read(env::current_exe()?))?;
    // The loader waits for its own loop, and runs nothing unrelated meanwhile.
    let count_zeros = |zeros, &byte: &u8| zeros + usize::from(byte == 0);
    Ok(framewise::reduce(
        "decode",
        &bytes,
        || 0,
        count_zeros,
        |a, b| a + b,
    ))
}

fn main() -> anyhow::Result<()> {
    let jobs = Scheduler::builder().build()?;
    // `may_block` keeps the job off the frame thread.
    let loader = jobs
        .job("load")
        .priority(Priority::Background)
        .may_block()
        .spawn_task(load);
    println!("this program's file has {} zero bytes", loader.complete()??);
    Ok(())
}
