//! Feeds puffin, while its scopes are on.
//!
//! puffin takes a global lock whenever a thread's outermost scope ends, which on a worker is every
//! item. So the scheduler's threads report into an outbox of their own instead, and the end of a
//! frame collects from them all.
//!
//! puffin also reports nothing of a thread until its outermost scope ends, which for a background
//! item may be many frames later. So a frame item that runs inside one, as in a checkpoint, is given
//! a profiler of its own, and shows on a second row.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::thread::LocalKey;

use crate::lock::Mutex;
use framewise_trace::format::{self, Priority, SiteId, ThreadRole};
use puffin::{
    GlobalProfiler, NanoSecond, Reader, ScopeDetails, ScopeId, Stream, StreamInfo, StreamInfoRef,
    ThreadInfo, ThreadProfiler,
};

use super::{Follower, Live, Profiler, describe, label};
use crate::recorder::names::site::Site;
use crate::recorder::time::clock::Ticks;

/// An outbox this full is handed over at once, so that it cannot grow while no frame ends.
const OUTBOX_BYTES: usize = 4 << 20;

/// Process-wide, as puffin's frames are.
static POST: Mutex<Post> = Mutex::new(Post {
    outboxes: Vec::new(),
    last_collection: None,
});

thread_local! {
    static OUTBOX: OnceCell<Arc<Mutex<Outbox>>> = const { OnceCell::new() };
    static INNER_OUTBOX: OnceCell<Arc<Mutex<Outbox>>> = const { OnceCell::new() };
}

struct Post {
    outboxes: Vec<Arc<Mutex<Outbox>>>,
    last_collection: Option<NanoSecond>,
}

#[derive(Default)]
struct Outbox {
    thread: Option<ThreadInfo>,
    /// The engine's scopes that were first used on this thread.
    new_scopes: Vec<ScopeDetails>,
    scopes: StreamInfo,
    /// `None` until a frame ends. An engine may use puffin without ever beginning a frame here.
    last_collection: Option<NanoSecond>,
}

impl Outbox {
    fn add(&mut self, thread: ThreadInfo, new_scopes: &[ScopeDetails], scopes: &StreamInfoRef<'_>) {
        self.thread = Some(thread);
        self.new_scopes.extend_from_slice(new_scopes);
        // puffin stretches a frame over all its scopes, so one from an earlier frame is cut.
        let reaches_back = self.last_collection.filter(|&at| scopes.range_ns.0 < at);
        match reaches_back.and_then(|at| cut_before(at, scopes).ok()) {
            Some(cut) => self.scopes.extend(&cut.as_stream_into_ref()),
            None => self.scopes.extend(scopes),
        }
    }

    fn hand_over(&mut self, global: &mut GlobalProfiler) {
        if let Some(thread) = self.thread.take() {
            global.report(thread, &self.new_scopes, &self.scopes.as_stream_into_ref());
            self.new_scopes.clear();
            self.scopes.clear();
        }
    }
}

fn report_to_outbox(thread: ThreadInfo, new_scopes: &[ScopeDetails], scopes: &StreamInfoRef<'_>) {
    report(&OUTBOX, thread, new_scopes, scopes);
}

fn report_inner(mut thread: ThreadInfo, new_scopes: &[ScopeDetails], scopes: &StreamInfoRef<'_>) {
    thread.name += " (inside background)";
    report(&INNER_OUTBOX, thread, new_scopes, scopes);
}

fn report(
    outbox: &'static LocalKey<OnceCell<Arc<Mutex<Outbox>>>>,
    thread: ThreadInfo,
    new_scopes: &[ScopeDetails],
    scopes: &StreamInfoRef<'_>,
) {
    // The outbox is gone if the engine has a scope in a thread-local's destructor.
    let Ok(outbox) = outbox.try_with(|outbox| outbox.get_or_init(open_outbox).clone()) else {
        return puffin::internal_profile_reporter(thread, new_scopes, scopes);
    };
    let is_due = {
        let mut outbox = outbox.lock();
        outbox.add(thread, new_scopes, scopes);
        outbox.last_collection.is_none() || outbox.scopes.stream.len() > OUTBOX_BYTES
    };
    if is_due {
        // The global lock comes first, as in `end_frame`.
        let mut global = GlobalProfiler::lock();
        outbox.lock().hand_over(&mut global);
    }
}

/// The same scopes, with every time before `limit` moved up to it.
fn cut_before(limit: NanoSecond, scopes: &StreamInfoRef<'_>) -> puffin::Result<StreamInfo> {
    fn copy(from: &Stream, at: u64, limit: NanoSecond, to: &mut Stream) -> puffin::Result<()> {
        for scope in Reader::with_offset(from, at)? {
            let (scope, record) = scope.map(|scope| (scope, scope.record))?;
            let (offset, _) = to.begin_scope(|| record.start_ns.max(limit), scope.id, record.data);
            copy(from, scope.child_begin_position, limit, to)?;
            to.end_scope(offset, record.stop_ns().max(limit));
        }
        Ok(())
    }
    let mut cut = Stream::default();
    copy(&scopes.stream.to_vec().into(), 0, limit, &mut cut)?;
    StreamInfo::parse(cut)
}

pub(super) fn start(marks_frames: bool) -> Box<dyn Profiler> {
    Box::new(Puffin { marks_frames })
}

struct Puffin {
    marks_frames: bool,
}

