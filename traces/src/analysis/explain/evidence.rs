//! The facts behind a cause's sentence, for a program to read.

use std::ops::Range;

use serde::Serialize;

use crate::format::Nanos;

/// Where exactly a [`Cause`](super::Cause) lay, and the figures of its mechanism. A field is empty
/// where it does not apply or is not known. The names are those in JSON, which leaves the empty out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The innermost timer or span that holds most of the growth.
    pub timer: Option<String>,
    /// The tag of the one item that holds most of it.
    pub tag: Option<u64>,
    /// The elements of a loop among which one took the time.
    pub elements: Option<Range<u64>>,
    /// The counters that jumped in this frame. Only a frame's first cause has them.
    pub counters: Vec<CounterJump>,
    /// Whether the mechanism is only likely: inferred from times, and not recorded.
    pub inferred: bool,
    /// The time asleep.
    pub asleep_ns: Option<Nanos>,
    /// About how long was spent in the kernel.
    pub kernel_ns: Option<Nanos>,
    /// The page faults.
    pub page_faults: Option<u64>,
    /// The least memory that they mapped.
    pub page_fault_bytes: Option<u64>,
    /// The bytes read.
    pub bytes_read: Option<u64>,
    /// The bytes written.
    pub bytes_written: Option<u64>,
    /// The bytes that came from a disk.
    pub bytes_from_disk: Option<u64>,
    /// The calls to read or write.
    pub system_calls: Option<u64>,
    /// The lock's name.
    pub lock: Option<String>,
    /// The time spent waiting for it, on all threads.
    pub lock_wait_ns: Option<Nanos>,
    /// The job, timer or thread that waited.
    pub waiter: Option<String>,
    /// The job, timer or thread that held it.
    pub holder: Option<String>,
    /// The threads outside the scheduler that were waited for, or that took the cores.
    pub threads: Vec<BusyThreads>,
    /// The log lines written.
    pub log_lines: Option<u64>,
    /// A panic's place and message.
    pub panic: Option<String>,
}

/// A counter that was far above its ordinary value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CounterJump {
    /// Its name.
    pub name: String,
    /// Its total or last level in the frame.
    pub value: f64,
    /// The same in an ordinary frame.
    pub ordinary: f64,
}

/// Threads whose names differ only by a number.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BusyThreads {
    /// Their names in the OS; none for threads that ended before they could be asked.
    pub names: Vec<String>,
    /// Their processor time during the frame.
    pub cpu_ns: Nanos,
}
