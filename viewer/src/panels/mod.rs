//! The parts of the window.

mod about;
pub mod compare;
pub mod files;
pub mod help;
mod jobs;
pub mod logs;
pub mod notices;
pub mod selection;
pub mod stack;
pub mod strip;
pub mod toolbar;
pub mod why;
mod worst;

use egui::{Frame, Margin, Panel, ScrollArea, Ui};

use crate::document::Document;
use crate::preferences::{Preferences, Tab};
use crate::tracks::{Scales, timeline::Depths};
use compare::Comparison;
use files::Request;
use logs::LogFilter;
use strip::Strip;

/// What the panels remember while one trace is open.
pub struct Memory {
    pub scales: Scales,
    pub depths: Depths,
    pub strip: Strip,
    pub logs: LogFilter,
}

impl Memory {
    pub fn new(document: &Document) -> Self {
        Self {
            scales: Scales::default(),
            depths: Depths::default(),
            strip: Strip::new(document.trace().frames().len()),
            logs: LogFilter::default(),
        }
    }
}

/// The explanation of the selected frame, over the details of the selected span.
pub fn side(ui: &mut Ui, document: &mut Document) {
    if document.focus.span.is_some() {
        let most = 0.55 * ui.available_height();
        let frame = Frame::new().inner_margin(Margin::symmetric(0, 6));
        Panel::bottom("selection")
            .frame(frame)
            .resizable(false)
            .show(ui, |ui| {
                let area = ScrollArea::vertical()
                    .id_salt("selection")
                    .auto_shrink([false, true]);
                area.min_scrolled_height(most)
                    .max_height(most)
                    .show(ui, |ui| selection::ui(ui, document));
            });
    }
    let area = ScrollArea::vertical()
        .id_salt(("why", document.focus.frame))
        .auto_shrink(false);
    area.show(ui, |ui| why::ui(ui, document));
}

/// The tabs under the timeline.
pub fn tables(
    ui: &mut Ui,
    document: &mut Document,
    filter: &mut LogFilter,
    comparison: &mut Comparison,
    preferences: &mut Preferences,
) -> Option<Request> {
    ui.take_available_space();
    ui.add_space(3.0);
    filter.update(&document.data.recording.trace, document.focus.frame);
    ui.horizontal(|ui| {
        let logs = format!("Logs ({})", filter.len());
        for (tab, title) in [
            (Tab::Worst, "Worst frames"),
            (Tab::Logs, &logs),
            (Tab::Jobs, "Jobs"),
            (Tab::Compare, "Compare"),
            (Tab::Trace, "Trace"),
        ] {
            ui.selectable_value(&mut preferences.tab, tab, title);
        }
        ui.separator();
        match preferences.tab {
            Tab::Logs => filter.ui(ui),
            Tab::Worst => worst::caption(ui, document),
            Tab::Jobs => _ = ui.weak("Times are self times. Click a job to see its longest item."),
            Tab::Compare => comparison.caption(ui),
            Tab::Trace => {}
        }
    });
    match preferences.tab {
        Tab::Logs => logs::ui(ui, document, filter),
        Tab::Worst => worst::ui(ui, document, &mut preferences.worst_order),
        Tab::Jobs => jobs::ui(ui, document, &mut preferences.jobs_order),
        Tab::Compare => return comparison.ui(ui, document, preferences),
        Tab::Trace => about::ui(ui, document.trace()),
    }
    None
}
