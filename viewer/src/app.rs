//! The viewer in a window of its own.

use std::fmt;
use std::path::{Path, PathBuf};

use egui::{Color32, IconData, Ui, ViewportBuilder, ViewportCommand};
use winit::error::EventLoopError;

use crate::loading::file_name;
use crate::{Viewer, theme};

/// The window could not be opened, or it failed. The usual cause is that there is no display.
#[derive(Debug)]
pub struct RunError(String);

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for RunError {}

impl Viewer {
    /// Shows this viewer in a window, and returns when that is closed. Call it on the main thread.
    pub fn run(self) -> Result<(), RunError> {
        let viewport = ViewportBuilder::default()
            .with_app_id("framewise-viewer")
            .with_inner_size([1440.0, 900.0])
            .with_min_inner_size([800.0, 500.0])
            .with_icon(icon())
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
        eframe::run_native("Framewise", options, Box::new(create)).map_err(plain_cause)
    }
}

fn plain_cause(error: eframe::Error) -> RunError {
    RunError(match error {
        eframe::Error::WinitEventLoop(EventLoopError::Os(error)) => {
            // winit starts its message with a place in its own source.
            let message = error.to_string();
            let cause = message.split_once(": ").map_or(&*message, |parts| parts.1);
            format!("there is no display ({})", cause.trim_end_matches('.'))
        }
        other => format!("the window failed: {other}"),
    })
}

/// Four frames, one of them late.
fn icon() -> IconData {
    const SIZE: u32 = 64;
    let pixel = |index: u32| {
        let (x, above_bottom) = (index % SIZE, SIZE - index / SIZE);
        let height = [26, 32, 60, 28][x as usize / 16];
        match (2..14).contains(&(x % 16)) && (4..height).contains(&above_bottom) {
            false => Color32::TRANSPARENT,
            true if height > 40 => theme::DARK.late,
            true => theme::DARK.frame_work,
        }
    };
    let rgba = (0..SIZE * SIZE).flat_map(|index| pixel(index).to_array());
    IconData {
        rgba: rgba.collect(),
        width: SIZE,
        height: SIZE,
    }
}

struct App {
    viewer: Viewer,
    title: String,
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.viewer.ui(ui);
        let title = match &self.viewer.path {
            Some(path) => format!("{} - Framewise", file_name(path)),
            None => "Framewise".into(),
        };
        if title != self.title {
            self.title.clone_from(&title);
            ui.send_viewport_cmd(ViewportCommand::Title(title));
        }
    }
}

/// Asks for a trace in the system's file dialog, which macOS lets only the main thread start. The
/// closure waits for the answer.
#[cfg_attr(test, expect(dead_code))]
pub(crate) fn pick_file(near: Option<&Path>) -> impl FnOnce() -> Option<PathBuf> + Send + use<> {
    let mut dialog = rfd::AsyncFileDialog::new()
        .add_filter("Framewise traces", &["fwtrace"])
        .add_filter("All files", &["*"]);
    if let Some(folder) = near.and_then(Path::parent) {
        dialog = dialog.set_directory(folder);
    }
    let picked = dialog.pick_file();
    || pollster::block_on(picked).map(|file| file.path().to_owned())
}
