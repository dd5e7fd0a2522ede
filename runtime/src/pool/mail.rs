//! The queues of jobs that are bound to a thread (rules M).
//!
//! No mail is left with its owner asleep, because whoever posts it passes a handshake and then
//! rouses the owner, and an owner that has announced its sleep looks for mail once more.

use std::sync::OnceLock;

use framewise_trace::format::{SiteId, ThreadId};

use super::Pool;
use super::obligations::Target;
use super::ready::Hints;
use crate::Priority;
use crate::jobs::key::{Entry, Key};
use crate::jobs::state::PRIORITIES;
use crate::jobs::store::SlotStore;
use crate::lockfree::{Fifo, Slab, Table};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use crate::sync::atomic::{AtomicU32, AtomicU64};
use crate::sync::handshake_after_rmw;

/// The ready jobs of one priority that a mailbox holds without allocating.
const MOST_ROOM: usize = 4096;
/// Tells a scope's key from a job's.
const SCOPE: u64 = 1 << 63;

/// One use of one mailbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MailboxId {
    index: u32,
    /// It is closed once its generation has moved on.
    generation: u32,
}

/// Where a job that is mail must run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Binding {
    pub(crate) mailbox: MailboxId,
    /// Its closure is not `Send`, so no other thread may even drop it.
    pub(crate) is_local: bool,
}

pub(super) struct Mailboxes {
    boxes: Slab<Queues>,
    /// By slot. A slot has no room for it, and most jobs are not mail.
    bindings: Table<AtomicU64>,
}

/// Relaxed, where nothing else is said: a field is written before the mailbox's id is handed out,
/// and a holder of a stale id at worst rouses a thread for nothing.
#[derive(Default)]
struct Queues {
    by_priority: OnceLock<[Fifo; 4]>,
    /// The [`Hints`] of the queues that may have an entry.
    unread: AtomicU32,
    generation: AtomicU32,
    /// By its index in the pool.
    owner: AtomicU32,
    /// The mailbox's name and its thread, as the trace calls them.
    label: AtomicU64,
    /// The target of the last wait in which the owner passed over some of its mail.
    owner_awaits: AtomicU64,
}

impl Mailboxes {
    pub(super) fn new() -> Self {
        Self {
            boxes: Slab::new(0),
            bindings: Table::new(0),
        }
    }
}

impl Queues {
    fn of(&self, priority: Priority) -> &Fifo {
        &self.by_priority.get().expect("the mailbox was opened")[priority as usize]
    }

    /// Lowers the hint of `priority`, unless its queue has an entry after all.
    fn lower(&self, priority: Priority) {
        // AcqRel: either a poster's hint comes after this, or its entry is seen here.
        self.unread.fetch_and(!Hints::of(priority), AcqRel);
        if !self.of(priority).is_empty() {
            self.unread.fetch_or(Hints::of(priority), AcqRel);
        }
    }
}

impl Pool {
    #[inline]
    fn mailbox(&self, id: MailboxId) -> &Queues {
        self.mail.boxes.get(id.index)
    }

    pub(crate) fn open_mailbox(&self, owner: u32, name: SiteId, thread: ThreadId) -> MailboxId {
        let index = self.mail.boxes.take();
        let queues = self.mail.boxes.get(index);
        let room = (2 * self.limits.capacity).min(MOST_ROOM);
        (queues.by_priority).get_or_init(|| PRIORITIES.map(|_| Fifo::new(room)));
        queues.owner.store(owner, Relaxed);
        let label = u64::from(name.0) << 32 | u64::from(thread.0);
        queues.label.store(label, Relaxed);
        queues.owner_awaits.store(0, Relaxed);
        let generation = queues.generation.load(Relaxed);
        MailboxId { index, generation }
    }

    /// Ends with a handshake: the caller goes on to look for the jobs that are bound to it.
    pub(crate) fn close_mailbox(&self, id: MailboxId) {
        // SeqCst: the write of the handshake.
        self.mailbox(id).generation.fetch_add(1, SeqCst);
        handshake_after_rmw();
        self.mail.boxes.give_back(id.index);
    }

