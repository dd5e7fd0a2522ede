//! The whole viewer: opening files, and laying out the panels.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use egui::{CentralPanel, Context, Frame, Margin, Panel, Ui};
use framewise_trace::analysis::Trace;
use framewise_trace::format::Nanos;

use crate::commands::{self, Command};
use crate::document::Document;
use crate::panels::compare::Comparison;
use crate::panels::dialog::Dialog;
use crate::panels::files::{Purpose, Request};
use crate::panels::{self, toolbar::Toolbar};
use crate::plot::Window;
use crate::preferences::{Preferences, Tab};
use crate::sources::Sources;

/// Every panel of the viewer, for any egui window.
///
/// Its layout and its recent files are kept in egui's memory, so they last wherever that is saved.
///
/// ```no_run
/// let mut viewer = framewise_viewer::Viewer::new();
/// viewer.open("run.fwtrace");
/// # let ui: &mut egui::Ui = unimplemented!();
/// viewer.ui(ui); // on every frame
/// ```
#[derive(Default)]
pub struct Viewer {
    pub(crate) document: Option<Document>,
    memory: Option<panels::Memory>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) sources: Sources,
    dialog: Option<Dialog>,
    comparison: Comparison,
    /// What last went wrong, until it is dismissed.
    problem: Option<String>,
    toolbar: Toolbar,
    /// The moment under the pointer.
    cursor: Option<f64>,
    show_help: bool,
    show_comparison: bool,
}

impl Viewer {
    /// A viewer with no trace open.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts reading a trace on another thread. It opens on its worst frame.
    ///
    /// A stream that is being written is [followed](Self::follow), and a long file is read a part at
    /// a time. A folder shows what went wrong in all of its traces.
    /// If it cannot be read the viewer says why, and keeps the trace that it had.
    pub fn open(&mut self, path: impl AsRef<Path>) {
        self.problem = self.sources.open(path.as_ref()).err();
    }

    /// Shows the last seconds of a stream as it is written, across its rotated files.
    pub fn follow(&mut self, path: impl AsRef<Path>) {
        self.problem = self.sources.follow(path.as_ref()).err();
    }

    /// Names the calls in stacks from this unstripped binary, debug file, PDB or folder of those,
    /// in each trace that is opened afterwards. The viewer says if it is from another build.
    #[cfg(feature = "app")]
    pub fn use_symbols(&mut self, path: impl Into<PathBuf>) {
        self.sources.symbols.0.push(path.into());
    }

    /// Starts reading an earlier trace, and shows how the open one differs from it.
    pub fn compare_with(&mut self, base: impl AsRef<Path>) {
        self.comparison.load(base.as_ref());
        (self.problem, self.show_comparison) = (None, true);
    }

    /// Selects the frame that the engine gave this number, as soon as the trace has loaded.
    pub fn go_to_frame(&mut self, number: u64) {
        self.sources.wanted_frame = Some(number);
    }

    /// Shows this time, in nanoseconds from the start of the recording, if a trace is open.
    pub fn set_view(&mut self, time: Range<Nanos>) {
        if let Some(document) = &mut self.document {
            document.show(Window::around(time.start..time.end.max(time.start), 0.0));
        }
    }

    /// The open trace; of a long file, the part around the view.
    pub fn trace(&self) -> Option<&Trace> {
        self.document.as_ref().map(Document::trace)
    }

    /// Whether another thread is still reading, explaining, comparing or searching.
    /// [`ui`](Self::ui) collects the results.
    pub fn is_busy(&self) -> bool {
        let document_is_busy = self.document.as_ref().is_some_and(Document::is_busy);
        let is_replaying = (self.memory.as_ref()).is_some_and(|memory| memory.what_if.is_busy());
        is_replaying || self.sources.is_busy() || self.comparison.is_busy() || document_is_busy
    }

