//! Paced frames of equal jobs, for the workloads about what happens around them.

use std::thread;
use std::time::{Duration, Instant};

use framewise::Spawner;

use super::independent;
use crate::bodies::Work;
use crate::race::Series;

#[derive(Clone, Copy)]
pub struct Frames {
    /// The periods in a round. Frames that overrun theirs leave room for fewer.
    pub count: u32,
    pub period: Duration,
    pub jobs: usize,
    pub work: Work,
}

impl Frames {
    /// Each frame's time in milliseconds.
    pub fn run(self, mut frame: impl FnMut() -> Duration) -> Series {
        let mut next = Instant::now();
        let end = next + self.period * self.count;
        let paced = std::iter::from_fn(|| {
            (next < end).then(|| {
                next = next.max(Instant::now()) + self.period;
                let time = frame();
                thread::sleep(next.saturating_duration_since(Instant::now()));
                time.as_secs_f64() * 1e3
            })
        });
        paced.collect()
    }

    pub fn on_framewise(self, jobs: &Spawner) -> Series {
        self.run(|| {
            let start = Instant::now();
            let frame = jobs.begin_frame();
            independent::on_framewise(jobs, self.jobs, || self.work.run());
            drop(frame);
            start.elapsed()
        })
    }

    pub fn on_rayon(self, pool: &rayon::ThreadPool) -> Series {
        pool.install(|| self.run(|| independent::on_rayon(self.jobs, || self.work.run())))
    }

    pub fn on_bevy(self, pool: &bevy_tasks::TaskPool) -> Series {
        self.run(|| independent::on_bevy(pool, self.jobs, || self.work.run()))
    }

    pub fn tbb_arguments(self) -> String {
        format!(
            "{} {} {} {}",
            self.count,
            self.period.as_micros(),
            self.jobs,
            self.work.steps
        )
    }
}
