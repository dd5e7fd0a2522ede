//! What Linux did for one thread between two of its usage samples.
//!
//! Page faults and kernel time come with the context switches, at no further cost. The two files
//! under `/proc` are read only after a stretch long enough to pay for it.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use framewise_trace::format::{Nanos, Switches, ThreadId, ThreadRole};

use super::measure::{Measure, at_most_u32, micros};
use super::roll_call::Membership;
use crate::recorder::Shared;
use crate::recorder::time::clock::Ticks;
use crate::recorder::time::usage::{CpuClock, Totals};

/// Less kernel time or queueing than this, with fewer faults, is not worth an event.
const NOTABLE_TIME: Nanos = 200_000;
const NOTABLE_FAULTS: u64 = 16;
/// A stretch this long has its reads and writes looked up, if it used the kernel or slept.
const LONG_STRETCH: Duration = Duration::from_millis(1);
/// They are looked up this often in any case, so that little of the past is counted into a stretch.
const TRANSFERS_REFRESH: Duration = Duration::from_millis(100);
/// Fewer bytes and calls than these are not worth an event.
const NOTABLE_BYTES: u64 = 64 << 10;
const NOTABLE_CALLS: u64 = 64;

pub(crate) struct KernelGauge {
    last: Cell<Option<Reading>>,
    /// `None` where the kernel keeps no such count, or `/proc` is out of reach.
    schedstat: Option<File>,
    io: Option<File>,
    last_transfers: Cell<Option<(Ticks, Transferred)>>,
    long_stretch: Ticks,
    transfers_refresh: Ticks,
    _in_roll_call: Option<Membership>,
}

/// A thread's running totals.
#[derive(Clone, Copy)]
struct Reading {
    at: Ticks,
    switches: Switches,
    kernel: Nanos,
    queued: Option<Nanos>,
    minor_faults: u64,
    major_faults: u64,
}

#[derive(Clone, Copy)]
struct Transferred {
    read: u64,
    written: u64,
    calls: u64,
    from_disk: u64,
}

impl KernelGauge {
    /// For the calling thread.
    pub(crate) fn new(recorder: &Shared, thread: ThreadId, role: ThreadRole) -> Self {
        let open = |path| recorder.recording.then(|| File::open(path).ok()).flatten();
        Self {
            last: Cell::new(None),
            schedstat: open("/proc/thread-self/schedstat"),
            io: open("/proc/thread-self/io"),
            last_transfers: Cell::new(None),
            long_stretch: recorder.clock.ticks_in(LONG_STRETCH),
            transfers_refresh: recorder.clock.ticks_in(TRANSFERS_REFRESH),
            _in_roll_call: recorder
                .recording
                .then(|| recorder.roll_call.join(thread, role)),
        }
    }

    /// Gives the thread's totals, and tells `record` what is notable since a given time.
    pub(crate) fn sample(
        &self,
        now: Ticks,
        cpu: &CpuClock,
        mut record: impl FnMut(Measure, Ticks),
    ) -> Option<Totals> {
        let reading = self.read(now)?;
        if let Some(last) = self.last.replace(Some(reading)) {
            self.compare(&last, &reading, &mut record);
        } else {
            self.transferred_since(now);
        }
        // Reading the processor time can end the thread's time slice. Asking for it last keeps that
        // switch, like the time that it costs, after this sample.
        let (cpu, switches) = (cpu.read()?, Some(reading.switches));
        Some(Totals { cpu, switches })
    }

    fn read(&self, at: Ticks) -> Option<Reading> {
        let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: the pointer is valid for the write, and the struct holds only integers.
        let (status, usage) = unsafe {
            let status = libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
            (status, usage.assume_init())
        };
        let switches = Switches {
            voluntary: usage.ru_nvcsw as u64,
            involuntary: usage.ru_nivcsw as u64,
        };
        let queued = match self.last.get() {
            // A thread that kept its core has not queued for one.
            Some(last) if last.switches == switches => last.queued,
            _ => numbers(self.schedstat.as_ref()).map(|[_on_core, queued]| queued),
        };
        let kernel = usage.ru_stime;
        (status == 0).then_some(Reading {
            at,
            switches,
            kernel: kernel.tv_sec as Nanos * 1_000_000_000 + kernel.tv_usec as Nanos * 1000,
            queued,
            minor_faults: usage.ru_minflt as u64,
            major_faults: usage.ru_majflt as u64,
        })
    }

    fn compare(&self, last: &Reading, new: &Reading, record: &mut impl FnMut(Measure, Ticks)) {
        let time = new.kernel.saturating_sub(last.kernel);
        let queued = new
            .queued
            .zip(last.queued)
            .map(|(new, last)| new.saturating_sub(last));
        let minor_faults = new.minor_faults.saturating_sub(last.minor_faults);
        let major_faults = new.major_faults.saturating_sub(last.major_faults);
        let slept = new.switches.voluntary > last.switches.voluntary;
        let was_preempted = new.switches.involuntary > last.switches.involuntary;
        let busy = time >= NOTABLE_TIME || minor_faults >= NOTABLE_FAULTS || major_faults > 0;
        // Without a sleep, all time off the core is known to be queueing.
        if busy || slept && (was_preempted || queued >= Some(NOTABLE_TIME)) {
            let measure = Measure::Kernel {
                time: micros(time),
                queued: queued.map(micros),
                minor_faults: at_most_u32(minor_faults),
                major_faults: at_most_u32(major_faults),
                page_bytes: crate::os::page_size() as u32,
            };
            record(measure, last.at);
        }

        let is_long = new.at.saturating_sub(last.at) >= self.long_stretch && (busy || slept);
        let is_stale = |(at, _)| new.at.saturating_sub(at) >= self.transfers_refresh;
        if (is_long || self.last_transfers.get().is_some_and(is_stale))
            && let Some(moved) = self.transferred_since(new.at)
            && is_long
            && (moved.read + moved.written + moved.from_disk >= NOTABLE_BYTES
                || moved.calls >= NOTABLE_CALLS)
        {
            let measure = Measure::Transfers {
                read: moved.read,
                written: moved.written,
                from_disk: moved.from_disk,
                calls: at_most_u32(moved.calls),
            };
            record(measure, last.at);
        }
    }

    /// What the thread has read and written since the last call.
    fn transferred_since(&self, now: Ticks) -> Option<Transferred> {
        let [read, written, reads, writes, from_disk] = numbers(self.io.as_ref())?;
        let new = Transferred {
            read,
            written,
            calls: reads + writes,
            from_disk,
        };
        let (_, last) = self.last_transfers.replace(Some((now, new)))?;
        Some(Transferred {
            read: new.read.saturating_sub(last.read),
            written: new.written.saturating_sub(last.written),
            calls: new.calls.saturating_sub(last.calls),
            from_disk: new.from_disk.saturating_sub(last.from_disk),
        })
    }
}

/// The first numbers in a small file under `/proc`, read afresh and with no allocation.
pub(super) fn numbers<const N: usize>(file: Option<&File>) -> Option<[u64; N]> {
    let mut text = [0; 256];
    let length = file?.read_at(&mut text, 0).ok()?;
    let words = str::from_utf8(&text[..length])
        .ok()?
        .split_ascii_whitespace();
    let mut found = words.filter_map(|word| word.parse().ok());
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = found.next()?;
    }
    Some(numbers)
}
