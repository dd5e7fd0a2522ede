//! Which futures are awaiting which jobs: whom a job's end must wake, and what a future needs.
//!
//! Only an await, and the end of a job that was awaited, take these locks. No waker is called or
//! dropped under one, since a waker is the user's code.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::key::Key;
use crate::lock::Mutex;

const SHARDS: usize = 16;

#[derive(Default)]
pub(crate) struct Awaits([CachePadded<Mutex<Shard>>; SHARDS]);

/// Each list is in order of the key that chooses the shard.
#[derive(Default)]
struct Shard {
    /// By the awaited job and the ticket's number.
    wakers: BTreeMap<(u64, u64), Waker>,
    /// The awaiter, the awaited job and the ticket's number.
    needs: BTreeSet<(u64, u64, u64)>,
    tickets: u64,
}

/// One await of one job. It must be given back to [`Awaits::remove`].
#[must_use]
pub(crate) struct Ticket {
    job: Key,
    number: u64,
    /// The future job or the `block_on` that polled it.
    awaiter: Option<Key>,
}

fn bits(key: Key) -> u64 {
    Key::to_bits(Some(key))
}

impl Awaits {
    fn shard(&self, key: Key) -> &Mutex<Shard> {
        &self.0[key.index() as usize % SHARDS]
    }

    pub(crate) fn add(&self, job: Key, awaiter: Option<Key>, waker: Waker) -> Ticket {
        let mut shard = self.shard(job).lock();
        shard.tickets += 1;
        let number = shard.tickets;
        shard.wakers.insert((bits(job), number), waker);
        drop(shard);
        if let Some(awaiter) = awaiter {
            let need = (bits(awaiter), bits(job), number);
            self.shard(awaiter).lock().needs.insert(need);
        }
        Ticket {
            job,
            number,
            awaiter,
        }
    }

    pub(crate) fn remove(&self, ticket: &Ticket) {
        let (job, number) = (bits(ticket.job), ticket.number);
        if let Some(awaiter) = ticket.awaiter {
            let need = (bits(awaiter), job, number);
            self.shard(awaiter).lock().needs.remove(&need);
        }
        let _waker = self.shard(ticket.job).lock().wakers.remove(&(job, number));
    }

    /// Takes the waker of one of the awaits of `job`, oldest first.
    pub(crate) fn take_waker(&self, job: Key) -> Option<Waker> {
        let of_job = (bits(job), 0)..=(bits(job), u64::MAX);
        let wakers = &mut self.shard(job).lock().wakers;
        let oldest = *wakers.range(of_job).next()?.0;
        wakers.remove(&oldest)
    }

    /// Adds the jobs that `awaiter` is awaiting to `found`.
    pub(crate) fn needs_of(&self, awaiter: Key, found: &mut impl Extend<Key>) {
        let range = (bits(awaiter), 0, 0)..=(bits(awaiter), u64::MAX, u64::MAX);
        let shard = self.shard(awaiter).lock();
        found.extend(
            shard
                .needs
                .range(range)
                .filter_map(|need| Key::from_bits(need.1)),
        );
    }
}
