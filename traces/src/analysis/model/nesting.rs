//! Puts a lane's records in order, and finds which holds which.

use std::cmp::Reverse;

use super::record::{NONE, Record, Shape};
use crate::format::Nanos;

/// What lies deeper than this is laid out as if its holder had ended, so that a climb is short.
const DEEPEST: usize = 1024;

/// A lane may shift this many records for each that it has, before it gives up and sorts.
const SHIFTS_PER_RECORD: usize = 8;

/// A lane's records while they arrive.
#[derive(Debug, Default)]
pub(super) struct Records {
    list: Vec<Record>,
    shifted: usize,
    unsorted: bool,
}

/// Outer before inner. One that takes no time comes before what starts at that moment.
fn order(record: &Record, shapes: &[Shape]) -> impl Ord + use<> {
    (
        record.start,
        record.end > record.start,
        Reverse(record.end),
        shapes[record.shape as usize].rank(),
    )
}

impl Records {
    /// A thread writes each record as it ends, so a record need only move back past those it holds.
    #[inline]
    pub fn add(&mut self, record: Record, shapes: &[Shape]) {
        let list = &mut self.list;
        if list.len() == list.capacity() {
            // Doubling would reserve up to twice the memory of a large trace.
            list.reserve_exact(list.len() / 8 + 8);
        }
        if self.unsorted || list.last().is_none_or(|last| last.start < record.start) {
            list.push(record);
        } else {
            self.insert(record, shapes);
        }
    }

    #[cold]
    fn insert(&mut self, record: Record, shapes: &[Shape]) {
        let list = &mut self.list;
        let key = order(&record, shapes);
        let later = |other: &&Record| order(other, shapes) >= key;
        let shift = list.iter().rev().take_while(later).count();
        list.insert(list.len() - shift, record);
        self.shifted += shift;
        self.unsorted = self.shifted > list.len().saturating_mul(SHIFTS_PER_RECORD);
    }

    /// Sets each record's parent, depth and self time. One that outlasts its holder is cut short.
    pub fn finish(self, shapes: &[Shape], trace_end: Nanos) -> Vec<Record> {
        let mut list = self.list;
        list.shrink_to_fit();
        if self.unsorted {
            list.sort_unstable_by_key(|record| order(record, shapes));
        }
        // Each open record, and the time that its children have taken.
        let mut stack: Vec<(usize, Nanos)> = Vec::new();
        for index in 0..list.len() {
            let start = list[index].start;
            if stack.len() == DEEPEST {
                let deepest = &mut list[stack[DEEPEST - 1].0];
                deepest.end = deepest.end.min(start);
            }
            close(&mut list, &mut stack, start);
            let parent = stack.last().map(|&(parent, _)| parent);
            let limit = parent.map_or(trace_end, |parent| list[parent].end);
            let record = &mut list[index];
            record.end = record.end.min(limit);
            record.parent = parent.map_or(NONE, |parent| parent as u32);
            record.depth = stack.len() as u16;
            stack.push((index, 0));
        }
        close(&mut list, &mut stack, Nanos::MAX);
        list
    }
}

/// Pops the records that are over by `time`.
fn close(list: &mut [Record], stack: &mut Vec<(usize, Nanos)>, time: Nanos) {
    while let Some((index, nested)) = stack.pop_if(|&mut (index, _)| list[index].end <= time) {
        let record = &mut list[index];
        let duration = record.end - record.start;
        record.self_time = u32::try_from(duration - nested).unwrap_or(NONE);
        if let Some((_, nested)) = stack.last_mut() {
            *nested += duration;
        }
    }
}