    /// Draws the viewer over all of `ui`, and handles its keys and dropped files.
    pub fn ui(&mut self, ui: &mut Ui) {
        let mut preferences = Preferences::load(ui);
        self.collect(ui, &mut preferences);
        let mut commands = if self.show_help {
            Vec::new()
        } else {
            commands::pressed(ui)
        };
        let mut request = panels::files::dropped(ui);
        Panel::top("toolbar").frame(bar_frame(ui)).show(ui, |ui| {
            let asked =
                self.toolbar
                    .ui(ui, self.document.as_mut(), &mut preferences, &mut commands);
            request = asked.or(request.take());
        });
        for command in commands {
            self.obey(command, &mut request, &mut preferences);
        }
        self.go_to_wanted_frame();
        request = self.notices(ui).or(request);
        self.sources_ui(ui);
        request = self.panels(ui, &mut preferences).or(request);
        request = Dialog::ui(&mut self.dialog, ui, &preferences).or(request);
        if self.show_help {
            self.show_help = panels::help::ui(ui);
        }
        if let Some(request) = request {
            self.serve(request);
            ui.request_repaint();
        }
        if self
            .document
            .as_ref()
            .is_some_and(|open| open.wanted.is_some())
        {
            ui.request_repaint_after(Duration::from_millis(30));
        }
        preferences.store(ui);
    }

    fn sources_ui(&mut self, ui: &mut Ui) {
        let sources = &mut self.sources;
        if let Some(loading) = &sources.loading {
            Panel::top("loading").show(ui, |ui| loading.progress_bar(ui));
        }
        if let Some(folder) = &mut sources.folder {
            let panel = Panel::left("folder").default_size((0.2 * ui.available_width()).min(280.0));
            let clicked = panel.size_range(180.0..=600.0).show(ui, |ui| folder.ui(ui));
            if let Some(place) = clicked.inner {
                sources.read_at(place);
                self.problem = None;
            }
        }
        if let Some(run) = sources.opening.as_ref().or(sources.long_run.as_ref()) {
            let shown = self.document.as_mut().filter(|_| sources.opening.is_none());
            let panel = Panel::top("whole run").frame(bar_frame(ui));
            panel.show(ui, |ui| panels::whole_run::ui(ui, run, shown));
        }
    }

    fn notices(&mut self, ui: &mut Ui) -> Option<Request> {
        panels::notices::problem(ui, &mut self.problem);
        match &mut self.sources.live {
            Some(live) => panels::notices::live(ui, live),
            None => panels::notices::file(ui, self.document.as_ref()?, self.path.as_ref()?),
        }
    }

    fn panels(&mut self, ui: &mut Ui, preferences: &mut Preferences) -> Option<Request> {
        let Some(document) = &mut self.document else {
            let welcome = |ui: &mut Ui| {
                (!self.sources.is_opening() && self.sources.live.is_none())
                    .then(|| panels::files::welcome(ui, preferences))?
            };
            return CentralPanel::default().show(ui, welcome).inner;
        };
        let memory = self
            .memory
            .get_or_insert_with(|| panels::Memory::new(document));
        let size = ui.available_size();
        let before = (
            document.focus.frame,
            document.focus.span,
            document.focus.window(),
        );
        Panel::bottom("legend")
            .frame(bar_frame(ui))
            .show(ui, panels::help::legend);
        let plots = Frame::new()
            .fill(ui.visuals().panel_fill)
            .inner_margin(Margin::symmetric(0, 3));
        let strip = Panel::top("frames").frame(plots).resizable(true);
        let strip = strip
            .default_size(88.0)
            .size_range(70.0..=(0.4 * size.y).max(88.0));
        strip.show(ui, |ui| {
            panels::strip::ui(ui, document, &mut memory.strip, &mut memory.scales)
        });
        if preferences.show_why {
            let why = Panel::right("why").default_size((0.26 * size.x).min(440.0));
            why.size_range(240.0..=(0.5 * size.x).max(240.0))
                .show(ui, |ui| panels::side(ui, document));
        }
        memory.what_if.collect(ui);
        let mut request = None;
        if preferences.show_tables {
            let tables = Panel::bottom("tables")
                .resizable(true)
                .default_size(0.22 * size.y);
            tables
                .size_range(90.0..=(0.7 * size.y).max(90.0))
                .show(ui, |ui| {
                    request =
                        panels::tables(ui, document, memory, &mut self.comparison, preferences);
                });
        }
        CentralPanel::default().frame(plots).show(ui, |ui| {
            self.cursor = panels::stack::ui(
                ui,
                document,
                &mut memory.depths,
                &mut memory.scales,
                preferences,
            );
        });
        // The panels that were drawn before a change have yet to show it.
        if before
            != (
                document.focus.frame,
                document.focus.span,
                document.focus.window(),
            )
        {
            ui.request_repaint();
        }
        request
    }

