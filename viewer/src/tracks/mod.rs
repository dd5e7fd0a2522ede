//! The rows that share the time axis. The app and the overlay both stack them.

pub mod frames;
pub mod graphs;
mod links;
pub mod ruler;
mod samples;
pub mod spans;
mod states;
pub mod timeline;

use std::collections::HashMap;

use egui::{
    Align2, Id, Painter, PopupAnchor, Pos2, Rect, Role, Sense, StrokeKind, Tooltip, Ui, WidgetInfo,
    pos2, vec2,
};
use framewise_trace::format::{Nanos, Unit};

use crate::data::SpanRef;
use crate::plot::{Axis, Bounds, Scale, draw_scale, elided};
use crate::theme::{self, Palette};

/// The width of the names and scales to the left of every plot.
pub const GUTTER: f32 = 164.0;
/// The part of the gutter that a scale's labels take.
const SCALE_WIDTH: f32 = 50.0;
const INDENT: f32 = 8.0;

/// The scale of each graph.
pub type Scales = HashMap<Id, Scale>;

/// What the pointer is on, and so what a click would choose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// The frame at this place.
    Frame(usize),
    Span(SpanRef),
    /// The log line at this place.
    Log(usize),
}

/// What the tracks share during one pass.
pub struct Tracks<'a> {
    pub axis: Axis,
    pub palette: &'static Palette,
    /// Where the pointer is, if it is over the plots and not dragging them.
    pub pointer: Option<Pos2>,
    /// The moment whose values the gutter shows.
    pub reading_at: Option<Nanos>,
    pub target: Option<Target>,
    scales: &'a mut Scales,
}

/// One track's place on the screen.
pub struct Track {
    pub gutter: Rect,
    pub plot: Rect,
    /// Clipped to the plot.
    pub painter: Painter,
    /// Where the pointer is, if it is on this plot.
    pub pointer: Option<Pos2>,
}

impl<'a> Tracks<'a> {
    pub fn new(ui: &Ui, axis: Axis, pointer: Option<Pos2>, scales: &'a mut Scales) -> Self {
        let reading_at = pointer.map(|pointer| axis.at(pointer.x) as Nanos);
        Self {
            axis,
            palette: Palette::of(ui),
            pointer,
            reading_at,
            target: None,
            scales,
        }
    }

    /// Makes room for a track and names it. `None` if it is scrolled out of sight.
    pub fn add(&self, ui: &mut Ui, name: &str, height: f32) -> Option<Track> {
        let (id, rect) = ui.allocate_space(vec2(ui.available_width(), height));
        if !ui.is_rect_visible(rect) {
            return None;
        }
        let plot = Rect::from_x_y_ranges(self.axis.screen, rect.y_range());
        let gutter = rect.with_max_x(plot.left());
        let painter = ui.painter_at(plot);
        painter.rect_filled(plot, 0.0, self.palette.plot);

        let width = gutter.width() - INDENT - SCALE_WIDTH;
        let label = elided(ui.painter(), name, theme::label_font(), width);
        let at = gutter.min + vec2(INDENT, ((height - label.size().y) / 2.0).min(3.0));
        let response = ui.interact(Rect::from_min_size(at, label.size()), id, Sense::hover());
        response.widget_info(|| WidgetInfo::labeled(Role::Label, true, name));
        if label.elided {
            response.on_hover_text(name);
        }
        ui.painter().galley(at, label, self.palette.text);
        let pointer = self.pointer.filter(|&pointer| plot.contains(pointer));
        Some(Track {
            gutter,
            plot,
            painter,
            pointer,
        })
    }

    /// Moves a graph's scale towards `values` and draws it, with the button that locks it.
    pub fn rescale(
        &mut self,
        ui: &Ui,
        track: &Track,
        (key, name): (Id, &str),
        values: Bounds,
        unit: Unit,
    ) -> Bounds {
        let scale = self.scales.entry(key).or_default();
        let at = track.gutter.min + vec2(INDENT + 5.0, 26.0);
        lock_button(ui, at, (key, name), &mut scale.locked);
        // After an idle spell the last frame is long ago, and the scale would jump.
        let seconds = ui.input(|input| input.stable_dt).min(0.1);
        let shown = scale.follow(values, unit, seconds.into());
        if scale.is_settling() {
            ui.request_repaint();
        }
        draw_scale(ui.painter(), track.graph_area(), shown, unit, self.palette);
        shown
    }
}

impl Track {
    /// The plot, less the margins that keep the labels of neighbouring scales apart.
    pub fn graph_area(&self) -> Rect {
        self.plot.shrink2(vec2(0.0, 6.0))
    }

    /// Writes a graph's current value under its name.
    pub fn reading(&self, ui: &Ui, text: &str) {
        let at = self.gutter.min + vec2(INDENT + 16.0, 26.0);
        let color = Palette::of(ui).weak;
        ui.painter()
            .text(at, Align2::LEFT_CENTER, text, theme::tick_font(), color);
    }

    /// Writes a short value at the right of the gutter, where a graph has its scale.
    pub fn figure(&self, ui: &Ui, text: &str) {
        self.tick(ui, self.gutter.center().y, text);
    }

    /// Labels the height `y`.
    pub fn tick(&self, ui: &Ui, y: f32, text: &str) {
        let at = pos2(self.gutter.right() - 4.0, y);
        let color = Palette::of(ui).weak;
        ui.painter()
            .text(at, Align2::RIGHT_CENTER, text, theme::tick_font(), color);
    }
}

fn lock_button(ui: &Ui, center: Pos2, (key, name): (Id, &str), locked: &mut bool) {
    let area = Rect::from_center_size(center, vec2(16.0, 16.0));
    let response = ui.interact(area, ui.scope_id().with(key), Sense::click());
    *locked ^= response.clicked();
    let label = || format!("Lock the scale of {name}");
    response.widget_info(|| WidgetInfo::selected(Role::CheckBox, true, *locked, label()));
    let palette = Palette::of(ui);
    let lit = *locked || response.hovered();
    let color = if lit {
        palette.strong
    } else {
        palette.weak.gamma_multiply(0.8)
    };
    let shackle = center
        + if *locked {
            vec2(0.0, -1.5)
        } else {
            vec2(3.0, -2.0)
        };
    let shackle = Rect::from_center_size(shackle, vec2(6.0, 7.0));
    let above = area.with_max_y(center.y);
    ui.painter_at(above)
        .rect_stroke(shackle, 3.0, (1.0, color), StrokeKind::Inside);
    let body = Rect::from_min_size(pos2(center.x - 4.0, center.y - 1.0), vec2(8.0, 6.0));
    ui.painter().rect_filled(body, 1.0, color);
    response.on_hover_text(if *locked {
        "Let the scale follow the values"
    } else {
        "Lock the scale"
    });
}

/// Shows `contents` beside the pointer at once.
pub fn tooltip(ui: &Ui, contents: impl FnOnce(&mut Ui)) {
    let id = ui.scope_id().with("track tooltip");
    let tooltip = Tooltip::always_open(ui.ctx().clone(), ui.layer_id(), id, PopupAnchor::Pointer);
    tooltip.gap(14.0).show(|ui| {
        ui.style_mut().interaction.selectable_labels = false;
        ui.spacing_mut().item_spacing.y = 1.0;
        contents(ui);
    });
}
