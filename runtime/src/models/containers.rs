//! The lock-free containers on their own. A `Fifo` is a bounded queue, and what spills from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::harness::{Plain, check, spawn};
use crate::lockfree::{Fifo, Slab};
use crate::pool::inbox::INBOX_CAPACITY;
use crate::pool::seat::Seats;

fn push(fifo: &Fifo, value: u64) {
    fifo.push(value, |_| true, || 8);
}

fn rest(fifo: &Fifo) -> impl Iterator<Item = u64> {
    std::iter::from_fn(|| fifo.pop())
}

fn sorted(values: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut values: Vec<u64> = values.collect();
    values.sort();
    values
}

#[test]
fn a_popped_value_brings_what_its_pusher_wrote() {
    check(3, || {
        let (fifo, data) = (Arc::new(Fifo::new(2)), Plain::default());
        let (shared, write) = (fifo.clone(), data.adder());
        spawn(move || (write(), push(&shared, 7)));
        let popper = spawn(move || fifo.pop().map(|value| (value, data.get())));
        assert!(matches!(popper.join().unwrap(), None | Some((7, 1))));
    });
}

#[test]
fn two_pushers_lose_nothing_as_the_queue_laps_and_spills() {
    check(3, || {
        let fifo = Arc::new(Fifo::new(2));
        push(&fifo, 1);
        let shared = fifo.clone();
        let other = spawn(move || (push(&shared, 2), shared.pop()).1);
        push(&fifo, 3);
        push(&fifo, 4);
        let popped = other.join().unwrap().into_iter();
        assert_eq!(sorted(popped.chain(rest(&fifo))), [1, 2, 3, 4]);
    });
}

#[test]
fn a_batch_and_a_single_pop_share_no_value() {
    check(3, || {
        let fifo = Arc::new(Fifo::new(8));
        (0..8).for_each(|value| push(&fifo, value));
        let shared = fifo.clone();
        let other = spawn(move || (shared.pop(), push(&shared, 8)).0);
        let mut batch = [0; 4];
        let count = fifo.pop_into(&mut batch);
        let popped = batch.into_iter().take(count).chain(other.join().unwrap());
        assert_eq!(sorted(popped.chain(rest(&fifo))), Vec::from_iter(0..9));
    });
}

/// One thread takes two and gives the first back, while the other is half way through a take.
#[test]
fn a_free_stack_lends_each_element_to_one_thread() {
    check(3, || {
        let slab = Arc::new(Slab::<Plain>::new(3));
        let take = |slab: &Slab<Plain>| {
            let index = slab.take();
            slab.get(index).add_one();
            index
        };
        for index in [take(&slab), take(&slab), take(&slab)] {
            slab.give_back(index);
        }
        let shared = slab.clone();
        let other = spawn(move || {
            let (first, second) = (take(&shared), take(&shared));
            shared.give_back(first);
            second
        });
        let held = [take(&slab), other.join().unwrap(), take(&slab)];
        assert_eq!(sorted(held.into_iter().map(u64::from)), [0, 1, 2]);
    });
}

/// An entry may go to both threads, but never to neither.
#[test]
fn an_inbox_that_is_refilled_under_a_thief_loses_no_entry() {
    const ROOM: u64 = INBOX_CAPACITY as u64;
    check(3, || {
        let (seats, jobs) = (
            Arc::new(Seats::new(1, 0, 0)),
            [(); 2].map(|()| Plain::default()),
        );
        let (shared, described) = (seats.clone(), jobs.clone());
        let thief = spawn(move || {
            let entry = shared.inbox(0, 0).steal()?.0;
            assert_eq!(described[(entry / ROOM) as usize].get(), 1);
            Some(entry)
        });
        let (inbox, mut taken) = (seats.inbox(0, 0), BTreeSet::new());
        for (round, job) in (0..).zip(&jobs) {
            job.add_one();
            inbox.fill(&Vec::from_iter(round * ROOM..(round + 1) * ROOM));
            taken.extend(std::iter::from_fn(|| Some(inbox.pop()?.0)));
        }
        taken.extend(thief.join().unwrap());
        assert!(taken.into_iter().eq(0..2 * ROOM) && inbox.is_empty());
    });
}