    /// Takes in what other threads have finished.
    fn collect(&mut self, ctx: &Context, preferences: &mut Preferences) {
        match self
            .sources
            .update(ctx, self.document.as_mut(), preferences)
        {
            Ok(Some(arrival)) => {
                // One run's refusal is said once, so that it can be dismissed.
                let earlier = self.document.as_ref().filter(|_| arrival.goes_on);
                if earlier.is_none_or(|earlier| earlier.refused_symbols.is_none()) {
                    let refusal = arrival.document.refused_symbols.clone();
                    self.problem = refusal.or(self.problem.take());
                }
                self.memory.take_if(|_| !arrival.goes_on);
                (self.memory.iter_mut()).for_each(|memory| memory.move_on(&arrival.document));
                (self.document, self.path) = (Some(arrival.document), Some(arrival.path));
                self.comparison.forget_result();
            }
            Ok(None) => {}
            Err(problem) => self.problem = Some(problem),
        }
        if let Some(document) = &mut self.document {
            document.update(ctx);
        }
        let open = self.document.as_ref();
        if let Err(problem) = self.comparison.update(ctx, open, preferences) {
            self.problem = Some(problem);
        }
        if std::mem::take(&mut self.show_comparison) {
            preferences.show(Tab::Compare);
        }
    }

    fn go_to_wanted_frame(&mut self) {
        let (Some(document), false) = (&mut self.document, self.sources.is_opening()) else {
            return;
        };
        let Some(number) = self.sources.wanted_frame.take() else {
            return;
        };
        match panels::toolbar::find_frame(document.run().trace, number) {
            Ok(place) => document.go_to_in_run(place),
            Err(problem) => self.problem = Some(problem),
        }
    }

    fn obey(
        &mut self,
        command: Command,
        request: &mut Option<Request>,
        preferences: &mut Preferences,
    ) {
        match (command, &mut self.document) {
            (Command::Open, _) => *request = Some(Request::Browse(Purpose::Open)),
            (Command::Show(tab), _) => preferences.show(tab),
            (Command::Help, _) => self.show_help = true,
            (Command::Move(step), Some(document)) => step.apply(document, self.cursor),
            _ => {}
        }
    }

    fn serve(&mut self, request: Request) {
        match request {
            Request::Read(Purpose::Open, path) => self.open(path),
            Request::Read(Purpose::Compare, path) => self.compare_with(path),
            Request::ReadWhole(path) => {
                self.sources.read(&path);
                self.problem = None;
            }
            Request::Follow(path) => self.follow(path),
            Request::Close => *self = Self::new(),
            Request::ShowComparison => self.show_comparison = true,
            Request::Browse(purpose) if self.dialog.is_none() => {
                self.dialog = Some(Dialog::open(purpose, self.path.as_deref()));
            }
            Request::Browse(_) => {}
        }
    }
}

fn bar_frame(ui: &Ui) -> Frame {
    Frame::side_top_panel(ui.style()).inner_margin(Margin::symmetric(8, 4))
}

impl std::fmt::Debug for Viewer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Viewer")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
