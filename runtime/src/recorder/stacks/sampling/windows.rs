//! Copies a thread's stack on Windows, by suspending the thread. Its waits are not disturbed.

use std::ops::Range;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::sync::{Arc, Weak};
use std::{fs, mem, ptr};

use framehop::ModuleSectionInfo;
use framehop::x86_64::{Reg, UnwindRegsX86_64};
use object::read::pe::PeFile64;
use object::{LittleEndian, Object, ObjectSection};
use windows_sys::Win32::System::Diagnostics::Debug::{
    CONTEXT, CONTEXT_CONTROL_AMD64, CONTEXT_INTEGER_AMD64, GetThreadContext, ReadProcessMemory,
};
use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;
use windows_sys::Win32::System::Memory::{MEM_IMAGE, MEMORY_BASIC_INFORMATION, VirtualQuery};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, GetCurrentThreadStackLimits, OpenThread, ResumeThread,
    SuspendThread, THREAD_GET_CONTEXT, THREAD_QUERY_INFORMATION, THREAD_SUSPEND_RESUME,
};
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

use super::unwind::{Image, STACK_BYTES, Snapshot};
use super::{Attempt, Thread};

/// Windows asks nothing of a process that samples itself.
pub(super) struct Permit;

/// Keeps a thread among those that are sampled.
pub(crate) struct Enrolment {
    _alive: Arc<()>,
}

/// The sampler's end of one thread.
pub(super) struct Target {
    enrolment: Weak<()>,
    thread: OwnedHandle,
    bounds: Range<u64>,
    /// Its cycles just after the last sample.
    cycles: Option<u64>,
    stack: Box<[u8]>,
}

/// `GetThreadContext` needs more alignment than the binding declares.
#[repr(align(16))]
struct Context(CONTEXT);

impl Permit {
    pub(super) fn obtain() -> Result<Self, String> {
        Ok(Self)
    }
}

pub(super) fn enrol() -> Option<(Enrolment, Target)> {
    const ACCESS: u32 = THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION;
    let (mut lowest, mut highest) = (0, 0);
    // SAFETY: the pointers are valid for their writes, and a handle that is not null is new and ours.
    let thread = unsafe {
        GetCurrentThreadStackLimits(&mut lowest, &mut highest);
        let handle = OpenThread(ACCESS, 0, GetCurrentThreadId());
        (!handle.is_null()).then(|| OwnedHandle::from_raw_handle(handle))?
    };
    let alive = Arc::new(());
    let target = Target {
        enrolment: Arc::downgrade(&alive),
        thread,
        bounds: lowest as u64..highest as u64,
        cycles: None,
        stack: vec![0; STACK_BYTES].into(),
    };
    Some((Enrolment { _alive: alive }, target))
}

impl Target {
    pub(super) fn has_left(&self) -> bool {
        self.enrolment.strong_count() == 0
    }

    fn cycles(&self) -> Option<u64> {
        let mut cycles = 0;
        // SAFETY: the handle is open, and the pointer is valid for the write.
        let known = unsafe { QueryThreadCycleTime(self.thread.as_raw_handle(), &mut cycles) };
        (known != 0 && cycles != 0).then_some(cycles)
    }

