//! The job slot.
//!
//! Who may touch the storage, cited at each `unsafe`:
//!
//! 1. A free slot belongs to the thread that took it from the store, until that thread publishes
//!    its state.
//! 2. A plain job's closure belongs to the one thread that moves it from `Ready` to `Running`. So
//!    does a future, until that thread suspends it or makes it ready again.
//! 3. A parallel job's closure is shared by the threads counted in its state. The last to leave
//!    once it is `Running` owns it.
//! 4. A `Waiting` job's closure belongs to the one thread that sets `BODILESS` while adding to
//!    its count.
//!
//! Every other field is atomic, so that a holder of a stale key may read it. Such a reader checks
//! the generation afterwards. The fields that describe a job are `Relaxed` throughout: they are
//! written before the state that publishes them, and read after acquiring it.

use std::ops::Range;
use std::panic::resume_unwind;
use std::ptr;
use std::task::Poll;

use framewise_trace::format::FrameIndex;

use super::batches::BatchCursor;
use super::body::{Body, BodyOps, Storage};
use super::edges::{Prerequisites, Successors};
use super::key::Key;
use super::state::{Flags, State};
use super::watchers::Watchers;

use crate::recorder::{Releaser, Site, Ticks};
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, fence};
use crate::sync::{UnsafeCell, prefetch_for_write};

/// Four cache lines. A plain job with no edges touches the first two.
#[repr(C, align(128))]
pub(crate) struct Slot {
    pub(super) state: AtomicU64,
    pub(crate) successors: Successors,
    ops: AtomicPtr<BodyOps>,
    site: AtomicPtr<Site>,
    ready: AtomicU64,
    released_by: AtomicU64,
    /// The key of the job's scope; for a fork, that of the job whose cancellation it reports.
    owner: AtomicU64,
    frame: AtomicU32,
    /// The newest generation that failed, inverted: in a slot of zeros any job may have.
    last_failed: AtomicU32,
    pub(super) storage: UnsafeCell<Storage>,
    pub(crate) batches: BatchCursor,
    tag: AtomicU64,
    pub(crate) prerequisites: Prerequisites,
    /// Sleepers to rouse when it becomes ready or forks.
    pub(crate) work_watchers: Watchers,
    /// Sleepers to rouse when it finishes.
    pub(crate) end_watchers: Watchers,
}

#[cfg(all(not(loom), target_pointer_width = "64"))]
const _: () = assert!(size_of::<Slot>() == 256);

// SAFETY: the rules above order every access to the storage, and each `Body` is `Send`.
unsafe impl Sync for Slot {}

impl Default for Slot {
    fn default() -> Self {
        Self {
            state: AtomicU64::new(State::free(1).0),
            successors: Successors::new(1),
            ops: AtomicPtr::new(ptr::null_mut()),
            site: AtomicPtr::new(ptr::null_mut()),
            ready: AtomicU64::new(0),
            released_by: AtomicU64::new(0),
            owner: AtomicU64::new(0),
            frame: AtomicU32::new(0),
            last_failed: AtomicU32::new(!0),
            storage: UnsafeCell::new(Storage::EMPTY),
            batches: BatchCursor::default(),
            tag: AtomicU64::new(0),
            prerequisites: Prerequisites::default(),
            work_watchers: Watchers::default(),
            end_watchers: Watchers::default(),
        }
    }
}

/// What the trace and the error messages say of a job.
pub(crate) struct Label {
    /// `None` for a link: a slot that only gathers the edges that another has no room for.
    pub(crate) site: Option<&'static Site>,
    pub(crate) tag: Option<u64>,
    pub(crate) frame: Option<FrameIndex>,
    pub(crate) owner: Option<Key>,
}

