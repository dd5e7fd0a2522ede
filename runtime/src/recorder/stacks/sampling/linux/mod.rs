//! Copies a thread's stack on Linux.
//!
//! A signal would cut a sleep short, so a sleeping thread is never sent one: the kernel says where
//! it stands, and its stack is read from outside. A running thread is asked by a `signal`.

mod frame_pointer;
mod images;
mod signal;

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use framehop::x86_64::UnwindRegsX86_64;
use framewise_trace::format::Nanos;

pub(super) use frame_pointer::complete_registers;
pub(super) use images::image_at;
pub(crate) use signal::Enrolment;

use super::unwind::{STACK_BYTES, Snapshot};
use super::{Attempt, Thread};
use crate::recorder::gauges::clock_of;
use crate::recorder::time::usage::read_clock;
use signal::{Handler, Mailbox};

const OWN_STATE: &str = "/proc/thread-self/syscall";

/// Shows that this process can be sampled, and keeps the signal's handler installed.
pub(super) struct Permit {
    _handler: Handler,
}

/// The sampler's end of one thread.
pub(super) struct Target {
    mailbox: Arc<Mailbox>,
    state: File,
    /// Its processor time when it was last sampled asleep.
    slept_at: Option<Nanos>,
    stack: Vec<u8>,
}

impl Permit {
    pub(super) fn obtain() -> Result<Self, String> {
        File::open(OWN_STATE).map_err(|error| format!("cannot read {OWN_STATE}: {error}"))?;
        if !read_memory(OWN_STATE.as_ptr().addr() as u64, &mut [0]) {
            let error = io::Error::last_os_error();
            return Err(format!("cannot call process_vm_readv: {error}"));
        }
        Handler::install().map(|_handler| Self { _handler })
    }
}

pub(super) fn enrol() -> Option<(Enrolment, Target)> {
    let state = File::open(OWN_STATE).ok()?;
    let enrolment = Enrolment::new(own_stack()?)?;
    let target = Target {
        mailbox: enrolment.mailbox(),
        state,
        slept_at: None,
        stack: Vec::new(),
    };
    Some((enrolment, target))
}

fn own_stack() -> Option<Range<u64>> {
    let mut attributes = MaybeUninit::uninit();
    let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once the first call has filled them in,
    // and the other pointers are valid for their writes.
    let status = unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        status
    };
    (status == 0).then(|| lowest.addr() as u64..(lowest.addr() + size) as u64)
}

/// How much there is to copy above a stack pointer; nothing on a fibre's stack, whose end is unknown.
fn bytes_above(pointer: u64, stack: &Range<u64>) -> usize {
    match stack.contains(&pointer) {
        true => ((stack.end - pointer) as usize).min(STACK_BYTES),
        false => 0,
    }
}

impl Target {
    pub(super) fn has_left(&self) -> bool {
        self.mailbox.is_closed()
    }

    pub(super) fn attempt(&mut self) -> Attempt<'_> {
        let clock = clock_of(self.mailbox.thread);
        let cpu = read_clock(clock);
        if cpu.is_some() && cpu == self.slept_at {
            return Attempt::Unchanged;
        }
        self.slept_at = None;

        let mut text = [0; 256];
        let length = self.state.read_at(&mut text, 0).unwrap_or(0);
        let text = str::from_utf8(&text[..length]).unwrap_or("");
        if text.starts_with("running") {
            self.mailbox.ask();
            return Attempt::Asked;
        }
        // The line ends with the stack pointer and the instruction pointer.
        let hexadecimal = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let mut words = text.split_ascii_whitespace().rev().map_while(hexadecimal);
        let (Some(ip), Some(sp)) = (words.next(), words.next()) else {
            return Attempt::Missed;
        };
        self.stack.resize(bytes_above(sp, &self.mailbox.bounds), 0);
        // If it has run meanwhile, the copy may be of two different stacks.
        if !read_memory(sp, &mut self.stack) || read_clock(clock) != cpu || !self.mailbox.withdraw()
        {
            return Attempt::Missed;
        }
        self.slept_at = cpu;
        let registers = UnwindRegsX86_64::new(ip, sp, frame_pointer::UNKNOWN);
        Attempt::Taken(
            Snapshot {
                registers,
                stack: &self.stack,
            },
            Thread::Asleep,
        )
    }

    /// The stack of a thread that was asked for it, if it has answered since.
    pub(super) fn answer(&mut self) -> Option<Snapshot<'_>> {
        let registers = self.mailbox.take(&mut self.stack)?;
        Some(Snapshot {
            registers,
            stack: &self.stack,
        })
    }
}

/// Fills `into`, or returns false if some of that memory is not there.
pub(super) fn read_memory(address: u64, into: &mut [u8]) -> bool {
    let at = |start, length| libc::iovec {
        iov_base: start,
        iov_len: length,
    };
    let local = at(into.as_mut_ptr().cast(), into.len());
    let remote = at(
        std::ptr::without_provenance_mut(address as usize),
        into.len(),
    );
    // SAFETY: only `into` is written. The kernel checks the other address.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
    usize::try_from(read) == Ok(into.len())
}
