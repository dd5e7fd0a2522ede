//! An open trace, what is selected in it, and what has been found out about it.

use std::cmp::Reverse;
use std::sync::Arc;

use egui::Context;
use framewise_trace::analysis::{Explanation, FrameInfo, Graphs, LastMoment, Summary, Trace};

use crate::data::{Absences, Indexed, Recording, SpanIndex};
use crate::figures::Figures;
use crate::focus::Focus;
use crate::search::Search;
use crate::task::Task;
use crate::titles::cause_title;

/// The list of worst frames has every late one up to the most, and is filled up to the least.
const WORST_FRAMES: std::ops::RangeInclusive<usize> = 20..=1000;

pub struct Document {
    pub data: Arc<Indexed>,
    pub last_moment: Option<LastMoment>,
    pub focus: Focus,
    pub search: Search,
    pub figures: Figures,
    /// The first cause of each of the worst frames, once they have been found.
    pub causes: Vec<Option<String>>,
    finding_causes: Option<Task<Vec<Option<String>>>>,
    pub summary: Option<Summary>,
    summarizing: Option<Task<Summary>>,
    /// The explanation of the frame at this place.
    explained: Option<(usize, Arc<Explanation>)>,
}

impl Document {
    /// Indexes a trace and goes to its worst frame. It is slow, so keep it off the UI thread.
    pub fn new(trace: Trace) -> Self {
        let (graphs, spans) = std::thread::scope(|scope| {
            scope.spawn(|| (trace.metrics(), trace.jobs()));
            (Graphs::new(&trace), SpanIndex::new(&trace, |_| true))
        });
        let data = Arc::new(Indexed {
            worst: worst_frames(&trace),
            spans,
            absences: trace.lanes().map(Absences::new).collect(),
            recording: Recording::new(trace, graphs),
        });
        let shared = Arc::clone(&data);
        let mut document = Self {
            focus: Focus::new(&data.recording.trace),
            last_moment: data.recording.trace.last_moment(),
            search: Search::default(),
            figures: Figures::default(),
            causes: Vec::new(),
            finding_causes: Some(Task::spawn(move || first_causes(&shared))),
            summary: None,
            summarizing: None,
            explained: None,
            data,
        };
        if let Some(worst) = document.trace().worst_frame() {
            document.go_to(worst.position);
        }
        document
    }

    pub fn trace(&self) -> &Trace {
        &self.data.recording.trace
    }

    pub fn frame(&self) -> Option<&FrameInfo> {
        Some(&self.trace().frames()[self.focus.frame?])
    }

    /// The selected frames, or else all.
    pub fn frames_in_range(&self) -> &[FrameInfo] {
        self.data.frames_in(self.focus.range.clone())
    }

    /// As in "frames 10 to 50".
    pub fn range_name(&self) -> String {
        match self.frames_in_range() {
            [] => "no frames".to_owned(),
            [only] => format!("frame {}", only.number),
            [first, .., last] => format!("frames {} to {}", first.number, last.number),
        }
    }

    /// Goes to the frame at `place`, and scrolls to the thread where it lost most time.
    pub fn go_to(&mut self, place: usize) {
        self.focus.go_to(&self.data.recording.trace.frames()[place]);
        let explanation = self.explanation();
        self.focus.reveal = explanation.and_then(|found| Some(found.causes.first()?.span.thread));
    }

    /// Why the selected frame took as long as it did.
    pub fn explanation(&mut self) -> Option<Arc<Explanation>> {
        let place = self.focus.frame?;
        let trace = &self.data.recording.trace;
        self.explained.take_if(|(explained, _)| *explained != place);
        let explain = || (place, Arc::new(trace.explain(&trace.frames()[place])));
        Some(Arc::clone(&self.explained.get_or_insert_with(explain).1))
    }

    /// Collects what other threads have finished.
    pub fn update(&mut self, ctx: &Context) {
        self.search.update(ctx, &self.data);
        self.figures.collect(ctx);
        if let Some(Ok(causes)) = Task::take(&mut self.finding_causes, ctx) {
            self.causes = causes;
            let data = Arc::clone(&self.data);
            self.summarizing = Some(Task::spawn(move || data.recording.trace.summary()));
        }
        if let Some(summary) = Task::take(&mut self.summarizing, ctx) {
            self.summary = summary.ok();
        }
    }

    pub fn is_busy(&self) -> bool {
        self.finding_causes.is_some()
            || self.summarizing.is_some()
            || self.search.is_running()
            || self.figures.is_busy()
    }
}

fn worst_frames(trace: &Trace) -> Vec<usize> {
    let mut frames: Vec<&FrameInfo> = trace.frames().iter().collect();
    frames.sort_by_key(|frame| Reverse(frame.severity()));
    let late = frames.partition_point(|frame| frame.late);
    frames.truncate(late.clamp(*WORST_FRAMES.start(), *WORST_FRAMES.end()));
    frames.iter().map(|frame| frame.position).collect()
}

fn first_causes(data: &Indexed) -> Vec<Option<String>> {
    let trace = &data.recording.trace;
    // The first lookup of each kind builds an index, which a click should not have to wait for.
    if let Some(item) = trace.items().find_map(|entry| entry.item()) {
        drop((trace.items_of(item.job), trace.released_by(item.job)));
    }
    let first_cause = |&place: &usize| {
        trace
            .causes(&trace.frames()[place])
            .first()
            .map(cause_title)
    };
    data.worst.iter().map(first_cause).collect()
}
