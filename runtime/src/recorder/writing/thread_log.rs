//! The writing end of a thread's lane.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use framewise_trace::format::{FrameIndex, JobId, Level, MarkKind, Priority, SpanKind, ThreadId};

use super::structure::Scheduling;
use super::sums::Sums;
use super::waits::Waits;
use crate::recorder::Shared;
use crate::recorder::gauges::{KernelGauge, LockGauge, Measure};
use crate::recorder::profilers::{Followers, Live};
use crate::recorder::stacks::Enrolment;
use crate::recorder::storage::frame_table::FrameTable;
use crate::recorder::storage::lane::{Handover, Lane};
use crate::recorder::storage::open::{VISIBLE_DEPTH, VISIBLE_TIMERS};
use crate::recorder::storage::record::{Amount, ItemStart, LogLine, Note, Record};
use crate::recorder::storage::ring::Ring;
use crate::recorder::storage::rows::Words;
use crate::recorder::storage::track::Track;
use crate::recorder::time::clock::{Dial, Ticks};
use crate::recorder::time::usage::{CpuClock, Totals};

/// A sample takes two system calls, so this keeps their cost well under 1% of a busy thread.
const USAGE_INTERVAL: Duration = Duration::from_micros(400);

/// Records what the calling thread does. Items and spans must end in the reverse order of their
/// beginnings.
#[derive(Clone)]
pub(crate) struct ThreadLog(Rc<Writer>);

/// The state behind a [`ThreadLog`], which its clones share.
pub(crate) struct Writer {
    recorder: Weak<Shared>,
    lane: Arc<Lane>,
    /// The lane's, kept here to spare each job a load.
    thread: ThreadId,
    frames: Arc<FrameTable>,
    sums: Sums,
    pub(super) waits: Waits,
    pub(super) scheduling: Scheduling,
    followers: Followers,
    /// Times before its latest are moved up to that, so that events nest and no duration is
    /// negative, even if the thread moves to a core whose clock is behind.
    dial: Dial,
    depth: Cell<usize>,
    /// The part of the stack beyond `VISIBLE_DEPTH`.
    deep_stack: RefCell<Vec<Record>>,
    /// A bit for each timer row in use.
    timer_rows: Cell<u32>,
    entered: Cell<Option<Entered>>,
    next_sample: Cell<Ticks>,
    sample_interval: Ticks,
    inherited_usage: Totals,
    usage: Cell<Totals>,
    cpu: CpuClock,
    kernel: KernelGauge,
    pub(crate) locks: LockGauge,
    _sampled: Option<Enrolment>,
}

/// A frame that the thread has entered.
#[derive(Clone, Copy)]
pub(super) struct Entered {
    frame: FrameIndex,
    /// The depth of the stack at that moment.
    depth: usize,
}

/// A timer or an external wait that has begun.
pub(super) struct OpenTimer {
    record: Record,
    kind: SpanKind,
    row: Option<usize>,
}

impl ThreadLog {
    /// A `late` one is for a thread that is ending. Its usage is in another log already, and the
    /// profilers' thread-locals may be gone.
    pub(super) fn new(
        recorder: &Arc<Shared>,
        lane: Arc<Lane>,
        handover: Handover,
        late: bool,
    ) -> Self {
        let role = lane.role;
        Self(Rc::new(Writer {
            recorder: Arc::downgrade(recorder),
            followers: match late {
                true => Followers::default(),
                false => recorder.profilers.follow(&lane.definition()),
            },
            cpu: CpuClock::new(),
            kernel: KernelGauge::new(recorder, lane.id, role),
            locks: LockGauge::new(recorder, lane.id),
            _sampled: recorder
                .stacks
                .as_ref()
                .filter(|_| !late)
                .and_then(|stacks| stacks.enrol(lane.id)),
            thread: lane.id,
            lane,
            frames: recorder.frames.clone(),
            sums: Sums::new(),
            waits: Waits::default(),
            scheduling: Scheduling::new(),
            dial: Dial::new(recorder.clock.clone(), handover.latest),
            depth: Cell::new(0),
            deep_stack: RefCell::default(),
            timer_rows: Cell::new(0),
            entered: Cell::new(None),
            next_sample: Cell::new(if recorder.recording && !late {
                0
            } else {
                Ticks::MAX
            }),
            sample_interval: recorder.clock.ticks_in(USAGE_INTERVAL),
            inherited_usage: handover.usage,
            usage: Cell::new(handover.usage),
        }))
    }
}

