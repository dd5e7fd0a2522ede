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
    /// The time that a run lost in hitches. The measure's subject is their culprit: a job, timer or
    /// wait, or else a kind of cause. With none, it is all of them that were not the machine's doing.
    Hitches,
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
            Statistic::Hitches => "hitches",
        }
    }

    /// Those by which a kind of metric is compared.
    pub(super) fn for_kind(kind: MetricKind) -> &'static [Statistic] {
        use MetricKind as Kind;
        match kind {
            Kind::FrameTime | Kind::FrameInterval => {
                &[Statistic::P50, Statistic::P95, Statistic::P99]
            }
            Kind::FrameWork | Kind::JobTime | Kind::Timer => {
                &[Statistic::Typical, Statistic::Floor]
            }
            Kind::OutsideJobs | Kind::BlockingTime => &[Statistic::Typical, Statistic::Floor],
            Kind::QueueDelay | Kind::ExternalWait => &[Statistic::Typical],
            Kind::JobCount | Kind::Counter | Kind::Backlog | Kind::BacklogAge => &[Statistic::Mean],
            Kind::BackgroundItems | Kind::BlockedTime => &[Statistic::Mean],
            _ => &[],
        }
    }

    /// Of `values` and this many zeros.
    pub(super) fn of(self, values: &[(u32, f64)], zeros: usize) -> f64 {
        let zero_counts = !matches!(self, Statistic::Typical | Statistic::Floor);
        let counted = values.iter().map(|&(_, value)| value);
        let mut counted: Vec<_> = counted
            .filter(|&value| zero_counts || value != 0.0)
            .collect();
        let Some(stats) = Stats::with_zeros(&mut counted, usize::from(zero_counts) * zeros) else {
            return 0.0;
        };
        match self {
            Statistic::Typical => stats.p50 * stats.count as f64 / (values.len() + zeros) as f64,
            Statistic::Floor => {
                let rank = stats.count / FRAMES_FOR_EACH_BELOW_FLOOR;
                *counted.select_nth_unstable_by(rank, f64::total_cmp).1
            }
            Statistic::Mean => stats.mean,
            Statistic::P50 => stats.p50,
            Statistic::P95 => stats.p95,
            Statistic::P99 => stats.p99,
            Statistic::Hitches => stats.total,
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

    /// Whether its subject is a name from the engine's source, for something that takes time.
    pub(super) fn has_a_place(&self) -> bool {
        matches!(self.kind.subject(), Some("job" | "timer"))
    }

    /// Whether more of it is worse. A wait for vsync grows when frames get faster, for one.
    pub(super) fn is_cost(&self) -> bool {
        use MetricKind as Kind;
        matches!(
            self.kind,
            Kind::FrameTime | Kind::FrameWork | Kind::JobTime | Kind::Timer
        ) || matches!(
            self.kind,
            Kind::FrameInterval | Kind::OutsideJobs | Kind::BlockingTime
        )
    }
}

/// As in `frame_time p99`, `job_time[flocking]` or `hitches[flocking]`.
impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.statistic {
            Statistic::Hitches => self.statistic.key(),
            _ => self.kind.key(),
        })?;
        if let Some(subject) = &self.subject {
            write!(f, "[{subject}]")?;
        }
        match self.statistic {
            Statistic::Typical | Statistic::Mean | Statistic::Hitches => Ok(()),
            percentile => write!(f, " {}", percentile.key()),
        }
    }
}
