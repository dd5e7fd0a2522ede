//! Time that the kernel spent for a thread: on files, on fresh memory, or on other calls.

use super::super::words::Time;
use super::study::Study;
use super::{CauseKind, Evidence, Mechanism, accounts_for};
use crate::analysis::report::{counted, quantity};
use crate::format::{Nanos, Unit};

// Kernel time is counted in ticks, so a short hitch may show too little of it. These least costs,
// on a fast machine, are a second opinion.
const FAULT_COST: Nanos = 700;
const CALL_COST: Nanos = 200;
const BYTES_PER_NANOSECOND: u64 = 10;

/// Fewer than these explain no hitch, whatever else the kernel did meanwhile.
const FEWEST_FAULTS: u64 = 256;
const FEWEST_CALLS: u64 = 256;
const FEWEST_BYTES: u64 = 256 << 10;
/// So much more resident memory shows that a few faults were for huge pages.
const HUGE_GROWTH: u64 = 16 << 20;
/// Less kernel time than this may be a single tick that fell badly.
const LEAST_KERNEL_TIME: Nanos = 5_000_000;

fn bytes(count: u64) -> String {
    quantity(count as f64, Unit::Bytes)
}

fn in_kernel(study: &Study<'_>) -> Nanos {
    study
        .now
        .kernel
        .min(study.now.time.saturating_sub(study.now.asleep))
}

pub(super) fn transfers(study: &Study<'_>) -> Option<Mechanism> {
    let (now, extra) = (&study.now, &study.extra);
    let moved = extra.read.saturating_add(extra.written);
    // Reading into a new buffer takes a fault for each page, but far more have another cause.
    let is_much = moved >= FEWEST_BYTES.max(extra.fault_bytes / 2)
        || extra.calls >= FEWEST_CALLS.max(extra.minor_faults);
    let used_disk = extra.from_disk > 0 && extra.read > 0;
    let waited = if used_disk || extra.written >= FEWEST_BYTES {
        extra.asleep
    } else {
        0
    };
    let least =
        (moved / BYTES_PER_NANOSECOND).saturating_add(extra.calls.saturating_mul(CALL_COST));
    if !(is_much || used_disk)
        || !accounts_for(
            extra.kernel.max(least).saturating_add(waited),
            study.growth(),
        )
    {
        return None;
    }
    let is_reading = now.read >= now.written;
    let (verb, amount) = if is_reading {
        ("read", now.read)
    } else {
        ("wrote", now.written)
    };
    let mut sentence = format!(
        "{} It {verb} {} in {}, and spent about {} in the kernel",
        study.took(),
        bytes(amount),
        counted(now.calls as usize, "system call"),
        Time(in_kernel(study)),
    );
    sentence += &match (accounts_for(waited, study.growth()), used_disk) {
        (true, true) => format!(" and {} waiting for the disk.", Time(now.asleep)),
        (true, false) => format!(
            " and {} asleep, likely until that was written.",
            Time(now.asleep)
        ),
        (false, false) if is_reading => ". None of it came from the disk.".into(),
        (false, _) => ".".into(),
    };
    let mut remedy = String::from(
        "Do that I/O in a Background job, inside `blocking`, and poll for the result.",
    );
    if now.calls >= FEWEST_CALLS && amount / now.calls < 512 {
        remedy.insert_str(
            0,
            "Those calls are tiny, so put a `BufReader` or `BufWriter` in between. Or better: ",
        );
    }
    let evidence = Evidence {
        bytes_read: Some(now.read),
        bytes_written: Some(now.written),
        bytes_from_disk: Some(now.from_disk),
        system_calls: Some(now.calls),
        kernel_ns: Some(in_kernel(study)),
        asleep_ns: Some(now.asleep),
        ..Evidence::default()
    };
    Some(Mechanism::new(
        CauseKind::FileIo,
        sentence,
        &remedy,
        evidence,
    ))
}

/// By how much the process's memory grew during the frame.
fn resident_growth(study: &Study<'_>) -> u64 {
    let samples = &study.trace.measures.memory;
    let by = |time| samples[..samples.partition_point(|sample| sample.time <= time)].last();
    let ends = by(study.time.start).zip(by(study.time.end));
    ends.map_or(0, |(before, after)| {
        after.resident.saturating_sub(before.resident)
    })
}

pub(super) fn page_faults(study: &Study<'_>) -> Option<Mechanism> {
    let (now, extra, grown) = (&study.now, &study.extra, resident_growth(study));
    let from_disk = extra.major_faults > 0 && accounts_for(extra.asleep, study.growth());
    let are_many =
        extra.minor_faults >= FEWEST_FAULTS || extra.minor_faults > 0 && grown >= HUGE_GROWTH;
    let cost = extra
        .kernel
        .max(extra.minor_faults.saturating_mul(FAULT_COST));
    if !(from_disk || are_many && accounts_for(cost, study.growth())) {
        return None;
    }
    let faults = now.minor_faults.saturating_add(now.major_faults);
    let mut sentence = format!(
        "{} It took {}, for at least {} of memory",
        study.took(),
        counted(faults as usize, "page fault"),
        bytes(now.fault_bytes)
    );
    sentence += &match from_disk {
        true => format!(
            ". {} of them had to wait for the disk, for {}.",
            now.major_faults,
            Time(now.asleep)
        ),
        false => format!(
            " that it touched for the first time, and spent about {} in the kernel.",
            Time(in_kernel(study))
        ),
    };
    if grown >= now.fault_bytes / 2 {
        sentence += &format!(" The process grew by {}.", bytes(grown));
    }
    let remedy = match from_disk {
        true => {
            "Those pages are of a mapped file, or were swapped out. Touch them from a Background job before the frame needs them."
        }
        false => {
            "Keep the buffer and reuse it, or allocate it at its full size and write to it while loading. Reserving alone touches no page."
        }
    };
    let evidence = Evidence {
        page_faults: Some(faults),
        page_fault_bytes: Some(now.fault_bytes),
        kernel_ns: Some(in_kernel(study)),
        asleep_ns: Some(now.asleep),
        ..Evidence::default()
    };
    Some(Mechanism::new(
        CauseKind::PageFaults,
        sentence,
        remedy,
        evidence,
    ))
}

pub(super) fn system_calls(study: &Study<'_>) -> Option<Mechanism> {
    (study.extra.kernel >= LEAST_KERNEL_TIME.max(study.growth() / 2)).then(|| {
        let sentence = format!(
            "{} About {} of that was in the kernel, and not for reads, writes or page faults. The trace does not say in which calls.",
            study.took(), Time(in_kernel(study)),
        );
        let remedy = "Look for system calls in a loop, such as checking files, starting threads or unmapping memory. Make fewer, or make them in a Background job.";
        let evidence = Evidence { kernel_ns: Some(in_kernel(study)), ..Evidence::default() };
        Mechanism::new(CauseKind::Kernel, sentence, remedy, evidence)
    })
}
