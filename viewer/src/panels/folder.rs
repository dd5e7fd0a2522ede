//! What went wrong in a folder of traces. A click opens the file that shows it best.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use egui::{Button, CollapsingHeader, Context, ProgressBar, RichText, ScrollArea, Ui};
use framewise_trace::analysis::report::counted;
use framewise_trace::analysis::{FolderSummary, Selection, Trouble};

use crate::loading::{cannot_open, file_name};
use crate::plot::units;
use crate::task::Task;
use crate::titles::title;

/// More than anyone reads, and few enough to lay out on every frame.
const MOST_ROWS: usize = 200;

/// A trace, and the number of a frame in it.
pub type Place = (PathBuf, Option<u64>);

pub struct Folder {
    pub path: PathBuf,
    reading: Option<Task<std::io::Result<FolderSummary>>>,
    /// Thousandths of the files. It orders nothing else, so it is relaxed.
    progress: Arc<AtomicU32>,
    summary: FolderSummary,
    /// Counts the endings, and then the hitches.
    selected: usize,
}

impl Folder {
    pub fn open(path: &Path) -> Self {
        let progress = Arc::new(AtomicU32::new(0));
        let (source, report) = (path.to_owned(), Arc::clone(&progress));
        let report = move |done, all| report.store((done * 1000 / all) as u32, Relaxed);
        Self {
            path: path.to_owned(),
            reading: Some(Task::spawn(move || {
                FolderSummary::read(source, &Selection::default(), report)
            })),
            progress,
            summary: FolderSummary::default(),
            selected: 0,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.reading.is_some()
    }

    /// Once the folder has been read, gives the place to open first.
    pub fn update(&mut self, ctx: &Context) -> Result<Option<Place>, String> {
        let cause = match Task::take(&mut self.reading, ctx) {
            None => return Ok(None),
            Some(Ok(Ok(summary))) if summary.files > 0 => {
                self.summary = summary;
                return Ok(self.troubles().next().map(best_place));
            }
            Some(Ok(Ok(_))) => "it has no .fwtrace file that can be read".to_owned(),
            Some(Ok(Err(error))) => error.to_string(),
            Some(Err(failed)) => failed.to_string(),
        };
        Err(cannot_open(&self.path, cause))
    }

    fn troubles(&self) -> impl Iterator<Item = &Trouble> {
        self.summary.endings.iter().chain(&self.summary.hitches)
    }

    pub fn ui(&mut self, ui: &mut Ui) -> Option<Place> {
        ui.add_space(4.0);
        ui.heading(file_name(&self.path));
        if self.is_busy() {
            let read = self.progress.load(Relaxed) as f32 / 1000.0;
            ui.add(
                ProgressBar::new(read)
                    .corner_radius(3)
                    .text("Reading the traces"),
            );
            ui.request_repaint_after(Duration::from_millis(100));
            return None;
        }
        let summary = &self.summary;
        ui.label(format!(
            "{} of {}: {}, {} lost.",
            counted(summary.files, "trace"),
            counted(summary.runs, "run"),
            counted(summary.late_frames(), "late frame"),
            units::duration(summary.lost())
        ));
        let mut clicked = None;
        let list = ScrollArea::vertical().id_salt("folder").auto_shrink(false);
        list.show(ui, |ui| {
            problems(ui, "Skipped", &summary.skipped);
            problems(ui, "Read in part", &summary.damaged);
            for (index, trouble) in self.troubles().enumerate().take(MOST_ROWS) {
                let is_ending = index < summary.endings.len();
                ui.separator();
                if row(ui, trouble, is_ending, index == self.selected) {
                    clicked = Some((index, best_place(trouble)));
                }
            }
            if let Some(rest @ 1..) = self.troubles().count().checked_sub(MOST_ROWS) {
                ui.weak(format!(
                    "And {rest} more, which `framewise summary --all` lists."
                ));
            }
        });
        let (index, place) = clicked?;
        self.selected = index;
        Some(place)
    }
}

fn best_place(trouble: &Trouble) -> Place {
    (trouble.best_file.clone(), trouble.best_frame)
}

/// Whether it was clicked.
fn row(ui: &mut Ui, trouble: &Trouble, is_ending: bool, is_selected: bool) -> bool {
    let heading = match (trouble.kind, trouble.job.as_deref()) {
        (Some(kind), job) => title(kind, job),
        (None, _) if !is_ending => "No cause found".to_owned(),
        (None, None) => format!("Ended with {}", trouble.cause),
        (None, Some(job)) => format!("Ended with {}: {job}", trouble.cause),
    };
    let button = Button::selectable(is_selected, RichText::new(heading).strong());
    let clicked = ui.add(button.wrap()).clicked();
    let runs = counted(trouble.runs, "run");
    ui.label(match is_ending {
        true => format!("{} in {runs}", counted(trouble.count, "time")),
        false => {
            let (lost, frames) = (
                units::duration(trouble.lost),
                counted(trouble.count, "frame"),
            );
            format!("{lost} lost in {frames} of {runs}")
        }
    });
    if let Some((file, line)) = &trouble.place {
        ui.weak(format!("{file}:{line}"));
    }
    if is_selected {
        for (name, counts) in [("Builds", &trouble.builds), ("Hardware", &trouble.hardware)] {
            ui.label(name);
            for (text, count) in counts.iter().take(MOST_ROWS) {
                ui.weak(format!("{count} × {text}"));
            }
        }
    }
    clicked
}

fn problems(ui: &mut Ui, name: &str, files: &[(PathBuf, String)]) {
    if !files.is_empty() {
        let header = CollapsingHeader::new(format!("{name}: {}", counted(files.len(), "file")));
        header.show(ui, |ui| {
            for (path, cause) in files.iter().take(MOST_ROWS) {
                ui.weak(format!("{}: {cause}", file_name(path)));
            }
        });
    }
}
