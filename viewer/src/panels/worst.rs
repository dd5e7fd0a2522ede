//! The worst frames, with the first cause of each.

use egui::Ui;

use crate::document::Document;
use crate::plot::units;
use crate::theme::Palette;
use crate::widgets::{Column, Sort, Table};

const COLUMNS: [Column; 5] = [
    Column::number("Frame", 76.0),
    Column::number("Took", 82.0),
    Column::number("Late by", 82.0),
    Column::text("Phase", 96.0),
    Column::rest("Cause"),
];

pub fn caption(ui: &mut Ui, document: &Document) {
    let ranking = document.run().ranking;
    let (listed, late) = (ranking.worst.len(), ranking.late.len());
    if late > listed {
        let [listed, late] = [listed, late].map(|count| units::count(count as u64));
        ui.weak(format!("The worst {listed} of {late} late frames."));
    } else if late == 0 && listed > 0 {
        ui.weak("No frame was late. These are the longest.");
    }
}

pub fn ui(ui: &mut Ui, document: &mut Document, sort: &mut Sort) {
    let table = Table::new(ui, "worst", &COLUMNS);
    table.header(ui, Some(sort));
    let run = document.run();
    let (trace, worst, palette) = (run.trace, &run.ranking.worst, Palette::of(ui));
    let frame = |rank: usize| &trace.frames()[worst[rank]];
    let overrun = |rank| frame(rank).overrun;
    let phase = |rank| frame(rank).phase.map_or("", |phase| trace.name(phase));
    let cause = |rank: usize| {
        document
            .causes
            .get(rank)
            .map(|cause| cause.as_deref().unwrap_or(""))
    };
    let mut ranks: Vec<usize> = (0..worst.len()).collect();
    ranks.sort_by(|&a, &b| {
        sort.direct(match sort.column {
            0 => frame(a).number.cmp(&frame(b).number),
            1 => (frame(a).late, frame(a).felt()).cmp(&(frame(b).late, frame(b).felt())),
            2 => overrun(a).cmp(&overrun(b)),
            3 => phase(a).cmp(phase(b)),
            // Late frames stay on top: what made an on-time frame a little slower matters less.
            _ => sort
                .direct(frame(b).late.cmp(&frame(a).late))
                .then(cause(a).cmp(&cause(b))),
        })
    });
    let clicked = table.rows(ui, ranks.len(), |index, row| {
        let (rank, frame) = (ranks[index], frame(ranks[index]));
        row.select_if(run.selected == Some(frame.position));
        let color = if frame.late {
            palette.text
        } else {
            palette.weak
        };
        row.colored(&frame.number.to_string(), color);
        row.colored(&units::duration(frame.felt()), color);
        match frame.late {
            true => row.colored(&units::duration(overrun(rank)), palette.late),
            false => row.colored("on time", color),
        }
        row.colored(phase(rank), color);
        match cause(rank) {
            None => row.colored("…", color),
            Some("") if frame.cut && frame.late => {
                row.colored("Unknown: some of its events are lost", color)
            }
            Some(cause) => row.colored(cause, color),
        }
    });
    if let Some(index) = clicked {
        let place = worst[ranks[index]];
        document.go_to_in_run(place);
    }
}
