//! Bars under the toolbar: what went wrong, how a trace ends, and the state of a live one.

use std::path::Path;

use egui::{Color32, Frame, Margin, Panel, Ui};

use super::files::{Purpose, Request};
use crate::document::Document;
use crate::live::Live;
use crate::loading::file_name;
use crate::theme::Palette;

pub fn problem(ui: &mut Ui, problem: &mut Option<String>) {
    let palette = Palette::of(ui);
    if let Some(text) = problem.clone() {
        bar(ui, "problem", palette.late, |ui| {
            if ui.button("Dismiss").clicked() {
                *problem = None;
            }
            ui.colored_label(palette.strong, text);
        });
    }
}

pub fn file(ui: &mut Ui, document: &Document, path: &Path) -> Option<Request> {
    let (palette, trace) = (Palette::of(ui), document.trace());
    let mut request = None;
    if let Some(moment) = &document.last_moment {
        bar(ui, "ending", palette.late, |ui| {
            ui.colored_label(palette.strong, &moment.sentence);
        });
    }
    if !trace.damage().is_none() {
        bar(ui, "damage", palette.background_work, |ui| {
            if trace.damage().truncated && ui.button("Follow").clicked() {
                request = Some(Request::Follow(path.to_owned()));
            }
            let text = format!(
                "Only part of this file could be read: {}. Frames that lost events are drawn pale.",
                trace.damage()
            );
            ui.colored_label(palette.strong, text);
        });
    }
    if let Some(name) = trace
        .next_file()
        .and_then(|name| Path::new(name).file_name())
    {
        bar(ui, "next file", palette.frame_work, |ui| {
            if ui.button("Open the next file").clicked() {
                request = Some(Request::Read(Purpose::Open, path.with_file_name(name)));
            }
            if ui.button("Follow to the end").clicked() {
                request = Some(Request::Follow(path.to_owned()));
            }
            let text = format!("This stream goes on in {}.", name.display());
            ui.colored_label(palette.strong, text);
        });
    }
    request
}

pub fn live(ui: &mut Ui, live: &mut Live) -> Option<Request> {
    let (palette, name) = (Palette::of(ui), file_name(&live.path));
    let mut request = None;
    bar(ui, "live", palette.frame_work, |ui| {
        if !live.is_over {
            match live.paused {
                true if ui.button("Resume").clicked() => live.resume(),
                false if ui.button("Pause").clicked() => live.paused = true,
                _ => {}
            }
            ui.checkbox(&mut live.stop_at_late, "Stop at the next late frame");
        }
        if ui.button("Open the whole file").clicked() {
            request = Some(Request::ReadWhole(live.path.clone()));
        }
        let text = match live.last_news.elapsed().as_secs() {
            _ if live.is_over => format!("The stream has ended, in {name}."),
            _ if live.paused => format!("Paused in {name}."),
            quiet @ 2.. => format!("Following {name}, which has not grown for {quiet} s."),
            _ => format!("Following {name}."),
        };
        ui.colored_label(palette.strong, text);
    });
    request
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
