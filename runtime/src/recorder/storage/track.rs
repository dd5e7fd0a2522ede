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
    /// Dependencies, scopes, and waits that were over before they began.
    Graph,
    /// What an item's record has no room for: a batch's range, or a library task's joins.
    Batches,
    Forks,
}

impl Track {
    pub(crate) const ALL: [Track; 11] = [
        Track::Items,
        Track::Spans,
        Track::Marks,
        Track::ExternalWaits,
        Track::Timers,
        Track::Counters,
        Track::Logs,
        Track::Usage,
        Track::Graph,
        Track::Batches,
        Track::Forks,
    ];

    pub(crate) fn capacity(self, ring_events: usize) -> usize {
        match self {
            Track::Marks | Track::ExternalWaits | Track::Forks => {
                (ring_events / 4).max(LEAST_RARE).min(ring_events)
            }
            _ => ring_events,
        }
    }

    /// Whether its rows are packed by `structure.rs`, and are no `Record`s.
    pub(crate) fn is_structure(self) -> bool {
        self.detail() == Some(Detail::Structure)
    }

    /// `None` if a frame cannot be explained without these events.
    pub(crate) fn detail(self) -> Option<Detail> {
        match self {
            Track::Items | Track::Spans | Track::Marks | Track::ExternalWaits => None,
            Track::Timers => Some(Detail::Timers),
            Track::Counters => Some(Detail::Counters),
            Track::Logs => Some(Detail::Logs),
            Track::Usage => Some(Detail::Usage),
            Track::Graph | Track::Batches | Track::Forks => Some(Detail::Structure),
        }
    }
}
