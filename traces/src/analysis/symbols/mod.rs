//! Turns the addresses in a trace's stacks into functions and lines.
//!
//! A module is read from the file that it was loaded from, or from one that the user names, and
//! only if that file has the recorded build id.

#[cfg(feature = "symbols")]
mod files;
mod origin;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use foldhash::HashMap;

#[cfg(feature = "symbols")]
pub use files::SymbolError;

use super::Trace;
use super::model::Derived;
use crate::format::{CodeAddress, Module, ModuleId, Nanos, Stack, ThreadId};

/// One entry of a stack. A call that was inlined is an entry too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Call {
    /// The function, if its module's symbols were found.
    pub function: Option<String>,
    /// The source file, if the module has line tables.
    pub file: Option<String>,
    /// The line in it.
    pub line: Option<u32>,
    /// The file name of the executable or library.
    pub module: String,
    /// The place in that.
    pub offset: u64,
    /// Whether it is the engine's own code: not the standard library's, a downloaded crate's, the
    /// system's or Framewise's.
    pub own: bool,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.function {
            Some(function) => write!(f, "`{function}`")?,
            None => write!(f, "{}+{:#x}", self.module, self.offset)?,
        }
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " ({file}:{line})"),
            _ => Ok(()),
        }
    }
}

/// A function and a line, as a file of symbols gives them.
#[derive(Debug, Default)]
struct Place {
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

#[derive(Debug, Default)]
struct Symbols {
    /// Innermost first.
    calls: HashMap<CodeAddress, Vec<Call>>,
    /// Why a module's addresses have no names.
    problems: HashMap<ModuleId, String>,
}

/// The trace may be from another platform, so either kind of slash ends a folder.
fn file_name(module: &Module) -> &str {
    module.path.rsplit(['/', '\\']).next().unwrap_or_default()
}

#[cfg(feature = "symbols")]
use files::resolve;

#[cfg(not(feature = "symbols"))]
fn resolve(_: &Trace, _: &Module, _: &BTreeSet<u64>) -> Result<Vec<Vec<Place>>, String> {
    Err("this program was built without the feature `symbols`".into())
}

impl Derived for Symbols {
    fn of(trace: &Trace) -> Symbols {
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for address in trace.measures.stacks().flat_map(|stack| &stack.calls) {
            wanted
                .entry(address.module)
                .or_default()
                .insert(address.offset);
        }
        let mut symbols = Symbols::default();
        for (id, offsets) in wanted {
            let module = trace.measures.modules.get(&id);
            let name = module.map_or("(unknown)", file_name);
            let resolved = module.ok_or_else(|| "the trace does not say what it is".to_owned());
            let resolved = resolved.and_then(|module| resolve(trace, module, &offsets));
            let places = resolved.unwrap_or_else(|why| {
                (symbols.problems).insert(id, format!("The calls in {name} have no names: {why}."));
                Vec::new()
            });
            let mut places = places.into_iter();
            for offset in offsets {
                let found = places.next().filter(|places| !places.is_empty());
                let call = |Place {
                                function,
                                file,
                                line,
                            }| Call {
                    function,
                    file,
                    line,
                    module: name.to_owned(),
                    offset,
                    own: false,
                };
                let calls = found
                    .unwrap_or_else(|| vec![Place::default()])
                    .into_iter()
                    .map(call);
                (symbols.calls).insert(CodeAddress { module: id, offset }, calls.collect());
            }
        }
        origin::mark_own(&mut symbols.calls);
        symbols
    }
}

impl Trace {
    /// The samples of a thread's stack that overlap `time`, in order.
    pub fn stacks(&self, thread: ThreadId, time: Range<Nanos>) -> impl Iterator<Item = &Stack> {
        let stacks = self.measures.of(thread).stacks.during(&time);
        stacks.map(|(_, stack)| stack)
    }

    /// The calls in one of this trace's stacks, innermost first. The first use reads the symbols.
    pub fn calls<'t>(&'t self, stack: &'t Stack) -> impl Iterator<Item = &'t Call> {
        let symbols = self.derived::<Symbols>();
        stack
            .calls
            .iter()
            .filter_map(|address| symbols.calls.get(address))
            .flatten()
    }

    /// Why a stack has calls without names: a sentence for each such module.
    pub(crate) fn symbol_problems(&self, stack: &Stack) -> BTreeSet<&str> {
        let problems = &self.derived::<Symbols>().problems;
        let problem = |address: &CodeAddress| problems.get(&address.module).map(String::as_str);
        stack.calls.iter().filter_map(problem).collect()
    }
}
