//! The processor time that a pool burns around light frames at 60 Hz, and with no frames at all.

use std::thread;
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};

use super::frames::Frames;
use crate::bodies::Work;
use crate::pools::{BEVY, ON, RAYON, SERIAL};
use crate::race::{Race, Series, excess, ratio};
use crate::report::Target::AtMost;
use crate::{Bench, Report};

const SILENCE: Duration = Duration::from_millis(100);

/// Reading the two clocks takes a few microseconds, and one wake-up in a silence takes more.
const CLOCK_NOISE: f64 = 50.0;

/// Microseconds of processor time a frame, over the whole process.
fn busy(frames: impl FnOnce() -> Series) -> [f64; 1] {
    let start = ProcessTime::now();
    let count = frames().count();
    [start.elapsed().as_secs_f64() * 1e6 / count as f64]
}

/// Microseconds of processor time a second, over all threads but this one.
fn busy_in_silence() -> [f64; 1] {
    // The threads of the frame just run have time to fall asleep.
    thread::sleep(SILENCE / 5);
    let (this_thread, process) = (ThreadTime::now(), ProcessTime::now());
    thread::sleep(SILENCE);
    let others = process.elapsed().saturating_sub(this_thread.elapsed());
    [others.div_duration_f64(SILENCE) * 1e6]
}

pub fn run(bench: &Bench, report: &mut Report) {
    let work = Work::lasting(Duration::from_micros(10));
    let frames = Frames {
        count: 12,
        period: Duration::from_micros(16_667),
        jobs: 16 * bench.threads,
        work,
    };
    between_frames(bench, report, frames);

    // Only Framewise's threads exist now.
    let jobs = crate::pools::build(bench.framewise());
    let mut race = Race::new(bench);
    race.enter(ON, || {
        Frames { count: 1, ..frames }.on_framewise(&jobs);
        busy_in_silence()
    });
    let [cpu] = race.run_few();
    let figure = "framewise, processor time a second";
    report.amount(
        "Idle with no frames",
        figure,
        cpu.of(ON),
        " µs",
        AtMost(CLOCK_NOISE),
    );
}

fn between_frames(bench: &Bench, report: &mut Report, frames: Frames) {
    let (ours, rayon, bevy) = (bench.recorder_on_and_off(), bench.rayon(), bench.bevy());
    let mut race = Race::new(bench);
    for (name, jobs) in &ours {
        race.enter(*name, || busy(|| frames.on_framewise(jobs)));
    }
    race.enter(RAYON, || busy(|| frames.on_rayon(&rayon)));
    race.enter(BEVY, || busy(|| frames.on_bevy(&bevy)));
    race.enter_tbb("", format!("idle {}", frames.tbb_arguments()));
    race.enter(SERIAL, || {
        busy(|| {
            frames.run(|| {
                (0..frames.jobs).for_each(|_| frames.work.run());
                Duration::ZERO
            })
        })
    });
    let [cpu] = race.run_few();

    let title = "Idle between 60 Hz frames";
    report.figures(
        title,
        &[("µs of processor time a frame, with its work", &cpu)],
    );
    let [ours, rayons] = [ON, RAYON].map(|name| excess(cpu.of(name), cpu.of(SERIAL)));
    report.ratio(
        title,
        "framewise / rayon, each less serial",
        ratio(ours, rayons),
        AtMost(0.7),
    );
}
