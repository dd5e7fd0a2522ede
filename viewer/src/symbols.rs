//! Where the user says that the names in a trace's stacks are.

use std::path::PathBuf;

use framewise_trace::analysis::Trace;

use crate::document::Document;

#[derive(Clone, Default)]
pub struct SymbolFiles(pub Vec<PathBuf>);

impl SymbolFiles {
    /// Makes the document of a trace whose stacks are named from these files.
    pub fn open(&self, mut trace: Trace, index: impl FnOnce(Trace) -> Document) -> Document {
        let refusals = self.0.iter().filter_map(|path| refusal(&mut trace, path));
        let refused_symbols = refusals.reduce(|all, next| format!("{all} {next}"));
        let mut document = index(trace);
        document.refused_symbols = refused_symbols;
        document
    }
}

#[cfg(feature = "app")]
fn refusal(trace: &mut Trace, path: &std::path::Path) -> Option<String> {
    let error = trace.use_symbols(path).err()?;
    Some(format!("Cannot take symbols from {error}."))
}

/// Without the feature there is no way to name a file.
#[cfg(not(feature = "app"))]
fn refusal(_: &mut Trace, _: &std::path::Path) -> Option<String> {
    None
}
