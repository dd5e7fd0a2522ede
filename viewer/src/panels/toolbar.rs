//! The menus, going to a frame, and the search box.

use egui::{
    Align, Button, Id, Key, Label, Layout, Response, RichText, TextEdit, ThemePreference, Ui,
};
use framewise_trace::analysis::Trace;

use super::files::{HAS_DIALOG, Purpose, Request};
use crate::commands::{Command, Move};
use crate::document::Document;
use crate::loading::file_name;
use crate::plot::units;
use crate::preferences::Preferences;
use crate::theme::Palette;

#[derive(Default)]
pub struct Toolbar {
    /// What is in the frame box.
    frame: String,
    /// Why the frame that was typed cannot be shown.
    refusal: Option<String>,
}

/// The place of the frame with this number, or a sentence that says there is none.
pub fn find_frame(trace: &Trace, number: u64) -> Result<usize, String> {
    if let Some(frame) = trace.frame_numbered(number) {
        return Ok(frame.position);
    }
    let numbers = || trace.frames().iter().map(|frame| frame.number);
    Err(match numbers().min().zip(numbers().max()) {
        Some((first, last)) => {
            format!("There is no frame {number}. The frames run from {first} to {last}.")
        }
        None => "This trace has no frames.".to_owned(),
    })
}

impl Toolbar {
    /// Adds what its buttons ask for to `commands`.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        document: Option<&mut Document>,
        preferences: &mut Preferences,
        commands: &mut Vec<Command>,
    ) -> Option<Request> {
        let bar = ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 5.0;
            let request = menus(ui, document.is_some(), preferences, commands);
            if let Some(document) = document {
                ui.separator();
                self.frame_box(ui, document, commands);
                steps(ui, document, commands);
                ui.separator();
                search_box(ui, document, commands);
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                    self.status(ui, document)
                });
            }
            request
        });
        bar.inner
    }

    fn frame_box(&mut self, ui: &mut Ui, document: &mut Document, commands: &[Command]) {
        ui.label("Frame");
        let id = box_id(ui, Command::TypeFrame, commands);
        if commands.contains(&Command::TypeFrame) {
            self.frame.clear();
        }
        let edit = TextEdit::singleline(&mut self.frame)
            .id(id)
            .desired_width(64.0);
        let response = ui
            .add(edit)
            .accessible_name("Go to frame")
            .on_hover_text(Command::TypeFrame.hint(ui));
        if entered(&response) {
            let number = self
                .frame
                .trim()
                .trim_start_matches('#')
                .replace([',', '_'], "")
                .parse();
            let number = number.map_err(|_| "Type a frame's number.".to_owned());
            let found = number.and_then(|number| find_frame(document.run().trace, number));
            self.refusal = found.map(|place| document.go_to_in_run(place)).err();
        } else if response.gained_focus() && !commands.contains(&Command::TypeFrame) {
            self.frame.clear();
        } else if !commands.is_empty() || ui.input(|input| input.pointer.any_pressed()) {
            self.refusal = None;
        }
        let selected = document
            .frame()
            .map(|frame| frame.number.to_string())
            .unwrap_or_default();
        if !response.has_focus() && self.frame != selected {
            self.frame = selected;
            ui.request_repaint();
        }
    }

    fn status(&self, ui: &mut Ui, document: &Document) {
        let run = document.run();
        let (frames, late) = (run.trace.frames().len(), run.ranking.late.len());
        let [frames_text, late_text] = [frames, late].map(|count| units::count(count as u64));
        let text = match &self.refusal {
            Some(refusal) => RichText::new(refusal).color(Palette::of(ui).late),
            None if frames == 0 => RichText::new("No frames").weak(),
            None => RichText::new(format!("{late_text} of {frames_text} frames late")),
        };
        ui.add(Label::new(text).truncate());
    }
}

/// The id of the box that `opener` is for. It takes the focus before it is drawn, so that no key is lost.
fn box_id(ui: &Ui, opener: Command, commands: &[Command]) -> Id {
    let id = ui.scope_id().with(opener);
    if commands.contains(&opener) {
        ui.memory_mut(|memory| memory.request_focus(id));
    }
    id
}

