//! What one thread records, as its readers see it. Reading takes no lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use arrayvec::ArrayVec;
use framewise_trace::format::{self, ThreadId, ThreadRole};

use super::open::{FIRST_SUM, OPEN_ROWS, OpenRecords};
use super::record::Record;
use super::ring::Ring;
use super::rows::Words;
use super::track::Track;
use crate::lock::Mutex;
use crate::recorder::time::clock::Ticks;
use crate::recorder::time::usage::Totals;

/// The length at which a log line is cut.
pub(crate) const MAX_LINE_BYTES: usize = 2048;
const SHARED_LANE_NAME: &str = "(short-lived threads)";

/// Room for all that a lane has open, and for its draft.
pub(crate) type Running = ArrayVec<Record, { OPEN_ROWS + 1 }>;

/// The rings of one thread.
// Aligned so that no two threads write to one pair of cache lines.
#[repr(align(128))]
pub(crate) struct Lane {
    pub(crate) id: ThreadId,
    pub(crate) role: ThreadRole,
    rings: [Ring; Track::ALL.len()],
    /// The text of the log lines.
    pub(crate) text: Ring,
    /// What has begun and not ended. An item with nothing inside it is not here, but is the draft
    /// in its ring.
    pub(crate) open: OpenRecords,
    /// Nothing was written before this.
    pub(crate) created: Ticks,
    /// The OS's number for its last owner. Relaxed: it stands alone.
    pub(crate) os_thread: AtomicU64,
    /// What its first owner is shown as, and whether that was the thread's own name.
    name: (Box<str>, bool),
    /// Whether threads of different names have owned it. Relaxed: it stands alone.
    is_shared: AtomicBool,
    /// Present while no thread owns the lane.
    pub(super) handover: Mutex<Option<Handover>>,
    unused: Arc<UnusedLanes>,
}

/// How many of a recorder's lanes have no owner, which spares a new thread the search for one.
/// Relaxed: `handover` orders the lane itself, and a stale count only adds a lane.
pub(super) type UnusedLanes = AtomicUsize;

/// What a thread that exits leaves to the next owner of its lane, so that nothing runs backwards.
#[derive(Clone, Copy, Default)]
pub(crate) struct Handover {
    pub(crate) usage: Totals,
    pub(crate) latest: Ticks,
}

impl Lane {
    /// `None` if there is no memory for its rings.
    pub(super) fn new(
        id: ThreadId,
        name: Option<&str>,
        role: ThreadRole,
        ring_events: usize,
        created: Ticks,
        unused: &Arc<UnusedLanes>,
    ) -> Option<Self> {
        let ring = |track: Track| Ring::new(track.capacity(ring_events));
        let rings: Option<ArrayVec<_, _>> = Track::ALL.into_iter().map(ring).collect();
        let whole_line = MAX_LINE_BYTES / size_of::<Words>();
        Some(Self {
            id,
            role,
            rings: rings?.into_inner().ok()?,
            text: Ring::new(ring_events.max(whole_line))?,
            open: OpenRecords::with_rows(OPEN_ROWS)?,
            created,
            os_thread: AtomicU64::new(0),
            name: match name {
                Some(name) => (name.into(), true),
                None => (format!("thread {}", id.0).into(), false),
            },
            is_shared: AtomicBool::new(false),
            handover: Mutex::default(),
            unused: unused.clone(),
        })
    }

    #[inline(always)]
    pub(crate) fn ring(&self, track: Track) -> &Ring {
        &self.rings[track as usize]
    }

    pub(super) fn all_rings(&self) -> impl Iterator<Item = &Ring> {
        self.rings.iter().chain([&self.text])
    }

    pub(crate) fn name(&self) -> &str {
        match self.is_shared() {
            true => SHARED_LANE_NAME,
            false => &self.name.0,
        }
    }

    pub(super) fn is_named(&self, name: Option<&str>) -> bool {
        let (shown, is_own) = &self.name;
        !self.is_shared() && is_own.then_some(&**shown) == name
    }

    pub(super) fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    pub(super) fn share(&self) {
        self.is_shared.store(true, Relaxed);
    }

    pub(crate) fn definition(&self) -> format::Thread {
        let (id, name, role) = (self.id, self.name().to_owned(), self.role);
        format::Thread { id, name, role }
    }

    /// Copies what is running. A record moves from the draft to `open` to a ring, so reading them
    /// in that order may find it twice, but cannot miss it.
    pub(crate) fn copy_running(&self, with_sums: bool, running: &mut Running) {
        let draft = self.ring(Track::Items).copy_draft().map(Record);
        running.clear();
        running.extend(
            self.open
                .copy(if with_sums { OPEN_ROWS } else { FIRST_SUM }),
        );
        let draft = draft.filter(|draft| !running.iter().any(|other| draft.is_same(&other.0)));
        running.extend(draft);
    }

    pub(crate) fn release(&self, handover: Handover) {
        self.unused.fetch_add(1, Relaxed);
        *self.handover.lock() = Some(handover);
    }
}
