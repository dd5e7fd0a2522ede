//! The spans that exist, and those that each thread is in.

use std::cell::RefCell;
use std::fmt::{self, Debug, Write};
use std::sync::Arc;

use arrayvec::ArrayString;
use crossbeam_utils::CachePadded;
use framewise_trace::format::{SiteId, SpanKind};

use rustc_hash::FxHashMap;
use tracing_core::field::Visit;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Field, Metadata};

use super::sites::Sites;
use crate::lock::RwLock;
use crate::recorder::names::name::cut;
use crate::{Frame, Name, Recorder, Timer};

/// Threads that open spans at once seldom meet on one of this many locks.
const SHARD_BITS: u32 = 5;

type Shard = CachePadded<RwLock<FxHashMap<Id, Known>>>;

/// What entering a span begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Timer,
    Wait,
    Pacing,
    Frame,
}

pub(super) struct Description<'a> {
    pub(super) metadata: &'static Metadata<'static>,
    /// Its `name` field.
    pub(super) name: Option<&'a str>,
}

/// The layer keeps this table itself, so that it also works on a subscriber that stores no spans.
pub(super) struct Spans {
    by_id: Box<[Shard; 1 << SHARD_BITS]>,
    sites: Arc<Sites>,
}

#[derive(Clone, Copy)]
struct Known {
    metadata: &'static Metadata<'static>,
    /// `None` if it is not recorded, unless its `name` field is set later.
    recorded_as: Option<(Role, SiteId)>,
}

/// A span that this thread is in. Dropping it ends the timer or the frame.
struct Entered {
    /// The address of the layer's table, and the span's id there.
    span: (usize, Id),
    _timer: Option<Timer>,
    frame: Option<Frame>,
}

thread_local! {
    static ENTERED: RefCell<Vec<Entered>> = const { RefCell::new(Vec::new()) };
}

impl Clone for Spans {
    /// A copy of the layer goes into another subscriber, whose ids mean other spans.
    fn clone(&self) -> Self {
        Self {
            by_id: Box::default(),
            sites: Arc::clone(&self.sites),
        }
    }
}

impl Spans {
    pub(super) fn new(recorder: &Recorder) -> Self {
        Self {
            by_id: Box::default(),
            sites: Arc::new(Sites::new(recorder)),
        }
    }

    fn shard(&self, id: &Id) -> &RwLock<FxHashMap<Id, Known>> {
        let hash = id.into_u64().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &self.by_id[(hash >> (u64::BITS - SHARD_BITS)) as usize]
    }

    fn get(&self, id: &Id) -> Option<Known> {
        self.shard(id).read().get(id).copied()
    }

    fn key(&self, id: &Id) -> (usize, Id) {
        (self.by_id.as_ptr().addr(), id.clone())
    }

    pub(super) fn open(
        &self,
        id: &Id,
        span: &Attributes<'_>,
        role_of: impl FnOnce(&Description<'_>) -> Option<Role>,
    ) {
        let mut name = NameField::default();
        span.record(&mut name);
        self.describe(id, span.metadata(), &name, role_of);
    }

    /// For a span whose `name` field is set after it was made.
    pub(super) fn rename(
        &self,
        id: &Id,
        values: &Record<'_>,
        role_of: impl FnOnce(&Description<'_>) -> Option<Role>,
    ) {
        let mut name = NameField::default();
        values.record(&mut name);
        if let Some(known) = name.get().and_then(|_| self.get(id)) {
            self.describe(id, known.metadata, &name, role_of);
        }
    }

    fn describe(
        &self,
        id: &Id,
        metadata: &'static Metadata<'static>,
        name: &NameField,
        role_of: impl FnOnce(&Description<'_>) -> Option<Role>,
    ) {
        let name = name.get();
        let span = Description { metadata, name };
        let known = Known {
            metadata,
            recorded_as: role_of(&span).map(|role| (role, self.sites.of(&span))),
        };
        self.shard(id).write().insert(id.clone(), known);
    }

    pub(super) fn copy(&self, old: &Id, new: &Id) {
        if let Some(known) = self.get(old) {
            self.shard(new).write().insert(new.clone(), known);
        }
    }

    pub(super) fn close(&self, id: &Id) {
        self.shard(id).write().remove(id);
    }

    pub(super) fn enter(&self, id: &Id, recorder: &Recorder) {
        let Some((role, site)) = self.get(id).and_then(|known| known.recorded_as) else {
            return;
        };
        let span = self.key(id);
        let is_frame = |outer: &Entered| outer.span.0 == span.0 && outer.frame.is_some();
        let in_frame = || with_entered(|entered| entered.iter().any(is_frame)) == Some(true);
        let (timer, frame) = match role {
            // An app that updates another inside its own update has one frame.
            Role::Frame if !in_frame() => (None, Some(recorder.begin_frame())),
            Role::Frame | Role::Timer => (Some(SpanKind::Timer(site)), None),
            Role::Pacing => (Some(SpanKind::Pacing(site)), None),
            Role::Wait => (Some(SpanKind::External(site)), None),
        };
        let mut new = Some(Entered {
            span,
            _timer: timer.map(|kind| recorder.begin_timer(kind)),
            frame,
        });
        with_entered(|entered| entered.extend(new.take()));
    }

    /// Spans may be left in any order.
    pub(super) fn exit(&self, id: &Id) {
        let span = self.key(id);
        let left = with_entered(|entered| {
            let at = entered.iter().rposition(|open| open.span == span)?;
            Some(entered.remove(at))
        });
        // Dropped outside the borrow: the end of a frame calls profilers, which may open spans.
        drop(left);
    }
}

/// `None` while the thread's locals are being destroyed, or from an allocator that opens spans.
fn with_entered<R>(f: impl FnOnce(&mut Vec<Entered>) -> R) -> Option<R> {
    let call = |entered: &RefCell<Vec<Entered>>| Some(f(&mut *entered.try_borrow_mut().ok()?));
    ENTERED.try_with(call).ok().flatten()
}

/// A span's `name` field, cut to the length of a name.
#[derive(Default)]
struct NameField(ArrayString<{ Name::MAX_BYTES }>);

impl NameField {
    fn get(&self) -> Option<&str> {
        // `name = ?text` formats a string in quotes.
        let quoted = self.0.strip_prefix('"').and_then(|n| n.strip_suffix('"'));
        Some(quoted.unwrap_or(&self.0)).filter(|name| !name.is_empty())
    }
}

impl Write for NameField {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = cut(text, self.0.remaining_capacity());
        self.0.push_str(kept);
        (kept.len() == text.len()).then_some(()).ok_or(fmt::Error)
    }
}

impl Visit for NameField {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "name" {
            // An error means that the name is full.
            let _ = write!(self, "{value:?}");
        }
    }
}
