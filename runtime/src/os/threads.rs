//! Another thread's priority, and its end.

use std::io;

use crate::sync::thread::JoinHandle;

/// How much of a busy core the OS gives a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// The least that it has.
    Idle,
    Ordinary,
}

/// On Linux the way back to `Ordinary` needs `CAP_SYS_NICE`, or an `RLIMIT_NICE` of 20.
pub(crate) fn set_urgency(thread: &JoinHandle<()>, urgency: Urgency) -> io::Result<()> {
    let is_idle = urgency == Urgency::Idle;
    cfg_select! {
        all(not(loom), any(target_os = "linux", target_os = "android", target_vendor = "apple")) => {
            use std::os::unix::thread::JoinHandleExt;
            // SAFETY: it is all integers.
            let mut parameters: libc::sched_param = unsafe { std::mem::zeroed() };
            // The nice value is left alone: an ordinary user may never lower it.
            #[cfg(not(target_vendor = "apple"))]
            let (policy, level) = (if is_idle { libc::SCHED_IDLE } else { libc::SCHED_NORMAL }, 0);
            #[cfg(target_vendor = "apple")]
            let (policy, level) = {
                let policy = libc::SCHED_OTHER;
                // SAFETY: neither takes a pointer.
                let (least, most) = unsafe {
                    (libc::sched_get_priority_min(policy), libc::sched_get_priority_max(policy))
                };
                (policy, if is_idle { least } else { least.midpoint(most) })
            };
            parameters.sched_priority = level;
            // SAFETY: a thread's id is valid for as long as its handle is neither joined nor dropped.
            match unsafe { libc::pthread_setschedparam(thread.as_pthread_t() as _, policy, &parameters) } {
                0 | libc::ESRCH => Ok(()),
                error => Err(io::Error::from_raw_os_error(error)),
            }
        }
        all(not(loom), windows) => {
            use std::os::windows::io::AsRawHandle;
            use windows_sys::Win32::System::Threading::{
                SetThreadPriority, THREAD_PRIORITY_IDLE, THREAD_PRIORITY_NORMAL,
            };
            let level = if is_idle { THREAD_PRIORITY_IDLE } else { THREAD_PRIORITY_NORMAL };
            // SAFETY: the handle is open.
            match unsafe { SetThreadPriority(thread.as_raw_handle(), level) } {
                0 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        }
        _ => {
            let _ = (thread, is_idle);
            if cfg!(loom) { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
        }
    }
}

/// Waits for the end of a thread that runs no more jobs. `has_begun` is whether its closure has.
///
/// Windows runs a thread-local's destructor under the loader lock, without which no thread can
/// begin or end. So there it waits for the thread's closure, and only briefly for what is around it.
pub(crate) fn join(thread: JoinHandle<()>, has_begun: impl Fn() -> bool) {
    #[cfg(all(not(loom), windows))]
    {
        use std::os::windows::io::AsRawHandle;
        use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
        use windows_sys::Win32::System::Threading::WaitForSingleObject;
        const MILLISECONDS: u32 = 100;
        let mut is_last_try = false;
        while !is_last_try {
            is_last_try = thread.is_finished() || !has_begun();
            // SAFETY: the handle is open.
            if unsafe { WaitForSingleObject(thread.as_raw_handle(), MILLISECONDS) } != WAIT_TIMEOUT
            {
                return;
            }
            is_last_try &= thread.is_finished() || !has_begun();
        }
    }
    #[cfg(not(all(not(loom), windows)))]
    {
        // The panic hook has told of any panic.
        let _ = (thread.join(), has_begun);
    }
}

/// Whether the process is ending, and has no other thread left. Windows kills those wherever they
/// stand, and only then runs the destructors of the last thread's thread-locals.
pub(crate) fn others_were_killed() -> bool {
    cfg_select! {
        windows => {
            #[link(name = "ntdll")]
            // SAFETY: this is the function's signature, and it has no precondition.
            unsafe extern "system" {
                safe fn RtlDllShutdownInProgress() -> u8;
            }
            RtlDllShutdownInProgress() != 0
        }
        _ => false,
    }
}
