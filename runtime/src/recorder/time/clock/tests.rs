//! The clock on made-up machines, whose counters misbehave as real ones do.

use std::cell::Cell;
use std::sync::Arc;

use super::*;

const US: Nanos = 1_000;
const MS: Nanos = 1_000_000;

/// Its counter is a function of the true time. Each reading takes 20 ns.
struct Mock<F> {
    time: Cell<Nanos>,
    counter: F,
    os_reads: Cell<u64>,
}

impl<F: Fn(Nanos) -> u64> Source for Mock<F> {
    fn os(&self) -> Nanos {
        self.os_reads.update(|reads| reads + 1);
        self.time.replace(self.time.get() + 20)
    }

    fn counter(&self) -> u64 {
        (self.counter)(self.time.replace(self.time.get() + 20))
    }
}

/// 3.3 GHz, on a machine that has been up for a day.
fn steady(time: Nanos) -> u64 {
    (86_400_000 * MS + time) * 33 / 10
}

#[derive(Debug)]
struct Run {
    worst_error: Nanos,
    worst_step_back: Nanos,
    /// Whether the counter gave most of the last times.
    counts: bool,
}

/// The worse of reading the clock itself and reading it through a dial, which must agree on `counts`.
fn run(may_count: bool, counter: impl Fn(Nanos) -> u64) -> Run {
    let direct = run_reading(may_count, &counter, |clock, _| clock.now());
    let dialled = run_reading(may_count, &counter, |_, dial| dial.now());
    assert_eq!(dialled.worst_step_back, 0);
    assert_eq!(direct.counts, dialled.counts, "{direct:?} {dialled:?}");
    Run {
        worst_error: direct.worst_error.max(dialled.worst_error),
        ..direct
    }
}

/// Reads the clock every 10 µs for three seconds. Another thread checks it every 16 ms, for a frame.
fn run_reading<F: Fn(Nanos) -> u64>(
    may_count: bool,
    counter: F,
    read: impl Fn(&Clock<Mock<F>>, &Dial<Mock<F>>) -> Ticks,
) -> Run {
    let mock = Mock {
        time: Cell::new(0),
        counter,
        os_reads: Cell::new(0),
    };
    let clock = Arc::new(Clock::with(mock, may_count));
    let dial = Dial::new(clock.clone(), 0);
    let mock = &clock.source;
    assert!(mock.time.get() < US, "starting waits for nothing");
    let (mut worst_error, mut worst_step_back, mut last) = (0, 0, 0u64);
    for step in 1..=300_000 {
        mock.time.set(step * 10 * US);
        if step == 299_000 {
            mock.os_reads.set(0);
        }
        if step % 1600 == 0 {
            clock.checked_now();
        }
        let time = clock.nanos(read(&clock, &dial));
        worst_error = time.abs_diff(step * 10 * US).max(worst_error);
        worst_step_back = last.saturating_sub(time).max(worst_step_back);
        last = time;
    }
    Run {
        worst_error,
        worst_step_back,
        counts: mock.os_reads.get() < 50,
    }
}

#[track_caller]
fn assert_keeps_time(run: &Run) {
    assert!(
        run.worst_error <= 2 * US && run.worst_step_back == 0,
        "{run:?}"
    );
}

#[test]
fn a_steady_counter_is_used_and_keeps_the_time_of_the_os() {
    let run = run(true, steady);
    assert_keeps_time(&run);
    assert!(run.counts);
}

#[test]
fn a_counter_that_is_not_trusted_is_never_read() {
    assert_keeps_time(&run(false, |_| panic!("read")));
}

#[test]
fn one_jump_at_any_moment_costs_neither_the_time_nor_the_counter() {
    let restarts: fn(Nanos, Nanos) -> u64 = |time, at| steady(time) - steady(at);
    let runs_on_in_suspend = |time, _| steady(time + 3_600_000 * MS);
    let moves_to_a_core_behind = |time, _| steady(time) - 7_309_500_619;
    for jump in [restarts, runs_on_in_suspend, moves_to_a_core_behind] {
        // The first three fall in the calibration.
        for at in [50, 500 * US, 1500 * US, 777 * MS] {
            let run = run(true, |time| {
                if time < at {
                    steady(time)
                } else {
                    jump(time, at)
                }
            });
            assert_keeps_time(&run);
            assert!(run.counts, "{at}");
        }
    }
}

#[test]
fn cores_whose_counters_differ_are_given_up() {
    for from in [0, 100 * MS] {
        let skewed = |behind: u64| {
            let is_on_other_core = move |time| time > from && time / (730 * US) % 2 == 1;
            run(true, move |time| {
                steady(time) - behind * u64::from(is_on_other_core(time))
            })
        };
        let far = skewed(381_381_672);
        assert_keeps_time(&far);
        assert!(!far.counts);
        // A skew within the trusted stretch shows for a moment.
        let near = skewed(330_000);
        assert!(near.worst_error < 102 * US && !near.counts, "{near:?}");
    }
}

#[test]
fn a_counter_that_changes_its_rate_or_stops_is_given_up() {
    const AT: Nanos = 100 * MS;
    for (tenths, worst) in [(20, MS), (5, 2 * MS), (0, 17 * MS)] {
        let slowed = |time: Nanos| steady(time.min(AT) + time.saturating_sub(AT) * tenths / 10);
        let run = run(true, slowed);
        assert!(run.worst_error <= worst && !run.counts, "{run:?}");
    }
    let never_ran = run(true, |_| 7);
    assert_keeps_time(&never_ran);
}

#[test]
fn an_os_clock_that_is_slewed_is_followed() {
    for parts_per_million in [999_500, 1_000_500] {
        let slewed = |time: Nanos| time.saturating_sub(MS * 100) * parts_per_million / 1_000_000;
        let run = run(true, |time| steady(time.min(MS * 100) + slewed(time)));
        assert_keeps_time(&run);
        assert!(run.counts);
    }
}
