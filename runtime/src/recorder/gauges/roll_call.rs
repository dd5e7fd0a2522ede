//! The process's resident memory, and the processor time of the threads that are not the
//! scheduler's, taken as frames begin and end.
//!
//! Each thread has a clock that any other may read. What the process's clock has gained beyond
//! their sum was used by threads that are not yet known, so only then are the threads listed again.

use std::fs::File;
use std::io::{Read, Write};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use framewise_trace::format::{Nanos, ThreadId, ThreadRole};
use rustix::fs::RawDir;

use super::kernel::numbers;
use super::measure::{Measure, OsName, micros};
use crate::lock::Mutex;
use crate::recorder::time::clock::Ticks;
use crate::recorder::time::usage::read_clock;
use crate::recorder::{Shared, ThreadLog};

/// The time between two counts, for each thread. A clock takes about a microsecond to read, so
/// counting costs the frame thread about a thousandth of its time.
const PAUSE_PER_THREAD: Duration = Duration::from_millis(1);
const LEAST_PAUSE: Duration = Duration::from_millis(8);
/// A thread that used less than this since the last count gets no event.
const NOTABLE: Nanos = 100_000;
/// How much processor time may go unexplained before the threads are listed.
const UNEXPLAINED: Nanos = 1_000_000;
/// More threads than this are taken together with those that have ended.
const MOST_THREADS: usize = 1024;

pub(crate) struct RollCall(Arc<Mutex<Roll>>);

/// Tells the roll call that the calling thread records, until this is dropped.
pub(super) struct Membership {
    roll: Arc<Mutex<Roll>>,
    id: libc::pid_t,
}

struct Roll {
    /// Its capacity is never exceeded, so that a count does not allocate.
    threads: Vec<OsThread>,
    statm: Option<File>,
    /// The time of the last count, and the process's clock then.
    last: Option<(Ticks, Nanos)>,
    next: Ticks,
    unexplained: Nanos,
}

struct OsThread {
    id: libc::pid_t,
    /// Read when it is first needed, by when a new thread has named itself.
    name: Option<OsName>,
    records_as: Option<(ThreadId, ThreadRole)>,
    cpu: Nanos,
    /// The part of `cpu` since the last count.
    used: Nanos,
}

impl Default for RollCall {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Roll {
            threads: Vec::with_capacity(MOST_THREADS),
            statm: File::open("/proc/self/statm").ok(),
            last: None,
            next: 0,
            unexplained: 0,
        })))
    }
}

impl RollCall {
    pub(super) fn join(&self, thread: ThreadId, role: ThreadRole) -> Membership {
        let id = rustix::thread::gettid().as_raw_pid();
        if let Some(known) = self.0.lock().find_or_add(id) {
            known.records_as = Some((thread, role));
        }
        let roll = self.0.clone();
        Membership { roll, id }
    }

    /// Counts, unless that was done a moment ago. It never waits for another thread.
    pub(crate) fn take(&self, recorder: &Shared, log: &ThreadLog, after_long_frame: bool) {
        let Some(mut roll) = self.0.try_lock() else {
            return;
        };
        if recorder.recording && (after_long_frame || log.latest() >= roll.next) {
            roll.count(recorder, log);
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        // The lane may pass to another thread, while this one runs its other destructors.
        if let Some(known) = self.roll.lock().find_or_add(self.id) {
            known
                .records_as
                .take_if(|(_, role)| *role == ThreadRole::Outside);
        }
    }
}

impl Roll {
    fn find_or_add(&mut self, id: libc::pid_t) -> Option<&mut OsThread> {
        let known = self.threads.iter().position(|thread| thread.id == id);
        if known.is_none() && self.threads.len() == MOST_THREADS {
            return None;
        }
        Some(match known {
            Some(known) => &mut self.threads[known],
            None => self.threads.push_mut(OsThread {
                id,
                name: None,
                records_as: None,
                cpu: 0,
                used: 0,
            }),
        })
    }

