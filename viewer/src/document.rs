//! An open trace, what is selected in it, and what has been found out about it.

use std::ops::Range;
use std::sync::Arc;

use egui::Context;
use framewise_trace::analysis::{Explanation, FrameInfo, Graphs, LastMoment, Summary, Trace};

use crate::data::{Absences, Indexed, Ranking, Recording, SpanIndex};
use crate::figures::Figures;
use crate::focus::Focus;
use crate::long_run::Part;
use crate::plot::Window;
use crate::search::Search;
use crate::task::Task;
use crate::titles::cause_title;

/// All the frames of the file, of which a document may hold only some.
pub struct Run<'a> {
    pub trace: &'a Trace,
    pub ranking: &'a Ranking,
    /// The places of the document's frames.
    pub held: Range<usize>,
    /// The place of the selected frame, or of the one that is being read to be selected.
    pub selected: Option<usize>,
}

/// Something in another part of a long run.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// By its place in the run.
    Frame(usize),
    View(Window),
}

pub struct Document {
    pub data: Arc<Indexed>,
    /// `None` if it holds the whole file.
    pub part: Option<Part>,
    pub wanted: Option<Wanted>,
    pub last_moment: Option<LastMoment>,
    /// Why a file of symbols that the user named does not serve this trace.
    pub refused_symbols: Option<String>,
    pub focus: Focus,
    pub search: Search,
    pub figures: Figures,
    /// The first cause of each of the run's worst frames, as far as they have been found.
    pub causes: Vec<Option<String>>,
    finding_causes: Option<Task<Option<Vec<Option<String>>>>>,
    pub summary: Option<Summary>,
    summarizing: Option<Task<Summary>>,
    /// The explanation of the frame at this place.
    explained: Option<(usize, Arc<Explanation>)>,
}

impl Document {
    /// Indexes a trace and goes to its worst frame. It is slow, so keep it off the UI thread.
    pub fn new(trace: Trace) -> Self {
        let last_moment = trace.last_moment();
        let mut document = Self::indexed(trace, None, last_moment);
        if let Some(worst) = document.trace().worst_frame() {
            document.go_to(worst.position);
        }
        document
    }

    pub fn of_part(trace: Trace, part: Part, last_moment: Option<LastMoment>) -> Self {
        Self::indexed(trace, Some(part), last_moment)
    }

    fn indexed(trace: Trace, part: Option<Part>, last_moment: Option<LastMoment>) -> Self {
        let (graphs, spans) = std::thread::scope(|scope| {
            scope.spawn(|| (trace.metrics(), trace.jobs()));
            (Graphs::new(&trace), SpanIndex::new(&trace, |_| true))
        });
        let data = Arc::new(Indexed {
            ranking: Ranking::of(&trace),
            spans,
            absences: trace.lanes().map(Absences::new).collect(),
            recording: Recording::new(trace, graphs),
        });
        let (shared, is_whole) = (Arc::clone(&data), part.is_none());
        let find_causes = move || {
            build_indexes(&shared.recording.trace);
            is_whole.then(|| first_causes(&shared))
        };
        Self {
            part,
            wanted: None,
            focus: Focus::new(&data.recording.trace),
            last_moment,
            refused_symbols: None,
            search: Search::default(),
            figures: Figures::default(),
            causes: Vec::new(),
            finding_causes: Some(Task::spawn(find_causes)),
            summary: None,
            summarizing: None,
            explained: None,
            data,
        }
    }

    /// Goes on where another part of the same run left off, or to what was wanted there.
    pub fn take_over_from(&mut self, old: &mut Document) {
        self.keep_choices_of(old);
        self.causes = std::mem::take(&mut old.causes);
        (self.focus).carry_over(&old.focus, old.trace(), &self.data.recording.trace);
        match old.wanted {
            Some(Wanted::Frame(place)) => self.go_to_in_run(place),
            // It may be wider than any part.
            Some(Wanted::View(view)) => self.focus.jump_to(view),
            None => {}
        }
    }

    /// Keeps the search and the chosen job, which hold for any stretch of a run.
    pub fn keep_choices_of(&mut self, old: &Document) {
        self.search.text.clone_from(&old.search.text);
        self.focus.subject.clone_from(&old.focus.subject);
        self.focus.run_times.clone_from(&old.focus.run_times);
    }

    pub fn run(&self) -> Run<'_> {
        let (trace, ranking, first) = match &self.part {
            Some(Part { whole, first }) => (whole.overview.trace(), &whole.ranking, *first),
            None => (self.trace(), &self.data.ranking, 0),
        };
        let selected = match self.wanted {
            Some(Wanted::Frame(place)) => Some(place),
            _ => self.focus.frame.map(|place| first + place),
        };
        let held = first..first + self.trace().frames().len();
        Run {
            trace,
            ranking,
            held,
            selected,
        }
    }

    /// Goes to the frame at this place in the run, at once or when its part has been read.
    pub fn go_to_in_run(&mut self, place: usize) {
        let held = self.run().held;
        self.wanted = (!held.contains(&place)).then_some(Wanted::Frame(place));
        if self.wanted.is_none() {
            self.go_to(place - held.start);
        }
    }

    /// The same for a time.
    pub fn show(&mut self, view: Window) {
        let is_held = self.trace().extent().contains(&(view.center() as u64));
        self.wanted = (self.part.is_some() && !is_held).then_some(Wanted::View(view));
        if self.wanted.is_none() {
            self.focus.jump_to(view);
        }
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
            causes.into_iter().for_each(|causes| self.causes = causes);
            let data = Arc::clone(&self.data);
            self.summarizing = Some(Task::spawn(move || data.recording.trace.summary()));
        }
        if let Some(summary) = Task::take(&mut self.summarizing, ctx) {
            self.summary = summary.ok();
        }
    }

    pub fn is_busy(&self) -> bool {
        self.wanted.is_some()
            || self.finding_causes.is_some()
            || self.summarizing.is_some()
            || self.search.is_running()
            || self.figures.is_busy()
    }
}

/// The first lookup of each kind builds an index, which a click should not have to wait for.
fn build_indexes(trace: &Trace) {
    if let Some(item) = trace.items().find_map(|entry| entry.item()) {
        drop((trace.items_of(item.job), trace.released_by(item.job)));
        drop(
            trace
                .has_dependencies()
                .then(|| trace.dependencies(item.job)),
        );
    }
}

fn first_causes(data: &Indexed) -> Vec<Option<String>> {
    let trace = &data.recording.trace;
    let first_cause = |&place: &usize| {
        trace
            .causes(&trace.frames()[place])
            .first()
            .map(cause_title)
    };
    data.ranking.worst.iter().map(first_cause).collect()
}
