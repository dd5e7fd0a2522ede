//! A rayon thread pool, as places that threads hold while they run its closures.
//!
//! rayon promises a fixed set of threads, each with an index. Framewise has seats, which move from
//! thread to thread. So a pool has one *place* for each index. A thread is given a home among them
//! for life, and runs closures only while it holds that place, which it keeps through nested calls.
//!
//! | Who holds a place | When |
//! |---|---|
//! | The caller | Through its outermost call, so a short loop never changes thread |
//! | A thread of the scheduler | While it runs an invitation: a job that takes the pool's tasks |
//! | The place's reserve thread | When a promise of rayon's cannot be kept without it |
//! | The place's own thread | Always, in a pool that asked for threads of its own |

mod context;
mod global;
mod invite;
mod mail;
mod member;
mod queue;
mod reserve;
mod sleepers;
mod wait;
mod watchdog;

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

pub(crate) use context::{Context, enter};
pub(crate) use global::{forget_implicit_global, global, set_global};
pub(crate) use member::with_member;
pub(crate) use wait::{serve, wait, yield_once};

use crate::host::Host;
use crate::task::{Class, Header, Payload, Task, never_unwind};
use queue::{End, Queue};

/// It is as many as a scheduler can have threads.
pub(crate) const MOST_PLACES: usize = 1024;

pub(crate) type PanicHandler = Box<dyn Fn(Payload) + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Threads {
    /// The scheduler's threads and the callers.
    Shared,
    /// As `Shared`, and under an engine the first place is kept for the frame thread.
    Global,
    /// One of its own for each place.
    Own,
}

pub(crate) struct Pool {
    places: Box<[CachePadded<Place>]>,
    /// What was pushed by a thread with no place, or is to be taken in the order given.
    shared: Queues,
    threads: Threads,
    /// How many places nobody holds. SeqCst with `wanted`: either a pusher sees a place come
    /// free, or its releaser sees that it is wanted.
    free: AtomicUsize,
    /// A bit for each class that has tasks for which no place was free.
    wanted: AtomicU8,
    invitations: invite::Invitations,
    sleepers: sleepers::Sleepers,
    watch: watchdog::Watch,
    /// Its handle and its spawned tasks. Its threads end when there are none.
    users: AtomicUsize,
    panic_handler: Option<PanicHandler>,
    this: Weak<Pool>,
}

#[derive(Default)]
struct Place {
    /// SeqCst with `mail`'s lock: either a poster sees the place free, or its releaser sees the mail.
    /// It also hands whatever a library keeps under this index from holder to holder.
    held: AtomicBool,
    /// The living threads whose home it is. Relaxed: it only spreads them.
    residents: AtomicUsize,
    queues: Queues,
    /// Its shares of broadcasts.
    mail: Queue,
    reserve: reserve::Reserve,
}

type Queues = [Queue; Class::COUNT];

impl Pool {
    pub fn new(size: usize, threads: Threads, panic_handler: Option<PanicHandler>) -> Arc<Pool> {
        let is_own = threads == Threads::Own;
        let place = |_| Place {
            held: AtomicBool::new(is_own),
            ..Place::default()
        };
        Arc::new_cyclic(|this| Pool {
            places: (0..size).map(place).map(CachePadded::new).collect(),
            shared: Queues::default(),
            threads,
            free: AtomicUsize::new(if is_own { 0 } else { size }),
            wanted: AtomicU8::new(0),
            invitations: Default::default(),
            sleepers: Default::default(),
            watch: Default::default(),
            users: AtomicUsize::new(1),
            panic_handler,
            this: this.clone(),
        })
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.places.len()
    }

    pub fn to_arc(&self) -> Arc<Pool> {
        self.this.upgrade().expect("a borrowed pool has an owner")
    }

    /// The place that other threads leave free, so that the frame thread never waits for one.
    fn kept(&self) -> Option<usize> {
        let keeps = self.threads == Threads::Global && self.size() > 1;
        (keeps && Host::engine().is_some()).then_some(0)
    }

