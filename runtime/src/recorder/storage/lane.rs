//! What one thread records, as its readers see it.

use std::sync::Arc;

use crate::lock::Mutex;
use framewise_trace::format::{self, ThreadId, ThreadRole};

use super::record::Record;
use super::ring::Ring;
use super::rows::{Rows, Words};
use crate::recorder::names::name::{Name, cut};
use crate::recorder::time::clock::Ticks;
use crate::recorder::time::usage::Totals;
use crate::sync::atomic::Ordering;

/// The length at which a log line is cut.
pub(crate) const MAX_LINE_BYTES: usize = 2048;
/// How deep a stack of running items and spans a reader can see.
pub(crate) const VISIBLE_DEPTH: usize = 64;
/// How many of a thread's running timers a reader can see.
pub(crate) const VISIBLE_TIMERS: usize = 32;
/// With this many lanes unused, a new thread takes one even if it had another name.
const MAX_UNUSED_LANES: usize = 16;
const SHARED_LANE_NAME: &str = "(short-lived threads)";

/// The rings of one thread. Items have their own, so that nothing crowds them out (R3).
// Aligned so that no two threads write to one pair of cache lines.
#[repr(align(128))]
pub(crate) struct Lane {
    pub(crate) id: ThreadId,
    pub(crate) items: Ring,
    pub(crate) notes: Ring,
    /// The text of the log lines in `notes`.
    pub(crate) text: Ring,
    /// What has begun and not ended: the stack, then the timers. An item with nothing inside it is
    /// not here, but is the draft in `items`.
    pub(crate) open: OpenRecords,
    /// Nothing was written before this.
    pub(crate) created: Ticks,
    owner: Mutex<Owner>,
}

struct Owner {
    name: String,
    role: ThreadRole,
    /// Present while no thread owns the lane.
    handover: Option<Handover>,
}

/// What a thread that exits leaves to the next owner of its lane, so that nothing runs backwards.
#[derive(Clone, Copy, Default)]
pub(crate) struct Handover {
    pub(crate) usage: Totals,
    pub(crate) latest: Ticks,
    pub(crate) stamps: u64,
}

impl Lane {
    pub(crate) fn definition(&self) -> format::Thread {
        let owner = self.owner.lock();
        let name = match owner.name.as_str() {
            "" => format!("thread {}", self.id.0),
            name => name.to_owned(),
        };
        let (id, role) = (self.id, owner.role);
        format::Thread { id, name, role }
    }

    /// What is running. A record moves from the draft to `open` to a ring, so reading them in that
    /// order may find it twice, but cannot miss it.
    pub(crate) fn running(&self) -> Vec<Record> {
        let draft = self.items.copy_draft().map(Record);
        let mut open = self.open.copy();
        let draft = draft.filter(|draft| !open.iter().any(|other| draft.is_same(&other.0)));
        open.extend(draft);
        open
    }

    pub(crate) fn release(&self, handover: Handover) {
        self.owner.lock().handover = Some(handover);
    }
}

/// Every lane of a recorder. Lanes are reused, so memory follows the most threads alive at once.
pub(crate) struct Lanes {
    all: Mutex<Vec<Arc<Lane>>>,
    ring_events: usize,
}

impl Lanes {
    pub(crate) fn new(ring_events: usize) -> Self {
        let all = Mutex::default();
        Self { all, ring_events }
    }

    pub(crate) fn all(&self) -> Vec<Arc<Lane>> {
        self.all.lock().clone()
    }