impl Slot {
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_for_write(&self.state);
        prefetch_for_write(&self.storage);
    }

    #[inline]
    pub(crate) fn state(&self) -> State {
        // Acquire: pairs with `publish`, so that the job's description can be read.
        State(self.state.load(Acquire))
    }

    /// The state of `key`'s job, unless the slot has moved on.
    #[inline]
    pub(crate) fn state_of(&self, key: Key) -> Option<State> {
        Some(self.state()).filter(|state| state.generation() == key.generation())
    }

    /// Whether what was just read from the slot belongs to `key`'s job.
    pub(crate) fn still_holds(&self, key: Key) -> bool {
        // Acquire: pairs with the fence in `describe`. Reading a later job's field shows its generation.
        fence(Acquire);
        !self.successors.has_finished(key)
    }

    #[inline(always)]
    pub(crate) fn describe(&self, label: &Label) {
        // Release: pairs with the fence in `still_holds`.
        fence(Release);
        self.site.store(
            label
                .site
                .map_or(ptr::null_mut(), |site| ptr::from_ref(site).cast_mut()),
            Relaxed,
        );
        self.owner.store(Key::to_bits(label.owner), Relaxed);
        self.frame.store(
            label.frame.map_or(0, |frame| frame.0.wrapping_add(1)),
            Relaxed,
        );
        if let Some(tag) = label.tag {
            self.tag.store(tag, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn site(&self) -> Option<&'static Site> {
        // SAFETY: it is only ever written with null or a reference that lives for ever. A stale
        // reader sees a whole site too: its writer releases it, and this acquires it.
        unsafe { self.site.load(Acquire).as_ref() }
    }

    /// For a nameless job that is running, and stands for named work.
    #[inline(always)]
    pub(crate) fn rename(&self, site: &'static Site) {
        // Release: see `site`.
        self.site.store(ptr::from_ref(site).cast_mut(), Release);
    }

    #[inline]
    pub(crate) fn owner(&self) -> Option<Key> {
        Key::from_bits(self.owner.load(Relaxed))
    }

    /// The scope that counts this job, whose state is `state`. A fork is in none.
    #[inline(always)]
    pub(crate) fn scope(&self, state: State) -> Option<Key> {
        self.owner().filter(|_| !state.has(Flags::FORK))
    }

    /// Takes the job out of its scope (rule 4).
    pub(crate) fn disown(&self) {
        self.owner.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn frame(&self) -> Option<FrameIndex> {
        self.frame.load(Relaxed).checked_sub(1).map(FrameIndex)
    }

    #[inline]
    pub(crate) fn tag(&self, state: State) -> Option<u64> {
        state.has(Flags::TAGGED).then(|| self.tag.load(Relaxed))
    }

    /// What the awaits of `key`'s future are filed under. The signal of a `block_on` may name another.
    pub(crate) fn awaiter(&self, key: Key, state: State) -> Key {
        let tag = self.tag(state).filter(|_| state.has(Flags::BODILESS));
        tag.and_then(Key::from_bits).unwrap_or(key)
    }

    #[inline]
    pub(crate) fn set_release(&self, at: Ticks, by: Releaser) {
        self.ready.store(at, Relaxed);
        self.released_by.store(by.0, Relaxed);
    }

    /// When the job became ready, and what made it so.
    #[inline]
    pub(crate) fn release(&self) -> (Ticks, Releaser) {
        (
            self.ready.load(Relaxed),
            Releaser(self.released_by.load(Relaxed)),
        )
    }

    /// The newest generation that failed. Relaxed: a job's failure is written before it finishes,
    /// and read by its finisher or after acquiring its end.
    #[inline]
    pub(crate) fn last_failed(&self) -> u32 {
        !self.last_failed.load(Relaxed)
    }

    /// False for most jobs that succeeded, and never for one that failed.
    #[inline]
    pub(crate) fn may_have_failed(&self, key: Key) -> bool {
        key.generation() <= self.last_failed()
    }

    pub(crate) fn set_failed(&self, key: Key) {
        // Relaxed: see `last_failed`.
        self.last_failed.store(!key.generation(), Relaxed);
    }

    /// Readies a slot that may be all zeros, and none of whose jobs came after `last_generation`.
    /// It is the caller's (rule 1).
    pub(super) fn revive(&self, last_generation: u32) {
        // Relaxed: either value sends a stale reader to the record of failures.
        self.last_failed.store(!last_generation, Relaxed);
        self.successors.restart(last_generation + 1);
        self.free(last_generation + 1, false);
    }

    /// # Safety
    /// The slot is the caller's (rule 1). What `body` borrows stays valid until the job finishes.
    #[inline]
    pub(crate) unsafe fn put_body<B: Body>(&self, body: B) {
        self.ops.store(ptr::from_ref(B::OPS).cast_mut(), Relaxed);
        // SAFETY: rule 1.
        self.storage
            .with_mut(|storage| unsafe { Storage::put(storage, body) });
    }

    /// # Safety
    /// The caller holds a claim, with `state`, on a job that has a closure. A plain job's closure
    /// is gone afterwards, also after a panic; a future stays.
    #[inline]
    pub(crate) unsafe fn run_body(&self, state: State, range: Range<usize>) -> Poll<()> {
        // SAFETY: `put_body` stored the closure with its operations. By rule 2 or 3 the caller may
        // consume a plain one and borrow a parallel one.
        let run =
            |storage: *mut Storage| unsafe { ((*self.ops.load(Relaxed)).run)(storage, range) };
        let ran = if state.has(Flags::PARALLEL) {
            self.storage.with(|storage| run(storage.cast_mut()))
        } else {
            self.storage.with_mut(run)
        };
        // Thrown again by the caller's own standard library, which can then catch it.
        ran.unwrap_or_else(|payload| resume_unwind(payload))
    }

    /// # Safety
    /// The slot holds a closure that is the caller's, by rule 2, 3 or 4. It is gone afterwards,
    /// also after a panic.
    pub(crate) unsafe fn drop_body(&self) {
        // SAFETY: `put_body` stored the closure with its operations, and the caller owns it.
        self.storage
            .with_mut(|storage| unsafe { ((*self.ops.load(Relaxed)).drop)(storage) })
            .unwrap_or_else(|payload| resume_unwind(payload));
    }
}
