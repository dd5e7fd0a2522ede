//! The viewer in a window of its own.

use std::fmt;
use std::path::{Path, PathBuf};

use egui::{Ui, ViewportBuilder, ViewportCommand};

use crate::task::Task;
use crate::{Viewer, theme};

/// The window could not be opened, or it failed. The usual cause is that there is no display.
#[derive(Debug)]
pub struct RunError(String);

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot show a window: {}", self.0)
    }
}

impl std::error::Error for RunError {}

/// Shows a trace in a window, and returns when that is closed. Call it on the main thread.
///
/// A file that cannot be read is reported in the window.
pub fn run(trace: impl AsRef<Path>) -> Result<(), RunError> {
    let mut viewer = Viewer::new();
    viewer.open(trace);
    viewer.run()
}

impl Viewer {
    /// Shows this viewer in a window, and returns when that is closed. Call it on the main thread.
    pub fn run(self) -> Result<(), RunError> {
        let viewport = ViewportBuilder::default()
            .with_app_id("framewise-viewer")
            .with_inner_size([1440.0, 900.0])
            .with_min_inner_size([800.0, 500.0])
            .with_drag_and_drop(true);
        let options = eframe::NativeOptions {
            viewport,
            ..Default::default()
        };
        let create = |creation: &eframe::CreationContext| {
            theme::install(&creation.egui_ctx);
            Ok(Box::new(App {
                viewer: self,
                title: String::new(),
            }) as _)
        };
        eframe::run_native("Framewise", options, Box::new(create))
            .map_err(|error| RunError(error.to_string()))
    }
}

struct App {
    viewer: Viewer,
    title: String,
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.viewer.ui(ui);
        let title = self.viewer.title();
        if title != self.title {
            self.title.clone_from(&title);
            ui.send_viewport_cmd(ViewportCommand::Title(title));
        }
    }
}

/// Asks for a trace in the system's file dialog, which macOS lets only the main thread start.
pub(crate) fn pick_file(near: Option<&Path>) -> Task<Option<PathBuf>> {
    let mut dialog = rfd::AsyncFileDialog::new()
        .add_filter("Framewise traces", &["fwtrace"])
        .add_filter("All files", &["*"]);
    if let Some(folder) = near.and_then(Path::parent) {
        dialog = dialog.set_directory(folder);
    }
    let picked = dialog.pick_file();
    Task::spawn(|| pollster::block_on(picked).map(|file| file.path().to_owned()))
}
