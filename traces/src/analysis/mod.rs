//! A trace in memory, its metrics, and why its frames were late.
#![allow(dead_code)]

pub mod diff;
pub mod export;
mod metrics;
mod model;
pub mod report;
mod series;

pub use metrics::{JobStats, Metric, MetricKind, Metrics, Stats};
pub use model::{Activity, Entry, EntryId, FrameInfo, Lane, TimerSpan, Trace};
pub use series::{DEBT_LIMIT, Extremes, Graphs, Series, TimeSpent};
