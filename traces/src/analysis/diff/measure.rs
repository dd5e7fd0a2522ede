//! What is compared, and how a run's frames become one number.

use std::fmt;

use crate::analysis::{MetricKind, Stats};

/// One frame in this many is below the floor, so that a long run's freak frames do not set it.
const FRAMES_FOR_EACH_BELOW_FLOOR: usize = 1000;

/// One statistic of one metric.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Measure {
    /// The metric.
    pub kind: MetricKind,
    /// Its job, timer, counter or priority.
    pub subject: Option<String>,
    /// How a run's frames are summed up.
    pub statistic: Statistic,
}

/// How the frames of one run become one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Statistic {
    /// The median of the frames where the metric is not zero, times their share of all frames. It
    /// ignores hitches, and still sees a job that runs in few frames.
    Typical,
    /// The least value other than zero, after one in each thousand. A shared machine only ever adds
    /// time, so this is far steadier there, but it sees only the cheapest frames.
    Floor,
    /// The mean.
    Mean,
    /// The median.
    P50,
    /// The 95th percentile.
    P95,
    /// The 99th percentile.
    P99,
}

impl Statistic {
    /// Its name in tables and JSON.
    pub fn key(self) -> &'static str {
        match self {
            Statistic::Typical => "typical",
            Statistic::Floor => "floor",
            Statistic::Mean => "mean",
            Statistic::P50 => "p50",
            Statistic::P95 => "p95",
            Statistic::P99 => "p99",
        }
    }

    /// Those by which a kind of metric is compared.
    pub(super) fn for_kind(kind: MetricKind) -> &'static [Statistic] {
        use MetricKind as Kind;
        match kind {
            Kind::FrameTime => &[Statistic::P50, Statistic::P95, Statistic::P99],
            Kind::FrameWork | Kind::JobTime | Kind::Timer => {
                &[Statistic::Typical, Statistic::Floor]
            }
            Kind::QueueDelay | Kind::ExternalWait => &[Statistic::Typical],
            Kind::JobCount | Kind::Counter | Kind::Backlog | Kind::BacklogAge => &[Statistic::Mean],
            Kind::BackgroundItems | Kind::BlockedTime => &[Statistic::Mean],
            _ => &[],
        }
    }

    pub(super) fn of(self, values: &[f64]) -> f64 {
        let zero_counts = !matches!(self, Statistic::Typical | Statistic::Floor);
        let counted = values.iter().copied();
        let mut counted: Vec<_> = counted
            .filter(|&value| zero_counts || value != 0.0)
            .collect();
        let Some(stats) = Stats::of_slice(&mut counted) else {
            return 0.0;
        };
        match self {
            Statistic::Typical => stats.p50 * stats.count as f64 / values.len() as f64,
            Statistic::Floor => {
                let rank = stats.count / FRAMES_FOR_EACH_BELOW_FLOOR;
                *counted.select_nth_unstable_by(rank, f64::total_cmp).1
            }
            Statistic::Mean => stats.mean,
            Statistic::P50 => stats.p50,
            Statistic::P95 => stats.p95,
            Statistic::P99 => stats.p99,
        }
    }
}

impl Measure {
    /// The job that it is about, if any.
    pub fn job(&self) -> Option<&str> {
        self.subject
            .as_deref()
            .filter(|_| self.kind.subject() == Some("job"))
    }

    /// Whether more of it is worse. A wait for vsync grows when frames get faster, for one.
    pub(super) fn is_cost(&self) -> bool {
        use MetricKind as Kind;
        matches!(
            self.kind,
            Kind::FrameTime | Kind::FrameWork | Kind::JobTime | Kind::Timer
        )
    }
}

/// As in `frame_time p99` or `job_time[flocking]`.
impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.key())?;
        if let Some(subject) = &self.subject {
            write!(f, "[{subject}]")?;
        }
        match self.statistic {
            Statistic::Typical | Statistic::Mean => Ok(()),
            percentile => write!(f, " {}", percentile.key()),
        }
    }
}