    fn count(&mut self, recorder: &Shared, log: &ThreadLog) {
        let (clock, now) = (&recorder.clock, log.latest());
        let pause = LEAST_PAUSE.max(PAUSE_PER_THREAD * self.threads.len() as u32);
        self.next = now.saturating_add(clock.ticks_in(pause));

        // Reading a running thread's clock brings the process's up to date, so that comes second.
        let mut explained = self.read_clocks(0);
        let Some(process) = read_clock(libc::CLOCK_PROCESS_CPUTIME_ID) else {
            return;
        };
        // Whatever the threads ran while this one was counting is in only the second figure.
        let counting = clock.now().saturating_sub(now);
        let margin = counting.saturating_mul(self.threads.len() as u64);
        let last = self.last.replace((now, process));
        let gained = process.saturating_sub(last.map_or(0, |(_, process)| process));
        self.unexplained += gained.saturating_sub(explained);
        if last.is_none() || self.unexplained >= UNEXPLAINED {
            let known = self.threads.len();
            self.list_threads();
            explained += self.read_clocks(known);
            self.unexplained = 0;
        }

        if let Some([_mapped, pages]) = numbers(self.statm.as_ref()) {
            let resident = pages * crate::os::page_size() as u64;
            log.measure(Measure::Memory { resident }, now, now);
        }
        let Some((since, _)) = last else { return };
        let record = |name, thread, cpu| {
            let cpu = micros(cpu);
            log.measure(Measure::OtherThread { name, thread, cpu }, since, now);
        };
        for other in self
            .threads
            .iter_mut()
            .filter(|thread| thread.used >= NOTABLE)
        {
            let (thread, role) = other.records_as.unzip();
            if role.is_none_or(|role| role == ThreadRole::Outside) && thread != Some(log.thread()) {
                let name = *other.name.get_or_insert_with(|| name_of(other.id));
                record(name, thread, other.used.min(now.saturating_sub(since)));
            }
        }
        let ended = gained.saturating_sub(explained).saturating_sub(margin);
        if ended >= UNEXPLAINED {
            record(OsName::default(), None, ended);
        }
    }

    /// Reads the clocks of the threads from `first` on, and forgets those that have ended. Returns
    /// what they have used.
    fn read_clocks(&mut self, first: usize) -> Nanos {
        let mut total = 0;
        let has_ended = |thread: &mut OsThread| {
            let Some(cpu) = read_clock(clock_of(thread.id)) else {
                return true;
            };
            (thread.used, thread.cpu) = (cpu.saturating_sub(thread.cpu), cpu);
            total += thread.used;
            false
        };
        self.threads.extract_if(first.., has_ended).for_each(drop);
        total
    }

    fn list_threads(&mut self) {
        let Ok(folder) = File::open("/proc/self/task") else {
            return;
        };
        let mut buffer = [MaybeUninit::uninit(); 2048];
        let mut entries = RawDir::new(&folder, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            if let Ok(Ok(id)) = entry.file_name().to_str().map(str::parse) {
                self.find_or_add(id);
            }
        }
    }
}

/// The clock of a thread's time on a core. This is the kernel's encoding, which
/// `pthread_getcpuclockid` applies to threads that it has a handle for.
pub(crate) fn clock_of(thread: libc::pid_t) -> libc::clockid_t {
    const OF_ONE_THREAD: libc::clockid_t = 4;
    const SCHEDULER_TIME: libc::clockid_t = 2;
    !thread << 3 | OF_ONE_THREAD | SCHEDULER_TIME
}

fn name_of(thread: libc::pid_t) -> OsName {
    let read = || {
        let (mut path, mut line) = (arrayvec::ArrayVec::<u8, 48>::new(), [0; 16]);
        write!(path, "/proc/self/task/{thread}/comm").ok()?;
        let length = File::open(str::from_utf8(&path).ok()?)
            .ok()?
            .read(&mut line)
            .ok()?;
        let mut name = OsName::default();
        // Less the line's end.
        let length = length.checked_sub(1).filter(|&length| length > 0)?;
        name[..length].copy_from_slice(&line[..length]);
        Some(name)
    };
    read().unwrap_or(*b"(no name)\0\0\0\0\0\0")
}
