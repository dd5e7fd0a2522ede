//! A file that is too long to hold. All its frames are known, and the events of those near the view.

mod sketch;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use egui::Context;
use framewise_trace::analysis::{LastMoment, Overview, TraceFile};
use framewise_trace::format::{Frame, Nanos, ReadError};

use crate::data::Ranking;
use crate::document::{Document, Wanted};
use crate::loading::cannot_open;
use crate::symbols::SymbolFiles;
use crate::task::Task;
use crate::titles::cause_title;
pub use sketch::{Bar, Sketch};

/// A file of this size holds about five million items, which take 500 MB to show.
const LONG_BYTES: u64 = 100 << 20;

/// The list of worst frames fills in by this many causes at a time.
const CAUSES_AT_ONCE: usize = 10;

/// What is known of the whole file.
pub struct Whole {
    pub overview: Overview,
    pub ranking: Ranking,
    last_moment: Option<LastMoment>,
}

/// Where a document lies in a long run.
pub struct Part {
    pub whole: Arc<Whole>,
    /// The place of its first frame.
    pub first: usize,
}

pub struct LongRun {
    pub path: PathBuf,
    symbols: SymbolFiles,
    sketch: Arc<Mutex<Sketch>>,
    finding: Option<Task<Result<Whole, ReadError>>>,
    whole: Option<Arc<Whole>>,
    loading: Option<Task<Result<Document, ReadError>>>,
    /// The place of the frame that the last part was read around.
    middle: usize,
    explaining: Option<Task<Vec<Option<String>>>>,
}

pub enum News {
    Part(Box<Document>),
    /// Parts are made of frames, so it can only be read whole.
    NoFrames,
}

pub fn is_long(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() >= LONG_BYTES)
}

fn locked(sketch: &Mutex<Sketch>) -> MutexGuard<'_, Sketch> {
    sketch.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Whole {
    fn find(file: &TraceFile, sketch: &Mutex<Sketch>) -> Result<Self, ReadError> {
        *locked(sketch) = Sketch::over(file.extent());
        let overview = file.overview(|frame: &Frame| {
            let length = frame.end.unwrap_or(0).saturating_sub(frame.start);
            locked(sketch).add(
                frame.start,
                Bar {
                    length,
                    ..Bar::default()
                },
            );
        })?;
        let all = overview.trace();
        let judged = Sketch::of(all);
        *locked(sketch) = judged;
        // Only the events of the last frames tell which job it was in.
        let last_frames = || overview.around(all.frames().len().saturating_sub(1));
        let last_moment = match all.last_moment() {
            Some(_) => overview.part(last_frames())?.last_moment(),
            None => None,
        };
        Ok(Self {
            ranking: Ranking::of(all),
            last_moment,
            overview,
        })
    }

    fn first_causes(&self, ranks: Range<usize>) -> Vec<Option<String>> {
        let frames = self.overview.trace().frames();
        let first_cause = |&place: &usize| {
            let causes = self.overview.causes(&frames[place]).ok()?;
            causes.first().map(cause_title)
        };
        self.ranking.worst[ranks].iter().map(first_cause).collect()
    }
}

impl LongRun {
    pub fn start(
        path: &Path,
        symbols: SymbolFiles,
        open: fn(&Path) -> Result<TraceFile, ReadError>,
    ) -> Self {
        let sketch = Arc::new(Mutex::default());
        let (source, shared) = (path.to_owned(), Arc::clone(&sketch));
        Self {
            path: path.to_owned(),
            symbols,
            sketch,
            finding: Some(Task::spawn(move || Whole::find(&open(&source)?, &shared))),
            whole: None,
            loading: None,
            middle: 0,
            explaining: None,
        }
    }

