//! Each contender's pool, with the same number of executing threads.

use std::num::NonZero;

use framewise::{Builder, Scheduler};

use crate::Bench;

pub const ON: &str = "framewise";
pub const OFF: &str = "framewise, recorder off";
pub const RAYON: &str = "rayon";
pub const CHILI: &str = "chili";
pub const BEVY: &str = "bevy_tasks";
pub const SERIAL: &str = "serial";

/// A scheduler whose rings have gone round once. Until then, every 64th item pays a page fault.
pub fn build(builder: Builder) -> Scheduler {
    let jobs = builder.build().expect("the scheduler starts");
    let ring = jobs.recorder().header().settings.ring_events as usize;
    // Twice over, since the threads do not get equal shares.
    let items = 2 * ring * (jobs.worker_count() + 1);
    jobs.job("warm up").batch(1).for_each(0..items, |_| ());
    jobs
}

/// All the work goes through `install`, so the calling thread is not one of rayon's.
pub fn rayon_of(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .expect("rayon starts")
}

impl Bench {
    /// The calling thread runs jobs while it waits, so it counts as one.
    pub fn framewise(&self) -> Builder {
        Scheduler::builder().workers(self.threads - 1)
    }

    pub fn recorder_on_and_off(&self) -> [(&'static str, Scheduler); 2] {
        [
            (ON, build(self.framewise())),
            (OFF, build(self.framewise().recording(false))),
        ]
    }

    pub fn rayon(&self) -> rayon::ThreadPool {
        rayon_of(self.threads)
    }

    /// chili counts the calling thread itself.
    pub fn chili(&self) -> chili::ThreadPool {
        let thread_count = NonZero::new(self.threads);
        chili::ThreadPool::with_config(chili::Config {
            thread_count,
            ..Default::default()
        })
    }

    /// The thread that opens a scope runs its tasks too.
    pub fn bevy(&self) -> bevy_tasks::TaskPool {
        bevy_tasks::TaskPoolBuilder::new()
            .num_threads(self.threads - 1)
            .build()
    }
}
