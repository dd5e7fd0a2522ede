//! Support for the benchmarks.
#![forbid(unsafe_code)]

pub mod large_trace;

/// The most memory that this process has had resident, to print. Only Linux is asked.
pub fn peak_megabytes() -> String {
    let kibibytes = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let line = (status.lines()).find_map(|line| line.strip_prefix("VmHWM:"))?;
        line.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    };
    let megabytes = |kibibytes| format!("{} MB", kibibytes * 1024 / 1_000_000);
    kibibytes().map_or("unknown".into(), megabytes)
}
