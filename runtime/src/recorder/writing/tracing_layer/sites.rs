//! What each span is called in the trace.

use framewise_trace::format::SiteId;
use rustc_hash::FxHashMap;
use tracing_core::callsite::Identifier;

use super::spans::Description;
use crate::Recorder;
use crate::lock::RwLock;

/// How many values of its `name` field one `span!` may have. A field that holds, say, an asset's
/// path must not use up the names of the whole process.
const NAMES_FOR_ONE_SPAN: usize = 4096;

pub(super) struct Sites {
    recorder: Recorder,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    /// For each `span!`, its sites by their `name` field, which is empty if there is none.
    by_callsite: FxHashMap<Identifier, FxHashMap<Box<str>, SiteId>>,
    /// For each value of a `name` field, the kind of span that had it first.
    owners: FxHashMap<Box<str>, &'static str>,
}

impl Sites {
    pub(super) fn new(recorder: &Recorder) -> Self {
        Self {
            recorder: recorder.clone(),
            table: RwLock::default(),
        }
    }

    pub(super) fn of(&self, span: &Description<'_>) -> SiteId {
        let known = self.table.read().find(span);
        known.unwrap_or_else(|| self.table.write().add(span, &self.recorder))
    }
}

impl Table {
    fn find(&self, span: &Description<'_>) -> Option<SiteId> {
        let sites = self.by_callsite.get(&span.metadata.callsite())?;
        let named = sites.get(span.name.unwrap_or_default());
        let is_full = sites.len() >= NAMES_FOR_ONE_SPAN;
        named.or_else(|| sites.get("").filter(|_| is_full)).copied()
    }

    #[cold]
    fn add(&mut self, span: &Description<'_>, recorder: &Recorder) -> SiteId {
        if let Some(added_meanwhile) = self.find(span) {
            return added_meanwhile;
        }
        let (metadata, kind) = (span.metadata, span.metadata.name());
        let sites = self.by_callsite.entry(metadata.callsite()).or_default();
        let field = span.name.filter(|_| sites.len() < NAMES_FOR_ONE_SPAN);
        // Bevy gives a system's name to the span of its run, and also to those of its conditions
        // and its commands. As one timer, they would show three short runs for each real one.
        let name = match field {
            None => kind.to_owned(),
            Some(name) if *self.owners.entry(name.into()).or_insert(kind) == kind => name.into(),
            Some(name) => format!("{name} ({kind})"),
        };
        let file = metadata.file().unwrap_or(metadata.target());
        let add = || {
            recorder
                .0
                .site_described(&name, file, metadata.line().unwrap_or(0))
                .id()
        };
        *sites
            .entry(field.unwrap_or_default().into())
            .or_insert_with(add)
    }
}
