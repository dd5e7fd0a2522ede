use std::time::Duration;

use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use framewise_trace::format::Event;

use super::driver::texts;
use super::fixture::{self, MS};
use crate::Overlay;

#[test]
fn shows_what_another_thread_feeds_it_and_remembers_the_last_late_frame() {
    let overlay = Overlay::new(Duration::from_secs(1));
    let feed = overlay.feed();
    let builder = Harness::builder()
        .with_size([480.0, 700.0])
        .with_max_steps(100);
    let mut harness = builder.build_ui_state(|ui, overlay: &mut Overlay| overlay.ui(ui), overlay);
    harness.get_by_label("Nothing has been recorded yet.");

    std::thread::scope(|scope| {
        _ = scope.spawn(|| feed.push(fixture::header(), fixture::events(MS)))
    });
    harness.run();
    let late = "Frame 1090 took 23.00 ms. Slow job: physics";
    for label in [
        late,
        "frame time",
        "worker 0",
        "seat 0 (worker)",
        "input",
        "draw calls",
    ] {
        harness.get_by_label(label);
    }
    // The spike of 9,000 draw calls is more than a second old, and the newest value is 36.
    let painted: Vec<String> = texts(harness.output())
        .into_iter()
        .map(|(text, _)| text)
        .collect();
    assert!(
        ["40", "36"]
            .iter()
            .all(|text| painted.contains(&text.to_string())),
        "{painted:?}"
    );

    let on_time = |event: &Event| !matches!(event, Event::Frame(frame) if frame.number < 1100);
    feed.push(
        fixture::header(),
        fixture::events(MS).into_iter().filter(on_time),
    );
    harness.run();
    harness.get_by_label(late);
}

#[test]
fn a_stall_between_frames_is_the_last_late_frame() {
    let overlay = Overlay::new(Duration::from_secs(10));
    (overlay.feed()).push(fixture::header(), fixture::stalled_between_frames());
    let harness = Harness::new_ui_state(|ui, overlay: &mut Overlay| overlay.ui(ui), overlay);
    harness.get_by_label("Frame 1045 took 200 ms. The frame thread's own code: input");
}