impl Deref for ThreadLog {
    type Target = Writer;

    #[inline(always)]
    fn deref(&self) -> &Writer {
        &self.0
    }
}

impl Writer {
    pub(super) fn recorder(&self) -> Option<Arc<Shared>> {
        self.recorder.upgrade()
    }

    pub(super) fn has_recorder(&self) -> bool {
        self.recorder.strong_count() > 0
    }

    pub(super) fn belongs_to(&self, recorder: &Arc<Shared>) -> bool {
        self.recorder.as_ptr() == Arc::as_ptr(recorder)
    }

    #[inline]
    pub(crate) fn thread(&self) -> ThreadId {
        self.thread
    }

    #[inline(always)]
    pub(super) fn ring(&self, track: Track) -> &Ring {
        self.lane.ring(track)
    }

    /// The frame that this thread has entered, or else the newest (R7).
    #[inline]
    pub(crate) fn current_frame(&self) -> Option<FrameIndex> {
        match self.entered.get() {
            Some(entered) => Some(entered.frame),
            None => self.frames.newest(),
        }
    }

    /// The time, more cheaply than the recorder gives it.
    #[inline(always)]
    pub(crate) fn now(&self) -> Ticks {
        self.dial.now()
    }

    /// The last time that was read or recorded here.
    #[inline]
    pub(crate) fn latest(&self) -> Ticks {
        self.dial.latest()
    }

    /// Whether what starts or ends at `now` also pays for the system calls of a usage sample.
    #[inline]
    pub(crate) fn samples_at(&self, now: Ticks) -> bool {
        now >= self.next_sample.get()
    }

    /// False if the thread is known to have had less than `time` on a core since its last sample.
    pub(crate) fn may_have_computed(&self, time: Ticks) -> bool {
        let sampled = self
            .usage
            .get()
            .cpu
            .saturating_sub(self.inherited_usage.cpu);
        (self.cpu.read()).is_none_or(|cpu| cpu.saturating_sub(sampled) >= time)
    }

    /// Begins an item that is over already. It takes no sample, which would be dated wrongly.
    pub(crate) fn begin_item_late(&self, start: Ticks, item: ItemStart) {
        let next_sample = self.next_sample.replace(Ticks::MAX);
        self.begin_item(start, || item);
        self.next_sample.set(next_sample);
    }

    /// `describe` is called after the rare steps, so that what it gives goes from registers to the ring.
    #[inline(always)]
    pub(crate) fn begin_item(&self, now: Ticks, describe: impl FnOnce() -> ItemStart) {
        let now = self.boundary(now);
        self.stack_the_draft();
        let item = describe();
        let record = Record::item(&item, self.current_frame(), now);
        self.lane.ring(Track::Items).draft(&record.0);
        self.followers.tell(|| Live::BeginItem {
            item,
            frame_number: item.frame.and_then(|frame| self.frames.number(frame)),
            now,
        });
    }

    #[inline(always)]
    pub(crate) fn end_item(&self, now: Ticks, panicked: bool) {
        let now = self.boundary(now);
        if panicked || !self.lane.ring(Track::Items).finish_draft(now) {
            self.end_stacked_item(now, panicked);
        }
        self.followers.tell(|| Live::End { now });
    }

    #[inline(never)]
    fn end_stacked_item(&self, now: Ticks, panicked: bool) {
        self.stack_the_draft();
        self.pop(Track::Items, |record| record.end_item(now, panicked));
    }

