//! What a trace says of the run as a whole.

use egui::{ScrollArea, Ui};
use framewise_trace::analysis::{MetricKind, Trace};
use framewise_trace::format::{SaveReason, Unit};

use crate::plot::units;
use crate::widgets::facts;

pub fn ui(ui: &mut Ui, trace: &Trace) {
    ScrollArea::vertical()
        .id_salt("about")
        .auto_shrink(false)
        .show(ui, |ui| {
            ui.columns_const(|[left, middle, right]| {
                facts(left, "Recording", recording(trace));
                facts(middle, "Machine and scheduler", machine(trace));
                let keys = trace
                    .keys()
                    .iter()
                    .map(|(key, value)| (key.as_str(), value.clone()));
                if keys.len() > 0 {
                    facts(right, "The engine's keys", keys);
                }
            });
        });
}

fn recording(trace: &Trace) -> Vec<(&'static str, String)> {
    let extent = trace.extent();
    let mut rows = vec![
        ("length", units::duration(extent.end - extent.start)),
        ("items", units::count(trace.item_count())),
        ("lost events", units::count(trace.lost_events())),
    ];
    if let Some(stats) = trace
        .metrics()
        .get(MetricKind::FrameTime, None)
        .and_then(|metric| metric.stats())
    {
        let times = [("median frame", stats.p50), ("p99 frame", stats.p99)];
        rows.extend(times.map(|(name, time)| (name, units::quantity(time, Unit::Nanoseconds))));
    }
    let frame = |index| {
        trace
            .frame(index)
            .map_or("a frame".into(), |frame| format!("frame {}", frame.number))
    };
    let reason = match trace.save_reason() {
        None => "cut off before its end".to_owned(),
        Some(SaveReason::LateFrame(index)) => format!("because {} was late", frame(index)),
        Some(SaveReason::Stalled(index)) => format!("because {} stalled", frame(index)),
        Some(SaveReason::Panic) => "because a thread panicked".to_owned(),
        Some(SaveReason::Crash) => "because the process crashed".to_owned(),
        Some(SaveReason::Exit) => "because the process exited".to_owned(),
        Some(SaveReason::Rotated) => "because the file was full".to_owned(),
        Some(_) => "on request".to_owned(),
    };
    rows.push(("saved", reason));
    rows.extend((!trace.pending().is_empty()).then(|| {
        (
            "jobs not started",
            units::count(trace.pending().len() as u64),
        )
    }));
    rows
}

fn machine(trace: &Trace) -> Vec<(&'static str, String)> {
    let header = trace.header();
    let (hardware, settings) = (&header.hardware, &header.settings);
    let seats = format!(
        "{} worker, {} helper, {} idle",
        settings.workers, settings.helper_seats, settings.idle_workers
    );
    vec![
        ("processor", hardware.cpu.clone()),
        (
            "system",
            format!(
                "{} {}, {} cores",
                hardware.os, hardware.arch, hardware.cores
            ),
        ),
        ("seats", seats),
        ("job slots", units::count(settings.capacity.into())),
        ("thread limit", settings.max_threads.to_string()),
        ("recorder", header.recorder_version.clone()),
    ]
}
