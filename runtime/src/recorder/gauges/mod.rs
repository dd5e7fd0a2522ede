//! Measures what tells one mechanism of a hitch from another: the kernel's work for each thread,
//! the process's memory and other threads, contended locks, and a loop's slow elements.

#[cfg(target_os = "linux")]
mod kernel;
mod measure;
mod mutex;
#[cfg(target_os = "linux")]
mod roll_call;
pub(crate) mod stragglers;
#[cfg(not(target_os = "linux"))]
mod unmeasured;

pub(crate) use measure::Measure;
pub(crate) use mutex::LockGauge;
pub use mutex::{Mutex, MutexGuard};
#[cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
pub(crate) use roll_call::clock_of;
#[cfg(not(target_os = "linux"))]
pub(crate) use unmeasured::{KernelGauge, RollCall};
#[cfg(target_os = "linux")]
pub(crate) use {kernel::KernelGauge, roll_call::RollCall};
