//! Futures that yield, so that nearly all the time goes to waking and polling them.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use async_executor::Executor;
use futures_lite::future::{block_on, yield_now};

use crate::pools::ON;
use crate::race::{Race, nanos_each};
use crate::report::Target::AtMost;
use crate::{Bench, Report};

const PEER: &str = "async-executor";
const FUTURES: usize = 200;
const POLLS_EACH: usize = 100;
const REPEATS: usize = 5;

/// Returns how often it was polled.
async fn yielding() -> usize {
    let mut polls = 1;
    while polls < POLLS_EACH {
        yield_now().await;
        polls += 1;
    }
    polls
}

/// Times spawning the futures and awaiting them all, which `run` does.
fn nanos_a_poll(run: impl Fn() -> usize) -> [f64; 1] {
    let timed = || -> Duration {
        let start = Instant::now();
        assert_eq!(run(), FUTURES * POLLS_EACH);
        start.elapsed()
    };
    [nanos_each(FUTURES * POLLS_EACH, REPEATS, timed)]
}

async fn sum<T: Future>(spawn: impl Fn() -> T, polls: impl Fn(T::Output) -> usize) -> usize {
    let tasks: Vec<_> = (0..FUTURES).map(|_| spawn()).collect();
    let mut sum = 0;
    for task in tasks {
        sum += polls(task.await);
    }
    sum
}

pub fn run(bench: &Bench, report: &mut Report) {
    let (ours, executor) = (bench.recorder_on_and_off(), Arc::new(Executor::new()));
    let (stop, stopped) = async_channel::bounded::<()>(1);
    for _ in 1..bench.threads {
        let (executor, stopped) = (Arc::clone(&executor), stopped.clone());
        thread::spawn(move || block_on(executor.run(stopped.recv())));
    }

    let spawn = || executor.spawn(yielding());
    let mut race = Race::new(bench);
    for (name, jobs) in &ours {
        let spawn = || jobs.job("yielding").spawn_future(yielding());
        race.enter(*name, move || {
            nanos_a_poll(|| jobs.block_on(sum(spawn, Result::unwrap)))
        });
    }
    race.enter(PEER, || {
        nanos_a_poll(|| block_on(executor.run(sum(spawn, |polls| polls))))
    });
    let [times] = race.run();
    drop(stop);

    let title = "200 futures of 100 polls";
    report.figures(title, &[("ns a poll", &times)]);
    report.compare(title, &times, [ON, PEER], AtMost(0.7));
}