    /// Calls `f` while holding every lock here.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn while_locked<R>(&self, f: impl FnOnce() -> R) -> R {
        let all = self.all.lock();
        let _owners: Vec<_> = all.iter().map(|lane| lane.owner.lock()).collect();
        f()
    }

    /// Gives the calling thread a lane until it calls `release`.
    pub(crate) fn acquire(&self, role: ThreadRole, now: Ticks) -> (Arc<Lane>, Handover) {
        let thread = std::thread::current();
        let name = cut(thread.name().unwrap_or(""), Name::MAX_BYTES);
        let mut all = self.all.lock();
        if let Some(reused) = reuse(&all, name, role) {
            return reused;
        }
        let whole_line = MAX_LINE_BYTES / size_of::<Words>();
        let lane = Arc::new(Lane {
            id: ThreadId(all.len() as u32),
            items: Ring::new(self.ring_events),
            notes: Ring::new(self.ring_events),
            text: Ring::new(self.ring_events.max(whole_line)),
            open: OpenRecords(Rows::new(VISIBLE_DEPTH + VISIBLE_TIMERS)),
            created: now,
            owner: Mutex::new(Owner {
                name: name.to_owned(),
                role,
                handover: None,
            }),
        });
        all.push(lane.clone());
        let handover = Handover {
            latest: now,
            ..Handover::default()
        };
        (lane, handover)
    }
}

/// The scheduler's threads of one role are all alike. An engine's thread keeps a lane under its own
/// name for as long as memory allows.
fn reuse(all: &[Arc<Lane>], name: &str, role: ThreadRole) -> Option<(Arc<Lane>, Handover)> {
    let mut unused: Vec<_> = all
        .iter()
        .map(|lane| (lane, lane.owner.lock()))
        .filter(|(_, owner)| owner.handover.is_some() && owner.role == role)
        .collect();
    let named = |name| unused.iter().position(|(_, owner)| owner.name == name);
    let index = match named(name) {
        Some(index) => index,
        None if role != ThreadRole::Outside => 0,
        None if unused.len() < MAX_UNUSED_LANES => return None,
        None => {
            let index = named(SHARED_LANE_NAME).unwrap_or(unused.len() - 1);
            SHARED_LANE_NAME.clone_into(&mut unused[index].1.name);
            index
        }
    };
    let (lane, owner) = unused.get_mut(index)?;
    Some((Arc::clone(lane), owner.handover.take()?))
}

/// Records that have begun and not ended, kept where a save can see them (R4).
///
/// A row's first word is 0 while it is empty, and otherwise a stamp that is never used again.
pub(crate) struct OpenRecords(Rows);

impl OpenRecords {
    pub(crate) fn show(&self, index: usize, record: &Record, stamp: u64) {
        let row = self.0.get(index);
        row.store_rest(&record.0);
        // Release publishes the record.
        row.first().store(stamp, Ordering::Release);
    }

    /// For the lane's owner only.
    pub(crate) fn get(&self, index: usize) -> Record {
        Record(self.0.get(index).load())
    }

    /// Call it once the record is in its ring.
    pub(crate) fn hide(&self, index: usize) {
        // Release: a reader that misses the record here, and then reads the ring, finds it there.
        self.0.get(index).first().store(0, Ordering::Release);
    }

    fn copy(&self) -> Vec<Record> {
        (0..VISIBLE_DEPTH + VISIBLE_TIMERS)
            .filter_map(|index| self.0.get(index).load_stamped())
            .filter(|words| words[0] != 0)
            .map(Record)
            .collect()
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use super::*;

    #[test]
    fn a_record_that_ends_during_a_save_is_found_open_or_in_the_ring() {
        loom::model(|| {
            let lane = loom::sync::Arc::new((OpenRecords(Rows::new(1)), Ring::new(2)));
            lane.0.show(0, &Record([1; 8]), 1);
            let writer = loom::thread::spawn({
                let lane = lane.clone();
                move || {
                    lane.1.push(&[1; 8]);
                    lane.0.hide(0);
                    lane.0.show(0, &Record([2; 8]), 2);
                }
            });
            let open = lane.0.0.get(0).load_stamped().filter(|words| words[0] != 0);
            let ended = lane.1.copy(0..u64::MAX).records;
            assert!(open.is_none_or(|words| words[0] == words[1]), "torn");
            assert!(open.iter().chain(&ended).any(|words| words[1] == 1), "lost");
            writer.join().unwrap();
        });
    }
}
