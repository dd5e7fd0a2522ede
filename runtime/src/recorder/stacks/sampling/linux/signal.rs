//! Asks a running thread for its registers and stack, by a signal whose handler only copies them.
//!
//! The signal is `SIGURG`. Its default is to be ignored and debuggers pass it on in silence, so one
//! that arrives late, or after the handler has gone, does nothing.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU8};
use std::{mem, ptr};

use framehop::x86_64::UnwindRegsX86_64;

use super::bytes_above;
use crate::lock::Mutex;
use crate::recorder::stacks::platform::unwind::STACK_BYTES;

const SIGNAL: c_int = libc::SIGURG;
/// Threads beyond this many are not sampled.
const MOST_THREADS: usize = 512;

/// Where a handler finds its thread's mailboxes. A thread-local would not do: in a dynamic library
/// its first use may allocate. Only an entry's own thread fills, reads and clears it.
static DIRECTORY: [Entry; MOST_THREADS] = [const {
    Entry {
        thread: AtomicI32::new(0),
        mailbox: AtomicPtr::new(ptr::null_mut()),
    }
}; _];

/// How many samplers use the handler.
static USERS: Mutex<usize> = Mutex::new(0);

struct Entry {
    /// Zero while the entry is free.
    thread: AtomicI32,
    mailbox: AtomicPtr<Mailbox>,
}

/// The sampler moves a mailbox from `EMPTY` to `ASKED` and back, and from `FULL` to `EMPTY`. The
/// handler moves it from `ASKED` through `FILLING` to `FULL`.
const EMPTY: u8 = 0;
const ASKED: u8 = 1;
const FILLING: u8 = 2;
const FULL: u8 = 3;

pub(super) struct Mailbox {
    pub thread: libc::pid_t,
    pub bounds: Range<u64>,
    state: AtomicU8,
    closed: AtomicBool,
    /// The handler's while `FILLING`, and the sampler's while `FULL`.
    contents: UnsafeCell<Contents>,
}

// SAFETY: `state` gives `contents` to one thread at a time, and a mailbox has one sampler.
unsafe impl Sync for Mailbox {}

struct Contents {
    registers: UnwindRegsX86_64,
    length: usize,
    stack: Box<[u8]>,
}

/// Keeps the thread that made it in the directory. It is not `Send`.
pub(crate) struct Enrolment {
    entry: &'static Entry,
    mailbox: Arc<Mailbox>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Enrolment {
    pub(super) fn new(bounds: Range<u64>) -> Option<Self> {
        let thread = rustix::thread::gettid().as_raw_pid();
        let mailbox = Arc::new(Mailbox {
            thread,
            bounds,
            state: AtomicU8::new(EMPTY),
            closed: AtomicBool::new(false),
            contents: UnsafeCell::new(Contents {
                registers: UnwindRegsX86_64::new(0, 0, 0),
                length: 0,
                stack: vec![0; STACK_BYTES].into(),
            }),
        });
        // SeqCst, here and in `drop`: a handler may run between any two of these steps.
        let claim = |entry: &&Entry| {
            entry
                .thread
                .compare_exchange(0, thread, SeqCst, Relaxed)
                .is_ok()
        };
        let entry = DIRECTORY.iter().find(claim)?;
        entry
            .mailbox
            .store(Arc::as_ptr(&mailbox).cast_mut(), SeqCst);
        Some(Self {
            entry,
            mailbox,
            stays_on_its_thread: PhantomData,
        })
    }

    pub(super) fn mailbox(&self) -> Arc<Mailbox> {
        self.mailbox.clone()
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        self.entry.mailbox.store(ptr::null_mut(), SeqCst);
        self.entry.thread.store(0, SeqCst);
        // Relaxed: it only tells the sampler to stop trying.
        self.mailbox.closed.store(true, Relaxed);
    }
}

impl Mailbox {
    pub(super) fn is_closed(&self) -> bool {
        // Relaxed: see `Enrolment::drop`.
        self.closed.load(Relaxed)
    }

