//! A trace in memory, its metrics, and why its frames were late.
//!
//! ```no_run
//! use framewise_trace::analysis::{MetricKind, Trace};
//!
//! let trace = Trace::open("run.fwtrace")?;
//! for metric in trace.metrics().of_kind(MetricKind::JobTime) {
//!     println!("{metric}: {:?} ns", metric.stats().map(|stats| stats.p99));
//! }
//! if let Some(frame) = trace.worst_frame() {
//!     print!("{}", trace.explain(frame));
//! }
//! # Ok::<(), framewise_trace::format::ReadError>(())
//! ```

pub mod budgets;
pub mod diff;
mod explain;
pub mod export;
mod folder;
mod follow;
#[doc(hidden)]
pub mod import;
mod last_moment;
mod metrics;
mod model;
pub mod replay;
pub mod report;
mod series;
mod symbols;
mod two_cores;
mod windows;

pub use explain::Absence;
pub use explain::{
    Between, BusyThreads, Cause, CauseKind, CounterJump, Evidence, Explanation, Finding, Moment,
    Part, Segment, Stall, Summary, Trend,
};
pub use folder::{FolderSummary, Trouble};
pub use last_moment::LastMoment;
pub use metrics::{FrameRate, JobStats, Metric, MetricKind, Metrics, Stats};
pub use metrics::{JobRun, RunKind, RunPlace, RunStats};
pub use model::{Activity, Entry, EntryId, FrameInfo, Lane, TimerSpan, Trace};
pub use series::{Extremes, Series};
pub use symbols::Call;
#[cfg(feature = "symbols")]
pub use symbols::SymbolError;
pub use windows::{Selection, TraceFile};
// Only the viewer needs these.
#[doc(hidden)]
pub use {
    follow::{Follower, is_being_recorded},
    series::{DEBT_LIMIT, Graphs, TimeSpent},
    windows::Overview,
};
