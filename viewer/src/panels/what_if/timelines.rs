//! One frame as it was and as it would be, side by side on one scale.

use std::ops::Range;

use egui::{Rangef, Rect, Sense, Ui, pos2};
use framewise_trace::analysis::replay::{Replay, Scenario};
use framewise_trace::analysis::{Lane, Trace};
use framewise_trace::format::{Nanos, Priority};

use crate::plot::{Canvas, elided, units};
use crate::theme::{self, Palette};

/// The frames before it that are replayed too, for the work that they leave running.
const LEAD_IN: usize = 8;
const TALLEST_ROW: f32 = 17.0;
const GUTTER: f32 = 78.0;

pub struct Timelines([Side; 2]);

struct Side {
    title: String,
    /// The frame's time, less any wait for vsync that ends it.
    duration: Nanos,
    /// The seats that ran something. Their times count from the frame's start.
    rows: Vec<(String, Vec<Bar>)>,
}

struct Bar {
    name: String,
    priority: Priority,
    time: Range<Nanos>,
}

impl Bar {
    fn within(
        frame: &Range<Nanos>,
        name: &str,
        priority: Priority,
        time: Range<Nanos>,
    ) -> Option<Bar> {
        let since_start = |time: Nanos| time.clamp(frame.start, frame.end) - frame.start;
        let time = since_start(time.start)..since_start(time.end);
        (!time.is_empty()).then(|| Bar {
            name: name.to_owned(),
            priority,
            time,
        })
    }
}

impl Timelines {
    pub fn of(trace: &Trace, scenario: &Scenario, place: usize) -> Option<Timelines> {
        let replay = Replay::of_frames(trace, place.saturating_sub(LEAD_IN)..place + 1).ok()?;
        let prediction = replay.run_with_timeline(scenario);
        let frame = (prediction.frames.last()).filter(|last| last.recorded.position == place)?;
        let (was, verdict) = (frame.recorded, |late| if late { "late" } else { "on time" });
        let slack_was = replay.run(&Scenario::default()).frames.last()?.slack;

        let recorded = trace
            .lanes()
            .map(|lane| recorded_row(lane, was.start..was.end));
        let mut predicted = Vec::from_iter(
            prediction
                .seats
                .iter()
                .map(|seat| (seat.clone(), Vec::new())),
        );
        for work in &prediction.work {
            let bar = Bar::within(&frame.time, &work.name, work.priority, work.time.clone());
            predicted[work.seat].1.extend(bar);
        }
        let side =
            |title: &str, duration: Nanos, slack, late, mut rows: Vec<(String, Vec<Bar>)>| {
                rows.retain(|row| !row.1.is_empty());
                Side {
                    title: format!("{title} {}, {}", units::duration(duration), verdict(late)),
                    duration: duration.saturating_sub(slack),
                    rows,
                }
            };
        let took = format!("Frame {} took", was.number);
        Some(Timelines([
            side(
                &took,
                was.duration(),
                slack_was,
                was.late,
                recorded.collect(),
            ),
            side(
                "It would take",
                frame.duration(),
                frame.slack,
                frame.late,
                predicted,
            ),
        ]))
    }

    pub fn ui(&self, ui: &mut Ui) {
        let longest = self.0[0].duration.max(self.0[1].duration).max(1);
        ui.columns(2, |columns| {
            for (ui, side) in columns.iter_mut().zip(&self.0) {
                ui.strong(&side.title);
                side.ui(ui, longest);
            }
        });
    }
}

/// An item comes before those inside it, which are drawn over it.
fn recorded_row(lane: Lane<'_>, frame: Range<Nanos>) -> (String, Vec<Bar>) {
    let running = std::iter::successors(lane.entry_at(frame.start), |entry| entry.parent());
    let mut entries = Vec::from_iter(running);
    entries.reverse();
    entries.extend(
        (lane.first_from(frame.start)..lane.first_from(frame.end)).filter_map(|at| lane.get(at)),
    );
    let bars = entries.into_iter().filter_map(|entry| {
        Bar::within(
            &frame,
            entry.name(),
            entry.item()?.priority,
            entry.start()..entry.end(),
        )
    });
    (lane.name().to_owned(), bars.collect())
}

impl Side {
    fn ui(&self, ui: &mut Ui, longest: Nanos) {
        let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
        let (palette, area) = (Palette::of(ui), response.rect);
        let plot = area.with_min_x(area.left() + GUTTER);
        let x = |time: Nanos| plot.left() + plot.width() * (time as f32 / longest as f32).min(1.0);
        let height = (plot.height() / self.rows.len().max(1) as f32).min(TALLEST_ROW);
        let label = |text: &str, rect: Rect, color| {
            let galley = elided(&painter, text, theme::label_font(), rect.width() - 4.0);
            if rect.height() >= galley.size().y - 3.0 {
                let top = rect.center().y - galley.size().y / 2.0;
                painter.galley(pos2(rect.left() + 2.0, top), galley, color);
            }
        };

        let (mut canvas, mut pointed_at) = (Canvas::new(&painter), None);
        canvas.rect(plot.with_max_x(x(self.duration)), palette.plot);
        for (row, (seat, bars)) in self.rows.iter().enumerate() {
            let top = plot.top() + row as f32 * height;
            let y = Rangef::new(top, top + height * 0.92);
            label(
                seat,
                Rect::from_x_y_ranges(area.left()..=plot.left(), y),
                palette.weak,
            );
            for (at, bar) in bars.iter().enumerate() {
                let rect = Rect::from_x_y_ranges(x(bar.time.start)..=x(bar.time.end), y);
                let fill = theme::job_color(
                    bar.priority == Priority::Background,
                    theme::shade(&bar.name),
                );
                canvas.rect(rect, fill);
                let uncovered = bars.get(at + 1).map_or(f32::MAX, |next| x(next.time.start));
                let room = rect.with_max_x(rect.right().min(uncovered));
                if room.width() > 30.0 {
                    label(&bar.name, room, theme::text_on(fill));
                }
                if response
                    .hover_pos()
                    .is_some_and(|pointer| rect.contains(pointer))
                {
                    pointed_at = Some((seat, bar));
                }
            }
        }
        if let Some((seat, bar)) = pointed_at {
            let took = units::duration(bar.time.end - bar.time.start);
            response.on_hover_text_at_pointer(format!("{}: {took} on {seat}", bar.name));
        }
    }
}
