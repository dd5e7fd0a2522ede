//! Following a stream that is still being written.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use egui::Context;
use framewise_trace::analysis::{Follower, FrameInfo, Trace};
use framewise_trace::format::Nanos;

use crate::document::Document;
use crate::plot::Window;
use crate::symbols::SymbolFiles;
use crate::task::Task;

/// The pause between two looks at the file. A stream is flushed about as often.
const POLL_INTERVAL: Duration = Duration::from_millis(150);
/// A truncated file that has not grown for this long is not watched any more.
const WATCH_FOR: Duration = Duration::from_secs(60);
/// Whether a frame was late can depend on this many later ones.
const FRAMES_FOR_A_VERDICT: usize = 4;
const FRAMES_IN_VIEW: usize = 8;

type Look = (Follower, Result<Option<Document>, String>);

pub struct Live {
    /// It is with the task while there is one.
    follower: Option<Follower>,
    symbols: SymbolFiles,
    looking: Option<Task<Look>>,
    next_look: Instant,
    pub paused: bool,
    pub stop_at_late: bool,
    pub is_over: bool,
    /// The file that the stream has reached.
    pub path: PathBuf,
    pub last_news: Instant,
    /// The start of the last frame that has been judged, and its run.
    judged: Option<(u64, Nanos)>,
    /// Where the view was put. If it is elsewhere, the user is looking at something.
    placed: Option<(Option<usize>, Window)>,
}

impl Live {
    pub fn start(path: &Path, symbols: SymbolFiles) -> Result<Self, String> {
        let follower = Follower::new(path).map_err(|error| cannot_follow(path, error))?;
        Ok(Self {
            follower: Some(follower),
            symbols,
            looking: None,
            next_look: Instant::now(),
            paused: false,
            stop_at_late: false,
            is_over: false,
            path: path.to_owned(),
            last_news: Instant::now(),
            judged: None,
            placed: None,
        })
    }

    pub fn resume(&mut self) {
        (self.paused, self.placed, self.judged) = (false, None, None);
    }

    /// Gives the document that should replace `shown`, if there is news.
    pub fn update(
        &mut self,
        ctx: &Context,
        shown: Option<&Document>,
    ) -> Result<Option<Document>, String> {
        let is_selecting = |document: &Document| {
            let focus = &document.focus;
            focus.span.is_some() || self.placed != Some((focus.frame, focus.window()))
        };
        self.paused |= self.placed.is_some() && shown.is_some_and(is_selecting);
        if self.paused || self.is_over {
            return Ok(None);
        }
        let Some(look) = Task::take(&mut self.looking, ctx) else {
            self.look_when_due(ctx);
            return Ok(None);
        };
        let (follower, news) = look.map_err(|_| cannot_follow(&self.path, "the reader stopped"))?;
        (self.path, self.is_over) = (follower.path().to_owned(), follower.is_over());
        (self.follower, self.next_look) = (Some(follower), Instant::now() + POLL_INTERVAL);
        ctx.request_repaint_after(POLL_INTERVAL);
        let news = news.map_err(|cause| cannot_follow(&self.path, cause))?;
        Ok(news.map(|mut document| {
            shown.inspect(|shown| document.keep_choices_of(shown));
            let length = shown.filter(|_| self.placed.is_some());
            self.place_view(
                &mut document,
                length.map(|shown| shown.focus.window().len()),
            );
            document
        }))
    }

    fn look_when_due(&mut self, ctx: &Context) {
        let wait = self.next_look.saturating_duration_since(Instant::now());
        let Some(mut follower) = self.follower.take_if(|_| wait.is_zero()) else {
            return ctx.request_repaint_after(wait.max(POLL_INTERVAL));
        };
        let symbols = self.symbols.clone();
        self.looking = Some(Task::spawn(move || {
            let has_news = follower.catch_up().map_err(|error| error.to_string());
            let document = || symbols.open(follower.trace(), Document::new);
            let news = has_news.map(|has_news| has_news.then(document));
            (follower, news)
        }));
        ctx.request_repaint();
    }

    fn place_view(&mut self, document: &mut Document, length: Option<f64>) {
        self.last_news = Instant::now();
        let late = self.first_new_late_frame(document.trace());
        if let Some(place) = late.filter(|_| self.stop_at_late) {
            self.paused = true;
            return document.go_to(place);
        }
        let frames = document.trace().frames();
        let newest = frames.len().checked_sub(1);
        let first = frames.get(frames.len().saturating_sub(FRAMES_IN_VIEW));
        let extent = document.trace().extent();
        let recent = Window::around(first.map_or(extent.start, |f| f.start)..extent.end, 0.0);
        let start = recent.end
            - length
                .filter(|_| newest >= Some(FRAMES_IN_VIEW))
                .unwrap_or(recent.len());
        newest.inspect(|&place| document.focus.select_frame(place));
        document.focus.reveal = None;
        document.focus.move_to(Window { start, ..recent });
        self.placed = Some((document.focus.frame, document.focus.window()));
    }

    /// What was there at the first look, or happened during a pause, is not new.
    fn first_new_late_frame(&mut self, trace: &Trace) -> Option<usize> {
        let (frames, run) = (trace.frames(), trace.header().started_unix_ns);
        let unsure = if self.is_over {
            0
        } else {
            FRAMES_FOR_A_VERDICT
        };
        let sure = &frames[..frames.len().saturating_sub(unsure)];
        let now = (run, sure.last().map_or(0, |frame| frame.start));
        let (earlier_run, since) = self.judged.replace(now)?;
        let is_new = |frame: &&FrameInfo| frame.late && (frame.start > since || earlier_run != run);
        Some(sure.iter().find(is_new)?.position)
    }
}

fn cannot_follow(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("Cannot follow {}: {cause}.", path.display())
}

/// Notices that a truncated file is growing, where its writer has not claimed it.
pub struct Growth {
    path: PathBuf,
    length: u64,
    since: Instant,
}

impl Growth {
    pub fn of(path: &Path) -> Option<Self> {
        Some(Self {
            length: path.metadata().ok()?.len(),
            path: path.to_owned(),
            since: Instant::now(),
        })
    }

    /// Empties `slot` and gives the file, if that has grown.
    pub fn take(slot: &mut Option<Self>, ctx: &Context) -> Option<PathBuf> {
        slot.take_if(|growth| growth.since.elapsed() > WATCH_FOR);
        slot.as_ref()?;
        ctx.request_repaint_after(2 * POLL_INTERVAL);
        let has_grown = |growth: &mut Self| {
            (growth.path.metadata()).is_ok_and(|metadata| metadata.len() > growth.length)
        };
        Some(slot.take_if(has_grown)?.path)
    }
}
