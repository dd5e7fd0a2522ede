//! What the recorder measured beside the scheduler's events, sorted for lookup by time.

use std::ops::Range;

use foldhash::HashMap;

use super::LAST_MOMENT;
use crate::format::{
    Event, KernelWork, LockWait, Memory, Module, ModuleId, Nanos, OtherThread, SlowElements, Stack,
    ThreadId, Transfers,
};

#[derive(Debug, Default)]
pub(crate) struct Measures {
    threads: HashMap<ThreadId, ThreadMeasures>,
    pub other_threads: Periods<OtherThread>,
    /// By time.
    pub memory: Vec<Memory>,
    pub modules: HashMap<ModuleId, Module>,
    /// Where the user says that a module's symbols are.
    #[cfg(feature = "symbols")]
    pub symbol_files: HashMap<ModuleId, std::path::PathBuf>,
}

#[derive(Debug, Default)]
pub(crate) struct ThreadMeasures {
    pub kernel: Periods<KernelWork>,
    pub transfers: Periods<Transfers>,
    pub lock_waits: Periods<LockWait>,
    pub slow_elements: Periods<SlowElements>,
    pub stacks: Periods<Stack>,
}

/// Events with the times that they cover, by their ends. One thread's rarely overlap, so a search
/// stops at the first that starts too late.
#[derive(Debug)]
pub(crate) struct Periods<T>(Vec<(Range<Nanos>, T)>);

impl<T> Default for Periods<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Periods<T> {
    fn add(&mut self, start: Nanos, end: Nanos, event: T) {
        let time = start.min(LAST_MOMENT)..end.max(start).min(LAST_MOMENT);
        self.0.push((time, event));
    }

    fn sort(&mut self) {
        self.0.sort_by_key(|(time, _)| (time.end, time.start));
    }

    /// Those that overlap `time`.
    pub fn during(
        &self,
        time: &Range<Nanos>,
    ) -> impl Iterator<Item = &(Range<Nanos>, T)> + use<'_, T> {
        let (first, end) = (
            self.0.partition_point(|(own, _)| own.end <= time.start),
            time.end,
        );
        self.0[first..]
            .iter()
            .take_while(move |(own, _)| own.start < end)
    }
}

impl Measures {
    pub(super) fn add(&mut self, event: &Event) {
        match event {
            Event::KernelWork(e) => self.own(e.thread).kernel.add(e.start, e.end, *e),
            Event::Transfers(e) => self.own(e.thread).transfers.add(e.start, e.end, *e),
            Event::LockWait(e) => self.own(e.thread).lock_waits.add(e.start, e.end, *e),
            Event::SlowElements(e) => self.own(e.thread).slow_elements.add(e.start, e.end, *e),
            Event::Stack(e) => self.own(e.thread).stacks.add(e.start, e.end, e.clone()),
            Event::OtherThread(e) => self.other_threads.add(e.start, e.end, e.clone()),
            Event::Memory(memory) => self.memory.push(*memory),
            Event::Module(module) => drop(self.modules.insert(module.id, module.clone())),
            _ => {}
        }
    }

    fn own(&mut self, thread: ThreadId) -> &mut ThreadMeasures {
        self.threads.entry(thread).or_default()
    }

    pub(super) fn sorted(mut self) -> Self {
        for thread in self.threads.values_mut() {
            thread.kernel.sort();
            thread.transfers.sort();
            thread.lock_waits.sort();
            thread.slow_elements.sort();
            thread.stacks.sort();
        }
        self.other_threads.sort();
        self.memory.sort_by_key(|memory| memory.time);
        self
    }

    pub fn stacks(&self) -> impl Iterator<Item = &Stack> {
        let stacks = self.threads.values().flat_map(|thread| &thread.stacks.0);
        stacks.map(|(_, stack)| stack)
    }

    pub fn of(&self, thread: ThreadId) -> &ThreadMeasures {
        static NONE: ThreadMeasures = ThreadMeasures {
            kernel: Periods(Vec::new()),
            transfers: Periods(Vec::new()),
            lock_waits: Periods(Vec::new()),
            slow_elements: Periods(Vec::new()),
            stacks: Periods(Vec::new()),
        };
        self.threads.get(&thread).unwrap_or(&NONE)
    }
}
