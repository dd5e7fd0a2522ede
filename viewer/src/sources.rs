//! Where the open trace comes from: a file, a part of a long one, a running stream or a folder.

use std::path::{Path, PathBuf};

use egui::Context;
use framewise_trace::analysis::{TraceFile, is_being_recorded};

use crate::document::Document;
use crate::live::{Growth, Live};
use crate::loading::Loading;
use crate::long_run::{LongRun, News, is_long};
use crate::panels::folder::{Folder, Place};
use crate::preferences::Preferences;
use crate::symbols::SymbolFiles;

#[derive(Default)]
pub struct Sources {
    pub loading: Option<Loading<Document>>,
    /// A long file of which no part has been read yet.
    pub opening: Option<LongRun>,
    /// The long file that the open document is a part of.
    pub long_run: Option<LongRun>,
    pub live: Option<Live>,
    growth: Option<Growth>,
    pub folder: Option<Folder>,
    /// The number of the frame to go to once the trace has loaded.
    pub wanted_frame: Option<u64>,
    pub symbols: SymbolFiles,
}

/// A document to show in place of the open one.
pub struct Arrival {
    pub document: Document,
    pub path: PathBuf,
    /// Whether it is another stretch of the same run.
    pub goes_on: bool,
}

/// The error is a sentence for the user.
type Step = Result<Option<Arrival>, String>;

impl Sources {
    pub fn open(&mut self, path: &Path) -> Result<(), String> {
        self.stop_reading();
        self.folder = path.is_dir().then(|| Folder::open(path));
        if is_being_recorded(path) {
            return self.follow(path);
        }
        if self.folder.is_none() {
            self.read(path);
            self.growth = Growth::of(path);
        }
        Ok(())
    }

    pub fn follow(&mut self, path: &Path) -> Result<(), String> {
        self.stop_reading();
        self.live = Some(Live::start(path, self.symbols.clone())?);
        Ok(())
    }

    /// Reads the file as it is now, even if it is still being written.
    pub fn read(&mut self, path: &Path) {
        self.stop_reading();
        if !is_long(path) {
            return self.read_whole(path);
        }
        let symbols = self.symbols.clone();
        self.opening = Some(LongRun::start(path, symbols, |path| TraceFile::open(path)));
    }

    pub fn read_at(&mut self, (path, frame): Place) {
        self.read(&path);
        self.wanted_frame = frame;
    }

    fn read_whole(&mut self, path: &Path) {
        let symbols = self.symbols.clone();
        let prepare = move |trace| Ok(symbols.open(trace, Document::new));
        self.loading = Some(Loading::start(path, prepare));
    }

    fn stop_reading(&mut self) {
        (self.loading, self.opening, self.wanted_frame) = (None, None, None);
        (self.live, self.growth) = (None, None);
    }

    /// Whether another file is on its way.
    pub fn is_opening(&self) -> bool {
        self.loading.is_some() || self.opening.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.is_opening()
            || self.long_run.as_ref().is_some_and(LongRun::is_busy)
            || self.folder.as_ref().is_some_and(Folder::is_busy)
    }

    /// Takes in what other threads have read.
    pub fn update(
        &mut self,
        ctx: &Context,
        mut shown: Option<&mut Document>,
        preferences: &mut Preferences,
    ) -> Step {
        self.update_folder(ctx, preferences)?;
        let opened = self.update_opening(ctx);
        if let Some(arrival) = opened.inspect_err(|_| self.wanted_frame = None)? {
            if self.folder.is_none() {
                preferences.remember(&arrival.path);
            }
            (self.growth).take_if(|_| !arrival.document.trace().damage().truncated);
            return Ok(Some(arrival));
        }
        if let (Some(run), Some(shown)) = (&mut self.long_run, shown.as_deref_mut())
            && let Some(document) = run.update(ctx, shown)?
        {
            return Ok(Some(Arrival::later(document, &run.path)));
        }
        self.update_live(ctx, shown.as_deref())
    }

    fn update_folder(
        &mut self,
        ctx: &Context,
        preferences: &mut Preferences,
    ) -> Result<(), String> {
        let Some(mut folder) = self.folder.take() else {
            return Ok(());
        };
        if let Some(place) = folder.update(ctx)? {
            preferences.remember(&folder.path);
            self.read_at(place);
        }
        self.folder = Some(folder);
        Ok(())
    }

    fn update_opening(&mut self, ctx: &Context) -> Step {
        if let Some(mut run) = self.opening.take() {
            match run.open(ctx, self.wanted_frame)? {
                None => self.opening = Some(run),
                Some(News::NoFrames) => self.read_whole(&run.path),
                Some(News::Part(document)) => {
                    let path = self.long_run.insert(run).path.clone();
                    return Ok(Some(Arrival::new(*document, path)));
                }
            }
        }
        let loaded = Loading::take(&mut self.loading, ctx).transpose()?;
        self.long_run.take_if(|_| loaded.is_some());
        Ok(loaded.map(|(path, document)| Arrival::new(document, path)))
    }

    fn update_live(&mut self, ctx: &Context, shown: Option<&Document>) -> Step {
        if !self.is_opening()
            && let Some(path) = Growth::take(&mut self.growth, ctx)
        {
            self.follow(&path)?;
        }
        let Some(mut live) = self.live.take() else {
            return Ok(None);
        };
        let news = live.update(ctx, shown)?;
        self.long_run.take_if(|_| news.is_some());
        let path = &self.live.insert(live).path;
        Ok(news.map(|document| Arrival::later(document, path)))
    }
}

impl Arrival {
    fn new(document: Document, path: PathBuf) -> Self {
        Self {
            document,
            path,
            goes_on: false,
        }
    }

    fn later(document: Document, path: &Path) -> Self {
        Self {
            document,
            path: path.to_owned(),
            goes_on: true,
        }
    }
}
