//! A viewer in a harness, and ways to see what it painted.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use egui::{Color32, Event, FullOutput, Key, PointerButton, Pos2, Rect, Shape, Theme, pos2, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use framewise_trace::format::Nanos;
use tempfile::TempDir;

use super::fixture::{self, MS};
use crate::Viewer;
use crate::document::Document;
use crate::plot::Axis;
use crate::theme;

/// A wait that lasts longer is a hang.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Driver {
    pub harness: Harness<'static, Viewer>,
    folder: TempDir,
}

impl Driver {
    pub fn empty() -> Self {
        let builder = Harness::builder()
            .with_size(vec2(1100.0, 1300.0))
            .with_theme(Theme::Dark);
        let builder = builder
            .with_step_dt(0.1)
            .with_max_steps(200)
            .with_context_setup(theme::install);
        let harness =
            builder.build_ui_state(|ui, viewer: &mut Viewer| viewer.ui(ui), Viewer::new());
        Self {
            harness,
            folder: TempDir::new().unwrap(),
        }
    }

    pub fn with_file(bytes: &[u8]) -> Self {
        let mut driver = Self::empty();
        let path = driver.save("run.fwtrace", bytes);
        driver.viewer().open(path);
        driver.settle();
        driver
    }

    /// With the fixture open.
    pub fn new() -> Self {
        Self::with_file(&fixture::file(MS))
    }

    pub fn save(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn viewer(&mut self) -> &mut Viewer {
        self.harness.state_mut()
    }

    pub fn document(&self) -> &Document {
        self.harness.state().document.as_ref().unwrap()
    }

    pub fn frame(&self) -> Option<u64> {
        Some(self.harness.state().document.as_ref()?.frame()?.number)
    }

    /// Runs until no thread is busy and no repaint is wanted. It fails if the UI never rests.
    pub fn settle(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        self.harness.step();
        loop {
            self.step_before(deadline, |driver| !driver.harness.state().is_busy());
            self.harness.run();
            // A panel that has just appeared may have asked for its figures.
            if !self.harness.state().is_busy() {
                return;
            }
        }
    }

    /// For a viewer that does not rest, as when it follows a stream.
    pub fn step_until(&mut self, done: impl Fn(&Self) -> bool) {
        self.step_before(Instant::now() + PATIENCE, done);
    }

    fn step_before(&mut self, deadline: Instant, done: impl Fn(&Self) -> bool) {
        while !done(self) {
            assert!(Instant::now() < deadline, "the viewer hangs");
            std::thread::sleep(Duration::from_millis(20));
            self.harness.step();
        }
    }

    pub fn click(&mut self, label: &str) {
        self.harness.get_by_label(label).click();
        self.settle();
    }

    pub fn click_containing(&mut self, text: &str) {
        self.harness.get_by_label_contains(text).click();
        self.settle();
    }

    pub fn press(&mut self, key: Key) {
        self.harness.key_press(key);
        self.settle();
    }

    pub fn type_into(&mut self, label: &str, text: &str) {
        self.click(label);
        self.harness.get_by_label(label).type_text(text);
        self.settle();
    }

    pub fn hover(&mut self, at: Pos2) {
        self.harness.hover_at(at);
        self.settle();
    }

    pub fn drag(&mut self, button: PointerButton, from: Pos2, to: Pos2) {
        self.hover(from);
        for (pos, pressed) in [(from, true), (to, false)] {
            self.harness.hover_at(pos);
            self.harness.event(Event::PointerButton {
                pos,
                button,
                pressed,
                modifiers: Default::default(),
            });
        }
        self.settle();
    }

    pub fn click_at(&mut self, at: Pos2) {
        self.drag(PointerButton::Primary, at, at);
    }

    pub fn rect(&self, label: &str) -> Rect {
        self.harness.get_all_by_label(label).next().unwrap().rect()
    }

    /// The point at `time` on the first row of the first track with this name.
    pub fn point(&self, track: &str, time: Nanos) -> Pos2 {
        let axis = Axis::new(
            self.document().focus.window(),
            self.rect("Tracks").x_range(),
        );
        pos2(axis.x(time), self.rect(track).center().y)
    }

    /// Whether some painted text holds `text`.
    pub fn shows(&self, text: &str) -> bool {
        texts(self.harness.output())
            .iter()
            .any(|(painted, _)| painted.contains(text))
    }

    #[track_caller]
    pub fn assert_shows(&self, text: &str) {
        let all: Vec<_> = texts(self.harness.output())
            .into_iter()
            .map(|(text, _)| text)
            .collect();
        assert!(self.shows(text), "no {text:?} among {all:?}");
    }
}

fn visit(shape: &Shape, each: &mut impl FnMut(&Shape)) {
    match shape {
        Shape::Vec(shapes) => shapes.iter().for_each(|shape| visit(shape, each)),
        shape => each(shape),
    }
}

/// Every painted text, and where it is.
pub fn texts(output: &FullOutput) -> Vec<(String, Rect)> {
    let mut texts = Vec::new();
    for clipped in &output.shapes {
        visit(&clipped.shape, &mut |shape| {
            if let Shape::Text(text) = shape {
                texts.push((
                    text.galley.text().replace('\u{a0}', " "),
                    text.galley.rect.translate(text.pos.to_vec2()),
                ));
            }
        });
    }
    texts
}

/// The colour and the bounds of every triangle that a canvas painted.
pub fn triangles(output: &FullOutput) -> Vec<(Color32, Rect)> {
    let mut triangles = Vec::new();
    for clipped in &output.shapes {
        visit(&clipped.shape, &mut |shape| {
            let Shape::Mesh(mesh) = shape else { return };
            for corners in mesh.triangles() {
                let corners = corners.map(|index| mesh.vertices[index as usize]);
                let points = corners.map(|corner| corner.pos);
                assert!(points.iter().all(|point| point.is_finite()));
                triangles.push((corners[0].color, Rect::from_points(&points)));
            }
        });
    }
    triangles
}
