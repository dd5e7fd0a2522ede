//! What every panel shares: the time in view, and what is selected.

use std::ops::Range;

use framewise_trace::analysis::{FrameInfo, JobRun, RunKind, RunStats, Trace};
use framewise_trace::format::{Nanos, ThreadId};

use crate::data::{Found, SpanRef};
use crate::plot::Window;

/// The closest zoom, in nanoseconds across the view.
pub const SHORTEST_VIEW: f64 = 200.0;

/// A job, timer or marked wait, by name.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub kind: RunKind,
    pub name: String,
}

impl Subject {
    pub fn of(runs: &RunStats) -> Self {
        Self {
            kind: runs.kind,
            name: runs.name.clone(),
        }
    }

    fn of_span(span: Found, trace: &Trace) -> Option<Self> {
        let kind = match span {
            Found::Entry(entry) => entry.is_item().then_some(RunKind::Job)?,
            Found::Timer(_, timer) if timer.external => RunKind::Wait,
            Found::Timer(..) => RunKind::Timer,
        };
        let name = span.name(trace).to_owned();
        Some(Self { kind, name })
    }

    pub fn is(&self, runs: &RunStats) -> bool {
        self.kind == runs.kind && self.name == runs.name
    }
}

#[derive(Debug)]
pub struct Focus {
    window: Window,
    limits: Window,
    /// The selected frame's place.
    pub frame: Option<usize>,
    pub span: Option<SpanRef>,
    /// The places of the frames that the statistics cover, if not all. It is never empty.
    pub range: Option<Range<usize>>,
    /// Whose runs are listed, and whose time is drawn over the frame strip.
    pub subject: Option<Subject>,
    /// Only its runs that took such a time are listed.
    pub run_times: Option<Range<Nanos>>,
    /// How far the tracks should scroll down, in heights of their panel.
    pub scroll: f32,
    /// A marked stretch of time: measured with the mouse, or the moment of a log line.
    pub marked: Option<Range<Nanos>>,
    /// The place of the selected log line.
    pub log: Option<usize>,
    /// A thread whose lane the timeline should scroll to.
    pub reveal: Option<ThreadId>,
    /// Counts the times that the view was sent somewhere, rather than moved by hand.
    pub jumps: u64,
}

impl Focus {
    pub fn new(trace: &Trace) -> Self {
        let limits = Window::around(trace.extent(), 0.01).at_least(SHORTEST_VIEW);
        let limits = Window {
            start: limits.start.max(0.0),
            ..limits
        };
        Self {
            window: limits,
            limits,
            frame: None,
            span: None,
            range: None,
            subject: None,
            run_times: None,
            scroll: 0.0,
            marked: None,
            log: None,
            reveal: None,
            jumps: 0,
        }
    }

    /// Takes on the view and the selection that `old` had in another part of the same run.
    pub fn carry_over(&mut self, old: &Focus, from: &Trace, to: &Trace) {
        let place_here = |place: usize| Some(to.frame(from.frames()[place].index)?.position);
        self.move_to(old.window);
        let in_view = to.frame_at(self.window.center() as Nanos);
        self.frame = (old.frame.and_then(place_here)).or(in_view.map(|frame| frame.position));
        self.range = old.range.clone().and_then(|places| {
            let mut held = places.filter_map(place_here);
            let first = held.next()?;
            Some(first..held.next_back().unwrap_or(first) + 1)
        });
        self.span = old.span.and_then(|span| span.find(from)?.same_in(to));
        (self.marked, self.jumps) = (old.marked.clone(), old.jumps);
    }

    pub fn window(&self) -> Window {
        self.window
    }

    pub fn move_to(&mut self, window: Window) {
        self.window = window.at_least(SHORTEST_VIEW).within(self.limits);
    }

    pub fn jump_to(&mut self, window: Window) {
        self.move_to(window);
        self.jumps += 1;
    }

    pub fn show_all(&mut self) {
        self.jump_to(self.limits);
    }

    /// Selects a frame and fills the view with it.
    pub fn go_to(&mut self, frame: &FrameInfo) {
        self.select_frame(frame.position);
        self.jump_to(Window::around(frame.felt_time(), 0.06));
    }

    /// Selects a frame where it is.
    pub fn select_frame(&mut self, place: usize) {
        self.clear();
        self.frame = Some(place);
    }

    /// Drops every selection but the frame.
    pub fn clear(&mut self) {
        (self.span, self.marked, self.log) = (None, None, None);
    }

    /// Moves the view as little as it takes to show `time` at a size that can be seen.
    pub fn bring_into_view(&mut self, time: Range<Nanos>) {
        let wanted = Window::around(time.clone(), 0.0);
        let length = self.window.len();
        if wanted.len() > length {
            self.jump_to(Window::around(time, 0.1));
        } else if wanted.len() < length / 300.0 && !time.is_empty() {
            self.jump_to(Window::around(time, 10.0));
        } else if !(self.window.contains(wanted.start) && self.window.contains(wanted.end)) {
            self.jump_to(self.window.shifted(wanted.center() - self.window.center()));
        }
    }

    /// Selects a span and shows it. The selected frame stays, so that its explanation does.
    pub fn show_span(&mut self, trace: &Trace, span: SpanRef) {
        let Some(found) = span.find(trace) else {
            return;
        };
        self.clear();
        self.span = Some(span);
        self.reveal = Some(found.lane().thread());
        self.bring_into_view(found.time());
    }

    /// Shows all of a run, and selects its frame and its longest item.
    pub fn show_run(&mut self, trace: &Trace, run: &JobRun) {
        self.show_span(trace, run.place.into());
        self.bring_into_view(run.time.clone());
        self.follow_span(trace);
    }

    /// Makes the selected span's job or timer the subject.
    pub fn take_subject(&mut self, trace: &Trace) {
        let span = self.span.and_then(|span| span.find(trace));
        let subject = span.and_then(|span| Subject::of_span(span, trace));
        if subject.is_some() && subject != self.subject {
            (self.subject, self.run_times) = (subject, None);
        }
    }

    /// Selects the frame that a span ran in, unless it ran during the selected one.
    pub fn follow_span(&mut self, trace: &Trace) {
        let Some(time) = self
            .span
            .and_then(|span| span.find(trace))
            .map(|found| found.time())
        else {
            return;
        };
        let selected = self.frame.map(|place| &trace.frames()[place]);
        if !selected.is_some_and(|frame| frame.start <= time.end && time.start <= frame.end) {
            self.frame = trace
                .frame_at(time.start)
                .map(|frame| frame.position)
                .or(self.frame);
        }
    }

    /// Marks a log line's moment, and selects its frame.
    pub fn show_log(&mut self, trace: &Trace, place: usize) {
        let log = &trace.logs()[place];
        self.clear();
        if let Some(frame) = log.frame.and_then(|index| trace.frame(index)) {
            self.go_to(frame);
        }
        self.bring_into_view(log.time..log.time);
        self.log = Some(place);
        self.marked = Some(log.time..log.time);
        self.reveal = Some(log.thread);
    }
}
