//! Support for the benchmarks.
#![forbid(unsafe_code)]

pub mod large_trace;

/// The most memory that this process has had resident, in bytes. Only Linux is asked.
pub fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}
