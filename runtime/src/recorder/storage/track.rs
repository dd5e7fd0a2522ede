//! The kinds of event that have a ring each, so that a flood of one costs no other (R3).

use framewise_trace::format::Detail;

/// Rings for rare events are a quarter of the others, but not below this.
const LEAST_RARE: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Track {
    Items,
    /// The scheduler's own: waits, parks and the like, with the seats that they hand on.
    Spans,
    Marks,
    ExternalWaits,
    Timers,
    Counters,
    Logs,
    /// Samples of processor time, and the gauges' readings.
    Usage,
}

impl Track {
    pub(crate) const ALL: [Track; 8] = [
        Track::Items,
        Track::Spans,
        Track::Marks,
        Track::ExternalWaits,
        Track::Timers,
        Track::Counters,
        Track::Logs,
        Track::Usage,
    ];

    pub(crate) fn capacity(self, ring_events: usize) -> usize {
        match self {
            Track::Marks | Track::ExternalWaits => {
                (ring_events / 4).max(LEAST_RARE).min(ring_events)
            }
            _ => ring_events,
        }
    }

    /// `None` if a frame cannot be explained without these events.
    pub(crate) fn detail(self) -> Option<Detail> {
        match self {
            Track::Items | Track::Spans | Track::Marks | Track::ExternalWaits => None,
            Track::Timers => Some(Detail::Timers),
            Track::Counters => Some(Detail::Counters),
            Track::Logs => Some(Detail::Logs),
            Track::Usage => Some(Detail::Usage),
        }
    }
}
