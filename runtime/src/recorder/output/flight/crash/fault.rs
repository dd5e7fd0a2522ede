//! What each OS says about a crash, in the same words.

use std::fmt;

use crash_handler::CrashContext;

const BAD_ACCESS: &str = "a segmentation fault";
const ABORT: &str = "an abort";
const BAD_INSTRUCTION: &str = "an illegal instruction";
const ARITHMETIC: &str = "an arithmetic fault";
const BREAKPOINT: &str = "a breakpoint";
#[cfg(not(target_os = "macos"))]
const STACK_OVERFLOW: &str = "a stack overflow";

pub(super) struct Fault {
    /// As in `Lane::os_thread`.
    pub(super) os_thread: u64,
    /// In words, or else the OS's code.
    kind: Result<&'static str, u32>,
    /// The memory that could not be reached.
    address: Option<u64>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Ok(words) => f.write_str(words)?,
            Err(code) => write!(f, "exception {code:#x}")?,
        }
        (self.address).map_or(Ok(()), |address| write!(f, " at address {address:#x}"))
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
impl Fault {
    pub(super) fn of(context: &CrashContext) -> Self {
        // SAFETY: whatever the field's type says, the crate has copied the kernel's `siginfo_t` into
        // it. The two are of one size, and any bits are valid for either.
        let info: libc::siginfo_t = unsafe { std::mem::transmute_copy(&context.siginfo) };
        // A signal that another process sent has a code of zero or less, and no address.
        let has_address = matches!(info.si_signo, libc::SIGSEGV | libc::SIGBUS)
            && (1..libc::SI_KERNEL).contains(&info.si_code);
        // SAFETY: for such a signal, this is the member of the union that the kernel has set.
        let address = has_address.then(|| unsafe { info.si_addr() }.addr() as u64);
        let is_at_stack_pointer = (address.zip(stack_pointer(context)))
            .is_some_and(|(address, pointer)| address.abs_diff(pointer) <= 4096);
        Self {
            os_thread: context.tid as u64,
            kind: match info.si_signo {
                _ if is_at_stack_pointer => Ok(STACK_OVERFLOW),
                libc::SIGSEGV => Ok(BAD_ACCESS),
                libc::SIGBUS => Ok("a bus error"),
                libc::SIGABRT => Ok(ABORT),
                libc::SIGILL => Ok(BAD_INSTRUCTION),
                libc::SIGFPE => Ok(ARITHMETIC),
                libc::SIGTRAP => Ok(BREAKPOINT),
                other => Err(other as u32),
            },
            address: address.filter(|_| !is_at_stack_pointer),
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn stack_pointer(context: &CrashContext) -> Option<u64> {
    let _registers = &context.context.uc_mcontext;
    cfg_select! {
        target_arch = "x86_64" => {
            const RSP: usize = 15;
            Some(_registers.gregs[RSP] as u64)
        }
        target_arch = "aarch64" => { Some(_registers.sp) }
        _ => None,
    }
}

#[cfg(windows)]
impl Fault {
    pub(super) fn of(context: &CrashContext) -> Self {
        use crash_handler::ExceptionCode as Code;
        let kinds = [
            (Code::Segv, BAD_ACCESS),
            (Code::StackOverflow, STACK_OVERFLOW),
            (Code::Abort, ABORT),
            (Code::Illegal, BAD_INSTRUCTION),
            (Code::Fpe, ARITHMETIC),
            (Code::Trap, BREAKPOINT),
            (Code::HeapCorruption, "a corrupt heap"),
        ];
        let code = context.exception_code;
        let known = kinds.iter().find(|&&(kind, _)| kind as i32 == code);
        // SAFETY: the crate passes on the OS's pointers, which are valid while the handler runs.
        let record = unsafe { &*(*context.exception_pointers).ExceptionRecord };
        Self {
            os_thread: context.thread_id.into(),
            kind: known.map(|&(_, words)| words).ok_or(code as u32),
            address: (code == Code::Segv as i32).then_some(record.ExceptionInformation[1] as u64),
        }
    }
}

#[cfg(target_os = "macos")]
impl Fault {
    pub(super) fn of(context: &CrashContext) -> Self {
        use crash_handler::ExceptionType as Type;
        let kinds = [
            (Type::BadAccess as u32, BAD_ACCESS),
            // The crate turns `SIGABRT`, and no other signal, into this.
            (Type::Software as u32, ABORT),
            (Type::BadInstruction as u32, BAD_INSTRUCTION),
            (Type::Arithmetic as u32, ARITHMETIC),
            (Type::Breakpoint as u32, BREAKPOINT),
        ];
        let (code, detail) = (context.exception).map_or((0, None), |e| (e.kind, e.subcode));
        let known = kinds.iter().find(|&&(kind, _)| kind == code);
        Self {
            os_thread: context.thread.into(),
            kind: known.map(|&(_, words)| words).ok_or(code),
            address: detail.filter(|_| code == Type::BadAccess as u32),
        }
    }
}
