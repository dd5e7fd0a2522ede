//! What the viewer calls each kind of cause.

use framewise_trace::analysis::{Cause, CauseKind};

/// A cause in a few words, with the job to blame.
pub fn cause_title(cause: &Cause) -> String {
    title(cause.kind, cause.job.as_deref())
}

pub fn title(kind: CauseKind, job: Option<&str>) -> String {
    let what = match kind {
        CauseKind::SlowJob => "Slow job",
        CauseKind::MoreWork => "More work than usual",
        CauseKind::BackgroundOnFrameThread => "Background work on the frame thread",
        CauseKind::WorkersInBackground => "Workers busy in the background",
        CauseKind::WaitedOnBackground => "Waited for background work",
        CauseKind::BackgroundDependency => "Depended on background work",
        CauseKind::WaitedOnBlocking => "Waited for a blocking call",
        CauseKind::UndeclaredBlocking => "Slept without blocking()",
        CauseKind::Preempted => return "Preempted by the OS".to_owned(),
        CauseKind::RingFull => "Out of job slots",
        CauseKind::ExternalWait => "Waited for something outside",
        CauseKind::OutsideJobs => "The frame thread's own code",
        CauseKind::OutOfThreads => "Out of threads",
        CauseKind::Panic => "A panic",
        CauseKind::PageFaults => "Page faults",
        CauseKind::FileIo => "Reading or writing files",
        CauseKind::Kernel => "Time in the kernel",
        CauseKind::LockHeld => "Waited for a lock",
        CauseKind::LockConvoy => "Serialised on a lock",
        CauseKind::Straggler => "One slow element",
        CauseKind::WaitedOnThreads => "Waited for other threads",
        CauseKind::Logging => "Logging",
        CauseKind::Trend => "Slower in every frame",
        other => other.key(),
    };
    job.map_or(what.to_owned(), |job| format!("{what}: {job}"))
}

#[test]
fn every_kind_of_cause_has_words_of_its_own() {
    for &kind in CauseKind::ALL {
        assert_ne!(title(kind, None), kind.key());
    }
}