impl Profiler for Puffin {
    fn follow(&self, thread: &format::Thread) -> Box<dyn Follower> {
        // An engine's thread runs items inside a wait, whose scope holds them.
        if thread.role != ThreadRole::Outside {
            OUTBOX.with(|outbox| {
                outbox.get_or_init(open_outbox);
            });
            ThreadProfiler::initialize(puffin::now_ns, report_to_outbox);
        }
        Box::<ThreadScopes>::default()
    }

    fn end_frame(&self, frame: &format::Frame, _: Ticks) {
        if !puffin::are_scopes_on() {
            return;
        }
        let now = puffin::now_ns();
        let mut post = POST.lock();
        let mut global = GlobalProfiler::lock();
        post.last_collection = Some(now);
        post.outboxes.retain(|outbox| {
            let thread_is_alive = Arc::strong_count(outbox) > 1;
            let mut outbox = outbox.lock();
            outbox.hand_over(&mut global);
            outbox.last_collection = Some(now);
            thread_is_alive
        });
        report_frame(&mut global, frame, now);
        if self.marks_frames {
            global.new_frame();
        }
    }
}

fn open_outbox() -> Arc<Mutex<Outbox>> {
    let mut post = POST.lock();
    let outbox = Arc::new(Mutex::new(Outbox {
        last_collection: post.last_collection,
        ..Outbox::default()
    }));
    let is_needed = |outbox: &Arc<Mutex<Outbox>>| {
        Arc::strong_count(outbox) > 1 || outbox.lock().thread.is_some()
    };
    post.outboxes.retain(is_needed);
    post.outboxes.push(outbox.clone());
    outbox
}

/// Shows the frame itself on a row of its own. That also keeps puffin's frame from being empty,
/// and so from being dropped along with the names registered during it.
fn report_frame(global: &mut GlobalProfiler, frame: &format::Frame, now: NanoSecond) {
    let id = global.register_user_scopes(&[ScopeDetails::from_scope_name("frame")])[0];
    let duration = frame.end.map_or(0, |end| end - frame.start) as NanoSecond;
    let mut stream = Stream::default();
    let (offset, start) = stream.begin_scope(|| now - duration, id, &frame.number.to_string());
    stream.end_scope(offset, now);
    let row = ThreadInfo {
        start_time_ns: None,
        name: "frames".to_owned(),
    };
    let scopes = StreamInfoRef {
        stream: stream.bytes(),
        num_scopes: 1,
        depth: 1,
        range_ns: (start, now),
    };
    global.report_user_scopes(row, &scopes);
}

#[derive(Default)]
struct ThreadScopes {
    stack: Vec<Open>,
    /// How many items on the stack are background items.
    in_background: usize,
    /// Whether the thread's own profiler is the one that is not in use.
    is_swapped: bool,
    other: Option<RefCell<ThreadProfiler>>,
    job_ids: BTreeMap<SiteId, ScopeId>,
    span_ids: BTreeMap<&'static str, ScopeId>,
}

#[derive(Default)]
struct Open {
    /// Where its scope is in the stream; `None` if no scope was begun.
    offset: Option<usize>,
    is_background: bool,
    swapped: bool,
}

impl ThreadScopes {
    fn swap_profilers(&mut self) {
        let is_new = self.other.is_none();
        let other = self.other.get_or_insert_default();
        ThreadProfiler::call(|in_use| mem::swap(in_use, &mut other.borrow_mut()));
        if is_new {
            ThreadProfiler::initialize(puffin::now_ns, report_inner);
        }
        self.is_swapped = !self.is_swapped;
    }
}

impl Follower for ThreadScopes {
    fn tell(&mut self, event: Live<'_>) {
        match event {
            Live::BeginItem { .. } | Live::BeginSpan { .. } if !puffin::are_scopes_on() => {
                self.stack.push(Open::default());
            }
            Live::BeginItem {
                item, frame_number, ..
            } => {
                let id = self.job_ids.entry(item.site.id());
                let id = *id.or_insert_with(|| register(details_of(item.site)));
                let is_background = item.priority == Priority::Background;
                let swapped = !is_background && self.in_background > 0 && !self.is_swapped;
                if swapped {
                    self.swap_profilers();
                }
                self.in_background += usize::from(is_background);
                self.stack.push(Open {
                    offset: Some(begin_scope(id, &describe(&item, frame_number))),
                    is_background,
                    swapped,
                });
            }
            Live::BeginSpan { kind, .. } => {
                let offset = label(kind).map(|(name, text)| {
                    let id = self.span_ids.entry(name);
                    let id = id.or_insert_with(|| register(ScopeDetails::from_scope_name(name)));
                    begin_scope(*id, text)
                });
                self.stack.push(Open {
                    offset,
                    ..Open::default()
                });
            }
            Live::End { .. } => {
                let open = self.stack.pop().unwrap_or_default();
                if let Some(offset) = open.offset {
                    ThreadProfiler::call(|thread| thread.end_scope(offset));
                }
                self.in_background -= usize::from(open.is_background);
                if open.swapped {
                    self.swap_profilers();
                }
            }
            _ => {}
        }
    }
}

fn details_of(site: &Site) -> ScopeDetails {
    ScopeDetails::from_scope_name(site.short_name())
        .with_file(site.file())
        .with_line_nr(site.line())
}

/// puffin gives the same id for a name that it knows.
fn register(details: ScopeDetails) -> ScopeId {
    GlobalProfiler::lock().register_user_scopes(&[details])[0]
}

fn begin_scope(id: ScopeId, text: &str) -> usize {
    ThreadProfiler::call(|thread| thread.begin_scope(id, text))
}
