//! The parts of the window.

mod about;
pub mod compare;
pub mod dialog;
pub mod files;
pub mod folder;
pub mod help;
mod jobs;
pub mod logs;
pub mod notices;
mod range;
mod runs;
pub mod selection;
pub mod stack;
pub mod strip;
pub mod toolbar;
mod what_if;
pub mod whole_run;
pub mod why;
mod worst;

use egui::{Frame, Label, Margin, Panel, RichText, ScrollArea, Ui};

use crate::commands::Command;
use crate::document::Document;
use crate::preferences::{Preferences, Tab};
use crate::tracks::{Scales, timeline::Depths};
use compare::Comparison;
use files::Request;
use logs::LogFilter;
use strip::Strip;
use what_if::WhatIf;

/// What the panels remember while one trace is open.
pub struct Memory {
    pub scales: Scales,
    pub depths: Depths,
    pub strip: Strip,
    pub logs: LogFilter,
    pub what_if: WhatIf,
}

impl Memory {
    pub fn new(document: &Document) -> Self {
        Self {
            scales: Scales::default(),
            depths: Depths::default(),
            strip: Strip::new(document),
            logs: LogFilter::default(),
            what_if: WhatIf::new(document.trace()),
        }
    }

    /// For another stretch of the same run.
    pub fn move_on(&mut self, document: &Document) {
        self.strip = Strip::new(document);
        self.logs.forget_lines();
        self.what_if.forget_answers();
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
    memory: &mut Memory,
    comparison: &mut Comparison,
    preferences: &mut Preferences,
) -> Option<Request> {
    ui.take_available_space();
    ui.add_space(3.0);
    let filter = &mut memory.logs;
    filter.update(&document.data.recording.trace, document.focus.frame);
    // A row that overflowed would widen the table under it too.
    ui.horizontal_wrapped(|ui| {
        let logs = format!("Logs ({})", filter.len());
        for (tab, title) in [
            (Tab::Worst, "Worst frames"),
            (Tab::Logs, &logs),
            (Tab::Jobs, "Jobs"),
            (Tab::Runs, "Runs"),
            (Tab::Range, "Range"),
            (Tab::Compare, "Compare"),
            (Tab::Trace, "Trace"),
            (Tab::WhatIf, "What if"),
        ] {
            (ui.selectable_value(&mut preferences.tab, tab, title))
                .on_hover_text(Command::Show(tab).hint(ui));
        }
        ui.separator();
        if matches!(
            preferences.tab,
            Tab::Jobs | Tab::Runs | Tab::Range | Tab::Compare | Tab::WhatIf
        ) {
            range::chip(ui, document);
        }
        match preferences.tab {
            Tab::Logs => filter.ui(ui),
            Tab::Worst => worst::caption(ui, document),
            Tab::Jobs => {
                let hint =
                    RichText::new("A run is a job with all its batches. Click a row or a bar.");
                ui.add(Label::new(hint.weak()).truncate());
            }
            Tab::Runs => runs::caption(ui, document),
            Tab::Compare => comparison.caption(ui),
            Tab::Range | Tab::Trace | Tab::WhatIf => {}
        }
    });
    match preferences.tab {
        Tab::Logs => logs::ui(ui, document, filter),
        Tab::Worst => worst::ui(ui, document, &mut preferences.worst_order),
        Tab::Jobs => jobs::ui(ui, document, preferences),
        Tab::Runs => runs::ui(ui, document),
        Tab::Range => {
            if range::ui(ui, document) {
                comparison.keep(document);
                preferences.show(Tab::Compare);
            }
        }
        Tab::Compare => return comparison.ui(ui, document, preferences),
        Tab::Trace => about::ui(ui, document.trace()),
        Tab::WhatIf => memory.what_if.ui(ui, document),
    }
    None
}
