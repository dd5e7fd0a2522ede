//! Every lane of a recorder. Lanes are reused, so memory follows the most threads alive at once.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use framewise_trace::format::{ThreadId, ThreadRole};

use super::lane::{Handover, Lane, UnusedLanes};
use super::zeroed::leaving_room;
use crate::lock::Mutex;
use crate::recorder::names::name::{Name, cut};
use crate::recorder::time::clock::Ticks;

/// With this many lanes unused, a new thread takes one even if it had another name.
const MAX_UNUSED_LANES: usize = 16;
/// What a thread's rings hold when there is no memory for more.
const SMALL_RING_EVENTS: usize = 128;

pub(crate) struct Lanes {
    first: Link,
    /// The last node. Held while a lane is chosen or added, and never by readers.
    choosing: Mutex<Option<Arc<Node>>>,
    unused: Arc<UnusedLanes>,
    ring_events: usize,
    /// How many frames had begun when the rings were last given memory. Relaxed: it is a hint.
    backed_in: AtomicU64,
}

type Link = OnceLock<Arc<Node>>;

struct Node {
    lane: Arc<Lane>,
    next: Link,
}

pub(crate) struct Acquired {
    /// `None` if there was no memory even for small rings.
    pub(crate) lane: Option<(Arc<Lane>, Handover)>,
    /// What its rings hold, if that is less than was asked for.
    pub(crate) shrunk_to: Option<usize>,
}

impl Lanes {
    pub(crate) fn new(ring_events: usize) -> Self {
        Self {
            first: Link::new(),
            choosing: Mutex::default(),
            unused: Arc::default(),
            ring_events,
            backed_in: AtomicU64::new(0),
        }
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.first.get(), |node| node.next.get()).map(Arc::as_ref)
    }

    /// In the order of their ids. It takes no lock and allocates nothing.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.nodes().map(|node| &node.lane)
    }

    /// The OS reuses its numbers, so of several lanes with this one, an owned one wins. This never
    /// waits for a lock.
    pub(crate) fn of_os_thread(&self, number: u64) -> Option<&Arc<Lane>> {
        let is_owned = |lane: &&Arc<Lane>| lane.handover.try_lock().is_some_and(|h| h.is_none());
        let has_number = |lane: &&Arc<Lane>| lane.os_thread.load(Relaxed) == number;
        self.iter().filter(has_number).max_by_key(is_owned)
    }

    /// Gives the rings memory ahead of their writers, a page at a time while `is_idle`. One caller
    /// a frame does so, since looking takes cache lines from every writer.
    pub(crate) fn back_pages(&self, frames_begun: u64, is_idle: impl Fn() -> bool) {
        if self.backed_in.load(Relaxed) == frames_begun
            || self.backed_in.swap(frames_begun, Relaxed) == frames_begun
        {
            return;
        }
        for ring in self.iter().flat_map(|lane| lane.all_rings()) {
            while ring.back_a_page() {
                if !is_idle() {
                    return self.backed_in.store(0, Relaxed);
                }
            }
        }
    }

    /// Calls `f` while holding every lock here.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn while_locked<R>(&self, f: impl FnOnce() -> R) -> R {
        let _choosing = self.choosing.lock();
        let _handovers: Vec<_> = self.iter().map(|lane| lane.handover.lock()).collect();
        f()
    }

    /// Gives the calling thread a lane until it calls `release`.
    pub(crate) fn acquire(&self, role: ThreadRole, now: Ticks) -> Acquired {
        let thread = std::thread::current();
        let name = thread.name().filter(|name| !name.is_empty());
        let name = name.map(|name| cut(name, Name::MAX_BYTES));
        let mut last = self.choosing.lock();
        let mut shrunk_to = None;
        let lane = self.reuse(name, role).or_else(|| {
            let id = ThreadId(last.as_ref().map_or(0, |last| last.lane.id.0 + 1));
            let with_rings_of =
                |events| leaving_room(|| Lane::new(id, name, role, events, now, &self.unused));
            let lane = Arc::new(with_rings_of(self.ring_events).or_else(|| {
                let small = SMALL_RING_EVENTS.min(self.ring_events);
                let lane = with_rings_of(small);
                shrunk_to = Some(if lane.is_some() { small } else { 0 });
                lane
            })?);
            let node = Arc::new(Node {
                lane: lane.clone(),
                next: Link::new(),
            });
            let before = last.replace(node.clone());
            (before.as_ref().map_or(&self.first, |before| &before.next)).get_or_init(|| node);
            let (usage, latest) = (Default::default(), now);
            Some((lane, Handover { usage, latest }))
        });
        if let Some((lane, _)) = &lane {
            lane.os_thread.store(os_thread(), Relaxed);
        }
        Acquired { lane, shrunk_to }
    }

    /// The scheduler's threads of one role are all alike. An engine's thread keeps a lane under its
    /// own name for as long as memory allows.
    fn reuse(&self, name: Option<&str>, role: ThreadRole) -> Option<(Arc<Lane>, Handover)> {
        if self.unused.load(Relaxed) == 0 {
            return None;
        }
        let is_unused = |lane: &&Arc<Lane>| lane.role == role && lane.handover.lock().is_some();
        let unused = || self.iter().filter(is_unused);
        let lane = match unused().find(|lane| lane.is_named(name)) {
            Some(lane) => lane,
            None if role != ThreadRole::Outside => unused().next()?,
            None if unused().count() < MAX_UNUSED_LANES => return None,
            None => {
                let lane = unused().find(|lane| lane.is_shared()).or(unused().last())?;
                lane.share();
                lane
            }
        };
        let handover = lane.handover.lock().take()?;
        self.unused.fetch_sub(1, Relaxed);
        Some((lane.clone(), handover))
    }
}

impl Drop for Lanes {
    /// One node at a time, since a long list would otherwise overflow the stack.
    fn drop(&mut self) {
        let mut next = self.first.take();
        while let Some(node) = next {
            next = node.next.get().cloned();
        }
    }
}

/// The number by which the OS names the calling thread when it crashes.
pub(crate) fn os_thread() -> u64 {
    cfg_select! {
        any(target_os = "linux", target_os = "android") => {
            // SAFETY: the call takes no argument and cannot fail.
            unsafe { libc::syscall(libc::SYS_gettid) as u64 }
        }
        target_vendor = "apple" => {
            // SAFETY: the calling thread's own handle is valid.
            unsafe { libc::pthread_mach_thread_np(libc::pthread_self()).into() }
        }
        windows => {
            #[link(name = "kernel32")]
            unsafe extern "system" {
                safe fn GetCurrentThreadId() -> u32;
            }
            GetCurrentThreadId().into()
        }
        _ => 0,
    }
}
