//! The log lines of the selected frame, or of the whole trace.

use egui::{ComboBox, TextEdit, Ui};
use framewise_trace::analysis::Trace;
use framewise_trace::format::{Level, Log};

use crate::document::Document;
use crate::plot::units;
use crate::theme::Palette;
use crate::widgets::{Column, Table};

const LEVELS: [(Level, &str); 5] = [
    (Level::Error, "Errors"),
    (Level::Warn, "Warnings and up"),
    (Level::Info, "Info and up"),
    (Level::Debug, "Debug and up"),
    (Level::Trace, "All levels"),
];

const COLUMNS: [Column; 5] = [
    Column::number("Time", 96.0),
    Column::number("Frame", 64.0),
    Column::text("Level", 60.0),
    Column::text("From", 170.0),
    Column::rest("Message"),
];

#[derive(Clone, PartialEq)]
struct Settings {
    all_frames: bool,
    least: Level,
    text: String,
}

pub struct LogFilter {
    settings: Settings,
    /// The settings and the frame that `shown` was made for.
    applied: Option<(Settings, Option<usize>)>,
    /// The places of the lines that pass.
    shown: Vec<usize>,
}

impl Default for LogFilter {
    fn default() -> Self {
        let settings = Settings {
            all_frames: false,
            least: Level::Trace,
            text: String::new(),
        };
        Self {
            settings,
            applied: None,
            shown: Vec::new(),
        }
    }
}

impl LogFilter {
    pub fn forget_lines(&mut self) {
        self.applied = None;
    }

    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn update(&mut self, trace: &Trace, selected: Option<usize>) {
        let frame = selected.filter(|_| !self.settings.all_frames);
        if self
            .applied
            .as_ref()
            .is_some_and(|applied| applied.0 == self.settings && applied.1 == frame)
        {
            return;
        }
        let index = frame.map(|place| trace.frames()[place].index);
        let text = self.settings.text.trim().to_lowercase();
        let has_text = |log| {
            [&origin(trace, log), &log.message]
                .iter()
                .any(|field| field.to_lowercase().contains(&text))
        };
        let lines = trace.logs().iter().enumerate().filter(|(_, log)| {
            (index.is_none() || log.frame == index)
                && log.level <= self.settings.least
                && (text.is_empty() || has_text(log))
        });
        self.shown = lines.map(|(place, _)| place).collect();
        self.applied = Some((self.settings.clone(), frame));
    }

    pub fn ui(&mut self, ui: &mut Ui) {
        let settings = &mut self.settings;
        ui.checkbox(&mut settings.all_frames, "All frames");
        let chosen = LEVELS.iter().find(|(level, _)| *level == settings.least);
        let levels =
            ComboBox::from_id_salt("level").selected_text(chosen.map_or("", |(_, name)| name));
        let levels = levels.show_ui(ui, |ui| {
            for (level, name) in LEVELS {
                ui.selectable_value(&mut settings.least, level, name);
            }
        });
        levels.response.accessible_name("Log level");
        let text = TextEdit::singleline(&mut settings.text)
            .hint_text("Filter")
            .desired_width(160.0);
        ui.add(text).accessible_name("Filter logs");
        if self
            .applied
            .as_ref()
            .is_some_and(|(applied, _)| applied != settings)
        {
            ui.request_repaint();
        }
    }
}

/// The thread that wrote a line, and the job if there was one.
fn origin(trace: &Trace, log: &Log) -> String {
    let thread = trace.lane(log.thread).map_or("", |lane| lane.name());
    match log.job {
        Some((_, site)) => format!("{} on {thread}", trace.name(site)),
        None => thread.to_owned(),
    }
}

pub fn ui(ui: &mut Ui, document: &mut Document, filter: &LogFilter) {
    let (trace, focus, shown) = (
        &document.data.recording.trace,
        &mut document.focus,
        &filter.shown,
    );
    if shown.is_empty() {
        ui.weak(match trace.logs().len() {
            0 => "This trace has no log lines. An engine adds them with recorder().log(..)."
                .to_owned(),
            count => format!(
                "None to show for this frame and these filters. The whole trace has {}.",
                units::count(count as u64)
            ),
        });
        return;
    }
    let palette = Palette::of(ui);
    let table = Table::new(ui, "logs", &COLUMNS);
    table.header(ui, None);
    let clicked = table.rows(ui, shown.len(), |index, row| {
        let log = &trace.logs()[shown[index]];
        row.select_if(focus.log == Some(shown[index]));
        row.colored(&units::moment(log.time), palette.weak);
        let frame = log.frame.and_then(|index| trace.frame(index));
        row.text(
            &frame
                .map(|frame| frame.number.to_string())
                .unwrap_or_default(),
        );
        let color = match log.level {
            Level::Error => palette.late,
            Level::Warn => palette.warning,
            _ => palette.weak,
        };
        row.colored(&format!("{:?}", log.level), color);
        row.colored(&origin(trace, log), palette.weak);
        row.text(&log.message);
    });
    if let Some(index) = clicked {
        focus.show_log(trace, shown[index]);
    }
}
