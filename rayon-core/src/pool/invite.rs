//! Getting threads to come to a pool's tasks.
//!
//! An invitation is a Framewise job at the tasks' priority. So the scheduler's own rules decide when
//! a seat is spent on them, and which threads may. It is not recorded; the tasks that it runs are.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::{Pool, Threads, with_member};
use crate::host::Host;
use crate::task::Class;

/// An invitation takes no further task after this long, so that the scheduler gets its say again.
const SLICE: Duration = Duration::from_micros(100);

/// The jobs that are on their way. Relaxed: a queue's lock orders a pusher's look at a count with
/// the arrival that lowers it.
#[derive(Default)]
pub(super) struct Invitations {
    by_class: [AtomicUsize; Class::COUNT],
    pub couriers: AtomicUsize,
    /// The threads that have arrived and are not at work, so will soon be free. It is only a hint.
    pub passing: AtomicUsize,
}

/// Counts a job until it arrives, or is dropped by a scheduler that is shutting down.
pub(super) struct OnItsWay(Arc<Pool>, Option<Class>);

impl OnItsWay {
    /// With no class it is a courier.
    pub fn new(pool: &Pool, class: Option<Class>) -> OnItsWay {
        let job = OnItsWay(pool.to_arc(), class);
        job.count().fetch_add(1, Relaxed);
        job
    }

    fn count(&self) -> &AtomicUsize {
        let Invitations {
            by_class, couriers, ..
        } = &self.0.invitations;
        self.1.map_or(couriers, |class| &by_class[class.index()])
    }

    /// Calls `f`, with the thread counted as passing through.
    pub fn arrive(self, f: impl FnOnce(&Pool)) {
        let pool = Arc::clone(&self.0);
        pool.invitations.passing.fetch_add(1, Relaxed);
        drop(self);
        f(&pool);
        pool.invitations.passing.fetch_sub(1, Relaxed);
    }
}

impl Drop for OnItsWay {
    fn drop(&mut self) {
        self.count().fetch_sub(1, Relaxed);
    }
}

impl Pool {
    /// Calls for one more thread for tasks of this class, and of this call if one is named.
    #[inline]
    pub(super) fn offer(&self, class: Class, call: Option<u64>, host: &'static Host) {
        let woke = self.sleepers.wake_one(self, call);
        if self.threads == Threads::Own {
            return;
        }
        self.keep_watch();
        if !woke {
            let free = self.free_or_wanted(class);
            if self.invitations.by_class[class.index()].load(Relaxed) < free {
                self.invite(class, host);
            }
        }
    }

    /// How many places are free. If none is, the next release offers this class again.
    #[inline]
    fn free_or_wanted(&self, class: Class) -> usize {
        match self.free.load(SeqCst) {
            0 => {
                self.want(class);
                self.free.load(SeqCst)
            }
            free => free,
        }
    }

    #[inline]
    pub(super) fn want(&self, class: Class) {
        let bit = 1 << class.index();
        if self.wanted.load(SeqCst) & bit == 0 {
            self.wanted.fetch_or(bit, SeqCst);
        }
    }

    #[cold]
    pub(super) fn offer_wanted(&self) {
        let wanted = self.wanted.swap(0, SeqCst);
        self.sleepers.wake_visitors();
        for class in Class::all().filter(|class| wanted >> class.index() & 1 == 1) {
            if self.has(class, |_| true) {
                self.offer(class, None, Host::get());
            }
        }
    }

    fn invite(&self, class: Class, host: &'static Host) {
        if host.jobs.worker_count() > 0 {
            let job = OnItsWay::new(self, Some(class));
            // No frame waits for a spawned task, so the frame thread must not be caught by one.
            host.foreign
                .invite(class.priority(), class.is_detached(), move || {
                    job.arrive(|pool| pool.help(class, host));
                });
        }
    }

    /// For a thread that has arrived, and may take long over `f`.
    pub(super) fn staying(&self, f: impl FnOnce()) {
        self.invitations.passing.fetch_sub(1, Relaxed);
        f();
        self.invitations.passing.fetch_add(1, Relaxed);
    }

    fn help(&self, class: Class, host: &'static Host) {
        if !self.has(class, |_| true) {
            return;
        }
        with_member(|member| {
            let Some(holder) = member.hold(self) else {
                return self.pass_on(class, member.home(self), host);
            };
            let (held, until) = (holder.held, host.now() + SLICE);
            if self.has_local(held.index) {
                // Its first task may be one that an earlier holder left, and then calls nobody.
                self.offer(class, None, host);
            }
            while let Some(task) = self.take(held.index, class, |_| true) {
                self.staying(|| {
                    held.run(task);
                    held.read_mail(|_| true);
                });
                if host.now() > until {
                    // The release offers what is left.
                    return self.want(class);
                }
            }
        });
    }

    /// For a thread whose home is held by another. A reserve thread has no seat, so background work
    /// waits for the home instead.
    fn pass_on(&self, class: Class, home: usize, host: &'static Host) {
        if !class.is_background()
            && let Some(index) = self.claim_spare()
        {
            return self.send_to_reserve(index, self.take(index, class, |_| true));
        }
        self.want(class);
        if self.is_free(home) {
            self.offer(class, None, host);
        }
    }
}
