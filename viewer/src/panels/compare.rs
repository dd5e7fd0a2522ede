//! How the open trace differs from an earlier one.

use std::path::Path;
use std::sync::Arc;

use egui::{Context, Label, RichText, ScrollArea, Ui};
use framewise_trace::analysis::diff::{Change, Diff, Options, Run, Verdict};

use super::files::{self, Purpose, Request};
use crate::data::Indexed;
use crate::document::Document;
use crate::loading::{Loading, file_name};
use crate::plot::units;
use crate::preferences::Preferences;
use crate::task::Task;
use crate::theme::Palette;
use crate::widgets::{Column, Row, Table};

const COLUMNS: [Column; 6] = [
    Column::text("Verdict", 100.0),
    Column::text("Metric", 270.0),
    Column::number("Base", 84.0),
    Column::number("This trace", 84.0),
    Column::number("Change", 80.0),
    Column::rest("Interval"),
];

#[derive(Default)]
pub struct Comparison {
    loading: Option<Loading<Run>>,
    /// The base's file name and measures.
    base: Option<(String, Run)>,
    comparing: Option<Task<Result<Diff, String>>>,
    result: Option<Result<Diff, String>>,
}

impl Comparison {
    pub fn load(&mut self, base: &Path) {
        let measure =
            |trace| Run::of(&trace, &Options::default()).map_err(|error| error.to_string());
        self.loading = Some(Loading::start(base, measure));
    }

    /// Keeps the base, to compare the next trace with.
    pub fn forget_result(&mut self) {
        (self.comparing, self.result) = (None, None);
    }

    pub fn is_busy(&self) -> bool {
        self.loading.is_some() || self.comparing.is_some()
    }

    /// Takes the next step, and fails with a sentence if the base cannot be read.
    pub fn update(
        &mut self,
        ctx: &Context,
        open: Option<&Arc<Indexed>>,
        preferences: &mut Preferences,
    ) -> Result<(), String> {
        if let Some((path, run)) = Loading::take(&mut self.loading, ctx).transpose()? {
            preferences.remember(&path);
            self.base = Some((file_name(&path), run));
            self.forget_result();
        }
        if let (Some((_, base)), Some(open), None, None) =
            (&self.base, open, &self.comparing, &self.result)
        {
            let (base, open) = (base.clone(), Arc::clone(open));
            self.comparing = Some(Task::spawn(move || {
                let options = Options::default();
                let new =
                    Run::of(&open.recording.trace, &options).map_err(|error| error.to_string())?;
                Ok(Diff::between(&[base], &[new], &options))
            }));
        }
        if let Some(result) = Task::take(&mut self.comparing, ctx) {
            self.result =
                Some(result.unwrap_or_else(|_| Err("the comparison stopped unexpectedly".into())));
        }
        Ok(())
    }

    pub fn caption(&mut self, ui: &mut Ui) {
        let (Some((name, _)), Some(result)) = (&self.base, &self.result) else {
            return;
        };
        let text = match result.as_ref().map(|diff| diff.regressions().count()) {
            Ok(0) => format!("No regression against {name}"),
            Ok(1) => format!("1 regression against {name}"),
            Ok(count) => format!("{count} regressions against {name}"),
            Err(cause) => format!("Cannot compare with {name}: {cause}"),
        };
        if ui.small_button("Change base").clicked() {
            *self = Self::default();
        }
        ui.add(Label::new(RichText::new(text).strong()).truncate());
        let note = RichText::new("framewise diff takes more runs.");
        ui.add(Label::new(note.weak()).truncate());
    }

    pub fn ui(
        &self,
        ui: &mut Ui,
        document: &mut Document,
        preferences: &Preferences,
    ) -> Option<Request> {
        match (&self.loading, &self.base, &self.result) {
            (Some(loading), ..) => loading.progress_bar(ui),
            (None, None, _) => {
                let choose = |ui: &mut Ui| {
                    ui.label("Choose an earlier trace as the base, to see what got slower or faster since.");
                    files::chooser(ui, Purpose::Compare, preferences)
                };
                return ScrollArea::vertical()
                    .id_salt("base")
                    .auto_shrink(false)
                    .show(ui, choose)
                    .inner;
            }
            (.., Some(Ok(diff))) => changes(ui, diff, document),
            _ => {}
        }
        None
    }
}

/// A click on a job's row searches for the job.
fn changes(ui: &mut Ui, diff: &Diff, document: &mut Document) {
    let palette = Palette::of(ui);
    for warning in &diff.warnings {
        ui.add(Label::new(RichText::new(warning).small().color(palette.warning)).truncate());
    }
    let (changed, same) = diff.changes.split_at(
        diff.changes
            .partition_point(|change| change.verdict != Verdict::Same),
    );
    let only_one_side = [("appeared", &diff.appeared), ("vanished", &diff.vanished)];
    let only_one_side = only_one_side
        .iter()
        .flat_map(|(what, jobs)| jobs.iter().map(|job| Line::Job(what, job)));
    let lines: Vec<Line> = changed
        .iter()
        .map(Line::Change)
        .chain(only_one_side)
        .chain(same.iter().map(Line::Change))
        .collect();
    let table = Table::new(ui, "changes", &COLUMNS);
    table.header(ui, None);
    let clicked = table.rows(ui, lines.len(), |index, row| match lines[index] {
        Line::Change(change) => describe(row, change, palette),
        Line::Job(what, job) => {
            row.text(what);
            row.text(job);
        }
    });
    let job = clicked.and_then(|index| match lines[index] {
        Line::Change(change) => change.measure.job(),
        Line::Job(_, job) => Some(job),
    });
    if let Some(job) = job {
        job.clone_into(&mut document.search.text);
    }
}

enum Line<'a> {
    Change(&'a Change),
    /// What became of a job that only one side has, and its name.
    Job(&'a str, &'a str),
}

fn describe(row: &mut Row, change: &Change, palette: &Palette) {
    let (accent, plain) = match change.verdict {
        Verdict::Regression => (palette.late, palette.text),
        Verdict::Improvement => (palette.link, palette.text),
        Verdict::Same => (palette.weak, palette.weak),
        _ => (palette.text, palette.text),
    };
    let percent = |fraction: f64| format!("{:+.1}%", 100.0 * fraction);
    row.colored(change.verdict.key(), accent);
    row.colored(&change.measure.to_string(), plain);
    row.colored(&units::quantity(change.base, change.unit), plain);
    row.colored(&units::quantity(change.new, change.unit), plain);
    if change.base == 0.0 && change.new > 0.0 {
        return row.colored("from zero", accent);
    }
    row.colored(&percent(change.change), accent);
    row.colored(
        &format!(
            "{} to {}",
            percent(*change.interval.start()),
            percent(*change.interval.end())
        ),
        palette.weak,
    );
}
