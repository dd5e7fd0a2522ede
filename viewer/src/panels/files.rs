//! Choosing a file: by dialog, by path, by dropping it, or from the recent ones.

use std::path::PathBuf;

use egui::{Align2, Color32, Context, FontId, Id, Key, LayerId, Order, TextEdit, Ui};

use crate::loading::file_name;
use crate::preferences::Preferences;

/// What a chosen file is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Purpose {
    #[default]
    Open,
    Compare,
}

#[derive(Clone, Debug)]
pub enum Request {
    Browse(Purpose),
    Read(Purpose, PathBuf),
    /// As it is now, even if it is still being written.
    ReadWhole(PathBuf),
    Follow(PathBuf),
    ShowComparison,
    Close,
}

pub const HAS_DIALOG: bool = cfg!(feature = "app");

/// The file that was dropped on the window. While one hovers, says what dropping it will do.
pub fn dropped(ctx: &Context) -> Option<Request> {
    let purpose = if ctx.input(|input| input.modifiers.shift) {
        Purpose::Compare
    } else {
        Purpose::Open
    };
    if ctx.input(|input| !input.raw.hovered_files.is_empty()) {
        let painter = ctx.layer_painter(LayerId::new(Order::Foreground, Id::unique("drop")));
        let window = ctx.content_rect();
        painter.rect_filled(window, 0.0, Color32::from_black_alpha(190));
        let text = "Drop to open, or hold Shift to compare";
        painter.text(
            window.center(),
            Align2::CENTER_CENTER,
            text,
            FontId::proportional(22.0),
            Color32::WHITE,
        );
    }
    let path = ctx.input(|input| Some(input.raw.dropped_files.first()?.path().to_owned()))?;
    Some(Request::Read(purpose, path))
}

/// What the window shows when no trace is open.
pub fn welcome(ui: &mut Ui, preferences: &Preferences) -> Option<Request> {
    let column = ui.max_rect().shrink2(egui::vec2(
        (ui.available_width() - 520.0).max(0.0) / 2.0,
        0.0,
    ));
    let contents = |ui: &mut Ui| {
        ui.add_space(0.2 * ui.available_height());
        ui.heading("Open a trace");
        ui.label(
            "Drop a .fwtrace file or a folder of them here. It opens on its worst frame, and says why that was late.",
        );
        ui.weak("An engine saves one with jobs.recorder().save(\"run.fwtrace\").");
        ui.add_space(10.0);
        chooser(ui, Purpose::Open, preferences)
    };
    ui.scope_builder(egui::UiBuilder::new().max_rect(column), contents)
        .inner
}

/// A button for the dialog, a box for a path, and the recent files.
pub fn chooser(ui: &mut Ui, purpose: Purpose, preferences: &Preferences) -> Option<Request> {
    choices(ui, purpose, preferences, HAS_DIALOG)
}

/// The same with no button, and the keyboard in the box.
pub fn without_dialog(ui: &mut Ui, purpose: Purpose, preferences: &Preferences) -> Option<Request> {
    choices(ui, purpose, preferences, false)
}

fn choices(
    ui: &mut Ui,
    purpose: Purpose,
    preferences: &Preferences,
    button: bool,
) -> Option<Request> {
    let mut request = None;
    ui.horizontal(|ui| {
        if button && ui.button("Choose a file…").clicked() {
            request = Some(Request::Browse(purpose));
        }
        let id = ui.scope_id().with(purpose);
        let mut text: String = ui.data(|data| data.get_temp(id)).unwrap_or_default();
        let edit = TextEdit::singleline(&mut text).hint_text("Type a path, then press Enter");
        let response = ui.add(edit.desired_width(380.0)).accessible_name("Path");
        // Explorer's "Copy as path" adds the quotes.
        let path = text.trim().trim_matches('"');
        if response.lost_focus()
            && ui.input(|input| input.key_pressed(Key::Enter))
            && !path.is_empty()
        {
            request = Some(Request::Read(purpose, path.into()));
        }
        if HAS_DIALOG && !button && ui.memory(|memory| memory.focused().is_none()) {
            response.request_focus();
        }
        ui.data_mut(|data| data.insert_temp(id, text));
    });
    ui.add_space(6.0);
    for path in &preferences.recent {
        ui.horizontal(|ui| {
            if ui.link(file_name(path)).clicked() {
                request = Some(Request::Read(purpose, path.clone()));
            }
            let folder = path.parent().unwrap_or(path).display().to_string();
            ui.add(egui::Label::new(egui::RichText::new(folder).weak()).truncate());
        });
    }
    request
}
