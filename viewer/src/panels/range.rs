//! The statistics of the selected frames.

use egui::{Label, Ui};

use crate::document::Document;
use crate::plot::units;
use crate::widgets::{Column, Table};

const COLUMNS: [Column; 6] = [
    Column::rest("Each frame"),
    Column::number("Mean", 84.0),
    Column::number("Median", 84.0),
    Column::number("p95", 84.0),
    Column::number("p99", 84.0),
    Column::number("Max", 84.0),
];

/// Says which frames the tables cover, if not all, with a button that goes back to all.
pub fn chip(ui: &mut Ui, document: &mut Document) {
    if document.focus.range.is_some() {
        let button = ui.small_button(format!("{} ×", document.range_name()));
        if button.on_hover_text("Go back to all frames").clicked() {
            document.focus.range = None;
        }
    }
}

/// Returns whether the frames should become the base of a comparison.
pub fn ui(ui: &mut Ui, document: &mut Document) -> bool {
    let (focus, count) = (&document.focus, document.frames_in_range().len());
    let Some(figures) = document.figures.range(ui, &document.data, focus) else {
        return false;
    };
    let [frames, late] = [count, figures.late].map(|count| units::count(count as u64));
    let mut text = format!("{late} of {frames} late");
    if let Some(rate) = figures.rate {
        let (mean, low) = (rate.mean, rate.one_percent_low);
        text += &format!(", {mean:.1} fps, 1% low {low:.1} fps");
    }
    let top = ui.horizontal(|ui| {
        ui.strong(text);
        let keep = count > 0 && ui.small_button("Compare others with these").clicked();
        if focus.range.is_none() {
            let hint = egui::RichText::new("Drag across the frame strip to select some frames.");
            ui.add(Label::new(hint.weak()).truncate());
        }
        keep
    });

    let wanted = document.search.wanted();
    let metrics = figures.metrics.iter();
    let metrics: Vec<_> = metrics
        .filter(|m| m.0.to_lowercase().contains(&wanted))
        .collect();
    let table = Table::new(ui, "range", &COLUMNS);
    table.header(ui, None);
    table.rows(ui, metrics.len(), |index, row| {
        let (name, unit, stats) = metrics[index];
        row.text(name);
        for value in [stats.mean, stats.p50, stats.p95, stats.p99, stats.max] {
            row.text(&units::quantity(value, *unit));
        }
    });
    top.inner
}
