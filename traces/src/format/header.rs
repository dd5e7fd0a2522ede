//! What a trace says about the run as a whole.

use serde::{Deserialize, Serialize};

/// When, where and how a trace was recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// The version of the crate that recorded it.
    pub recorder_version: String,
    /// The wall-clock time of the trace's time zero, in nanoseconds since the Unix epoch.
    pub started_unix_ns: u64,
    /// The machine.
    pub hardware: Hardware,
    /// The scheduler's settings.
    pub settings: Settings,
}

/// The machine that a trace was recorded on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hardware {
    /// The processor's name, or empty where it is not known.
    pub cpu: String,
    /// The logical cores that the process could use.
    pub cores: u32,
    /// As in [`std::env::consts::OS`].
    pub os: String,
    /// As in [`std::env::consts::ARCH`].
    pub arch: String,
}

/// The scheduler's settings. Seats are numbered workers first, then helpers, then idle workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Worker seats.
    pub workers: u32,
    /// Seats for outside threads that wait.
    pub helper_seats: u32,
    /// Seats whose threads run at the lowest OS priority.
    pub idle_workers: u32,
    /// Job slots in the ring.
    pub capacity: u32,
    /// The limit on workers plus stand-ins.
    pub max_threads: u32,
    /// Whether the frame guard was on at the start. Each [`Frame`](super::Frame) has its own state.
    pub frame_guard: bool,
    /// The events that each thread's ring holds.
    pub ring_events: u32,
}
