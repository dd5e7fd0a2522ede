//! What a new scheduler costs: building the first in a process, and the first lap of its rings.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use framewise::{Scheduler, Spawner};

use crate::race::{Race, Series, excess};
use crate::report::Target::AtMost;
use crate::{Bench, Report, pools};

const ASKED: &str = "PEERS_BUILD_THE_FIRST";
const FRESH: &str = "framewise, fresh rings";
const WARM: &str = "framewise, warm rings";
const FRAMES: usize = 15;
const JOBS: usize = 1000;

/// In the child process that [`run`] starts, it prints the milliseconds taken and returns true.
pub fn build_the_first_if_asked() -> bool {
    let build = |_| {
        let start = Instant::now();
        let _jobs = Scheduler::builder().build().expect("the scheduler starts");
        println!("{}", start.elapsed().as_secs_f64() * 1e3);
    };
    env::var_os(ASKED).map(build).is_some()
}

fn build_in_a_new_process() -> anyhow::Result<f64> {
    let output = Command::new(env::current_exe()?).env(ASKED, "1").output()?;
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// Nanoseconds a job, in frames that leave the workers idle between them, as a game's do.
fn paced_frames(jobs: &Spawner) -> [f64; 1] {
    let frame = |_| {
        thread::sleep(Duration::from_millis(2));
        let (_frame, start) = (jobs.begin_frame(), Instant::now());
        jobs.scope(|s| (0..JOBS).for_each(|_| _ = s.job("job").spawn(|| ())));
        start.elapsed().as_nanos() as f64 / JOBS as f64
    };
    [(0..FRAMES).map(frame).collect::<Series>().median()]
}

pub fn run(bench: &Bench, report: &mut Report) {
    let mut race = Race::new(bench);
    race.enter(pools::ON, || {
        [build_in_a_new_process().expect("the child answers")]
    });
    let [times] = race.run();
    let title = "Building the first scheduler";
    report.amount(title, pools::ON, times.of(pools::ON), " ms", AtMost(5.0));

    let warm = pools::build(bench.framewise());
    let mut race = Race::new(bench);
    race.enter(WARM, || paced_frames(&warm));
    race.enter(FRESH, || {
        paced_frames(&bench.framewise().build().expect("the scheduler starts"))
    });
    let [times] = race.run();
    let title = "The first lap of the rings";
    report.figures(title, &[("ns a job", &times)]);
    let extra = excess(times.of(FRESH), times.of(WARM));
    report.amount(title, "fresh less warm", extra, " ns", AtMost(15.0));
}
