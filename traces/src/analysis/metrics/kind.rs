//! The catalogue of metrics.

use crate::format::Unit;

/// What a [`Metric`](super::Metric) measures. `docs/metrics.md` defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum MetricKind {
    /// From the frame's begin to its end.
    FrameTime,
    /// The self time of all items of the frame tier.
    FrameWork,
    /// The items of both tiers.
    Items,
    /// The self time of the items of one job name.
    JobTime,
    /// The items of one job name.
    JobCount,
    /// The longest that an item of one priority stood ready before it started.
    QueueDelay,
    /// The part of the frame that one thread spent running items.
    Occupancy,
    /// The items taken from another seat's deque.
    Steals,
    /// The background items taken as the fairness share.
    ShareTakes,
    /// The highest debt of any seat.
    Debt,
    /// The most background items that were ready and not started.
    Backlog,
    /// The longest that the oldest of those had been ready.
    BacklogAge,
    /// The background items that ended.
    BackgroundItems,
    /// The time that all threads spent running background items.
    BackgroundTime,
    /// The time that all threads spent inside `blocking`, or waiting for a seat to go on.
    BlockedTime,
    /// The time inside one of the engine's timers.
    Timer,
    /// The time inside one of the engine's marked waits for something outside.
    ExternalWait,
    /// One of the engine's counters: the frame's total, or the highest level set.
    Counter,
    /// The time that the frame's thread spent in the engine's own code, until the next frame.
    OutsideJobs,
    /// The time that the items of one job name spent inside `blocking`.
    BlockingTime,
    /// From the frame's begin to the next frame's.
    FrameInterval,
}

impl MetricKind {
    /// The kind of event that it counts, if a whole frame may lack some of those.
    pub(crate) fn detail(self) -> Option<crate::format::Detail> {
        match self {
            MetricKind::Timer => Some(crate::format::Detail::Timers),
            MetricKind::Counter => Some(crate::format::Detail::Counters),
            _ => None,
        }
    }

    /// Whether only a scheduler can know it.
    pub(crate) fn needs_jobs(self) -> bool {
        use MetricKind::{Counter, ExternalWait, FrameInterval, FrameTime, Timer};
        !matches!(
            self,
            FrameTime | FrameInterval | Timer | ExternalWait | Counter
        )
    }

    /// What its values count. A counter may have another unit.
    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::Items | Self::JobCount | Self::Steals | Self::ShareTakes => Unit::Count,
            Self::Debt | Self::Backlog | Self::BackgroundItems | Self::Counter => Unit::Count,
            Self::Occupancy => Unit::Percent,
            _ => Unit::Nanoseconds,
        }
    }

    /// Every kind.
    pub const ALL: &[MetricKind] = &[
        Self::FrameTime,
        Self::FrameWork,
        Self::Items,
        Self::JobTime,
        Self::JobCount,
        Self::QueueDelay,
        Self::Occupancy,
        Self::Steals,
        Self::ShareTakes,
        Self::Debt,
        Self::Backlog,
        Self::BacklogAge,
        Self::BackgroundItems,
        Self::BackgroundTime,
        Self::BlockedTime,
        Self::Timer,
        Self::ExternalWait,
        Self::Counter,
        Self::OutsideJobs,
        Self::BlockingTime,
        Self::FrameInterval,
    ];

    /// Its name in budget files, JSON and the manual.
    pub fn key(self) -> &'static str {
        match self {
            Self::FrameTime => "frame_time",
            Self::FrameWork => "frame_work",
            Self::Items => "items",
            Self::JobTime => "job_time",
            Self::JobCount => "job_count",
            Self::QueueDelay => "queue_delay",
            Self::Occupancy => "occupancy",
            Self::Steals => "steals",
            Self::ShareTakes => "share_takes",
            Self::Debt => "debt",
            Self::Backlog => "backlog",
            Self::BacklogAge => "backlog_age",
            Self::BackgroundItems => "background_items",
            Self::BackgroundTime => "background_time",
            Self::BlockedTime => "blocked_time",
            Self::Timer => "timer",
            Self::ExternalWait => "external_wait",
            Self::Counter => "counter",
            Self::OutsideJobs => "outside_jobs",
            Self::BlockingTime => "blocking_time",
            Self::FrameInterval => "frame_interval",
        }
    }

    /// The kind with this [`key`](Self::key).
    pub fn from_key(key: &str) -> Option<MetricKind> {
        Self::ALL.iter().copied().find(|kind| kind.key() == key)
    }

    /// What there is one metric of this kind for: "job", "priority", "thread", "timer", "wait" or
    /// "counter". `None` if a trace has just one.
    pub fn subject(self) -> Option<&'static str> {
        match self {
            Self::JobTime | Self::JobCount | Self::BlockingTime => Some("job"),
            Self::QueueDelay => Some("priority"),
            Self::Occupancy => Some("thread"),
            Self::Timer => Some("timer"),
            Self::ExternalWait => Some("wait"),
            Self::Counter => Some("counter"),
            _ => None,
        }
    }
}
