//! Stands in for the sampler where there is none.

use std::io;

use framewise_trace::format::{Event, ThreadId};

use crate::recorder::{Recorder, Shared, Ticks};

pub(crate) enum Stacks {}

pub(crate) enum Enrolment {}

#[derive(Default)]
pub(crate) struct StackReader(());

impl Stacks {
    pub(super) fn new() -> Result<Self, String> {
        Err(String::from(match cfg!(feature = "stacks") {
            true => "they can be sampled only on Linux and Windows, on x86-64",
            false => "Framewise was built without its Cargo feature `stacks`",
        }))
    }

    pub(crate) fn start(&self, _: &Recorder) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn enrol(&self, _: ThreadId) -> Option<Enrolment> {
        match *self {}
    }
}

impl StackReader {
    pub(crate) fn read(
        &mut self,
        _: &Shared,
        _since: Ticks,
        _cut: Option<Ticks>,
        _: &mut Vec<Event>,
    ) {
    }
}
