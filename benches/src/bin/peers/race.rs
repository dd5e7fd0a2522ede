//! Interleaved rounds, and the statistics over them.

use std::thread;
use std::time::Duration;

use crate::{Bench, cpp};

/// Long enough for the last contender's threads to stop spinning and fall asleep.
const SETTLE: Duration = Duration::from_millis(4);

/// One figure for each round.
#[derive(Clone, Default)]
pub struct Series(Vec<f64>);

impl Series {
    pub fn quantile(&self, fraction: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * fraction).round() as usize]
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn zip(&self, other: &Self, combine: fn(f64, f64) -> f64) -> Self {
        self.0
            .iter()
            .zip(&other.0)
            .map(|(&a, &b)| combine(a, b))
            .collect()
    }
}

impl FromIterator<f64> for Series {
    fn from_iter<I: IntoIterator<Item = f64>>(figures: I) -> Self {
        Self(figures.into_iter().collect())
    }
}

/// Round by round, `a / b`. It is `None` if either did not run.
pub fn ratio(a: Option<Series>, b: Option<Series>) -> Option<Series> {
    Some(a?.zip(&b?, |a, b| a / b))
}

/// Round by round, `a - b`. It is `None` if either did not run.
pub fn excess(a: Option<Series>, b: Option<Series>) -> Option<Series> {
    Some(a?.zip(&b?, |a, b| a - b))
}

/// The median of `repeats` timings, in nanoseconds for each of `units`, after one to warm up.
pub fn nanos_each(units: usize, repeats: usize, mut timed: impl FnMut() -> Duration) -> f64 {
    timed();
    let times: Series = (0..repeats).map(|_| timed().as_nanos() as f64).collect();
    times.median() / units as f64
}

type Round<'a, const N: usize> = Box<dyn FnMut() -> [f64; N] + 'a>;

/// The contenders of one workload. A round of each gives `N` figures.
pub struct Race<'a, const N: usize = 1> {
    bench: &'a Bench,
    contenders: Vec<(String, Round<'a, N>)>,
}

impl<'a, const N: usize> Race<'a, N> {
    pub fn new(bench: &'a Bench) -> Self {
        Self {
            bench,
            contenders: Vec::new(),
        }
    }

    pub fn enter(&mut self, name: impl Into<String>, round: impl FnMut() -> [f64; N] + 'a) {
        let name = name.into();
        if name.contains(&self.bench.only) {
            self.contenders.push((name, Box::new(round)));
        }
    }

    /// Enters oneTBB, if it is installed, with the command that has it run a round.
    pub fn enter_tbb(&mut self, suffix: &str, command: String) {
        if let Some(peer) = &self.bench.cpp {
            self.enter(format!("{}{suffix}", cpp::TBB), move || {
                peer.round(&command)
            });
        }
    }

    pub fn run(self) -> [Results; N] {
        self.run_rounds(21)
    }

    /// For workloads whose rounds are long.
    pub fn run_few(self) -> [Results; N] {
        self.run_rounds(7)
    }

    fn run_rounds(mut self, usual: usize) -> [Results; N] {
        let mut figures = vec![Vec::new(); self.contenders.len()];
        let mut order: Vec<_> = (0..self.contenders.len()).collect();
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..self.bench.rounds.unwrap_or(usual) {
            // Nobody always follows the same contender, whose leavings in the caches may matter.
            random.shuffle(&mut order);
            for &index in &order {
                thread::sleep(SETTLE);
                figures[index].push(self.contenders[index].1());
            }
        }
        std::array::from_fn(|figure| {
            let series = figures
                .iter()
                .map(|rounds| rounds.iter().map(|all| all[figure]).collect());
            Results(
                self.contenders
                    .iter()
                    .map(|(name, _)| name.clone())
                    .zip(series)
                    .collect(),
            )
        })
    }
}

/// One figure of a race, for each contender that ran.
pub struct Results(pub Vec<(String, Series)>);

impl Results {
    pub fn of(&self, contender: &str) -> Option<Series> {
        self.0
            .iter()
            .find(|(name, _)| name == contender)
            .map(|(_, series)| series.clone())
    }

    pub fn ratio(&self, a: &str, b: &str) -> Option<Series> {
        ratio(self.of(a), self.of(b))
    }
}
