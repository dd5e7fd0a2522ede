//! Turns a copy of a stack into calls, by the unwind tables that every module carries.
//!
//! The tables are copied too, and all other memory is read through the OS. So a library that is
//! unloaded meanwhile can cut a stack short, but cannot cause a fault.

use std::ops::Range;
use std::sync::Arc;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder as _};
use framewise_trace::format::{CodeAddress, Module, ModuleId};

use super::os;
use super::store::Store;
use crate::lock::Mutex;

/// How much of a stack is copied, from its innermost call outwards.
pub(super) const STACK_BYTES: usize = 128 << 10;
const MOST_CALLS: usize = 128;
/// The start of a module holds its headers, which tell it from a later one at the same address.
const HEADER_BYTES: usize = 1024;

/// A thread's registers, and its stack from the stack pointer up.
pub(super) struct Snapshot<'a> {
    pub registers: UnwindRegsX86_64,
    pub stack: &'a [u8],
}

/// A module as it is loaded.
pub(super) struct Image {
    pub addresses: Range<u64>,
    /// What is taken from an address to give an offset.
    pub base: u64,
    pub path: String,
    pub build_id: Vec<u8>,
    pub tables: framehop::Module<Vec<u8>>,
}

struct Known {
    id: ModuleId,
    addresses: Range<u64>,
    base: u64,
    header: [u8; HEADER_BYTES],
    /// The last stack for which the header was checked.
    checked: u64,
}

pub(super) struct Unwinder<'a> {
    store: &'a Mutex<Store>,
    tables: UnwinderX86_64<Vec<u8>>,
    cache: CacheX86_64,
    known: Vec<Known>,
    stacks: u64,
}

impl Snapshot<'_> {
    pub(super) fn word_at(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers.sp())?).ok()?;
        Some(u64::from_ne_bytes(
            *self.stack.get(offset..)?.first_chunk()?,
        ))
    }
}

fn header_at(address: u64) -> Option<[u8; HEADER_BYTES]> {
    let mut header = [0; _];
    os::read_memory(address, &mut header).then_some(header)
}

impl<'a> Unwinder<'a> {
    pub(super) fn new(store: &'a Mutex<Store>) -> Self {
        let mut unwinder = Self {
            store,
            tables: UnwinderX86_64::new(),
            cache: CacheX86_64::new(),
            known: Vec::new(),
            stacks: 0,
        };
        // The engine's own tables are the largest, and should not be copied during a late frame.
        unwinder.locate((header_at as *const ()).addr() as u64);
        unwinder
    }

    /// Innermost first. It ends early at code that is in no module, such as a JIT's.
    pub(super) fn unwind(&mut self, snapshot: &Snapshot<'_>) -> Arc<[CodeAddress]> {
        self.stacks += 1;
        let mut calls = Vec::with_capacity(MOST_CALLS);
        let mut registers = snapshot.registers;
        let mut address = Some(FrameAddress::from_instruction_pointer(registers.ip()));
        while let Some(at) = address.filter(|_| calls.len() < MOST_CALLS)
            && let Some(call) = self.locate(at.address_for_lookup())
        {
            calls.push(call);
            let caller = self.caller(snapshot, at, &mut registers);
            address = caller.and_then(FrameAddress::from_return_address);
        }
        calls.into()
    }

    fn caller(
        &mut self,
        snapshot: &Snapshot<'_>,
        at: FrameAddress,
        registers: &mut UnwindRegsX86_64,
    ) -> Option<u64> {
        let mut read = |address| snapshot.word_at(address).ok_or(());
        let before = *registers;
        let mut step = |registers: &mut _| {
            (self.tables).unwind_frame(at, registers, &mut self.cache, &mut read)
        };
        step(registers).unwrap_or_else(|_| {
            *registers = os::complete_registers(snapshot, at.address(), before)?;
            step(registers).ok()?
        })
    }

    fn locate(&mut self, address: u64) -> Option<CodeAddress> {
        let found = (self.known.iter_mut()).find(|known| known.addresses.contains(&address));
        let current = found.filter(|known| {
            known.checked == self.stacks || header_at(known.addresses.start) == Some(known.header)
        });
        let stacks = self.stacks;
        let known = match current {
            Some(known) => known,
            None => self.load(os::image_at(address)?)?,
        };
        known.checked = stacks;
        Some(CodeAddress {
            module: known.id,
            offset: address.checked_sub(known.base)?,
        })
    }

    fn load(&mut self, image: Image) -> Option<&mut Known> {
        let Image {
            addresses,
            base,
            path,
            build_id,
            tables,
        } = image;
        let replaced = |known: &mut Known| {
            known.addresses.start < addresses.end && addresses.start < known.addresses.end
        };
        for unloaded in self.known.extract_if(.., replaced) {
            self.tables.remove_module(unloaded.addresses.start);
        }
        let header = header_at(addresses.start)?;
        self.tables.add_module(tables);

        let modules = &mut self.store.lock().modules;
        let same =
            (modules.iter()).find(|module| module.path == path && module.build_id == build_id);
        let id = same.map(|module| module.id).unwrap_or_else(|| {
            let id = ModuleId(modules.len() as u32);
            modules.push(Module { id, path, build_id });
            id
        });
        Some(self.known.push_mut(Known {
            id,
            addresses,
            base,
            header,
            checked: 0,
        }))
    }
}
