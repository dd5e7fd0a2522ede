//! Reading a file off the UI thread.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use egui::{Context, ProgressBar, Ui};
use framewise_trace::analysis::Trace;

use crate::task::Task;

/// A file that is being read and turned into a `T`.
pub struct Loading<T> {
    pub path: PathBuf,
    /// Thousandths of the file. It orders nothing else, so it is relaxed.
    progress: Arc<AtomicU32>,
    task: Option<Task<Result<T, String>>>,
}

impl<T: Send + 'static> Loading<T> {
    pub fn start(
        path: &Path,
        prepare: impl FnOnce(Trace) -> Result<T, String> + Send + 'static,
    ) -> Self {
        let progress = Arc::new(AtomicU32::new(0));
        let (source, report) = (path.to_owned(), Arc::clone(&progress));
        let task = Task::spawn(move || {
            let file = File::open(source).map_err(|error| error.to_string())?;
            let size = file.metadata().map_or(0, |metadata| metadata.len()).max(1);
            let report = |bytes: u64| report.store((bytes.min(size) * 1000 / size) as u32, Relaxed);
            prepare(Trace::read(file, report).map_err(|error| error.to_string())?)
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
            match result.unwrap_or_else(|_| Err("the reader stopped unexpectedly".into())) {
                Ok(value) => Ok((path, value)),
                Err(cause) => Err(format!("Cannot open {}: {cause}.", path.display())),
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

pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or(path.as_os_str())
        .display()
        .to_string()
}
