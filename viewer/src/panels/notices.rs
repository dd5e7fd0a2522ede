//! Bars under the toolbar, for what went wrong and for what a file lost.

use egui::{Color32, Frame, Margin, Panel, Ui};

use crate::document::Document;
use crate::theme::Palette;

pub fn ui(ui: &mut Ui, problem: &mut Option<String>, document: Option<&Document>) {
    let palette = Palette::of(ui);
    if let Some(text) = problem.clone() {
        bar(ui, "problem", palette.late, |ui| {
            if ui.button("Dismiss").clicked() {
                *problem = None;
            }
            ui.colored_label(palette.strong, text);
        });
    }
    let Some(trace) = document
        .map(Document::trace)
        .filter(|trace| !trace.damage().is_none())
    else {
        return;
    };
    bar(ui, "damage", palette.background_work, |ui| {
        let text = format!(
            "Only part of this file could be read: {}. Frames that lost events are drawn pale.",
            trace.damage()
        );
        ui.colored_label(palette.strong, text);
    });
}

fn bar(ui: &mut Ui, name: &str, tint: Color32, contents: impl FnOnce(&mut Ui)) {
    let fill = Palette::of(ui).panel.lerp_to_gamma(tint, 0.25);
    let frame = Frame::new()
        .fill(fill)
        .inner_margin(Margin::symmetric(8, 4));
    Panel::top(name)
        .frame(frame)
        .show(ui, |ui| ui.horizontal_wrapped(contents));
}
