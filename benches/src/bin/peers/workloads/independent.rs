//! Many jobs with no edges, scheduled from one thread.

use std::time::Duration;

use framewise::Spawner;

use crate::bodies::{sign_in, timed_roll_call};
use crate::pools::{BEVY, OFF, ON, RAYON};
use crate::race::{Race, nanos_each};
use crate::report::Target::AtMost;
use crate::{Bench, Report};

pub const JOBS: usize = 10_000;
pub const REPEATS: usize = 5;

/// What a job does before it signs in.
pub trait Body: Fn() + Copy + Send + Sync {}
impl<F: Fn() + Copy + Send + Sync> Body for F {}

pub fn on_framewise(jobs: &Spawner, count: usize, body: impl Body) -> Duration {
    timed_roll_call(count, || {
        jobs.scope(|s| {
            for job in 0..count {
                s.job("independent").spawn(move || {
                    body();
                    sign_in(job);
                });
            }
        });
    })
}

/// Call it inside the pool.
pub fn on_rayon(count: usize, body: impl Body) -> Duration {
    timed_roll_call(count, || {
        rayon::scope(|s| {
            for job in 0..count {
                s.spawn(move |_| {
                    body();
                    sign_in(job);
                });
            }
        });
    })
}

pub fn on_bevy(pool: &bevy_tasks::TaskPool, count: usize, body: impl Body) -> Duration {
    timed_roll_call(count, || {
        pool.scope(|s| {
            for job in 0..count {
                s.spawn(async move {
                    body();
                    sign_in(job);
                });
            }
        });
    })
}

pub fn run(bench: &Bench, report: &mut Report) {
    let (ours, rayon, bevy) = (bench.recorder_on_and_off(), bench.rayon(), bench.bevy());
    let mut race = Race::new(bench);
    for (name, jobs) in &ours {
        race.enter(*name, || {
            [nanos_each(JOBS, REPEATS, || {
                on_framewise(jobs, JOBS, || ())
            })]
        });
    }
    race.enter(RAYON, || {
        [rayon.install(|| nanos_each(JOBS, REPEATS, || on_rayon(JOBS, || ())))]
    });
    race.enter(BEVY, || {
        [nanos_each(JOBS, REPEATS, || on_bevy(&bevy, JOBS, || ()))]
    });
    race.enter_tbb("", format!("independent {REPEATS} {JOBS}"));
    let [times] = race.run();

    let title = "10,000 independent jobs";
    report.figures(title, &[("ns a job", &times)]);
    report.compare(title, &times, [ON, RAYON], AtMost(0.5));
    report.compare(title, &times, [OFF, RAYON], AtMost(0.3));
}
