//! The latest samples, kept for whoever reads the recorder.

use std::collections::VecDeque;
use std::sync::Arc;

use framewise_trace::format::{CodeAddress, Event, Module, Nanos, Stack, ThreadId};

use crate::recorder::{Shared, Ticks};

/// At most 32 MiB, if every one is as deep as can be and none repeats.
const CAPACITY: usize = 1 << 14;

#[derive(Default)]
pub(super) struct Store {
    samples: VecDeque<Sample>,
    /// How many have ever been added.
    added: u64,
    /// By id.
    pub modules: Vec<Module>,
}

#[derive(Clone)]
pub(super) struct Sample {
    pub thread: ThreadId,
    pub start: Nanos,
    pub end: Nanos,
    pub asleep: bool,
    pub calls: Arc<[CodeAddress]>,
}

impl Store {
    pub(super) fn add(&mut self, sample: Sample) {
        if self.samples.len() == CAPACITY {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        self.added += 1;
    }
}

/// How far one reader has got.
#[derive(Default)]
pub(crate) struct StackReader {
    samples: u64,
    modules: usize,
}

impl StackReader {
    /// Adds the samples that are new since the last read, with the modules that they need.
    pub(crate) fn read(
        &mut self,
        recorder: &Shared,
        since: Ticks,
        cut: Option<Ticks>,
        events: &mut Vec<Event>,
    ) {
        let Some(stacks) = &recorder.stacks else {
            return;
        };
        let store = stacks.store.lock();
        let new = (store.added - self.samples).min(store.samples.len() as u64) as usize;
        let samples: Vec<_> = store
            .samples
            .range(store.samples.len() - new..)
            .cloned()
            .collect();
        events.extend(
            store.modules[self.modules..]
                .iter()
                .cloned()
                .map(Event::Module),
        );
        (self.samples, self.modules) = (store.added, store.modules.len());
        drop(store);

        let clock = &recorder.clock;
        let wanted = clock.nanos(since)..cut.map_or(Nanos::MAX, |cut| clock.nanos(cut));
        let samples = samples
            .into_iter()
            .filter(|sample| wanted.contains(&sample.start));
        events.extend(samples.map(|sample| {
            Event::Stack(Stack {
                thread: sample.thread,
                start: sample.start,
                end: sample.end.min(wanted.end),
                asleep: sample.asleep,
                calls: sample.calls.to_vec(),
            })
        }));
    }
}
