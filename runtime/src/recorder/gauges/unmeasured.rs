//! Stands in for the gauges that only Linux has.

use framewise_trace::format::{ThreadId, ThreadRole};

use super::Measure;
use crate::recorder::time::clock::Ticks;
use crate::recorder::time::usage::{CpuClock, Totals};
use crate::recorder::{Shared, ThreadLog};

#[derive(Default)]
pub(crate) struct RollCall(());

impl RollCall {
    pub(crate) fn take(&self, _: &Shared, _: &ThreadLog, _after_long_frame: bool) {}
}

pub(crate) struct KernelGauge;

impl KernelGauge {
    pub(crate) fn new(_: &Shared, _: ThreadId, _: ThreadRole) -> Self {
        Self
    }

    pub(crate) fn sample(
        &self,
        _now: Ticks,
        cpu: &CpuClock,
        _record: impl FnMut(Measure, Ticks),
    ) -> Option<Totals> {
        let (cpu, switches) = (cpu.read()?, None);
        Some(Totals { cpu, switches })
    }
}
