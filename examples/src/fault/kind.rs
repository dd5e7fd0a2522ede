//! The faults that can be asked for.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

/// A way to make a frame late. There is one for each cause that `framewise explain` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum FaultKind {
    /// The spatial grid or the draw sort computes for far longer than usual.
    SlowJob,
    /// The frame tests far more sight lines than usual.
    MoreWork,
    /// The frame thread picks up a long light bake while it waits.
    BackgroundOnFrameThread,
    /// Every worker is in a long light bake when the replay job needs one.
    WorkersInBackground,
    /// The frame completes a long light bake.
    WaitedOnBackground,
    /// The sight lines depend on a long light bake.
    BackgroundDependency,
    /// The replay job waits for a slow server inside `blocking`.
    WaitedOnBlocking,
    /// The replay job waits for a slow server without `blocking`.
    UndeclaredBlocking,
    /// Threads that the scheduler does not own take every core.
    Preempted,
    /// The frame schedules more light probes than there are job slots.
    RingFull,
    /// The GPU fence is late.
    ExternalWait,
    /// The scripts, on the frame thread, run for far longer than usual.
    OutsideJobs,
}

impl FaultKind {
    /// Every kind.
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    /// What the engine does to commit it.
    pub fn description(self) -> String {
        let help = self
            .to_possible_value()
            .and_then(|value| value.get_help().cloned());
        help.unwrap_or_default().to_string()
    }

    /// Why this fault cannot happen on a scheduler with these settings, if it cannot.
    pub fn obstacle(self, workers: usize, guard: bool) -> Option<&'static str> {
        match self {
            Self::BackgroundOnFrameThread if guard && workers > 0 => {
                Some("the frame guard prevents it; turn that off (--no-guard)")
            }
            Self::WorkersInBackground if workers == 0 => Some("it needs at least one worker"),
            _ => None,
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// A fault and the frame to commit it in, written `KIND@FRAME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What goes wrong.
    pub kind: FaultKind,
    /// The frame's number, from 0.
    pub frame: u64,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.kind, self.frame)
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, frame) = text
            .split_once('@')
            .ok_or("expected KIND@FRAME, such as slow-job@120")?;
        let kind = FaultKind::from_str(kind.trim(), true).map_err(|_| {
            let kinds: Vec<_> = FaultKind::all().iter().map(FaultKind::to_string).collect();
            format!("the kind must be one of: {}", kinds.join(", "))
        })?;
        let frame = frame
            .trim()
            .parse()
            .map_err(|_| "the frame must be a whole number from 0")?;
        Ok(Self { kind, frame })
    }
}
