//! A thread's use of the processor, from its samples.

use std::ops::Range;

use super::Lane;
use crate::format::{Nanos, Usage};

impl<'t> Lane<'t> {
    /// The processor time that it used during `time`, as far as that lies between samples.
    pub(crate) fn on_core(self, time: Range<Nanos>) -> Nanos {
        let used = |[before, after]: &[Usage; 2]| {
            let elapsed = after.time - before.time;
            let cpu = after.cpu.saturating_sub(before.cpu).min(elapsed);
            scale(cpu, overlap(&time, &(before.time..after.time)), elapsed)
        };
        self.samples_around(&time).map(used).sum()
    }

    /// How much of `time` it was off its core between samples that show no sleep.
    pub(crate) fn surely_preempted(self, time: Range<Nanos>) -> Nanos {
        let off_core = |[before, after]: &[Usage; 2]| {
            let has_slept = after.switches?.voluntary != before.switches?.voluntary;
            let elapsed = after.time - before.time;
            let off = elapsed.saturating_sub(after.cpu.saturating_sub(before.cpu));
            (!has_slept).then(|| scale(off, overlap(&time, &(before.time..after.time)), elapsed))
        };
        self.samples_around(&time).filter_map(off_core).sum()
    }

    /// Each two neighbouring samples that have some of `time` between them.
    pub(crate) fn samples_around(
        self,
        time: &Range<Nanos>,
    ) -> impl Iterator<Item = &'t [Usage; 2]> {
        let samples = self.usage();
        let reached = samples.partition_point(|sample| sample.time <= time.start);
        let pairs = samples[reached.saturating_sub(1)..].array_windows();
        pairs.take_while(|[before, _]| before.time < time.end)
    }
}

pub(crate) fn overlap(a: &Range<Nanos>, b: &Range<Nanos>) -> Nanos {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

/// `time` × `part` / `whole`.
pub(crate) fn scale(time: Nanos, part: u64, whole: u64) -> Nanos {
    let scaled = u128::from(time) * u128::from(part) / u128::from(whole.max(1));
    Nanos::try_from(scaled).unwrap_or(Nanos::MAX)
}