    pub(crate) fn begin_span(&self, kind: SpanKind, now: Ticks) {
        let now = self.boundary(now);
        self.stack_the_draft();
        if kind == SpanKind::Park {
            self.end_sums();
        }
        self.push(&Record::note(Note::Span(kind), self.owning_frame(), now));
        self.followers.tell(|| Live::BeginSpan { kind, now });
    }

    pub(crate) fn end_span(&self, now: Ticks, ended_by: Option<JobId>) {
        let now = self.boundary(now);
        self.pop(Track::Spans, |record| record.end_span(now, ended_by));
        self.followers.tell(|| Live::End { now });
    }

    pub(crate) fn mark(&self, kind: MarkKind, now: Ticks) {
        self.mark_in(self.owning_frame(), kind, now);
    }

    pub(super) fn mark_in(&self, frame: Option<FrameIndex>, kind: MarkKind, now: Ticks) {
        self.note(Note::Mark(kind), frame, now);
        self.followers.tell(|| Live::Mark(kind));
    }

    pub(super) fn count(&self, amount: Amount, now: Ticks) {
        let (frame, now) = (self.owning_frame(), self.advance(now));
        self.sums.keep_to(self.frames.newest(), &self.lane, now);
        if !self.sums.add(amount, frame, &self.lane, now) {
            self.note(Note::Counter(amount), frame, now);
        }
        self.followers.tell(|| Live::Counter(amount));
    }

    /// Puts the counters' sums where a stream finds them, as a frame ends or the thread goes idle.
    pub(super) fn end_sums(&self) {
        self.sums.end_all(&self.lane, self.latest());
    }

    /// `text` is at most `MAX_LINE_BYTES` long.
    pub(super) fn log(&self, level: Level, text: &str, now: Ticks) {
        let mut text_at = None;
        for piece in text.as_bytes().chunks(size_of::<Words>()) {
            let mut words = Words::default();
            bytemuck::bytes_of_mut(&mut words)[..piece.len()].copy_from_slice(piece);
            text_at.get_or_insert(self.lane.text.push(&words));
        }
        let line = LogLine {
            job: self.running_item().and_then(|(_, item)| item.job()),
            level,
            text_at: text_at.unwrap_or(0),
            text_bytes: text.len() as u16,
        };
        self.note(Note::Log(line), self.owning_frame(), now);
        self.followers.tell(|| Live::Log { level, text });
    }

    pub(super) fn begin_timer(&self, kind: SpanKind, now: Ticks) -> OpenTimer {
        let now = self.boundary(now);
        let record = Record::note(Note::Span(kind), self.owning_frame(), now);
        let in_use = self.timer_rows.get();
        let row = Some(in_use.trailing_ones() as usize).filter(|&row| row < VISIBLE_TIMERS);
        if let Some(row) = row {
            self.timer_rows.set(in_use | 1 << row);
            self.lane.open.show(VISIBLE_DEPTH + row, &record);
        }
        self.waits.begin(kind, now);
        OpenTimer { record, kind, row }
    }

    pub(super) fn end_timer(&self, timer: &OpenTimer, now: Ticks) {
        let now = self.boundary(now);
        let mut record = timer.record;
        record.end_span(now, None);
        self.waits.end(timer.kind, now);
        self.lane
            .ring(Note::Span(timer.kind).track())
            .push(&record.0);
        if let Some(row) = timer.row {
            self.lane.open.hide(VISIBLE_DEPTH + row);
            self.timer_rows.update(|in_use| in_use & !(1 << row));
        }
        self.followers.tell(|| Live::Timer(record));
    }

    /// Returns what to give to `leave`.
    pub(super) fn enter(&self, frame: FrameIndex, now: Ticks) -> Option<Entered> {
        self.mark_in(Some(frame), MarkKind::FrameEntered, self.boundary(now));
        self.stack_the_draft();
        let depth = self.depth.get();
        self.entered.replace(Some(Entered { frame, depth }))
    }

    pub(super) fn leave(&self, outer: Option<Entered>) {
        self.entered.set(outer);
    }

