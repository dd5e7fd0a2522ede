//! Small parts that several panels use.

mod histogram;
mod prose;
mod table;

use egui::{Color32, Grid, Label, Rect, Sense, Ui, vec2};
use framewise_trace::analysis::{Activity, Call};

pub use histogram::Decades;
pub use prose::prose;
pub use table::{Column, Row, Sort, Table};

use crate::plot::Canvas;
use crate::theme::Palette;

/// A title over pairs of names and values.
pub fn facts<'a>(ui: &mut Ui, title: &str, rows: impl IntoIterator<Item = (&'a str, String)>) {
    if !title.is_empty() {
        ui.strong(title);
    }
    let width = (ui.available_width() - 90.0).max(200.0);
    let grid = Grid::new(ui.next_auto_id())
        .num_columns(2)
        .min_row_height(0.0);
    grid.spacing(vec2(10.0, 2.0))
        .max_col_width(width)
        .show(ui, |ui| {
            for (name, value) in rows {
                ui.add(Label::new(egui::RichText::new(name).weak()).extend());
                ui.label(value);
                ui.end_row();
            }
        });
}

/// A stack, innermost first, with the engine's own calls picked out.
pub fn calls<'a>(ui: &mut Ui, stack: impl IntoIterator<Item = &'a Call>) {
    const MOST: usize = 24;
    let (palette, mut stack) = (Palette::of(ui), stack.into_iter());
    ui.spacing_mut().item_spacing.y = 1.0;
    for call in stack.by_ref().take(MOST) {
        let color = if call.own {
            palette.strong
        } else {
            palette.weak
        };
        let text = egui::RichText::new(call.to_string().replace('`', ""));
        ui.add(Label::new(text.small().color(color)).truncate());
    }
    if let more @ 1.. = stack.count() {
        ui.weak(format!("and {more} more"));
    }
}

/// An entry of a legend: what `draw` puts in a small square, and what it means.
pub fn key(ui: &mut Ui, meaning: &str, draw: impl FnOnce(&mut Canvas, Rect)) {
    let (square, _) = ui.allocate_exact_size(vec2(11.0, 11.0), Sense::hover());
    draw(&mut Canvas::new(ui.painter()), square);
    ui.add_space(3.0 - ui.spacing().item_spacing.x);
    ui.add(Label::new(egui::RichText::new(meaning).small()).extend());
}

pub fn color_key(ui: &mut Ui, meaning: &str, color: Color32) {
    let edge = Palette::of(ui).grid;
    key(ui, meaning, |canvas, square| {
        canvas.rect(square.expand(1.0), edge);
        canvas.rect(square, color);
    });
}

pub fn swatch(ui: &mut Ui, activity: Activity) {
    color_key(ui, activity.label(), Palette::of(ui).activity(activity));
}
