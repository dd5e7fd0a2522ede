//! Compares the runs of two builds, and tells changes from noise.
//!
//! ```no_run
//! use framewise_trace::analysis::Trace;
//! use framewise_trace::analysis::diff::{Diff, Options, Run};
//!
//! let options = Options::default();
//! let base = Run::of(&Trace::open("base.fwtrace")?, &options)?;
//! let new = Run::of(&Trace::open("new.fwtrace")?, &options)?;
//! for change in Diff::between(&[base], &[new], &options).regressions() {
//!     println!("{}: {:+.0}%", change.measure, 100.0 * change.change);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compare;
mod hitches;
mod measure;
mod noise;
mod renames;
mod report;
mod run;
mod warnings;

use std::ops::RangeInclusive;

pub use measure::{Measure, Statistic};
pub use run::{NoFrames, Run};

use super::Cause;
use crate::format::Unit;

/// What to compare, and what counts as a change.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The smallest change to report, as a fraction. The default is 0.05.
    pub threshold: f64,
    /// How many frames at the start of each run to leave out. The default is none.
    pub warmup_frames: u32,
    /// The only phase to compare. By default all frames count.
    pub phase: Option<String>,
    /// The old and new names of jobs and timers. One that kept its source line needs no entry.
    pub renames: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            threshold: 0.05,
            warmup_frames: 0,
            phase: None,
            renames: Vec::new(),
        }
    }
}

/// How the new runs differ from the base runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diff {
    /// How many base runs there were.
    pub base_runs: usize,
    /// How many new runs there were.
    pub new_runs: usize,
    /// Everything that both sides measured, by verdict and then by size.
    pub changes: Vec<Change>,
    /// The jobs that are only in new runs.
    pub appeared: Vec<String>,
    /// The jobs that are only in base runs.
    pub vanished: Vec<String>,
    /// The old and new names of the jobs and timers that are compared under the new.
    pub renamed: Vec<(String, String)>,
    /// Sentences on why the comparison may mislead, such as different hardware.
    pub warnings: Vec<String>,
}

/// One measure on both sides.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// What was measured.
    pub measure: Measure,
    /// The unit of `base` and `new`.
    pub unit: Unit,
    /// The geometric mean of the base runs; for hitches, the mean.
    pub base: f64,
    /// Likewise for the new runs.
    pub new: f64,
    /// The change as a fraction: 0.15 is 15% more. For a job's time, it leaves out the drift that
    /// all jobs share, so it can differ from the ratio of `new` to `base`.
    pub change: f64,
    /// Where the true change lies. It is widened for the number of measures compared. For hitches
    /// it spans the ratios of any new run to any base run.
    pub interval: RangeInclusive<f64>,
    /// What it amounts to.
    pub verdict: Verdict,
    /// For [`Statistic::Hitches`], if the new runs have any.
    pub hitches: Option<Hitches>,
    /// Whether it is too small a part of a frame to matter, whatever its ratio.
    is_slight: bool,
}

/// The hitches behind a [`Change`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hitches {
    /// How many all the base runs have.
    pub base: usize,
    /// How many all the new runs have.
    pub new: usize,
    /// The number of the longest frame in a new run.
    pub worst_frame: u64,
    /// Its cause.
    pub cause: Option<Cause>,
}

/// What a [`Change`] amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// A cost rose, past the threshold and clear of the noise.
    Regression,
    /// A cost fell, likewise.
    Improvement,
    /// Something that is neither good nor bad in itself, such as a counter, moved likewise.
    Changed,
    /// The noise is too large to tell: the estimate is past the threshold but within the noise, or
    /// the interval would hold a doubling.
    Inconclusive,
    /// The change is under the threshold.
    Same,
}

impl Verdict {
    /// Its name in tables and JSON.
    pub fn key(self) -> &'static str {
        match self {
            Verdict::Regression => "regression",
            Verdict::Improvement => "improvement",
            Verdict::Changed => "changed",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Same => "same",
        }
    }
}

impl Diff {
    /// Compares two sets of runs. Five a side are enough to measure the noise between runs.
    pub fn between(base: &[Run], new: &[Run], options: &Options) -> Diff {
        let renames = renames::find(base, new, &options.renames);
        let sure = || renames.iter().filter(|rename| !rename.is_a_guess);
        let only_in = |runs: &[Run], others: &[Run]| {
            let mut others = Run::jobs(others);
            others.extend(sure().flat_map(|rename| [&*rename.old, &rename.new]));
            Run::jobs(runs)
                .difference(&others)
                .map(|&job| job.to_owned())
                .collect()
        };
        let matched: Vec<_> = base.iter().map(|run| run.renamed(&renames)).collect();
        let mut changes = compare::changes(&matched, new, options.threshold);
        changes.extend(hitches::changes(&matched, new));
        changes.sort_by(|a, b| {
            let by_size = b.change.abs().total_cmp(&a.change.abs());
            a.verdict.cmp(&b.verdict).then(by_size)
        });
        Diff {
            base_runs: base.len(),
            new_runs: new.len(),
            changes,
            appeared: only_in(new, base),
            vanished: only_in(base, new),
            renamed: renames.into_iter().map(|one| (one.old, one.new)).collect(),
            warnings: warnings::about(base, new),
        }
    }

    /// The changes that should fail a build.
    pub fn regressions(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(|change| change.verdict == Verdict::Regression)
    }
}
