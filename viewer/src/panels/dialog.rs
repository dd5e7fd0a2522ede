//! Asks for a file in the system's dialog, or in the viewer's own where that does not appear.

use std::path::{Path, PathBuf};
use std::time::Duration;

use egui::{Id, Modal, Ui};

use super::files::{self, Purpose, Request};
use crate::preferences::Preferences;
use crate::task::Task;

/// A missing dialog answers as a cancelled one does, but sooner than anybody could cancel.
const SOONEST_CANCEL: Duration = Duration::from_millis(700);

/// What was chosen, and how long that took.
type Answer = (Option<PathBuf>, Duration);

pub struct Dialog {
    purpose: Purpose,
    /// The system's dialog, while that is open.
    system: Option<Task<Answer>>,
}

impl Dialog {
    pub fn open(purpose: Purpose, near: Option<&Path>) -> Self {
        let system = ask_the_system(near);
        Self { purpose, system }
    }

    /// Empties `slot` once the user has chosen or given up.
    pub fn ui(slot: &mut Option<Self>, ui: &Ui, preferences: &Preferences) -> Option<Request> {
        let dialog = slot.as_mut()?;
        let purpose = dialog.purpose;
        if let Some(Ok((path, took))) = Task::take(&mut dialog.system, ui)
            && (path.is_some() || took > SOONEST_CANCEL)
        {
            *slot = None;
            return path.map(|path| Request::Read(purpose, path));
        }
        if dialog.system.is_some() {
            return None;
        }
        let modal = Modal::new(Id::unique("choose a file")).show(ui, |ui| {
            ui.set_width(460.0);
            ui.heading("Open a trace");
            ui.label("The system's file dialog did not open. On Linux it needs a desktop portal or zenity.");
            let request = files::without_dialog(ui, purpose, preferences);
            (request, ui.button("Cancel").clicked())
        });
        let closed = modal.should_close();
        let (request, cancelled) = modal.inner;
        slot.take_if(|_| closed || cancelled || request.is_some());
        request
    }
}

#[cfg(all(feature = "app", not(test)))]
fn ask_the_system(near: Option<&Path>) -> Option<Task<Answer>> {
    let (start, pick) = (std::time::Instant::now(), crate::app::pick_file(near));
    Some(Task::spawn(move || (pick(), start.elapsed())))
}

#[cfg(not(all(feature = "app", not(test))))]
fn ask_the_system(_: Option<&Path>) -> Option<Task<Answer>> {
    None
}
