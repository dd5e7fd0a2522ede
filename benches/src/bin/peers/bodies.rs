//! What the jobs do. No body touches a cache line that another thread writes, so any traffic
//! between cores is the scheduler's own. `tbb.cpp` has the same bodies.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

/// One thread's sums. Every access is relaxed: the wait for the jobs orders the reads after them.
type Tally = CachePadded<[AtomicU64; 2]>;

static TALLIES: Mutex<Vec<&'static Tally>> = Mutex::new(Vec::new());

thread_local! {
    static TALLY: &'static Tally = {
        let tally = Box::leak(Box::default());
        TALLIES.lock().unwrap().push(tally);
        tally
    };
}

/// Whose work a sum counts.
#[derive(Clone, Copy)]
pub enum Account {
    Frame,
    Background,
}

impl Account {
    #[inline]
    pub fn add(self, amount: u64) {
        let sum = &TALLY.with(|tally| *tally)[self as usize];
        sum.store(sum.load(Ordering::Relaxed) + amount, Ordering::Relaxed);
    }

    /// The sum over all threads since the program began.
    pub fn total(self) -> u64 {
        let tallies = TALLIES.lock().unwrap();
        tallies
            .iter()
            .map(|tally| tally[self as usize].load(Ordering::Relaxed))
            .sum()
    }
}

/// The smallest job: it signs in with its number.
#[inline]
pub fn sign_in(job: usize) {
    Account::Frame.add(job as u64 + 1);
}

/// Runs `jobs` numbered jobs and times that. It panics unless their numbers add up.
pub fn timed_roll_call(jobs: usize, run: impl FnOnce()) -> Duration {
    let before = Account::Frame.total();
    let start = Instant::now();
    run();
    let time = start.elapsed();
    let expected = jobs as u64 * (jobs as u64 + 1) / 2;
    assert_eq!(
        Account::Frame.total() - before,
        expected,
        "each job must run once"
    );
    time
}

/// One round of a hash.
#[inline]
pub fn mix(value: u32) -> u32 {
    (value ^ (value >> 15))
        .wrapping_mul(0x2c1b_3c6d)
        .wrapping_add(1)
}

/// A fixed amount of computing: a chain of hashes that cannot be shortened.
#[derive(Clone, Copy)]
pub struct Work {
    pub steps: u32,
}

impl Work {
    /// As much as takes this long on an undisturbed core.
    pub fn lasting(time: Duration) -> Self {
        const SAMPLE: Work = Work { steps: 20_000 };
        static SAMPLE_TIME: LazyLock<Duration> = LazyLock::new(|| {
            let time = |_| {
                let start = Instant::now();
                SAMPLE.run();
                start.elapsed()
            };
            (0..200).map(time).min().unwrap()
        });
        Self {
            steps: (f64::from(SAMPLE.steps) * time.div_duration_f64(*SAMPLE_TIME)) as u32,
        }
    }

    #[inline(never)]
    pub fn run(self) {
        black_box((0..black_box(self.steps)).fold(black_box(1), |value, _| mix(value)));
    }
}
