//! How the open trace, or its selected frames, differ from an earlier trace or from other frames.

mod side;
mod spread;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use egui::{Context, Label, Panel, RichText, ScrollArea, Ui};
use framewise_trace::analysis::MetricKind;
use framewise_trace::analysis::Trace;
use framewise_trace::analysis::diff::{Change, Diff, Measure, Options, Statistic, Verdict};

use super::files::{self, Purpose, Request};
use crate::document::Document;
use crate::latest::Latest;
use crate::loading::{Loading, file_name};
use crate::plot::units;
use crate::preferences::Preferences;
use crate::task::Task;
use crate::theme::Palette;
use crate::widgets::{Column, Row, Table, prose};
use side::Side;

const COLUMNS: [Column; 6] = [
    Column::text("Verdict", 100.0),
    Column::rest("Metric").at_least(170.0),
    Column::number("Base", 80.0),
    Column::number("These", 80.0),
    Column::number("Change", 80.0),
    Column::text("Interval", 150.0).optional(),
];

type Compared = Result<(Side, Diff), String>;

#[derive(Default)]
pub struct Comparison {
    loading: Option<Loading<Side>>,
    /// Some of the open trace's frames on their way to being the base, and what to call them.
    measuring: Option<Task<(String, Result<Side, String>)>>,
    base: Option<(String, Arc<Side>)>,
    /// By the selected frames.
    result: Latest<Option<Range<usize>>, Compared>,
    /// The change whose distributions are shown, if the user chose one.
    chosen: Option<Measure>,
}

impl Comparison {
    pub fn load(&mut self, base: &Path) {
        let measure = |trace: Trace| Side::of(&trace, trace.frames());
        self.loading = Some(Loading::survey(base, measure));
    }

    /// Makes the selected frames the base.
    pub fn keep(&mut self, document: &mut Document) {
        let (name, data) = (document.range_name(), Arc::clone(&document.data));
        let range = document.focus.range.take();
        self.measuring = Some(Task::spawn(move || {
            let side = Side::of(&data.recording.trace, data.frames_in(range));
            (name, side)
        }));
    }

    /// Keeps the base, to compare the next trace with.
    pub fn forget_result(&mut self) {
        (self.result, self.chosen) = (Latest::default(), None);
    }

    pub fn is_busy(&self) -> bool {
        self.loading.is_some() || self.measuring.is_some() || self.result.is_busy()
    }

    /// Takes the next step, and fails with a sentence if the base cannot be used.
    pub fn update(
        &mut self,
        ctx: &Context,
        open: Option<&Document>,
        preferences: &mut Preferences,
    ) -> Result<(), String> {
        if let Some((path, side)) = Loading::take(&mut self.loading, ctx).transpose()? {
            preferences.remember(&path);
            self.base = Some((file_name(&path), Arc::new(side)));
            self.forget_result();
        }
        if let Some(Ok((name, side))) = Task::take(&mut self.measuring, ctx) {
            let side = side.map_err(|cause| format!("Cannot compare with {name}: {cause}"))?;
            self.base = Some((name, Arc::new(side)));
            self.forget_result();
        }
        if let (Some((_, base)), Some(open)) = (&self.base, open) {
            let (base, data) = (Arc::clone(base), Arc::clone(&open.data));
            self.result
                .ask(ctx, open.focus.range.clone(), move |range| {
                    let new = Side::of(&data.recording.trace, data.frames_in(range))?;
                    let [before, after] = [&base.run, &new.run].map(std::slice::from_ref);
                    let diff = Diff::between(before, after, &Options::default());
                    Ok((new, diff))
                });
        }
        Ok(())
    }

    pub fn caption(&mut self, ui: &mut Ui) {
        let (Some(_), Some(result)) = (&self.base, self.result.answer()) else {
            return;
        };
        let warnings = result.as_ref().ok().map(|(_, diff)| diff.warnings.clone());
        if ui.small_button("Change base").clicked() {
            *self = Self::default();
        }
        if let Some(warnings) = warnings.filter(|warnings| !warnings.is_empty()) {
            let palette = Palette::of(ui);
            ui.colored_label(palette.warning, "Caveats")
                .on_hover_ui(|ui| {
                    for warning in &warnings {
                        ui.label(prose(ui, warning, palette.text));
                    }
                });
        }
    }

    fn verdict(&self, ui: &mut Ui) {
        let (Some((name, _)), Some(result)) = (&self.base, self.result.answer()) else {
            return;
        };
        let text = match result.as_ref().map(|(_, diff)| diff.regressions().count()) {
            Ok(0) => format!("No regression against {name}"),
            Ok(1) => format!("1 regression against {name}"),
            Ok(count) => format!("{count} regressions against {name}"),
            Err(cause) => format!("Cannot compare with {name}: {cause}"),
        };
        ui.add(Label::new(RichText::new(text).strong()).truncate());
    }

    pub fn ui(
        &mut self,
        ui: &mut Ui,
        document: &mut Document,
        preferences: &Preferences,
    ) -> Option<Request> {
        self.verdict(ui);
        match (&self.loading, &self.base, self.result.answer()) {
            (Some(loading), ..) => loading.progress_bar(ui),
            (None, None, _) => {
                let choose = |ui: &mut Ui| {
                    ui.label("Choose an earlier trace as the base, or some frames of this one under Range.");
                    files::chooser(ui, Purpose::Compare, preferences)
                };
                return ScrollArea::vertical()
                    .id_salt("base")
                    .auto_shrink(false)
                    .show(ui, choose)
                    .inner;
            }
            (_, Some((_, base)), Some(Ok((new, diff)))) => {
                let shown = shown_change(diff, self.chosen.as_ref());
                if let Some(change) = shown {
                    let [base, new] = [&**base, new].map(|side| side.values(&change.measure));
                    let panel = Panel::right("distributions").resizable(false);
                    (panel.exact_size(0.3 * ui.available_width()))
                        .show(ui, |ui| spread::ui(ui, base, new, change.unit));
                    ui.label(prose(ui, &spread::sentence(change), Palette::of(ui).text));
                }
                self.chosen = changes(ui, diff, shown, document).or(self.chosen.take());
            }
            _ => {}
        }
        None
    }
}

/// The chosen one, or else the first regression, or else the median frame time.
fn shown_change<'d>(diff: &'d Diff, chosen: Option<&Measure>) -> Option<&'d Change> {
    let find = |is_it: &dyn Fn(&Measure) -> bool| diff.changes.iter().find(|c| is_it(&c.measure));
    find(&|measure| Some(measure) == chosen)
        .or_else(|| diff.regressions().next())
        .or_else(|| find(&|m| (m.kind, m.statistic) == (MetricKind::FrameTime, Statistic::P50)))
}

/// Returns the measure that was clicked. A click on a job's row also searches for the job.
fn changes(
    ui: &mut Ui,
    diff: &Diff,
    shown: Option<&Change>,
    document: &mut Document,
) -> Option<Measure> {
    let palette = Palette::of(ui);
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
        Line::Change(change) => {
            row.select_if(shown.is_some_and(|shown| shown.measure == change.measure));
            describe(row, change, palette);
        }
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
    match lines[clicked?] {
        Line::Change(change) => Some(change.measure.clone()),
        Line::Job(..) => None,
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