    /// Sends the signal, unless an earlier one is still to be answered.
    pub(super) fn ask(&self) {
        // Release: the last answer has been read before the handler writes the next.
        if self
            .state
            .compare_exchange(EMPTY, ASKED, Release, Relaxed)
            .is_ok()
        {
            // SAFETY: it touches no memory, and reaches only threads of this process. One that has
            // since taken over the id finds no request in a mailbox of its own.
            unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), self.thread, SIGNAL) };
        }
    }

    /// Takes back any request. Returns false if it has been answered.
    pub(super) fn withdraw(&self) -> bool {
        // Relaxed: the contents do not change hands.
        matches!(
            self.state.compare_exchange(ASKED, EMPTY, Relaxed, Relaxed),
            Ok(_) | Err(EMPTY)
        )
    }

    pub(super) fn take(&self, stack: &mut Vec<u8>) -> Option<UnwindRegsX86_64> {
        // Acquire pairs with the store in `fill`.
        if self.state.load(Acquire) != FULL {
            return None;
        }
        // SAFETY: the state is `FULL`, which only this thread changes.
        let contents = unsafe { &*self.contents.get() };
        stack.clear();
        stack.extend_from_slice(&contents.stack[..contents.length]);
        let registers = contents.registers;
        // Relaxed: `ask` publishes that the contents are free.
        self.state.store(EMPTY, Relaxed);
        Some(registers)
    }

    /// # Safety
    /// It must be called on the mailbox's thread, with the registers that the signal interrupted.
    unsafe fn fill(&self, registers: UnwindRegsX86_64) {
        // Acquire pairs with `ask`.
        if self
            .state
            .compare_exchange(ASKED, FILLING, Acquire, Relaxed)
            .is_err()
        {
            return;
        }
        // SAFETY: the state is `FILLING`, which only this thread changes.
        let contents = unsafe { &mut *self.contents.get() };
        contents.registers = registers;
        contents.length = bytes_above(registers.sp(), &self.bounds);
        // SAFETY: the buffer holds the most that `bytes_above` gives. The source is the part of this
        // thread's stack that is in use, so it is mapped. It is copied as a debugger would, by
        // instructions that the compiler cannot see into, because parts of it are uninitialised or
        // lent to other threads. The direction flag is clear in a handler.
        unsafe {
            std::arch::asm!(
                "rep movsb",
                inout("rsi") registers.sp() => _,
                inout("rdi") contents.stack.as_mut_ptr() => _,
                inout("rcx") contents.length => _,
                options(nostack, preserves_flags),
            );
        }
        // Release publishes the contents.
        self.state.store(FULL, Release);
    }
}

/// It makes one system call, which cannot fail and so leaves `errno` alone.
extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: with `SA_SIGINFO` the kernel passes the interrupted context.
    let saved = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let [ip, sp, bp] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|r| saved[r as usize] as u64);
    let thread = rustix::thread::gettid().as_raw_pid();
    // Relaxed: an entry that matches was written by this very thread.
    for entry in DIRECTORY
        .iter()
        .filter(|entry| entry.thread.load(Relaxed) == thread)
    {
        // SAFETY: the pointer is null, or this thread's `Enrolment` keeps the mailbox alive. That is
        // dropped only by this thread, which is here. The registers are those interrupted.
        unsafe {
            if let Some(mailbox) = entry.mailbox.load(SeqCst).as_ref() {
                mailbox.fill(UnwindRegsX86_64::new(ip, sp, bp));
            }
        }
    }
}

/// Keeps the handler installed.
pub(super) struct Handler(());

fn ours() -> libc::sighandler_t {
    on_signal as *const () as libc::sighandler_t
}

fn installed() -> libc::sighandler_t {
    // SAFETY: zero is a valid `sigaction`, and a null action changes nothing.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGNAL, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

/// # Safety
/// `handler` must be `SIG_DFL`, or fit to be a signal's handler with `SA_SIGINFO`.
unsafe fn install(handler: libc::sighandler_t) {
    // SAFETY: zero is a valid `sigaction`, and the caller vouches for the handler.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigaction(SIGNAL, &action, ptr::null_mut());
    }
}

impl Handler {
    pub(super) fn install() -> Result<Self, String> {
        let mut users = USERS.lock();
        if *users == 0 {
            if ![libc::SIG_DFL, libc::SIG_IGN].contains(&installed()) {
                return Err("something else in the process handles SIGURG".to_owned());
            }
            // SAFETY: `on_signal` takes no lock, does not allocate, and cannot panic.
            unsafe { install(ours()) };
        }
        *users += 1;
        Ok(Self(()))
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        let mut users = USERS.lock();
        *users -= 1;
        // This code may be in a library that is about to be unloaded.
        if *users == 0 && installed() == ours() {
            // SAFETY: it is the default.
            unsafe { install(libc::SIG_DFL) };
        }
    }
}
