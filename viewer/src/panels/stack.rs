//! The tracks under one ruler, and the mouse over them.

use egui::{
    Align2, CursorIcon, Painter, PointerButton, Rangef, Rect, Response, Role, ScrollArea, Sense,
    Ui, WidgetInfo, pos2, style::ScrollAnimation, vec2,
};
use framewise_trace::analysis::Trace;
use framewise_trace::format::Nanos;

use crate::document::Document;
use crate::focus::{Focus, SHORTEST_VIEW};
use crate::plot::{Axis, Canvas, Window, units, wheel};
use crate::preferences::{Preferences, Section};
use crate::theme::{self, Palette};
use crate::tracks::timeline::{Depths, Timeline};
use crate::tracks::{GUTTER, Scales, Target, Tracks, graphs, ruler};

/// Room for the scroll bar.
const RIGHT_MARGIN: f32 = 10.0;

/// Returns the moment under the pointer.
pub fn ui(
    ui: &mut Ui,
    document: &mut Document,
    depths: &mut Depths,
    scales: &mut Scales,
    preferences: &mut Preferences,
) -> Option<f64> {
    let explanation = document.explanation();
    let Document {
        data,
        focus,
        search,
        ..
    } = document;
    let (recording, trace) = (&data.recording, &data.recording.trace);
    let area = ui.available_rect_before_wrap();
    let plots = area
        .with_min_x(area.left() + GUTTER)
        .with_max_x(area.right() - RIGHT_MARGIN);
    let response = ui.interact(
        plots,
        ui.scope_id().with("tracks"),
        Sense::CLICK | Sense::DRAG,
    );
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Tracks"));
    let axis = steer(ui, &response, focus);
    let pointer = response.hover_pos().filter(|_| !response.dragged());

    let frame = focus.frame.map(|place| &trace.frames()[place]);
    let mut tracks = Tracks::new(ui, axis, pointer, scales);
    tracks.reading_at = tracks.reading_at.or(frame.map(|frame| frame.start));
    ui.spacing_mut().item_spacing.y = 2.0;
    ruler::times(ui, &tracks, frame);
    ruler::frames(ui, &mut tracks, recording, focus.frame);
    let scrolled = ui.available_rect_before_wrap();
    tracks.pointer = pointer.filter(|&pointer| scrolled.contains(pointer));
    let scroll = std::mem::take(&mut focus.scroll) * scrolled.height();
    let mut timeline = Timeline {
        data,
        matches: search.matches.as_ref(),
        explanation: explanation.as_deref(),
        show_path: preferences.show_critical_path,
        selected: focus.span,
        reveal: focus.reveal.take(),
        depths: depths.since(focus.jumps),
    };
    ScrollArea::vertical()
        .id_salt("tracks")
        .auto_shrink(false)
        .show(ui, |ui| {
            if scroll != 0.0 {
                ui.scroll_with_delta(vec2(0.0, -scroll));
            }
            if is_panning(&response) {
                ui.scroll_with_delta_animation(
                    vec2(0.0, response.drag_delta().y),
                    ScrollAnimation::none(),
                );
            }
            if heading(ui, preferences, Section::Timeline, "Timeline") {
                timeline.ui(ui, &mut tracks);
            }
            if heading(ui, preferences, Section::Occupancy, "Occupancy") {
                graphs::occupancy(ui, &tracks, recording);
            }
            if heading(ui, preferences, Section::Debt, "Background debt") {
                graphs::debt(ui, &tracks, recording);
                graphs::backlog(ui, &mut tracks, recording);
            }
            let has_metrics = recording.metrics().next().is_some();
            if has_metrics && heading(ui, preferences, Section::Metrics, "Timers and counters") {
                graphs::metrics(ui, &mut tracks, recording);
            }
        });

    let painter = ui.painter_at(plots);
    losses(&ui.painter_at(plots.intersect(scrolled)), &tracks, trace);
    guides(&painter, &tracks, trace, focus);
    if let Some(pointer) = pointer {
        painter.vline(
            pointer.x,
            plots.y_range(),
            (1.0, tracks.palette.text.gamma_multiply(0.35)),
        );
    }
    if response.clicked() {
        choose(trace, focus, tracks.target, response.double_clicked());
        ui.request_repaint();
    }
    pointer.map(|pointer| axis.at(pointer.x))
}

fn is_panning(response: &Response) -> bool {
    response.dragged() && !response.dragged_by(PointerButton::Secondary)
}

/// Zooms, pans and measures, and returns the axis that results.
fn steer(ui: &Ui, response: &Response, focus: &mut Focus) -> Axis {
    let axis = Axis::new(focus.window(), response.rect.x_range());
    let mut window = wheel(ui, response, &axis, SHORTEST_VIEW);
    let origin = ui.input(|input| input.pointer.press_origin());
    if is_panning(response) {
        ui.set_cursor_icon(CursorIcon::Grabbing);
        window = window.shifted(-f64::from(response.drag_delta().x) * axis.grain());
    } else if let (true, Some(from), Some(to)) =
        (response.dragged(), origin, response.interact_pointer_pos())
    {
        focus.marked = Some(axis.at(from.x.min(to.x)) as Nanos..axis.at(from.x.max(to.x)) as Nanos);
    }
    if window != axis.window {
        focus.move_to(window);
    }
    Axis::new(focus.window(), axis.screen)
}

