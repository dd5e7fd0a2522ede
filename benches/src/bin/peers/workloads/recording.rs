//! What the recorder adds to an item: the same jobs with it on and off, all on one thread.

use framewise::Scheduler;

use super::independent::{JOBS, REPEATS, on_framewise};
use crate::pools::{OFF, ON, build};
use crate::race::{Race, excess, nanos_each, ratio};
use crate::report::Target::{AtMost, Below};
use crate::{Bench, Report};

const TRACY: &str = "one Tracy zone";

pub fn run(bench: &Bench, report: &mut Report) {
    let mut race = Race::new(bench);
    for (name, recording) in [(ON, true), (OFF, false)] {
        let jobs = build(Scheduler::builder().workers(0).recording(recording));
        race.enter(name, move || {
            [nanos_each(JOBS, REPEATS, || {
                on_framewise(&jobs, JOBS, || ())
            })]
        });
    }
    #[cfg(feature = "tracy-zone")]
    race.enter(TRACY, || [tracy_zone()]);
    let [times] = race.run();

    let title = "Recording one item";
    report.figures(title, &[("ns a job, with no workers", &times)]);
    let cost = excess(times.of(ON), times.of(OFF));
    report.amount(
        title,
        "recorder on less off",
        cost.clone(),
        " ns",
        AtMost(30.0),
    );
    let figure = "that / one Tracy zone (`--features tracy-zone`)";
    report.ratio(title, figure, ratio(cost, times.of(TRACY)), Below(0.5));
}

/// The client is built without `ondemand`, so it queues every zone although nobody is connected.
#[cfg(feature = "tracy-zone")]
fn tracy_zone() -> f64 {
    let client = tracy_client::Client::start();
    nanos_each(JOBS, REPEATS, || {
        let start = std::time::Instant::now();
        for _ in 0..JOBS {
            drop(client.clone().span(tracy_client::span_location!("zone"), 0));
        }
        start.elapsed()
    })
}
