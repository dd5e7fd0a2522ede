//! The sampler's thread asks the `trigger` whether the frame is running long. While it is, the
//! thread has the `os` copy each busy thread's registers and stack, `unwind`s the copies, and puts
//! the result in the `store`. The threads that are sampled never unwind, lock or allocate for it.

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod os;
#[cfg(windows)]
#[path = "windows.rs"]
mod os;
mod sampler;
mod store;
mod trigger;
mod unwind;

use std::io;

use framewise_trace::format::ThreadId;

pub(crate) use os::Enrolment;
pub(crate) use store::StackReader;

use crate::lock::Mutex;
use crate::recorder::Recorder;

pub(crate) struct Stacks {
    /// Passes to the sampler's thread.
    permit: Mutex<Option<os::Permit>>,
    /// A plugin has its own copy of this function, whose threads the handler would not find.
    enrol: fn() -> Option<(Enrolment, os::Target)>,
    /// Threads that the sampler has not yet taken up.
    newcomers: Mutex<Vec<(ThreadId, os::Target)>>,
    store: Mutex<store::Store>,
}

impl Stacks {
    pub(super) fn new() -> Result<Self, String> {
        Ok(Self {
            permit: Mutex::new(Some(os::Permit::obtain()?)),
            enrol: os::enrol,
            newcomers: Mutex::default(),
            store: Mutex::default(),
        })
    }

    pub(crate) fn start(&self, recorder: &Recorder) -> io::Result<()> {
        let (own, permit) = (recorder.clone(), self.permit.lock().take());
        let run = move || {
            sampler::run(&own.0);
            drop(permit);
        };
        recorder.0.savers.start("framewise-stack", run).map(drop)
    }

    /// Lets the calling thread be sampled, until it drops the result.
    pub(crate) fn enrol(&self, thread: ThreadId) -> Option<Enrolment> {
        let (enrolment, target) = (self.enrol)()?;
        let mut newcomers = self.newcomers.lock();
        newcomers.retain(|(_, target)| !target.has_left());
        newcomers.push((thread, target));
        Some(enrolment)
    }
}

/// What an attempt to sample a thread came to.
enum Attempt<'a> {
    Taken(unwind::Snapshot<'a>, Thread),
    /// It has not run since the last sample.
    Unchanged,
    /// It is running or ready to, and has been asked for its stack.
    #[cfg(target_os = "linux")]
    Asked,
    Missed,
}

/// What a sampled thread was doing.
#[derive(Clone, Copy, PartialEq)]
enum Thread {
    Running,
    Asleep,
}
