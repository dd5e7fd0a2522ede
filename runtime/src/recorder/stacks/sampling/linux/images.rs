//! Finds the module that holds an address, and copies its unwind tables.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::{fs, slice};

use framehop::ExplicitModuleSectionInfo;
use object::LittleEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;

use super::read_memory;
use crate::recorder::stacks::platform::unwind::Image;

/// What the loader knows of a module.
struct Loaded {
    /// Empty for the executable.
    name: String,
    bias: u64,
    segments: Vec<libc::Elf64_Phdr>,
}

struct Search {
    address: u64,
    found: Option<Loaded>,
}

fn stated(segment: &libc::Elf64_Phdr) -> Range<u64> {
    segment.p_vaddr..segment.p_vaddr + segment.p_memsz
}

fn holds(segment: &libc::Elf64_Phdr, stated_address: u64) -> bool {
    segment.p_type == libc::PT_LOAD && stated(segment).contains(&stated_address)
}

unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader passes a module's description, which it keeps alive during the call, and
    // the pointer that `image_at` gave it.
    let (info, search) = unsafe { (&*info, &mut *search.cast::<Search>()) };
    if info.dlpi_phdr.is_null() || info.dlpi_name.is_null() {
        return 0;
    }
    // SAFETY: as above; the description gives the number of segments, and ends the name with a zero.
    let (segments, name) = unsafe {
        let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        (segments, CStr::from_ptr(info.dlpi_name))
    };
    let address = search.address.wrapping_sub(info.dlpi_addr);
    search.found = segments
        .iter()
        .any(|segment| holds(segment, address))
        .then(|| Loaded {
            name: name.to_string_lossy().into_owned(),
            bias: info.dlpi_addr,
            segments: segments.to_vec(),
        });
    search.found.is_some().into()
}

pub(in super::super) fn image_at(address: u64) -> Option<Image> {
    let mut search = Search {
        address,
        found: None,
    };
    // SAFETY: `visit` takes the pointer for a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    // The rest is done without the loader's lock, which a panic needs in order to unwind.
    let module = search.found?;
    let start = module.of_type(libc::PT_LOAD).map(|s| s.p_vaddr).min()?;
    let end = module.of_type(libc::PT_LOAD).map(|s| stated(s).end).max()?;
    let addresses = module.bias.wrapping_add(start)..module.bias.wrapping_add(end);
    let sections = module.unwind_sections().unwrap_or_default();
    let path = match module.name.as_str() {
        "" => std::env::current_exe(),
        name => fs::canonicalize(name),
    };
    Some(Image {
        tables: framehop::Module::new(String::new(), addresses.clone(), module.bias, sections),
        addresses,
        base: module.bias,
        build_id: module.build_id().unwrap_or_default(),
        path: path.map_or(module.name, |path| path.to_string_lossy().into_owned()),
    })
}

impl Loaded {
    fn of_type(&self, kind: u32) -> impl Iterator<Item = &libc::Elf64_Phdr> {
        (self.segments.iter()).filter(move |segment| segment.p_type == kind)
    }

    fn copy(&self, stated: &Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (stated.end - stated.start) as usize];
        read_memory(self.bias.wrapping_add(stated.start), &mut bytes).then_some(bytes)
    }

    fn build_id(&self) -> Option<Vec<u8>> {
        self.of_type(libc::PT_NOTE).find_map(|segment| {
            let bytes = self.copy(&stated(segment))?;
            let notes = NoteIterator::<FileHeader64<LittleEndian>>::new(
                LittleEndian,
                segment.p_align,
                &bytes,
            );
            let mut notes = notes.ok()?.map_while(Result::ok);
            let id = notes.find(|note| {
                note.name() == ELF_NOTE_GNU && note.n_type(LittleEndian) == NT_GNU_BUILD_ID
            });
            Some(id?.desc().to_vec())
        })
    }

    /// Sections are not loaded as such. The index has a segment of its own, and begins with the
    /// distance to the tables, which are taken to fill the rest of their segment.
    fn unwind_sections(&self) -> Option<ExplicitModuleSectionInfo<Vec<u8>>> {
        const VERSION: u8 = 1;
        const RELATIVE_I32: u8 = 0x1b;
        let index_at = stated(self.of_type(libc::PT_GNU_EH_FRAME).next()?);
        let index = self.copy(&index_at)?;
        let [VERSION, RELATIVE_I32, _, _, a, b, c, d, ..] = *index else {
            return None;
        };
        let start =
            (index_at.start + 4).checked_add_signed(i32::from_le_bytes([a, b, c, d]).into())?;
        let segment = self.segments.iter().find(|segment| holds(segment, start))?;
        let tables_at = start..stated(segment).end;
        Some(ExplicitModuleSectionInfo {
            eh_frame: Some(self.copy(&tables_at)?),
            eh_frame_svma: Some(tables_at),
            eh_frame_hdr: Some(index),
            eh_frame_hdr_svma: Some(index_at),
            ..ExplicitModuleSectionInfo::default()
        })
    }
}