    /// Notes that something starts or ends, and returns the time to record for it.
    #[inline]
    pub(super) fn boundary(&self, now: Ticks) -> Ticks {
        let now = self.advance(now);
        if self.samples_at(now) {
            self.sample_usage(now);
        }
        now
    }

    #[inline]
    pub(super) fn advance(&self, now: Ticks) -> Ticks {
        self.dial.advance(now)
    }

    #[cold]
    fn sample_usage(&self, now: Ticks) {
        self.sums.keep_to(self.frames.newest(), &self.lane, now);
        let record = |measure, since| self.measure(measure, since, now);
        let Some(totals) = self.kernel.sample(now, &self.cpu, record) else {
            self.next_sample.set(Ticks::MAX);
            return;
        };
        let totals = totals.after(self.inherited_usage);
        self.usage.set(totals);
        self.note(Note::Usage(totals), None, now);
        let next = now.saturating_add(self.sample_interval);
        self.next_sample.set(next);
    }

    pub(crate) fn measure(&self, measure: Measure, start: Ticks, end: Ticks) {
        let mut record = Record::note(Note::Measure(measure), None, start);
        record.end_span(self.advance(end), None);
        self.lane.ring(Track::Usage).push(&record.0);
    }

    fn note(&self, note: Note, frame: Option<FrameIndex>, now: Ticks) {
        let record = Record::note(note, frame, self.advance(now));
        self.lane.ring(note.track()).push(&record.0);
    }

    /// The frame that what happens now belongs to. A frame job's work belongs to the job's frame.
    /// A background job outlives frames, so its work belongs to the newest.
    fn owning_frame(&self) -> Option<FrameIndex> {
        let entered = self.entered.get();
        match self.running_item() {
            Some((level, item)) if entered.is_none_or(|entered| entered.depth <= level) => {
                let own = item.item_frame();
                own.filter(|_| item.item_priority() != Priority::Background)
                    .or_else(|| self.frames.newest())
            }
            _ => self.current_frame(),
        }
    }

    pub(crate) fn is_in_job(&self) -> bool {
        self.running_item().is_some()
    }

    /// The innermost running item, and its level in the stack.
    fn running_item(&self) -> Option<(usize, Record)> {
        self.stack_the_draft();
        let at = |level: usize| match level.checked_sub(VISIBLE_DEPTH) {
            None => (level, self.lane.open.get(level)),
            Some(deep) => (level, self.deep_stack.borrow()[deep]),
        };
        let mut stack = (0..self.depth.get()).rev().map(at);
        stack.find(|(_, record)| record.job().is_some())
    }

    /// Most items hold nothing, and go straight into their ring as a draft. One moves onto the
    /// stack only when something happens inside it.
    #[inline(always)]
    fn stack_the_draft(&self) {
        if self.lane.ring(Track::Items).has_draft() {
            self.move_draft();
        }
    }

    #[cold]
    #[inline(never)]
    fn move_draft(&self) {
        let items = self.lane.ring(Track::Items);
        if let Some(draft) = items.copy_draft() {
            self.push(&Record(draft));
            items.drop_draft();
        }
    }

    fn push(&self, record: &Record) {
        let level = self.depth.replace(self.depth.get() + 1);
        if level < VISIBLE_DEPTH {
            self.lane.open.show(level, record);
        } else {
            self.deep_stack.borrow_mut().push(*record);
        }
    }

    /// Moves the top of the stack into its ring, and only then hides it from readers.
    fn pop(&self, track: Track, finish: impl FnOnce(&mut Record)) {
        let level = self.depth.get() - 1;
        self.depth.set(level);
        let deep = self.deep_stack.borrow_mut().pop();
        let mut record = deep.unwrap_or_else(|| self.lane.open.get(level));
        finish(&mut record);
        self.lane.ring(track).push(&record.0);
        if deep.is_none() {
            self.lane.open.hide(level);
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.end_sums();
        self.lane.release(Handover {
            usage: self.usage.get(),
            latest: self.latest(),
        });
    }
}
