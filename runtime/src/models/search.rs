//! Tests of the search itself: it must reach the outcomes that a processor can give, and no others.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::harness::{check, spawn};
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::handshake;

type Side = fn(&[AtomicU32; 2]) -> u32;

/// Every pair of results that two threads give.
fn outcomes(first: Side, second: Side) -> Vec<(u32, u32)> {
    let seen: &Mutex<BTreeSet<_>> = Box::leak(Box::default());
    check(2, move || {
        let words = Arc::new([AtomicU32::new(0), AtomicU32::new(0)]);
        let shared = words.clone();
        let other = spawn(move || second(&shared));
        let results = (first(&words), other.join().unwrap());
        seen.lock().insert(results);
    });
    seen.lock().iter().copied().collect()
}

#[test]
fn a_load_is_tried_after_a_write_that_begins_with_a_load() {
    let found = outcomes(
        |[word, _]| word.load(Relaxed),
        |[word, _]| word.fetch_update(Relaxed, Relaxed, |_| Some(1)).unwrap(),
    );
    assert_eq!(found, [(0, 0), (1, 0)]);
}

#[test]
fn only_a_handshake_keeps_two_threads_from_missing_each_other() {
    let unfenced = outcomes(
        |[a, b]| (a.store(1, Release), b.load(Acquire)).1,
        |[a, b]| (b.store(1, Release), a.load(Acquire)).1,
    );
    assert_eq!(unfenced, [(0, 0), (0, 1), (1, 0), (1, 1)]);
    let fenced = outcomes(
        |[a, b]| (a.store(1, Relaxed), handshake(), b.load(Relaxed)).2,
        |[a, b]| (b.store(1, Relaxed), handshake(), a.load(Relaxed)).2,
    );
    assert_eq!(fenced, [(0, 1), (1, 0), (1, 1)]);
}

#[test]
fn only_release_and_acquire_bring_the_data_with_the_flag() {
    let read: Side = |[data, flag]| flag.load(Acquire) * 10 + data.load(Relaxed);
    let flag_without_data = |write| outcomes(read, write).contains(&(10, 0));
    assert!(flag_without_data(|[data, flag]| {
        data.store(1, Relaxed);
        flag.swap(1, Relaxed)
    }));
    assert!(!flag_without_data(|[data, flag]| {
        data.store(1, Relaxed);
        flag.swap(1, Release)
    }));
}
