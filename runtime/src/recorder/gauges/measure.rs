//! A gauge's reading as it lies in a ring, small enough for one record.

use framewise_trace::format::{
    Event, KernelWork, LockWait, Memory, Nanos, OtherThread, SiteId, SlowElements, ThreadId,
    Transfers,
};
use serde::{Deserialize, Serialize};

/// Linux keeps 15 bytes of a thread's name. The rest are zero.
pub(super) type OsName = [u8; 15];

/// Durations are in microseconds, and stop at `u32::MAX`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Measure {
    Kernel {
        time: u32,
        queued: Option<u32>,
        minor_faults: u32,
        major_faults: u32,
        page_bytes: u32,
    },
    Transfers {
        #[serde(with = "postcard::fixint::le")]
        read: u64,
        #[serde(with = "postcard::fixint::le")]
        written: u64,
        #[serde(with = "postcard::fixint::le")]
        from_disk: u64,
        calls: u32,
    },
    Memory {
        resident: u64,
    },
    OtherThread {
        name: OsName,
        thread: Option<ThreadId>,
        cpu: u32,
    },
    LockWait {
        earlier: u32,
        site: SiteId,
        holder: Option<ThreadId>,
        holder_site: Option<SiteId>,
    },
    SlowElements {
        first: u64,
        count: u64,
    },
}

pub(super) fn at_most_u32(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}

pub(super) fn micros(time: Nanos) -> u32 {
    at_most_u32(time / 1000)
}

impl Measure {
    pub(crate) fn to_event(self, thread: ThreadId, start: Nanos, end: Nanos) -> Event {
        let nanos = |micros: u32| Nanos::from(micros) * 1000;
        match self {
            Self::Kernel {
                time,
                queued,
                minor_faults,
                major_faults,
                page_bytes,
            } => {
                let (time, queued) = (nanos(time), queued.map(nanos));
                Event::KernelWork(KernelWork {
                    thread,
                    start,
                    end,
                    time,
                    queued,
                    minor_faults,
                    major_faults,
                    page_bytes,
                })
            }
            Self::Transfers {
                read,
                written,
                from_disk,
                calls,
            } => Event::Transfers(Transfers {
                thread,
                start,
                end,
                read,
                written,
                from_disk,
                calls,
            }),
            Self::Memory { resident } => Event::Memory(Memory {
                time: end,
                resident,
            }),
            Self::OtherThread { name, thread, cpu } => {
                let name = String::from_utf8_lossy(&name)
                    .trim_end_matches('\0')
                    .to_owned();
                Event::OtherThread(OtherThread {
                    name,
                    thread,
                    start,
                    end,
                    cpu: nanos(cpu),
                })
            }
            Self::LockWait {
                earlier,
                site,
                holder,
                holder_site,
            } => Event::LockWait(LockWait {
                thread,
                start,
                end,
                earlier: nanos(earlier),
                site,
                holder,
                holder_site,
            }),
            Self::SlowElements { first, count } => Event::SlowElements(SlowElements {
                thread,
                start,
                end,
                first,
                count,
            }),
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::recorder::storage::record::{Note, Record};

    #[test]
    fn the_largest_of_each_kind_fits_a_record() {
        let (n, wide) = (u32::MAX, u64::MAX);
        let (thread, site) = (Some(ThreadId(n)), SiteId(n));
        for measure in [
            Measure::Kernel {
                time: n,
                queued: Some(n),
                minor_faults: n,
                major_faults: n,
                page_bytes: n,
            },
            Measure::Transfers {
                read: wide,
                written: wide,
                from_disk: wide,
                calls: n,
            },
            Measure::Memory { resident: wide },
            Measure::OtherThread {
                name: [0xff; _],
                thread,
                cpu: n,
            },
            Measure::LockWait {
                earlier: n,
                site,
                holder: thread,
                holder_site: Some(site),
            },
            Measure::SlowElements {
                first: wide,
                count: wide,
            },
        ] {
            let Some(Note::Measure(read)) = Record::note(Note::Measure(measure), None, 0).to_note()
            else {
                panic!("it came back as another kind of note");
            };
            let event = |measure: Measure| measure.to_event(ThreadId(1), 2, 3);
            assert_eq!(event(read), event(measure));
        }
    }
}
