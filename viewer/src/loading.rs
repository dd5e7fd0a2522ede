//! Reading a file off the UI thread.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use egui::{Context, ProgressBar, Ui};
use framewise_trace::analysis::{Selection, Trace, TraceFile};
use framewise_trace::format::ReadError;

use crate::task::Task;

/// Is told which part of the work is done.
type Report = Box<dyn Fn(f64) + Send + Sync>;

/// A file that is being read and turned into a `T`.
pub struct Loading<T> {
    pub path: PathBuf,
    /// Thousandths of the file. It orders nothing else, so it is relaxed.
    progress: Arc<AtomicU32>,
    task: Option<Task<Result<T, String>>>,
}

impl<T: Send + 'static> Loading<T> {
    /// Reads all of it.
    pub fn start(
        path: &Path,
        prepare: impl FnOnce(Trace) -> Result<T, String> + Send + 'static,
    ) -> Self {
        let read = |path: &Path, report: Report| {
            let file = File::open(path)?;
            let size = file.metadata().map_or(0, |metadata| metadata.len()).max(1);
            Trace::read(file, |bytes| report(bytes as f64 / size as f64))
        };
        Self::with(path, read, prepare)
    }

    /// Keeps only its figures, so that it may be of any length.
    pub fn survey(
        path: &Path,
        prepare: impl FnOnce(Trace) -> Result<T, String> + Send + 'static,
    ) -> Self {
        let read = |path: &Path, report: Report| {
            TraceFile::open_with_progress(path, move |_, done| report(done))?
                .survey(&Selection::default())
        };
        Self::with(path, read, prepare)
    }

    fn with(
        path: &Path,
        read: fn(&Path, Report) -> Result<Trace, ReadError>,
        prepare: impl FnOnce(Trace) -> Result<T, String> + Send + 'static,
    ) -> Self {
        let progress = Arc::new(AtomicU32::new(0));
        let (source, shared) = (path.to_owned(), Arc::clone(&progress));
        let report = move |done: f64| shared.store((done.min(1.0) * 1000.0) as u32, Relaxed);
        let task = Task::spawn(move || {
            prepare(read(&source, Box::new(report)).map_err(|error| error.to_string())?)
        });
        Self {
            path: path.to_owned(),
            progress,
            task: Some(task),
        }
    }

    /// Empties `slot` and gives the result or a sentence on what went wrong, if it is over.
    pub fn take(slot: &mut Option<Self>, ctx: &Context) -> Option<Result<(PathBuf, T), String>> {
        let result = Task::take(&mut slot.as_mut()?.task, ctx)?;
        let path = slot.take()?.path;
        Some(
            match result.unwrap_or_else(|failed| Err(failed.to_string())) {
                Ok(value) => Ok((path, value)),
                Err(cause) => Err(cannot_open(&path, cause)),
            },
        )
    }

    pub fn progress_bar(&self, ui: &mut Ui) {
        let read = self.progress.load(Relaxed);
        let stage = if read < 1000 { "Reading" } else { "Analysing" };
        let bar = ProgressBar::new(read as f32 / 1100.0).corner_radius(3);
        ui.add(bar.text(format!("{stage} {}", file_name(&self.path))));
        ui.request_repaint_after(Duration::from_millis(100));
    }
}

pub fn cannot_open(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("Cannot open {}: {cause}.", path.display())
}

pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or(path.as_os_str())
        .display()
        .to_string()
}
