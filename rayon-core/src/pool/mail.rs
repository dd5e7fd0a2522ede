//! Broadcasts: a share for each place, run by a thread whose home it is.
//!
//! The holder of a place reads its mail. For a free place a courier goes out: a job that any worker
//! may take, and that reads the mail of that worker's home. So a broadcast reaches the very threads
//! that do the pool's work. A worker that is busy with something else is not waited for, since
//! libraries broadcast in every frame; the place's reserve thread stands in.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use framewise::Priority;

use super::invite::OnItsWay;
use super::member::{Held, with_member};
use super::queue::End;
use super::{Pool, Threads};
use crate::host::Host;
use crate::task::{Header, Task};

/// No courier is expected once no worker has been free for this long, and at so many looks. A worker
/// that is between two jobs for a moment looks busy.
const NOBODY_FREE: (Duration, u32) = (Duration::from_micros(50), 3);
/// How long an idle worker may take to wake, on a crowded machine.
pub(super) const LONGEST_WAKE: Duration = Duration::from_millis(250);

impl Held<'_> {
    /// Runs the place's mail that is `wanted`. Returns whether there was any.
    #[inline]
    pub fn read_mail(self, wanted: impl Fn(&Header) -> bool) -> bool {
        let mail = &self.pool.places[self.index].mail;
        let next = || mail.take(End::Oldest, |task| wanted(task.header()));
        std::iter::from_fn(next).map(|task| self.run(task)).count() > 0
    }
}

impl Pool {
    /// Gives each place the task that `share` makes for its index.
    pub fn post(&self, host: &'static Host, mut share: impl FnMut(usize) -> Task) {
        for (index, place) in self.places.iter().enumerate() {
            place.mail.push(share(index), 0);
        }
        self.sleepers.wake_all();
        if self.threads != Threads::Own {
            self.send_couriers(host);
        }
    }

    /// The free places that have mail.
    pub(super) fn unread(&self) -> impl Iterator<Item = usize> {
        let has_mail = |&index: &usize| !self.places[index].mail.seems_empty();
        (0..self.size()).filter(move |index| has_mail(index) && self.is_free(*index))
    }

    /// Sees that a courier is on its way for each free place that has mail. Returns whether any has.
    pub(super) fn send_couriers(&self, host: &'static Host) -> bool {
        // No worker lives at the kept place.
        let kept = self
            .kept()
            .filter(|&kept| self.unread().next() == Some(kept));
        kept.inspect(|&kept| self.deliver_to(kept));
        let needed = self.unread().count().min(host.jobs.worker_count());
        if needed == 0 {
            self.deliver();
            return false;
        }
        for _ in self.invitations.couriers.load(Relaxed)..needed {
            let job = OnItsWay::new(self, None);
            // Even for a background broadcast, since one worker takes no background job.
            host.foreign
                .invite(Priority::Normal, true, move || courier(job, host));
        }
        self.watch_closely();
        true
    }

    /// Has the reserve threads read all that is unread.
    pub(super) fn deliver(&self) {
        self.unread().for_each(|index| self.deliver_to(index));
    }

    fn deliver_to(&self, index: usize) {
        if self.claim(index) {
            self.send_to_reserve(index, None);
        }
    }

    /// Whether a worker is idle, or only passing through one of the pool's own jobs.
    pub(super) fn expects_courier(&self, host: &Host) -> bool {
        self.invitations.passing.load(Relaxed) > 0 || host.foreign.has_idle_worker()
    }

    /// Reads mail for as long as a courier may yet reach another place, and then delivers the rest.
    /// A courier that left at once would take the next courier's job.
    pub fn await_couriers(
        &self,
        held: Option<Held<'_>>,
        host: &'static Host,
        wanted: fn(&Header) -> bool,
    ) {
        let read = || held.inspect(|held| _ = held.read_mail(wanted));
        read();
        let since = host.now();
        let (mut free_at, mut looks) = (since, 0);
        while self.send_couriers(host) {
            let now = host.now();
            (free_at, looks) = match self.expects_courier(host) {
                true => (now, 0),
                false => (free_at, looks + 1),
            };
            if (now > free_at + NOBODY_FREE.0 && looks > NOBODY_FREE.1)
                || now > since + LONGEST_WAKE
            {
                return self.deliver();
            }
            std::thread::yield_now();
            read();
        }
    }
}

fn courier(job: OnItsWay, host: &'static Host) {
    job.arrive(|pool| {
        with_member(|member| {
            let holder = member.hold(pool);
            let held = holder.as_ref().map(|holder| holder.held);
            pool.staying(|| pool.await_couriers(held, host, |_| true));
        });
    });
}
