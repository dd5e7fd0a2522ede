//! The legend, and the list of shortcuts.

use egui::{Grid, Id, Modal, ScrollArea, Ui, vec2};
use framewise_trace::analysis::Activity;

use crate::commands::{SHORTCUTS, spell};
use crate::theme::Palette;
use crate::widgets::{color_key, key, swatch};

const MOUSE: [(&str, &str); 9] = [
    ("Wheel", "Zoom at the pointer"),
    ("Wheel over the names", "Scroll the tracks"),
    ("Drag", "Pan and scroll"),
    ("Shift+wheel", "Pan"),
    ("Right drag", "Measure; F then zooms to it"),
    ("Click", "Select a span, or a value's frame"),
    ("Double click", "Zoom to it"),
    ("Click a frame's bar", "Go to that frame"),
    ("Drag across the bars", "Select and show those frames"),
];

pub fn legend(ui: &mut Ui) {
    let palette = Palette::of(ui);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 14.0;
        Activity::ALL
            .iter()
            .for_each(|&activity| swatch(ui, activity));
        color_key(ui, "timer", palette.timer);
        color_key(ui, "asleep", palette.asleep);
        color_key(ui, "preempted", palette.preempted);
        key(ui, "critical path", |canvas, square| {
            canvas.rect(square.shrink2(vec2(-1.0, 4.0)), palette.critical);
        });
        key(ui, "stolen", |canvas, square| {
            canvas.rect(square, palette.frame_work);
            canvas.corner(square.min, 7.0, egui::Color32::BLACK);
        });
        key(ui, "fairness share", |canvas, square| {
            canvas.diamond(square.center(), 5.0, palette.background_work);
        });
        key(ui, "late frame", |canvas, square| {
            canvas.pointer(square.center_bottom() - vec2(0.0, 2.0), 7.0, palette.late);
        });
        key(ui, "log line", |canvas, square| {
            canvas.pointer(square.center_top() + vec2(0.0, 3.0), -6.0, palette.weak);
        });
        key(ui, "event", |canvas, square| {
            canvas.rect(square.shrink2(vec2(4.5, 0.0)), palette.strong);
        });
    });
}

/// Returns whether it should stay open.
pub fn ui(ui: &Ui) -> bool {
    let window = ui.content_rect().size();
    let modal = Modal::new(Id::unique("help")).show(ui, |ui| {
        ui.set_width(720.0_f32.min(window.x - 40.0));
        ui.heading("Shortcuts");
        ScrollArea::vertical()
            .max_height(window.y - 140.0)
            .show(ui, |ui| {
                ui.columns_const(|[keys, mouse]| {
                    let rows = SHORTCUTS.iter().map(|(_, shortcuts, name)| {
                        let spelt: Vec<_> = shortcuts.iter().map(|key| spell(keys, key)).collect();
                        (spelt.join(", "), *name)
                    });
                    let rows = rows.collect();
                    list(keys, "keys", rows);
                    list(
                        mouse,
                        "mouse",
                        MOUSE.map(|(action, name)| (action.to_owned(), name)).into(),
                    );
                });
            });
        ui.add_space(4.0);
        ui.button("Close").clicked()
    });
    !(modal.inner || modal.should_close())
}

fn list(ui: &mut Ui, name: &str, rows: Vec<(String, &str)>) {
    Grid::new(name).striped(true).show(ui, |ui| {
        for (action, result) in rows {
            ui.strong(action);
            ui.label(result);
            ui.end_row();
        }
    });
}
