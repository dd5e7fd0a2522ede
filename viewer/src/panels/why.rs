//! Why the selected frame took as long as it did.

use egui::{Align2, Color32, FontId, Frame, Margin, Painter, Pos2, RichText, Sense, Ui, vec2};
use framewise_trace::analysis::{Cause, Explanation, Finding, Moment, Summary};

use crate::data::SpanRef;
use crate::document::Document;
use crate::plot::{Canvas, units};
use crate::theme::{self, Palette};
use crate::titles::{cause_title, title};
use crate::widgets::{calls, prose};

/// The numbered disc that ties a cause here to its place in the timeline.
pub fn badge(painter: &Painter, center: Pos2, rank: usize, palette: &Palette) {
    painter.circle(center, 8.0, palette.late, (1.0, palette.plot));
    let (font, ink) = (FontId::monospace(11.0), theme::text_on(palette.late));
    painter.text(center, Align2::CENTER_CENTER, rank + 1, font, ink);
}

pub fn ui(ui: &mut Ui, document: &mut Document) {
    ui.add_space(4.0);
    let Some(explanation) = document.explanation() else {
        ui.heading("No frames");
        let trace = document.trace();
        let is_whole = trace.damage().is_none() && trace.lost().is_empty();
        ui.label(match is_whole {
            true => "The engine never called begin_frame, so there is nothing to be late.",
            false => "No frame is in the part of the recording that is left.",
        });
        return;
    };
    headline(ui, &explanation);
    let mut shown = None;
    for (rank, cause) in explanation.causes.iter().enumerate() {
        shown = card(ui, rank, cause, &explanation)
            .then_some(&cause.span)
            .or(shown);
    }
    for stall in &explanation.stalls {
        shown = ui
            .link(prose(ui, &stall.sentence, Color32::PLACEHOLDER))
            .clicked()
            .then_some(&stall.span)
            .or(shown);
    }
    ui.add_space(4.0);
    for sentence in explanation
        .path_sentence()
        .iter()
        .chain(&explanation.cores_sentence())
        .chain(&explanation.between_sentence)
    {
        ui.label(prose(ui, sentence, Palette::of(ui).weak));
    }
    for note in &explanation.notes {
        ui.label(prose(ui, note, Palette::of(ui).warning));
    }
    if let Some(moment) = shown {
        show(document, moment);
    }
    let is_part = document.part.is_some();
    let chosen = (document.summary.as_ref()).and_then(|summary| whole_trace(ui, summary, is_part));
    if let Some(frame) = chosen.and_then(|number| document.trace().frame_numbered(number)) {
        document.go_to(frame.position);
    }
}

fn headline(ui: &mut Ui, explanation: &Explanation) {
    let (frame, palette) = (&explanation.frame, Palette::of(ui));
    let (text, color) = match (frame.open, frame.late) {
        (true, true) => (
            format!("Why frame {} had not ended", frame.number),
            palette.late,
        ),
        (true, false) => (
            format!("Frame {} had not ended", frame.number),
            palette.strong,
        ),
        (false, true) => (format!("Why frame {} was late", frame.number), palette.late),
        (false, false) => (
            format!("Frame {} was on time", frame.number),
            palette.strong,
        ),
    };
    ui.horizontal(|ui| {
        ui.label(RichText::new(text).size(18.0).color(color));
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            if ui
                .small_button("Copy")
                .on_hover_text("Copy the explanation as text")
                .clicked()
            {
                ui.copy_text(explanation.to_string());
            }
        });
    });
    ui.label(prose(ui, &explanation.headline, palette.text));
    ui.add_space(4.0);
}

/// Returns whether the cause's link was clicked.
fn card(ui: &mut Ui, rank: usize, cause: &Cause, explanation: &Explanation) -> bool {
    let palette = Palette::of(ui);
    let frame = Frame::new()
        .fill(palette.plot)
        .corner_radius(4)
        .inner_margin(Margin::same(8));
    let contents = |ui: &mut Ui| {
        ui.take_available_width();
        let link = ui.horizontal_top(|ui| {
            let (disc, _) = ui.allocate_exact_size(vec2(16.0, 18.0), Sense::hover());
            badge(ui.painter(), disc.center(), rank, palette);
            ui.vertical(|ui| ui.link(RichText::new(cause_title(cause)).size(15.0)))
                .inner
        });
        ui.horizontal(|ui| {
            ui.strong(format!("+{}", units::duration(cause.time)));
            let (bar, _) = ui.allocate_exact_size(vec2(ui.available_width(), 5.0), Sense::hover());
            let part = (cause.time as f32 / explanation.frame.felt().max(1) as f32).min(1.0);
            let mut canvas = Canvas::new(ui.painter());
            canvas.rect(bar, palette.grid);
            canvas.rect(
                bar.with_max_x(bar.left() + part * bar.width()),
                palette.late,
            );
        });
        ui.label(prose(ui, &cause.sentence, palette.text));
        if let Some(sentence) = &cause.stack_sentence {
            ui.label(prose(ui, sentence, palette.text));
            ui.collapsing("Its stack", |ui| calls(ui, &cause.stack));
        }
        let gain = explanation.gain.as_ref().filter(|_| rank == 0);
        for advice in [&cause.remedy]
            .into_iter()
            .chain(gain.map(|gain| &gain.sentence))
        {
            ui.label(prose(ui, advice, palette.advice));
        }
        link.inner
            .on_hover_text("Show it in the timeline")
            .clicked()
    };
    frame.show(ui, contents).inner
}

fn show(document: &mut Document, moment: &Moment) {
    let (trace, focus) = (&document.data.recording.trace, &mut document.focus);
    match moment.entry {
        Some(entry) => focus.show_span(trace, SpanRef::Entry(entry)),
        None => {
            focus.clear();
            focus.bring_into_view(moment.time.clone());
            (focus.marked, focus.reveal) = (Some(moment.time.clone()), Some(moment.thread));
        }
    }
}

/// The causes that recur, and the misuse in frames that were on time. Returns a frame to go to.
fn whole_trace(ui: &mut Ui, summary: &Summary, is_part: bool) -> Option<u64> {
    let late = if summary.late_frames > 1 {
        &summary.late_by_cause[..]
    } else {
        &[]
    };
    let mut chosen = None;
    for (heading, findings) in [
        (
            if is_part {
                "Late frames of this part"
            } else {
                "All late frames"
            },
            late,
        ),
        ("Risks in frames that were on time", &summary.warnings),
    ] {
        if findings.is_empty() {
            continue;
        }
        ui.separator();
        ui.strong(heading);
        for finding in findings {
            chosen = finding_link(ui, finding).or(chosen);
        }
    }
    chosen
}

fn finding_link(ui: &mut Ui, finding: &Finding) -> Option<u64> {
    let text = format!(
        "{} × {}",
        units::count(finding.frames.len() as u64),
        title(finding.kind, finding.job.as_deref())
    );
    let link = ui.link(text).on_hover_ui(|ui| {
        ui.label(prose(ui, &finding.sentence, Palette::of(ui).text));
        ui.label(prose(ui, &finding.remedy, Palette::of(ui).advice));
    });
    finding.frames.first().copied().filter(|_| link.clicked())
}