    #[inline]
    fn is_free(&self, index: usize) -> bool {
        !self.places[index].held.load(SeqCst)
    }

    #[inline]
    fn claim(&self, index: usize) -> bool {
        let claimed = self.is_free(index) && !self.places[index].held.swap(true, SeqCst);
        if claimed {
            self.free.fetch_sub(1, SeqCst);
        }
        claimed
    }

    /// Claims any place but the kept one.
    fn claim_spare(&self) -> Option<usize> {
        let kept = self.kept();
        (0..self.size()).rfind(|&index| Some(index) != kept && self.claim(index))
    }

    /// Frees a place, and finds another holder for what was waiting for it.
    #[inline]
    fn release(&self, index: usize) {
        // Counted first, so that the next holder never takes the count below zero.
        self.free.fetch_add(1, SeqCst);
        self.places[index].held.store(false, SeqCst);
        if self.wanted.load(SeqCst) != 0 {
            self.offer_wanted();
        }
        if self.places[index].mail.has(|_| true) {
            self.send_couriers(Host::get());
        }
    }

    #[inline]
    fn queue(&self, place: Option<usize>, class: Class) -> &Queue {
        let queues = place.map_or(&self.shared, |index| &self.places[index].queues);
        &queues[class.index()]
    }

    /// The shared queue, and then each place's from the one after `index`.
    fn queues_from(&self, index: usize, class: Class) -> impl Iterator<Item = &Queue> {
        let places = (index + 1..self.size()).chain(0..=index).map(Some);
        let all = std::iter::once(None).chain(places);
        all.map(move |place| self.queue(place, class))
    }

    /// Queues a task at a place, or else in the shared queue, and calls for help with it.
    #[inline]
    pub fn push(&self, place: Option<usize>, task: Task) {
        let call = task.header().call;
        if self.queue(place, call.class).push(task, self.size()) {
            self.offer(call.class, Some(call.id), call.host);
        }
    }

    /// A task for the holder of a place: its own newest, or else another's oldest.
    fn take(&self, index: usize, class: Class, wanted: impl Fn(&Header) -> bool) -> Option<Task> {
        let wanted = |task: &Task| wanted(task.header());
        let own = self.queue(Some(index), class).take(End::Newest, wanted);
        own.or_else(|| {
            let queues = || self.queues_from(index, class);
            let task = queues().find_map(|queue| queue.take(End::Oldest, wanted))?;
            // Help is called for one thread at a time, so each that comes calls the next.
            if queues().any(|queue| !queue.seems_empty()) {
                let call = &task.header().call;
                self.offer(class, Some(call.id), call.host);
            }
            Some(task)
        })
    }

    fn has(&self, class: Class, wanted: impl Fn(&Header) -> bool) -> bool {
        let mut queues = self.queues_from(0, class);
        queues.any(|queue| queue.has(|task| wanted(task.header())))
    }

    /// Whether a place has tasks of its own.
    pub fn has_local(&self, index: usize) -> bool {
        self.places[index].queues.iter().any(|q| !q.seems_empty())
    }

    /// The caller is a user, or works for one, so the count is not zero: Relaxed will do.
    pub fn add_user(&self) {
        self.users.fetch_add(1, Relaxed);
    }

    /// AcqRel and Acquire: a thread that sees the pool ended sees all that its users did.
    pub fn remove_user(&self) {
        if self.users.fetch_sub(1, AcqRel) == 1 {
            self.sleepers.wake_all();
            self.places.iter().for_each(|place| place.reserve.dismiss());
        }
    }

    pub fn has_ended(&self) -> bool {
        self.users.load(Acquire) == 0
    }

    /// For a panic that has no caller to go to.
    pub fn handle_panic(&self, payload: Payload) {
        match &self.panic_handler {
            Some(handler) => never_unwind(|| handler(payload)),
            None => {
                eprintln!("rayon: a spawned task panicked, and its pool has no panic_handler");
                std::process::abort();
            }
        }
    }
}
