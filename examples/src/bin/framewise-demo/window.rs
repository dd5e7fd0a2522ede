//! The demo's window: the world, the viewer's overlay, and controls that make frames late.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::anyhow;
use eframe::egui::{self, Button, CentralPanel, Panel, ScrollArea, Ui, ViewportCommand};
use framewise_demo::{Camera, Engine, Fault, FaultKind, Pacer};
use framewise_viewer::Overlay;

use crate::{Arguments, landscape};

const OVERLAY_SPAN: Duration = Duration::from_secs(3);
const OVERLAY_REFRESH: Duration = Duration::from_millis(200);

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let mut engine = arguments.start_engine(arguments.frames)?;
    let overlay = Overlay::new(OVERLAY_SPAN);
    let (feed, recorder) = (overlay.feed(), engine.jobs().recorder().clone());
    let mut outcome = Ok(());
    let window = Window {
        engine: &mut engine,
        outcome: &mut outcome,
        frames: arguments.frames,
        pacer: Pacer::new(arguments.period()),
        overlay,
    };
    let viewport = egui::ViewportBuilder::default().with_inner_size([1280.0, 720.0]);
    let options = eframe::NativeOptions {
        viewport,
        ..Default::default()
    };

    thread::scope(|threads| {
        // Reading the rings and analysing them is too slow for the frame thread.
        let (_open, closed) = mpsc::channel::<()>();
        threads.spawn(move || {
            while closed.recv_timeout(OVERLAY_REFRESH) == Err(RecvTimeoutError::Timeout) {
                feed.push(recorder.header(), recorder.snapshot(feed.span()));
            }
        });
        eframe::run_native(
            "Framewise demo",
            options,
            Box::new(|_| Ok(Box::new(window))),
        )
    })
    .map_err(|error| match error {
        eframe::Error::WinitEventLoop(_) => anyhow!("there is no display, so use --headless"),
        other => anyhow!("cannot open a window, so use --headless: {other}"),
    })?;
    outcome?;
    arguments.finish(engine)
}

struct Window<'a> {
    engine: &'a mut Engine,
    outcome: &'a mut anyhow::Result<()>,
    frames: Option<u64>,
    pacer: Pacer,
    overlay: Overlay,
}

impl eframe::App for Window<'_> {
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        if self.outcome.is_err() || self.frames == Some(self.engine.world().frame) {
            return context.send_viewport_cmd(ViewportCommand::Close);
        }
        self.pacer.wait();
        *self.outcome = self.engine.step();
        context.request_repaint();
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        Panel::right("overlay")
            .default_size(480.0)
            .min_size(420.0)
            .show(ui, |ui| {
                ScrollArea::vertical().show(ui, |ui| self.overlay.ui(ui));
            });
        Panel::bottom("controls").show(ui, |ui| self.controls(ui));
        CentralPanel::no_frame().show(ui, |ui| {
            let camera = Camera::at(self.engine.world().frame.saturating_sub(1));
            landscape::paint(&ui.painter_at(ui.max_rect()), self.engine.scene(), &camera);
        });
    }
}

impl Window<'_> {
    fn controls(&mut self, ui: &mut Ui) {
        let frame = self.engine.world().frame;
        ui.add_space(6.0);
        ui.horizontal(|ui| {
            let mut guard = self.engine.guard();
            let switch = ui.checkbox(&mut guard, "Frame guard");
            if switch
                .on_hover_text("Keeps background work off the frame thread")
                .changed()
            {
                self.engine.set_guard(guard);
            }
            ui.separator();
            let (birds, workers) = (
                self.engine.world().positions.len(),
                self.engine.jobs().worker_count(),
            );
            ui.label(format!(
                "birds: {birds}    workers: {workers}    frame: {frame}"
            ));
        });
        ui.separator();
        ui.label("Make the next frame late:");
        ui.horizontal_wrapped(|ui| {
            for &kind in FaultKind::all() {
                let obstacle = self.engine.obstacle(kind);
                let button = ui
                    .add_enabled(obstacle.is_none(), Button::new(kind.to_string()))
                    .on_hover_text(kind.description())
                    .on_disabled_hover_text(format!("Not now: {}.", obstacle.unwrap_or_default()));
                if button.clicked()
                    && let Err(error) = self.engine.plant(Fault { kind, frame })
                {
                    eprintln!("{error}");
                }
            }
        });
        ui.add_space(6.0);
    }
}
