//! Holds a trace against the budgets in a TOML file.
//!
//! ```no_run
//! use framewise_trace::analysis::Trace;
//! use framewise_trace::analysis::budgets::Budgets;
//!
//! let budgets: Budgets = r#"
//!     [[budget]]
//!     metric = "frame_time"
//!     p99 = "16.6ms"
//! "#.parse()?;
//! let check = budgets.check(&Trace::open("run.fwtrace")?)?;
//! assert!(check.passed(), "{}", check.report());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod amount;
mod bound;
mod check;
mod draft;
mod file;
mod outcome;

use std::{error::Error, fmt};

pub use bound::Bound;
pub use draft::{Draft, draft};
pub use outcome::{Check, Judgement, WorstFrame};

use super::MetricKind;
use super::report::printable;
use crate::format::Unit;
use amount::Amount;

/// The version of the budget file that this crate writes, and the newest that it reads.
const VERSION: u32 = 1;

/// The contents of a budget file. [`read`](Self::read) one, or parse its text.
#[derive(Clone, Debug)]
pub struct Budgets {
    warmup_frames: u32,
    /// The percentage of frames that may have lost events.
    max_cut_frames: f64,
    allow_damage: bool,
    excuse_preemption: bool,
    budgets: Vec<Budget>,
}

/// One `[[budget]]`.
#[derive(Clone, Debug)]
struct Budget {
    line: usize,
    gauge: Gauge,
    /// A pattern for the metric's subject. With none, the budget holds for each subject.
    name: Option<String>,
    phase: Option<String>,
    limits: Vec<(Bound, Amount)>,
}

/// What a budget is about.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Gauge {
    Metric(MetricKind),
    /// One number for all the frames, where a metric has one for each.
    LateFrames,
}

impl Gauge {
    fn all() -> impl Iterator<Item = Gauge> {
        std::iter::once(Gauge::LateFrames).chain(MetricKind::ALL.iter().copied().map(Gauge::Metric))
    }

    fn key(self) -> &'static str {
        match self {
            Gauge::Metric(kind) => kind.key(),
            Gauge::LateFrames => "late_frames",
        }
    }

    /// Whether it grows when the OS takes the core.
    fn is_time(self) -> bool {
        match self {
            Gauge::Metric(kind) => kind.unit() == Unit::Nanoseconds,
            Gauge::LateFrames => true,
        }
    }

    fn subject(self) -> Option<&'static str> {
        match self {
            Gauge::Metric(kind) => kind.subject(),
            Gauge::LateFrames => None,
        }
    }
}

/// Why a check could neither pass nor fail: the budgets are unusable, or the trace is.
#[derive(Clone, Debug, PartialEq)]
pub struct BudgetError {
    line: Option<usize>,
    message: String,
}

impl BudgetError {
    fn new(line: impl Into<Option<usize>>, message: impl Into<String>) -> BudgetError {
        BudgetError {
            line: line.into(),
            message: message.into(),
        }
    }

    /// The line of the budget file that it is about, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&printable(&self.message))
    }
}

impl Error for BudgetError {}
