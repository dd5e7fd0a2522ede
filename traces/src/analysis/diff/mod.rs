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
mod measure;
mod noise;
mod report;
mod run;
mod warnings;

use std::ops::RangeInclusive;

pub use measure::{Measure, Statistic};
pub use run::{NoFrames, Run};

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
}

impl Default for Options {
    fn default() -> Self {
        Options {
            threshold: 0.05,
            warmup_frames: 0,
            phase: None,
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
    /// The geometric mean of the base runs.
    pub base: f64,
    /// The geometric mean of the new runs.
    pub new: f64,
    /// The change as a fraction: 0.15 is 15% more. For a job's time, it leaves out the drift that
    /// all jobs share, so it can differ from the ratio of `new` to `base`.
    pub change: f64,
    /// Where the true change lies. It is widened for the number of measures compared.
    pub interval: RangeInclusive<f64>,
    /// What it amounts to.
    pub verdict: Verdict,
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
    /// The change is under the threshold or within the noise.
    Same,
}

impl Verdict {
    /// Its name in tables and JSON.
    pub fn key(self) -> &'static str {
        match self {
            Verdict::Regression => "regression",
            Verdict::Improvement => "improvement",
            Verdict::Changed => "changed",
            Verdict::Same => "same",
        }
    }
}

impl Diff {
    /// Compares two sets of runs. Five a side are enough to measure the noise between runs.
    pub fn between(base: &[Run], new: &[Run], options: &Options) -> Diff {
        let only_in = |runs: &[Run], others: &[Run]| {
            let others = Run::jobs(others);
            Run::jobs(runs)
                .difference(&others)
                .map(|&job| job.to_owned())
                .collect()
        };
        Diff {
            base_runs: base.len(),
            new_runs: new.len(),
            changes: compare::changes(base, new, options.threshold),
            appeared: only_in(new, base),
            vanished: only_in(base, new),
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
