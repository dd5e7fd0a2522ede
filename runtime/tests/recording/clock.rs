//! A whole scheduler on a time-stamp counter that misbehaves. Linux can make the instruction fault,
//! so a signal handler answers it. The OS's own clock keeps the true counter.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::arch::x86_64::_rdtsc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::support::*;

const STEADY: u8 = 0;
const RESTARTED: u8 = 1;
const STOPPED: u8 = 2;

static FAULT: AtomicU8 = AtomicU8::new(STEADY);
static LAST_STEADY: AtomicU64 = AtomicU64::new(0);
static READS: AtomicU64 = AtomicU64::new(0);

fn set_counter_mode(mode: libc::c_int) {
    // SAFETY: it takes no pointer, and concerns only this thread and those that it starts.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_TSC, mode) }, 0);
}

fn faulty(count: u64) -> u64 {
    READS.fetch_add(1, Relaxed);
    match FAULT.load(Relaxed) {
        STEADY => LAST_STEADY.fetch_max(count, Relaxed).max(count),
        RESTARTED => count.saturating_sub(LAST_STEADY.load(Relaxed)),
        _ => LAST_STEADY.load(Relaxed),
    }
}

extern "C" fn answer(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
    set_counter_mode(libc::PR_TSC_ENABLE);
    // SAFETY: the kernel passes the thread's registers, and the instruction that faulted is mapped.
    unsafe {
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let at = registers[libc::REG_RIP as usize] as u64;
        let is_os = at.wrapping_sub(libc::getauxval(libc::AT_SYSINFO_EHDR)) < 0x4000;
        let count = if is_os { _rdtsc() } else { faulty(_rdtsc()) };
        registers[libc::REG_RAX as usize] = (count as u32).into();
        registers[libc::REG_RDX as usize] = (count >> 32) as i64;
        registers[libc::REG_RIP as usize] += match *(at as *const [u8; 2]) {
            [0x0f, 0x31] => 2,
            [0x0f, 0x01] => 3,
            _ => libc::abort(),
        };
    }
    set_counter_mode(libc::PR_TSC_SIGSEGV);
}

/// Returns false in the process that only started the test's own.
fn trap_the_counter() -> bool {
    if !is_alone() {
        return false;
    }
    // SAFETY: zeroes are a valid `sigaction`, and the handler has the signature that the flag names.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (answer as *const () as usize, libc::SA_SIGINFO);
        assert_eq!(
            libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut()),
            0
        );
        libc::alarm(PATIENCE.as_secs() as u32);
    }
    set_counter_mode(libc::PR_TSC_SIGSEGV);
    true
}

#[test]
fn waits_end_and_frames_keep_their_length_when_the_counter_restarts_or_stops() {
    const NAP: Duration = Duration::from_millis(2);
    if !trap_the_counter() {
        return;
    }
    for fault in [RESTARTED, STOPPED] {
        FAULT.store(STEADY, Relaxed);
        let jobs = scheduler(1);
        let mut lengths = Vec::new();
        let mut frame = || {
            let (start, frame) = (Instant::now(), jobs.begin_frame());
            let nap = jobs.job("nap").spawn(|| std::thread::sleep(NAP));
            jobs.wait(nap).unwrap();
            drop(frame);
            lengths.push(start.elapsed());
        };
        // Trapped readings are slow, so the rate takes long to learn.
        (0..300).for_each(|_| frame());
        FAULT.store(fault, Relaxed);
        (0..20).for_each(|_| frame());

        let trace = Trace::of(&jobs);
        assert_eq!(
            (trace.items("nap").len(), all!(trace, Frame).len()),
            (320, 320)
        );
        for frame in all!(trace, Frame) {
            let length = Duration::from_nanos(frame.end.unwrap() - frame.start);
            assert!(
                [NAP, length, lengths[frame.number as usize]].is_sorted(),
                "{frame:?}"
            );
        }
    }
}

#[test]
fn with_the_os_clock_the_counter_is_never_read() {
    if trap_the_counter() {
        let jobs = builder(1).os_clock(true).build().unwrap();
        run_frame(&jobs, 0, 100);
        assert_eq!(
            (Trace::of(&jobs).items("work").len(), READS.load(Relaxed)),
            (100, 0)
        );
    }
}