fn choose(trace: &Trace, focus: &mut Focus, target: Option<Target>, zoom: bool) {
    focus.clear();
    match target {
        Some(Target::Frame(place)) if zoom => focus.go_to(&trace.frames()[place]),
        Some(Target::Frame(place)) => focus.select_frame(place),
        Some(Target::Log(place)) => focus.show_log(trace, place),
        Some(Target::Span(span)) => {
            focus.span = Some(span);
            focus.follow_span(trace);
            focus.take_subject(trace);
            if let Some(found) = span.find(trace).filter(|_| zoom) {
                focus.jump_to(Window::around(found.time(), 0.1));
            }
        }
        None => {}
    }
}

/// A section's title, which folds it. Returns whether it is open.
fn heading(ui: &mut Ui, preferences: &mut Preferences, section: Section, title: &str) -> bool {
    let (rect, response) = ui.allocate_exact_size(vec2(GUTTER, 17.0), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, title));
    let mut open = !preferences.folded.contains(&section);
    if response.clicked() {
        open = !open;
        preferences.folded.retain(|&folded| folded != section);
        preferences.folded.extend((!open).then_some(section));
    }
    let palette = Palette::of(ui);
    let color = if response.hovered() {
        palette.link
    } else {
        palette.strong
    };
    let center = rect.left_center() + vec2(12.0, 0.0);
    let corners = [vec2(-4.0, -2.5), vec2(4.0, -2.5), vec2(0.0, 3.5)];
    let corners = corners.map(|corner| center + if open { corner } else { corner.rot90() });
    ui.painter().add(egui::Shape::convex_polygon(
        corners.into(),
        color,
        egui::Stroke::NONE,
    ));
    ui.painter().text(
        center + vec2(10.0, 0.0),
        Align2::LEFT_CENTER,
        title,
        egui::FontId::proportional(13.0),
        color,
    );
    open
}

/// Shades the times from which events are missing, so that they do not pass for idleness.
fn losses(painter: &Painter, tracks: &Tracks, trace: &Trace) {
    let holes = trace.holes().iter().map(|hole| (hole.start, hole.end));
    let (axis, view) = (tracks.axis, tracks.axis.range());
    let mut missing = vec![false; axis.columns()];
    for (from, to) in holes.filter(|&(from, to)| from <= to && from < view.end && to > view.start) {
        missing[axis.column(from)..=axis.column(to)].fill(true);
    }
    let mut left = axis.screen.min;
    for run in missing.chunk_by(|a, b| a == b) {
        let band = Rect::from_x_y_ranges(
            left..=left + run.len() as f32,
            painter.clip_rect().y_range(),
        );
        left = band.right();
        if run[0] {
            Canvas::new(painter).rect(band, tracks.palette.weak.gamma_multiply(0.16));
        }
        if run[0] && band.width() > 110.0 {
            let at = band.center_top() + vec2(0.0, 2.0);
            painter.text(
                at,
                Align2::CENTER_TOP,
                "some events are lost",
                theme::tick_font(),
                tracks.palette.text,
            );
        }
    }
}

/// The selected frame's ends and its deadline, and the marked time, through every track.
fn guides(painter: &Painter, tracks: &Tracks, trace: &Trace, focus: &Focus) {
    let (axis, palette, area) = (tracks.axis, tracks.palette, painter.clip_rect());
    let rows = Rangef::new(area.top() + 20.0, area.bottom());
    if let Some(frame) = focus.frame.map(|place| &trace.frames()[place]) {
        for time in [frame.start, frame.end] {
            painter.vline(axis.x(time), rows, (1.0, palette.link.gamma_multiply(0.8)));
        }
        if frame.late && axis.x(frame.felt_time().end) - axis.x(frame.start) > 20.0 {
            let x = axis.x(frame.deadline());
            let ends = [pos2(x, rows.min), pos2(x, rows.max)];
            painter.extend(egui::Shape::dashed_line(
                &ends,
                egui::Stroke::new(1.0, palette.late),
                5.0,
                4.0,
            ));
            let at = pos2(x + 4.0, rows.min + 21.0);
            painter.text(
                at,
                Align2::LEFT_TOP,
                "deadline",
                theme::tick_font(),
                palette.late,
            );
        }
    }
    let Some(marked) = &focus.marked else { return };
    let band = Rect::from_x_y_ranges(axis.x(marked.start)..=axis.x(marked.end), area.y_range());
    painter.rect_filled(band, 0.0, palette.link.gamma_multiply(0.15));
    for x in [band.left(), band.right()] {
        painter.vline(x, area.y_range(), (1.5, palette.link));
    }
    if !marked.is_empty() {
        let label = painter.layout_no_wrap(
            units::duration(marked.end - marked.start),
            theme::label_font(),
            palette.plot,
        );
        let place =
            Align2::CENTER_TOP.anchor_size(band.center_top() + vec2(0.0, 2.0), label.size());
        painter.rect_filled(place.expand2(vec2(4.0, 1.0)), 3.0, palette.link);
        painter.galley(place.min, label, palette.plot);
    }
}
