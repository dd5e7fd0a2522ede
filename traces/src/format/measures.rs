//! The events that say by what mechanism a thread lost time, and in which code.

use serde::{Deserialize, Serialize};

use super::{Nanos, SiteId, ThreadId};

/// What the kernel did for a thread between two of its [`Usage`](super::Usage) samples. A time in
/// which it did next to nothing has none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelWork {
    /// The thread.
    pub thread: ThreadId,
    /// The time of the first sample.
    pub start: Nanos,
    /// The time of the second.
    pub end: Nanos,
    /// The part of its processor time that was spent in the kernel. Most kernels estimate this
    /// from their timer ticks, which are up to 10 ms apart.
    pub time: Nanos,
    /// How long it was ready to run and had no core, where the kernel keeps count.
    pub queued: Option<Nanos>,
    /// Page faults that needed no disk.
    pub minor_faults: u32,
    /// Page faults that waited for a disk.
    pub major_faults: u32,
    /// The size of an ordinary page, which is the least that a fault maps.
    pub page_bytes: u32,
}

/// What a thread read and wrote by system calls. It is recorded only for a long stretch that used
/// the kernel or slept, and may include the thread's calls from up to 100 ms before `start`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfers {
    /// The thread.
    pub thread: ThreadId,
    /// The start of the stretch.
    pub start: Nanos,
    /// Its end.
    pub end: Nanos,
    /// Bytes read, from files, pipes and devices.
    pub read: u64,
    /// Bytes written.
    pub written: u64,
    /// Bytes that had to come from a disk.
    pub from_disk: u64,
    /// Calls to read or write.
    pub calls: u32,
}

/// The process's memory, sampled as frames begin and end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// When.
    pub time: Nanos,
    /// The bytes that are in RAM.
    pub resident: u64,
}

/// Processor time used by a thread of the process that the scheduler did not start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherThread {
    /// Its name in the OS. It is empty for the sum of the threads that ended during this time.
    pub name: String,
    /// What other events call it, if it records any.
    pub thread: Option<ThreadId>,
    /// The start of the time measured.
    pub start: Nanos,
    /// Its end.
    pub end: Nanos,
    /// How long it was on a core.
    pub cpu: Nanos,
}

/// A wait for a `framewise::locks::Mutex`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockWait {
    /// The thread that waited.
    pub thread: ThreadId,
    /// When it found the lock taken.
    pub start: Nanos,
    /// When it got the lock.
    pub end: Nanos,
    /// The sum of the thread's waits since its last such event, each too short for its own.
    pub earlier: Nanos,
    /// The lock's name, and the call that waited.
    pub site: SiteId,
    /// The thread that held it at `start`, if that thread records.
    pub holder: Option<ThreadId>,
    /// The call by which the holder took it.
    pub holder_site: Option<SiteId>,
}

/// Neighbouring elements of a parallel loop that took far longer than its others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowElements {
    /// The thread that ran them.
    pub thread: ThreadId,
    /// When they started.
    pub start: Nanos,
    /// When they ended.
    pub end: Nanos,
    /// The index of the first.
    pub first: u64,
    /// How many. Elements that are usually too quick to time are timed several at once.
    pub count: u64,
}

/// Refers to a [`Module`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModuleId(pub u32);

/// An executable or a dynamic library that a [`Stack`] runs through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// What stacks call it.
    pub id: ModuleId,
    /// The file that it was loaded from.
    pub path: String,
    /// The GNU build id; on Windows the PDB's GUID as the executable stores it, and then its age in
    /// four little-endian bytes. It is empty if the linker wrote none.
    pub build_id: Vec<u8>,
}

/// A place in a module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CodeAddress {
    /// The module.
    pub module: ModuleId,
    /// The address that an ELF file states, or the offset from a Windows image's base. For a caller
    /// it lies inside the call instruction.
    pub offset: u64,
}

/// A sample of a thread's stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// The thread.
    pub thread: ThreadId,
    /// When it was taken.
    pub start: Nanos,
    /// The end of the time that it stands for.
    pub end: Nanos,
    /// Whether the thread was asleep.
    pub asleep: bool,
    /// The calls, innermost first.
    pub calls: Vec<CodeAddress>,
}
