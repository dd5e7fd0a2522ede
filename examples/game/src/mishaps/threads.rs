//! Waiting for threads and processes that are not the scheduler's.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use async_channel::Sender;
use futures_lite::future::block_on;

use super::{System, a_little_work, run, work_for};
use crate::faults::{self, Fault};

/// How long to work, and a channel to close when that is done.
type Request = (Duration, Sender<()>);

fn pool(name: &str, threads: usize) -> Result<Sender<Request>> {
    let (sender, requests) = async_channel::unbounded::<Request>();
    for number in 0..threads {
        let requests = requests.clone();
        thread::Builder::new()
            .name(format!("{name}-{number}"))
            .spawn(move || {
                while let Ok((time, _done)) = requests.recv_blocking() {
                    work_for(time);
                }
            })?;
    }
    Ok(sender)
}

pub fn video() -> Result<System> {
    let decoder = pool("decoder", 1)?;
    Ok(Box::new(move |jobs| {
        run!(jobs, "video", || {
            let key_frame = faults::strike(Fault::LibraryWait);
            let (done, decoded) = async_channel::bounded(1);
            decoder
                .try_send((key_frame.unwrap_or(Duration::from_micros(50)), done))
                .ok();
            block_on(decoded.recv()).ok(); // guilty: library-wait
        });
    }))
}

pub fn shader_pool() -> Result<System> {
    let threads = 8 * thread::available_parallelism()?.get();
    let compilers = pool("shader-comp", threads)?;
    Ok(Box::new(move |jobs| {
        if let Some(time) = faults::strike(Fault::BusyPool) {
            let (done, _) = async_channel::bounded(1);
            (0..threads).for_each(|_| drop(compilers.try_send((time, done.clone()))));
        }
        run!(jobs, "skinning", || (0..2500).for_each(|_| a_little_work()));
    }))
}

pub fn lobby() -> System {
    Box::new(|jobs| {
        run!(jobs, "lobby", || {
            a_little_work();
            let nap = || thread::sleep(Duration::from_millis(2)); // guilty: sleep-poll
            faults::repeat(Fault::SleepPoll, nap);
        });
    })
}

/// The game's own `--help` stands in for the compiler.
pub fn shader_compiler() -> Result<System> {
    let mut compiler = Command::new(std::env::current_exe()?);
    compiler.arg("--help");
    Ok(Box::new(move |jobs| {
        run!(jobs, "shaders", || {
            a_little_work();
            faults::repeat(Fault::Subprocess, || compiler.output()); // guilty: subprocess
        });
    }))
}
