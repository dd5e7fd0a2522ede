//! Reads symbols from executables, libraries, separate debug files and PDBs.

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::{Object, ReadCache};
use pdb_addr2line::ContextPdbData;
use pdb_addr2line::pdb::PDB;

use super::{Place, Symbols, file_name};
use crate::analysis::Trace;
use crate::format::Module;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// Why [`Trace::use_symbols`] refused a file or a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolError(String);

impl fmt::Display for SymbolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for SymbolError {}

impl Trace {
    /// Takes a module's symbols from this file, rather than from where the module was loaded: an
    /// unstripped executable or library, a separate debug file, or a PDB. Of a folder it takes each
    /// file that belongs to a module.
    ///
    /// It fails if nothing there has the build id of a module in the trace. A trace with no stacks
    /// needs no symbols, and takes any path that exists.
    pub fn use_symbols(&mut self, path: impl AsRef<Path>) -> Result<(), SymbolError> {
        let path = path.as_ref();
        let refuse = |why: &dyn fmt::Display| SymbolError(format!("{}: {why}", path.display()));
        let is_folder = fs::metadata(path).map_err(|error| refuse(&error))?.is_dir();
        if self.measures.modules.is_empty() {
            return Ok(());
        }
        let mut files = Vec::new();
        if is_folder {
            let entries = fs::read_dir(path)
                .map_err(|error| refuse(&error))?
                .flatten();
            files.extend(
                entries.filter_map(|entry| Some((build_id(&entry.path()).ok()?, entry.path()))),
            );
            // Of a stripped file and its symbols, the larger is the one wanted, and so comes last.
            files.sort_by_cached_key(|(_, path)| fs::metadata(path).map_or(0, |file| file.len()));
        } else {
            files.push((
                build_id(path).map_err(|error| refuse(&error))?,
                path.to_owned(),
            ));
        }
        let mut matched = false;
        for (id, file) in &files {
            for module in self
                .measures
                .modules
                .values()
                .filter(|module| module.build_id == *id)
            {
                self.measures.symbol_files.insert(module.id, file.clone());
                matched = true;
            }
        }
        self.forget::<Symbols>();
        if matched {
            return Ok(());
        }
        let first = self
            .measures
            .modules
            .values()
            .min_by_key(|module| module.id);
        let wanted = first.map_or(String::new(), |module| {
            format!("{} was {}", file_name(module), described(&module.build_id))
        });
        Err(refuse(&match files.as_slice() {
            [(id, _)] if !is_folder => format!(
                "it is from another build: it is {}, and {wanted}",
                described(id)
            ),
            _ => format!("nothing in it is from the recorded build: {wanted}"),
        }))
    }
}

fn described(build_id: &[u8]) -> String {
    let digits: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    match build_id {
        [] => "linked without a build id".into(),
        _ => format!("build {digits}"),
    }
}

fn is_pdb(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("pdb"))
}

fn build_id(path: &Path) -> Fallible<Vec<u8>> {
    // A trace may name any path, and opening a pipe or a device could wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err("it is not a file".into());
    }
    let file = File::open(path)?;
    if is_pdb(path) {
        let mut pdb = PDB::open(file)?;
        let information = pdb.pdb_information()?;
        // Tools that amend a PDB raise its own age, and leave this one as the executable has it.
        let age = pdb.debug_information()?.age().unwrap_or(information.age);
        return Ok([&information.guid.to_bytes_le()[..], &age.to_le_bytes()].concat());
    }
    let bytes = ReadCache::new(file);
    let binary = object::File::parse(&bytes)
        .map_err(|_| "it is not an executable, a library or a file of symbols")?;
    match (binary.build_id()?, binary.pdb_info()?) {
        (Some(id), _) => Ok(id.to_vec()),
        (None, Some(pdb)) => Ok([&pdb.guid()[..], &pdb.age().to_le_bytes()].concat()),
        (None, None) => Err("it has no build id; link it with `-Wl,--build-id`".into()),
    }
}

/// The places at each offset, innermost first.
pub(super) fn resolve(
    trace: &Trace,
    module: &Module,
    offsets: &BTreeSet<u64>,
) -> Result<Vec<Vec<Place>>, String> {
    if module.build_id.is_empty() {
        return Err(
            "it has no build id to check a file against; link it with `-Wl,--build-id`".into(),
        );
    }
    let chosen = trace.measures.symbol_files.get(&module.id).cloned();
    let path = match chosen {
        Some(path) => path,
        // Windows would log in to whichever machine a trace from a stranger names.
        None if module.path.replace('/', "\\").starts_with(r"\\") => {
            return Err("it was loaded over the network; give its file with `--symbols`".into());
        }
        None => PathBuf::from(&module.path),
    };
    let read = || match build_id(&path)? {
        id if id != module.build_id => Err("it is from another build".into()),
        _ => match pdb_for(&path, module) {
            Some(pdb) => from_pdb(&pdb, offsets),
            None => from_dwarf(&path, offsets),
        },
    };
    read().map_err(|error| {
        format!(
            "{}: {error}; give the recorded build with `--symbols`",
            path.display()
        )
    })
}

/// The file itself, or the PDB beside it. Cargo writes that one's name with underscores.
fn pdb_for(path: &Path, module: &Module) -> Option<PathBuf> {
    let pdb = path.with_extension("pdb");
    let with_underscores = pdb.with_file_name(pdb.file_name()?.to_str()?.replace('-', "_"));
    let mut candidates = [path.to_owned(), pdb, with_underscores].into_iter();
    candidates.find(|path| is_pdb(path) && build_id(path).is_ok_and(|id| id == module.build_id))
}

fn from_dwarf(path: &Path, offsets: &BTreeSet<u64>) -> Fallible<Vec<Vec<Place>>> {
    let loader = addr2line::Loader::new(path)?;
    let places_at = |&offset: &u64| {
        let address = loader.relative_address_base().wrapping_add(offset);
        let (mut frames, mut places) = (loader.find_frames(address)?, Vec::new());
        while let Some(frame) = frames.next()? {
            let function = frame
                .function
                .and_then(|name| Some(name.demangle().ok()?.into_owned()));
            let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
            places.push(Place {
                function,
                file: file.map(str::to_owned),
                line,
            });
        }
        // Line tables have only short names, where the symbol has the whole path.
        if let Some(symbol) = loader.find_symbol(address) {
            let mut outermost = places.pop().unwrap_or_default();
            outermost.function = Some(addr2line::demangle_auto(symbol.into(), None).into_owned());
            places.push(outermost);
        }
        Ok(places)
    };
    offsets.iter().map(places_at).collect()
}

fn from_pdb(path: &Path, offsets: &BTreeSet<u64>) -> Fallible<Vec<Vec<Place>>> {
    let data = ContextPdbData::try_from_pdb(PDB::open(File::open(path)?)?)?;
    let context = data.make_context()?;
    let places_at = |&offset: &u64| {
        let found = context.find_frames(offset.try_into()?)?;
        let frames = found.into_iter().flat_map(|function| function.frames);
        let place = |frame: pdb_addr2line::Frame<'_>| Place {
            function: frame.function,
            file: frame.file.map(Into::into),
            line: frame.line,
        };
        Ok(frames.map(place).collect())
    };
    offsets.iter().map(places_at).collect()
}