    /// The caller has passed a handshake.
    pub(crate) fn mailbox_is_open(&self, id: MailboxId) -> bool {
        self.mailbox(id).generation.load(Relaxed) == id.generation
    }

    pub(crate) fn mailbox_label(&self, id: MailboxId) -> (SiteId, ThreadId) {
        let label = self.mailbox(id).label.load(Relaxed);
        (SiteId((label >> 32) as u32), ThreadId(label as u32))
    }

    /// For a job that is about to be written into slot `index`.
    #[inline(never)]
    pub(crate) fn bind(&self, index: u32, binding: Binding) {
        let MailboxId {
            index: at,
            generation,
        } = binding.mailbox;
        let bits = u64::from(generation) << 32 | u64::from(at) << 1 | u64::from(binding.is_local);
        // Relaxed: the slot's state publishes it, like the rest of the job's description.
        self.mail.bindings.get(index).store(bits, Relaxed);
    }

    /// For a slot whose state the caller has seen to be that of mail.
    pub(crate) fn binding(&self, index: u32) -> Binding {
        // Relaxed: see `bind`.
        let bits = self.mail.bindings.get(index).load(Relaxed);
        Binding {
            mailbox: MailboxId {
                index: bits as u32 >> 1,
                generation: (bits >> 32) as u32,
            },
            is_local: bits & 1 == 1,
        }
    }

    /// Queues ready mail, passes a handshake and rouses the owner.
    pub(crate) fn post(&self, id: MailboxId, entry: Entry, priority: Priority, slots: &SlotStore) {
        let queues = self.mailbox(id);
        queues.of(priority).push(
            entry.0,
            |entry| slots.is_live(Entry(entry)),
            || slots.high_water() as usize,
        );
        // SeqCst: releases the entry to `lower`, and is the write of the handshake.
        queues.unread.fetch_or(Hints::of(priority), SeqCst);
        handshake_after_rmw();
        self.rouse_owner(id);
    }

    /// The caller has passed a handshake.
    pub(crate) fn rouse_owner(&self, id: MailboxId) {
        self.rouse_waiter(self.mailbox(id).owner.load(Relaxed));
    }

    /// The [`Hints`] of the priorities that may have mail.
    #[inline]
    pub(crate) fn unread_mail(&self, id: MailboxId) -> u32 {
        // Acquire: pairs with `post`, so that the entry behind a hint can be found.
        self.mailbox(id).unread.load(Acquire)
    }

    /// For the owner: the oldest entry of `priority`, stale or not.
    pub(crate) fn pop_mail(&self, id: MailboxId, priority: Priority) -> Option<Entry> {
        let queues = self.mailbox(id);
        let entry = queues.of(priority).pop();
        if entry.is_none() {
            queues.lower(priority);
        }
        entry.map(Entry)
    }

    /// For the owner: drops the stale entries at the front, so that the hint of `priority` is true.
    pub(crate) fn trim_mail(&self, id: MailboxId, priority: Priority, slots: &SlotStore) {
        let (queues, is_live) = (self.mailbox(id), |entry| slots.is_live(Entry(entry)));
        queues.of(priority).trim(is_live);
        if queues.of(priority).is_empty() {
            queues.lower(priority);
        }
    }

    /// For the owner, which passes a handshake before it looks at what other owners await.
    pub(crate) fn set_owner_awaits(&self, id: MailboxId, target: Target) {
        let bits = match target {
            Target::Job(key) => Key::to_bits(Some(key)),
            Target::Scope(key) => Key::to_bits(Some(key)) | SCOPE,
        };
        // AcqRel: whoever reads the key can look at its slot or scope.
        self.mailbox(id).owner_awaits.swap(bits, AcqRel);
    }

    pub(crate) fn owner_awaits(&self, id: MailboxId) -> Option<Target> {
        // Acquire: pairs with `set_owner_awaits`.
        let bits = self.mailbox(id).owner_awaits.load(Acquire);
        let key = Key::from_bits(bits & !SCOPE)?;
        Some(match bits & SCOPE {
            0 => Target::Job(key),
            _ => Target::Scope(key),
        })
    }
}
