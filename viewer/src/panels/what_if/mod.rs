//! The frames as they would be with other workers, or with one job faster or split.

mod timelines;

use std::ops::Range;
use std::sync::Arc;

use egui::{ComboBox, DragValue, Ui};
use framewise_trace::analysis::Trace;
use framewise_trace::analysis::replay::{FrameTimes, MOST_WORKERS, Replay, ReplayError, Scenario};

use crate::document::Document;
use crate::latest::Latest;
use crate::plot::units;
use crate::theme::Palette;
use crate::widgets::prose;
use timelines::Timelines;

/// Of more frames than this, the last are replayed.
const MOST_FRAMES: usize = 1000;

struct Figures {
    frames: usize,
    recorded: FrameTimes,
    predicted: FrameTimes,
    /// The median frame, less its wait for vsync.
    busy: u64,
    jobs: Vec<String>,
}

pub struct WhatIf {
    workers: u32,
    job: Option<String>,
    percent: u32,
    split: bool,
    figures: Latest<(Scenario, Range<usize>), Result<Figures, ReplayError>>,
    timelines: Latest<(Scenario, usize), Option<Timelines>>,
}

impl WhatIf {
    pub fn new(trace: &Trace) -> Self {
        Self {
            workers: trace.header().settings.workers.min(MOST_WORKERS),
            job: None,
            percent: 50,
            split: false,
            figures: Latest::default(),
            timelines: Latest::default(),
        }
    }

    /// Keeps the question, for another stretch of the same run.
    pub fn forget_answers(&mut self) {
        (self.figures, self.timelines) = Default::default();
    }

    pub fn collect(&mut self, ctx: &egui::Context) {
        self.figures.collect(ctx);
        self.timelines.collect(ctx);
    }

    pub fn is_busy(&self) -> bool {
        self.figures.is_busy() || self.timelines.is_busy()
    }

    fn scenario(&self) -> Scenario {
        let scenario = Scenario::default().workers(self.workers);
        let Some(job) = &self.job else {
            return scenario;
        };
        let scaled = scenario.scale(job, f64::from(self.percent) / 100.0);
        if self.split {
            scaled.split(job)
        } else {
            scaled
        }
    }

    pub fn ui(&mut self, ui: &mut Ui, document: &Document) {
        if !matches!(self.figures.answer(), Some(Err(_))) {
            ui.horizontal(|ui| self.controls(ui));
        }
        let (scenario, palette) = (self.scenario(), Palette::of(ui));
        let frames = document.frames_in_range();
        let end = frames.last().map_or(0, |last| last.position + 1);
        let question = (scenario.clone(), end - frames.len().min(MOST_FRAMES)..end);
        let data = Arc::clone(&document.data);
        let work = move |(scenario, frames)| figures(&data.recording.trace, &scenario, frames);
        match self.figures.ask(ui, question, work) {
            Some(Ok(figures)) => ui.label(prose(ui, &figures.sentence(), palette.text)),
            Some(Err(error)) => {
                ui.label(prose(ui, &format!("No replay: {error}."), palette.warning))
            }
            None => ui.weak("Replaying"),
        };

        let (Some(frame), data) = (document.focus.frame, Arc::clone(&document.data)) else {
            return;
        };
        let work = move |(scenario, frame)| Timelines::of(&data.recording.trace, &scenario, frame);
        if let Some(Some(timelines)) = self.timelines.ask(ui, (scenario, frame), work) {
            timelines.ui(ui);
        }
    }

    fn controls(&mut self, ui: &mut Ui) {
        let label = ui.label("Workers");
        (ui.add(
            DragValue::new(&mut self.workers)
                .range(0..=MOST_WORKERS)
                .speed(0.1),
        ))
        .labelled_by(label.id)
        .on_hover_text("With the frame thread, they need one more core");
        let (label, none) = (ui.label("Change"), "no job");
        let jobs = self
            .figures
            .answer()
            .into_iter()
            .flatten()
            .flat_map(|figures| &figures.jobs);
        let chosen = self.job.as_deref().unwrap_or(none).to_owned();
        let list = ComboBox::from_id_salt("changed job")
            .truncate()
            .width(150.0);
        let list = list.selected_text(chosen).show_ui(ui, |ui| {
            ui.selectable_value(&mut self.job, None, none);
            for job in jobs {
                ui.selectable_value(&mut self.job, Some(job.clone()), job);
            }
        });
        list.response.labelled_by(label.id);
        ui.add_enabled_ui(self.job.is_some(), |ui| {
            let label = ui.label("to take");
            (ui.add(
                DragValue::new(&mut self.percent)
                    .range(0..=1000)
                    .suffix("%"),
            ))
            .labelled_by(label.id);
            ui.checkbox(&mut self.split, "and split it over all seats");
        });
    }
}

fn figures(
    trace: &Trace,
    scenario: &Scenario,
    frames: Range<usize>,
) -> Result<Figures, ReplayError> {
    let replay = Replay::of_frames(trace, frames)?;
    let prediction = replay.run(scenario);
    Ok(Figures {
        frames: prediction.frames.len(),
        recorded: prediction.recorded(),
        predicted: prediction.predicted(),
        busy: prediction.predicted_without_slack().p50,
        jobs: replay.jobs().iter().map(|job| job.0.to_owned()).collect(),
    })
}

impl Figures {
    fn sentence(&self) -> String {
        let (before, after) = (self.recorded, self.predicted);
        let [p50, p99, was_p50, was_p99, busy] =
            [after.p50, after.p99, before.p50, before.p99, self.busy].map(units::duration);
        let vsync = match self.busy < after.p50 {
            true => format!(" Less its wait for vsync, the median would be {busy}."),
            false => String::new(),
        };
        format!(
            "Of {} frames, {} would be late instead of {}. The median would take {p50} instead of \
             {was_p50}, and the 99th percentile {p99} instead of {was_p99}.{vsync}",
            self.frames, after.late_frames, before.late_frames
        )
    }
}
