//! What sampling stacks costs a frame, and whether it survives what a game does meanwhile.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use clap::Parser;
use framewise::Scheduler;
use framewise_trace::format::Event;

const PERIOD: Duration = Duration::from_micros(16_667);

#[derive(Parser)]
enum Command {
    /// Times on-time and late frames with stacks and without, in interleaved rounds
    Cost {
        #[arg(long, default_value_t = 20)]
        rounds: usize,
    },
    /// Samples most frames, through panics, allocation, library loading and thread exits
    Soak {
        #[arg(long, default_value_t = 3600)]
        seconds: u64,
        /// A library that is not otherwise loaded
        #[arg(long, default_value = "libz.so.1")]
        library: String,
    },
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Cost { rounds } => cost(rounds),
        Command::Soak { seconds, library } => soak(Duration::from_secs(seconds), &library),
    }
}

fn scheduler(stacks: bool, budget: Duration) -> anyhow::Result<Scheduler> {
    let builder = Scheduler::builder().stacks(stacks).frame_budget(budget);
    let refuse = |report| {
        eprintln!("{report}");
        process::exit(2)
    };
    Ok(builder.on_recorder_report(refuse).build()?)
}

fn compute(steps: u64) {
    (0..steps).fold(1u64, |state, step| black_box(state.wrapping_mul(31) ^ step));
}

fn samples(jobs: &Scheduler, last: Duration) -> u64 {
    let events = jobs.recorder().snapshot(last);
    events
        .iter()
        .filter(|event| matches!(event, Event::Stack(_)))
        .count() as u64
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Every core is busy throughout a frame, so whatever the sampler uses is taken from the frame.
fn cost(rounds: usize) -> anyhow::Result<()> {
    let start = Instant::now();
    compute(10_000_000);
    let steps_in_50_us = (500.0 / start.elapsed().as_secs_f64()) as u64;
    let cores = thread::available_parallelism()?.get();

    // For each of off and on, the times of on-time and of late frames.
    let mut times: [[Vec<f64>; 2]; 2] = Default::default();
    let mut taken = 0;
    for round in 0..2 * rounds {
        let stacks = matches!(round % 4, 1 | 2);
        let jobs = scheduler(stacks, PERIOD)?;
        for number in 0..60 {
            let late = number >= 20 && number % 5 == 0;
            let millis = if late { 30 } else { 8 };
            let (start, frame) = (Instant::now(), jobs.begin_frame());
            let work = jobs.job("work").batch(1);
            work.for_each(0..20 * millis * cores, |_| compute(steps_in_50_us));
            drop(frame);
            times[usize::from(stacks)][usize::from(late)].push(start.elapsed().as_secs_f64() * 1e3);
            thread::sleep(PERIOD.saturating_sub(start.elapsed()));
        }
        taken += samples(&jobs, Duration::from_secs(60));
    }
    for (kind, name) in ["on time", "late"].into_iter().enumerate() {
        let [off, on] = times.each_mut().map(|times| median(&mut times[kind]));
        let (added, frames) = (100.0 * (on / off - 1.0), times[1][kind].len());
        println!(
            "{name:8} {off:6.3} ms without, {on:6.3} ms with: {added:+.2}% (medians of {frames})"
        );
    }
    println!("{taken} samples");
    Ok(())
}

fn soak(length: Duration, library: &str) -> anyhow::Result<()> {
    static FRAMES: AtomicU64 = AtomicU64::new(0);
    thread::spawn(|| {
        loop {
            let before = FRAMES.load(Relaxed);
            thread::sleep(Duration::from_secs(120));
            if FRAMES.load(Relaxed) == before {
                eprintln!("frame {before} hangs");
                process::abort();
            }
        }
    });
    panic::set_hook(Box::new(|_| ()));

    let (start, mut taken) = (Instant::now(), 0);
    while start.elapsed() < length {
        // A new scheduler now and then also installs and removes the signal's handler.
        let jobs = scheduler(true, Duration::from_millis(3))?;
        for number in 0..200 {
            let _frame = jobs.begin_frame();
            FRAMES.fetch_add(1, Relaxed);
            // Enough frames are short for the others to count as long.
            thread::sleep(Duration::from_millis(if number % 5 < 3 { 6 } else { 18 }));
            if number % 5 >= 3 {
                misbehave(&jobs, library)?;
            }
        }
        taken += samples(&jobs, length);
    }
    anyhow::ensure!(taken > 0, "nothing was sampled");
    println!(
        "{} frames and {taken} samples in {:.0?}",
        FRAMES.load(Relaxed),
        start.elapsed()
    );
    Ok(())
}

fn misbehave(jobs: &Scheduler, library: &str) -> anyhow::Result<()> {
    let mut loaded = Ok(());
    jobs.scope(|s| {
        s.job("panic").spawn(|| {
            for _ in 0..20 {
                assert!(panic::catch_unwind(|| panic!("on purpose")).is_err());
            }
        });
        s.job("allocate").spawn(|| {
            let blocks = (0..200).map(|_| vec![1u8; 1 << fastrand::u32(4..14)]);
            black_box(blocks.collect::<Vec<_>>());
        });
        s.job("load").spawn(|| {
            // SAFETY: the user names a library whose start-up and clean-up are harmless.
            loaded =
                (0..2).try_for_each(|_| unsafe { libloading::Library::new(library) }.map(drop));
        });
        s.job("threads").spawn(|| {
            let short_lived = || {
                let _timer = jobs.recorder().timer("short-lived");
                thread::sleep(Duration::from_micros(fastrand::u64(..1500)));
                compute(20_000);
            };
            framewise::blocking(|| {
                thread::scope(|s| drop([s.spawn(short_lived), s.spawn(short_lived)]))
            });
        });
    });
    Ok(loaded?)
}
