//! Histograms of times, on a logarithmic axis.

use std::ops::Range;

use egui::{Align2, Color32, Rangef, Rect, Ui, pos2};
use framewise_trace::format::{Nanos, Unit};

use crate::plot::Canvas;
use crate::plot::units::{self, Ticks};
use crate::theme::{self, Palette};
use crate::tracks::tooltip;

/// How many took a time in a range.
pub type Bin = (Range<Nanos>, u64);

/// An axis of whole powers of ten.
#[derive(Clone, Copy)]
pub struct Decades {
    first: u32,
    last: u32,
}

impl Decades {
    /// One that all of these histograms fit on.
    pub fn of<'a>(histograms: impl Iterator<Item = &'a [Bin]> + Clone) -> Self {
        let starts = histograms.clone().filter_map(|h| Some(h.first()?.0.start));
        let ends = histograms.filter_map(|h| Some(h.last()?.0.end));
        let decade = |time: Option<Nanos>| time.unwrap_or(1).max(1).ilog10();
        Self {
            first: decade(starts.min()),
            last: decade(ends.max()) + 1,
        }
    }

    fn x(self, area: Rect, time: f64) -> f32 {
        let decades = self.first as f32..=self.last as f32;
        egui::remap_clamp(time.log10() as f32, decades, area.x_range())
    }

    pub fn span(self, area: Rect, time: &Range<Nanos>) -> Rangef {
        Rangef::new(
            self.x(area, time.start as f64),
            self.x(area, time.end as f64),
        )
    }

    fn ticks(self, area: Rect) -> impl Iterator<Item = (f64, f32)> {
        let times = (self.first..=self.last).map(|decade| 10f64.powi(decade as i32));
        times.map(move |time| (time, self.x(area, time)))
    }

    /// Writes as many of the ticks of `area` as fit in `room`.
    pub fn label(self, ui: &Ui, area: Rect, room: Rect) {
        let mut free_from = room.left();
        for (time, x) in self.ticks(area) {
            if x - 20.0 >= free_from && x + 20.0 <= room.right() {
                let text = Ticks::new(0.0, time, 1.0, Unit::Nanoseconds).label(time);
                let (at, font) = (pos2(x, room.center().y), theme::tick_font());
                let color = Palette::of(ui).weak;
                let written = (ui.painter()).text(at, Align2::CENTER_CENTER, text, font, color);
                free_from = written.right();
            }
        }
    }

    /// Heights follow the square root of the count, so that one outlier shows. Returns the times of
    /// the bin under the pointer.
    pub fn draw(self, ui: &Ui, area: Rect, bins: &[Bin], color: Color32) -> Option<Range<Nanos>> {
        let mut canvas = Canvas::new(ui.painter());
        for (_, x) in self.ticks(area) {
            let line = Rect::from_x_y_ranges(x..=x, area.y_range());
            canvas.rect(line, Palette::of(ui).grid);
        }
        let most = bins.iter().map(|(_, count)| *count).max().unwrap_or(1);
        let mut pointed_at = None;
        for (time, count) in bins.iter().filter(|(_, count)| *count > 0) {
            let bin = Rect::from_x_y_ranges(self.span(area, time), area.y_range().shrink(2.0));
            let height = (bin.height() * (*count as f32 / most as f32).sqrt()).max(2.0);
            canvas.rect(bin.with_min_y(bin.bottom() - height), color);
            if pointed_at.is_none() && ui.rect_contains_pointer(bin) {
                let (from, to) = (units::duration(time.start), units::duration(time.end));
                let text = format!("{} took {from} to {to}", units::count(*count));
                tooltip(ui, |ui| _ = ui.label(text));
                pointed_at = Some(time.clone());
            }
        }
        pointed_at
    }
}