/// Whether Enter was pressed in this box.
fn entered(response: &Response) -> bool {
    let was_typed_in = response.lost_focus() || response.changed();
    was_typed_in && response.ctx.input(|input| input.key_pressed(Key::Enter))
}

fn steps(ui: &mut Ui, document: &Document, commands: &mut Vec<Command>) {
    let all = if document.part.is_some() {
        "Whole part"
    } else {
        "Whole trace"
    };
    for (step, title) in [
        (Move::PreviousLate, "Previous late"),
        (Move::NextLate, "Next late"),
        (Move::Worst, "Worst"),
        (Move::ShowAll, all),
    ] {
        let enabled = step == Move::ShowAll || step.frame(document).is_some();
        let button = ui.add_enabled(enabled, Button::new(title));
        if button.on_hover_text(Command::Move(step).hint(ui)).clicked() {
            commands.push(Command::Move(step));
        }
    }
}

fn search_box(ui: &mut Ui, document: &mut Document, commands: &mut Vec<Command>) {
    let search = &mut document.search;
    let id = box_id(ui, Command::TypeSearch, commands);
    let edit = TextEdit::singleline(&mut search.text)
        .id(id)
        .hint_text("Search by name")
        .desired_width(150.0);
    let response = ui.add(edit).accessible_name("Search");
    if entered(&response) {
        let back = ui.input(|input| input.modifiers.shift);
        commands.push(Command::Move(if back {
            Move::PreviousMatch
        } else {
            Move::NextMatch
        }));
        response.request_focus();
    }
    if let Some(matches) = &search.matches {
        let count = match matches.len() {
            1 => "1 match".to_owned(),
            count => format!("{} matches", units::count(count as u64)),
        };
        ui.weak(count)
            .on_hover_text("Enter goes to the next, and Shift+Enter to the one before.");
        if ui.small_button("Clear").clicked() {
            search.text.clear();
        }
    }
}

fn menus(
    ui: &mut Ui,
    has_trace: bool,
    preferences: &mut Preferences,
    commands: &mut Vec<Command>,
) -> Option<Request> {
    let mut request = None;
    ui.scope(|ui| {
        egui::containers::menu::menu_style(ui.style_mut());
        ui.spacing_mut().button_padding.x = 5.0;
        ui.menu_button("File", |ui| request = file_menu(ui, has_trace, preferences));
        ui.menu_button("View", |ui| view_menu(ui, preferences));
        if ui
            .button("Help")
            .on_hover_text(Command::Help.hint(ui))
            .clicked()
        {
            commands.push(Command::Help);
        }
    });
    request
}

fn file_menu(ui: &mut Ui, has_trace: bool, preferences: &Preferences) -> Option<Request> {
    let mut request = None;
    if HAS_DIALOG
        && ui
            .button("Open…")
            .on_hover_text(Command::Open.hint(ui))
            .clicked()
    {
        request = Some(Request::Browse(Purpose::Open));
    }
    ui.add_enabled_ui(!preferences.recent.is_empty(), |ui| {
        ui.menu_button("Open recent", |ui| {
            for path in &preferences.recent {
                if ui
                    .button(file_name(path))
                    .on_hover_text(path.display().to_string())
                    .clicked()
                {
                    request = Some(Request::Read(Purpose::Open, path.clone()));
                }
            }
        })
    });
    for (title, asks) in [
        ("Compare with…", Request::ShowComparison),
        ("Close", Request::Close),
    ] {
        if ui.add_enabled(has_trace, Button::new(title)).clicked() {
            request = Some(asks);
        }
    }
    request
}

fn view_menu(ui: &mut Ui, preferences: &mut Preferences) {
    ui.checkbox(&mut preferences.show_why, "Explanation");
    ui.checkbox(&mut preferences.show_tables, "Tables");
    ui.checkbox(&mut preferences.show_critical_path, "Critical path");
    ui.separator();
    let current = ui.options(|options| options.theme_preference);
    for (theme, title) in [
        (ThemePreference::System, "System theme"),
        (ThemePreference::Dark, "Dark theme"),
        (ThemePreference::Light, "Light theme"),
    ] {
        if ui.radio(current == theme, title).clicked() {
            ui.set_theme(theme);
        }
    }
}