    pub(super) fn attempt(&mut self) -> Attempt<'_> {
        if self.cycles.is_some() && self.cycles == self.cycles() {
            return Attempt::Unchanged;
        }
        let thread = self.thread.as_raw_handle();
        // SAFETY: the handle is open, and is another thread's. That thread may hold any lock, the
        // heap's too, so until it is resumed nothing here locks, allocates or panics.
        let copied = unsafe {
            if SuspendThread(thread) == u32::MAX {
                return Attempt::Missed;
            }
            let copied = self.copy_suspended();
            ResumeThread(thread);
            copied
        };
        self.cycles = copied.and_then(|_| self.cycles());
        copied.map_or(Attempt::Missed, |(registers, length)| {
            let stack = &self.stack[..length];
            Attempt::Taken(Snapshot { registers, stack }, Thread::Running)
        })
    }

    fn copy_suspended(&mut self) -> Option<(UnwindRegsX86_64, usize)> {
        // SAFETY: zero is a valid context, the handle is open, and the pointer is valid and aligned.
        // The call also waits until the thread has really stopped.
        let saved = unsafe {
            let mut context: Context = mem::zeroed();
            context.0.ContextFlags = CONTEXT_CONTROL_AMD64 | CONTEXT_INTEGER_AMD64;
            (GetThreadContext(self.thread.as_raw_handle(), &mut context.0) != 0)
                .then_some(context.0)?
        };
        let mut registers = UnwindRegsX86_64::new(saved.Rip, saved.Rsp, saved.Rbp);
        // A function may keep its frame in any register that calls preserve.
        let preserved = [
            (Reg::RBX, saved.Rbx),
            (Reg::RSI, saved.Rsi),
            (Reg::RDI, saved.Rdi),
            (Reg::R12, saved.R12),
            (Reg::R13, saved.R13),
            (Reg::R14, saved.R14),
            (Reg::R15, saved.R15),
        ];
        for (register, value) in preserved {
            registers.set(register, value);
        }
        // A fibre's stack has an unknown end.
        let length = match self.bounds.contains(&saved.Rsp) {
            true => ((self.bounds.end - saved.Rsp) as usize).min(STACK_BYTES),
            false => 0,
        };
        read_memory(saved.Rsp, self.stack.get_mut(..length)?).then_some((registers, length))
    }

    /// Every attempt is answered at once.
    pub(super) fn answer(&mut self) -> Option<Snapshot<'_>> {
        None
    }
}

/// A snapshot has every register that matters, so none can be added.
pub(super) fn complete_registers(
    _: &Snapshot<'_>,
    _: u64,
    _: UnwindRegsX86_64,
) -> Option<UnwindRegsX86_64> {
    None
}

/// Fills `into`, or returns false if some of that memory is not there.
pub(super) fn read_memory(address: u64, into: &mut [u8]) -> bool {
    let (from, to) = (
        ptr::without_provenance(address as usize),
        into.as_mut_ptr().cast(),
    );
    // SAFETY: only `into` is written. The kernel checks the other address.
    unsafe { ReadProcessMemory(GetCurrentProcess(), from, to, into.len(), ptr::null_mut()) != 0 }
}

/// Windows lets nobody change the file of a loaded module, so the tables are read from that.
pub(super) fn image_at(address: u64) -> Option<Image> {
    let mut name = vec![0; 1 << 15];
    // SAFETY: zero is valid for the struct, and each buffer is passed with its size. A module that
    // has been unloaded meanwhile only makes the second call fail.
    let (base, length) = unsafe {
        let mut region: MEMORY_BASIC_INFORMATION = mem::zeroed();
        VirtualQuery(
            ptr::without_provenance(address as usize),
            &mut region,
            size_of_val(&region),
        );
        let base = (region.Type == MEM_IMAGE).then_some(region.AllocationBase)?;
        (
            base.addr() as u64,
            GetModuleFileNameW(base, name.as_mut_ptr(), name.len() as u32),
        )
    };
    let path = String::from_utf16_lossy(name.get(..length as usize)?);
    let bytes = fs::read(&path).ok()?;
    let file = PeFile64::parse(bytes.as_slice()).ok()?;
    let size = file
        .nt_headers()
        .optional_header
        .size_of_image
        .get(LittleEndian);
    let addresses = base..base + u64::from(size);
    let pdb = file.pdb_info().ok().flatten();
    Some(Image {
        tables: framehop::Module::new(String::new(), addresses.clone(), base, Sections(&file)),
        addresses,
        base,
        path,
        build_id: pdb.map_or(Vec::new(), |pdb| {
            [&pdb.guid()[..], &pdb.age().to_le_bytes()].concat()
        }),
    })
}

struct Sections<'a>(&'a PeFile64<'a>);

impl ModuleSectionInfo<Vec<u8>> for Sections<'_> {
    fn base_svma(&self) -> u64 {
        self.0.relative_address_base()
    }

    fn section_svma_range(&mut self, name: &[u8]) -> Option<Range<u64>> {
        let section = self.0.section_by_name_bytes(name)?;
        Some(section.address()..section.address() + section.data().ok()?.len() as u64)
    }

    fn section_data(&mut self, name: &[u8]) -> Option<Vec<u8>> {
        Some(self.0.section_by_name_bytes(name)?.data().ok()?.to_vec())
    }
}
