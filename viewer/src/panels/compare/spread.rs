//! One change, as two distributions laid over each other and as a sentence.

use egui::{Align2, Rect, Role, Sense, Ui, WidgetInfo, pos2, vec2};
use framewise_trace::analysis::MetricKind;
use framewise_trace::analysis::diff::{Change, Statistic, Verdict};
use framewise_trace::format::Unit;

use crate::plot::Canvas;
use crate::plot::units::{self, Ticks};
use crate::theme::{self, Palette};
use crate::widgets::color_key;

const BINS: usize = 40;
const TICKS_HEIGHT: f32 = 14.0;

pub fn sentence(change: &Change) -> String {
    let measure = &change.measure;
    let name = measure.subject.as_deref().unwrap_or_default();
    let what = match measure.kind {
        _ if measure.statistic == Statistic::Hitches => "the time lost in hitches".to_owned(),
        MetricKind::FrameTime => "the frame time".to_owned(),
        MetricKind::FrameInterval => "the time from frame to frame".to_owned(),
        MetricKind::FrameWork => "the time in frame jobs".to_owned(),
        MetricKind::OutsideJobs => "the frame thread's own time".to_owned(),
        MetricKind::JobTime | MetricKind::Timer => format!("the time in \"{name}\""),
        MetricKind::ExternalWait => format!("the wait for \"{name}\""),
        MetricKind::Counter => format!("the counter \"{name}\""),
        kind if name.is_empty() => kind.key().replace('_', " "),
        kind => format!("the {} of \"{name}\"", kind.key().replace('_', " ")),
    };
    let when = match measure.statistic {
        Statistic::Floor => "At its best",
        Statistic::Mean => "On average",
        Statistic::P95 => "In the slowest twentieth of frames",
        Statistic::P99 => "In the slowest hundredth of frames",
        Statistic::Hitches => "In all",
        _ => "In a typical frame",
    };
    let verdict = match change.verdict {
        Verdict::Regression => "That is worse, and more than noise.",
        Verdict::Improvement => "That is better, and more than noise.",
        Verdict::Changed => "That is more than noise.",
        Verdict::Same => "That is no real change.",
        _ => "One run a side cannot tell that from noise.",
    };
    let [base, new] = [change.base, change.new].map(|value| units::quantity(value, change.unit));
    format!("{when}, {what} went from {base} to {new}. {verdict}")
}

/// The base is filled and the other outlined. Values past the axis are in its last bin.
pub fn ui(ui: &mut Ui, base: &[f64], new: &[f64], unit: Unit) {
    let palette = Palette::of(ui);
    ui.horizontal(|ui| {
        color_key(ui, "base", palette.weak.gamma_multiply(0.5));
        color_key(ui, "these frames", palette.link);
    });
    let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Distributions"));
    let plot = (area.with_max_y(area.bottom() - TICKS_HEIGHT)).shrink2(vec2(16.0, 0.0));
    let nearly_all = |values: &[f64]| values.get(values.len() * 99 / 100).map_or(0.0, |v| *v);
    let high = 1.15 * nearly_all(base).max(nearly_all(new));
    if high <= 0.0 || plot.height() <= 0.0 {
        return;
    }

    let [base, new] = [base, new].map(|values| shares(values, high));
    let most = base.iter().chain(&new).copied().fold(0.0, f32::max);
    let bar = |bin: usize, share: f32| {
        let x = |edge| plot.left() + plot.width() * edge as f32 / BINS as f32;
        let top = plot.bottom() - plot.height() * (share / most).sqrt();
        Rect::from_x_y_ranges(x(bin)..=x(bin + 1), top..=plot.bottom())
    };
    let mut canvas = Canvas::new(ui.painter());
    canvas.rect(plot.with_min_y(plot.bottom()), palette.grid);
    for (bin, (&base, &new)) in base.iter().zip(&new).enumerate() {
        if base > 0.0 {
            canvas.rect(bar(bin, base), palette.weak.gamma_multiply(0.5));
        }
        if new > 0.0 {
            let bar = bar(bin, new);
            canvas.rect(bar, palette.link.gamma_multiply(0.35));
            canvas.rect(bar.with_max_y(bar.top() + 2.0), palette.link);
        }
    }
    let ticks = Ticks::new(0.0, high, f64::from(plot.width() / 60.0), unit);
    for value in ticks.values() {
        let x = plot.left() + plot.width() * (value / high) as f32;
        let (at, text) = (pos2(x, plot.bottom() + 1.0), ticks.label(value));
        (ui.painter()).text(
            at,
            Align2::CENTER_TOP,
            text,
            theme::tick_font(),
            palette.weak,
        );
    }
}

fn shares(values: &[f64], high: f64) -> [f32; BINS] {
    let mut shares = [0.0; BINS];
    for value in values {
        shares[((value / high * BINS as f64) as usize).min(BINS - 1)] += 1.0 / values.len() as f32;
    }
    shares
}