    pub fn sketch(&self) -> MutexGuard<'_, Sketch> {
        locked(&self.sketch)
    }

    pub fn is_reading(&self) -> bool {
        self.finding.is_some() || self.loading.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.is_reading() || self.explaining.is_some()
    }

    /// Takes the next step towards the first part, which is around the frame with this number, or
    /// else the worst.
    pub fn open(&mut self, ctx: &Context, number: Option<u64>) -> Result<Option<News>, String> {
        ctx.request_repaint_after(Duration::from_millis(100));
        if let Some(whole) = take(&mut self.finding, ctx, &self.path)? {
            let all = whole.overview.trace();
            let numbered = number.and_then(|number| all.frame_numbered(number));
            let Some(place) = numbered.or(all.worst_frame()).map(|frame| frame.position) else {
                return Ok(Some(News::NoFrames));
            };
            self.whole = Some(Arc::new(whole));
            self.read_around(ctx, place);
        }
        let part = take(&mut self.loading, ctx, &self.path)?;
        Ok(part.map(|mut document| {
            document.go_to_in_run(self.middle);
            News::Part(Box::new(document))
        }))
    }

    /// Gives the part that should replace `shown`, if one has been read.
    pub fn update(
        &mut self,
        ctx: &Context,
        shown: &mut Document,
    ) -> Result<Option<Document>, String> {
        let read = take(&mut self.loading, ctx, &self.path).inspect_err(|_| shown.wanted = None);
        if let Some(mut part) = read? {
            part.take_over_from(shown);
            return Ok(Some(part));
        }
        if self.loading.is_none()
            && let Some(place) = self.next_middle(shown)
        {
            self.read_around(ctx, place);
        }
        self.explain_the_worst(ctx, &mut shown.causes);
        Ok(None)
    }

    /// What is wanted, or the frame in view once that nears an end of the part.
    fn next_middle(&self, shown: &Document) -> Option<usize> {
        let run = shown.run();
        let all = run.trace.frames();
        let place_at = |time: f64| {
            let begun = all.partition_point(|frame| frame.start <= time as Nanos);
            begun.saturating_sub(1)
        };
        let in_view = match shown.wanted {
            Some(Wanted::Frame(place)) => return Some(place),
            Some(Wanted::View(view)) => return Some(place_at(view.center())),
            None => place_at(shown.focus.window().center()),
        };
        let (held, margin) = (&run.held, run.held.len() / 5);
        let nears_an_end = held.start > 0 && in_view < held.start + margin
            || held.end < all.len() && in_view + margin >= held.end;
        (nears_an_end && in_view.abs_diff(self.middle) > margin).then_some(in_view)
    }

    fn read_around(&mut self, ctx: &Context, middle: usize) {
        let Some(whole) = self.whole.clone() else {
            return;
        };
        self.middle = middle;
        let symbols = self.symbols.clone();
        self.loading = Some(Task::spawn(move || {
            let held = whole.overview.around(middle);
            let (trace, first) = (whole.overview.part(held.clone())?, held.start);
            let last_moment = whole.last_moment.clone();
            let index = |trace| Document::of_part(trace, Part { whole, first }, last_moment);
            Ok(symbols.open(trace, index))
        }));
        ctx.request_repaint();
    }

    fn explain_the_worst(&mut self, ctx: &Context, causes: &mut Vec<Option<String>>) {
        let Some(whole) = self.whole.clone() else {
            return;
        };
        let count = whole.ranking.worst.len();
        match Task::take(&mut self.explaining, ctx) {
            Some(Ok(found)) => causes.extend(found),
            Some(Err(_)) => causes.resize(count, None),
            None => {}
        }
        let next = causes.len()..count.min(causes.len() + CAUSES_AT_ONCE);
        if self.explaining.is_none() && !next.is_empty() {
            self.explaining = Some(Task::spawn(move || whole.first_causes(next)));
            ctx.request_repaint();
        }
    }
}

fn take<T: Send + 'static>(
    slot: &mut Option<Task<Result<T, ReadError>>>,
    ctx: &Context,
    path: &Path,
) -> Result<Option<T>, String> {
    match Task::take(slot, ctx) {
        None => Ok(None),
        Some(Ok(read)) => read.map(Some).map_err(|error| cannot_open(path, error)),
        Some(Err(failed)) => Err(cannot_open(path, failed)),
    }
}
