use egui::{Key, Rangef, Rect, pos2, vec2};
use framewise_trace::format::Unit;

use super::driver::{Driver, texts, triangles};
use super::fixture::{MS, SPIKE, WORST, start_of};
use crate::plot::{Bounds, draw_scale};
use crate::theme::DARK;

/// The heights that a graph's track covers.
fn rows(driver: &Driver, graph: &str) -> Rangef {
    let top = driver.rect(graph).top();
    Rangef::new(top - 3.0, top + 42.0)
}

/// The labels of a graph's scale, from the bottom.
fn ticks(driver: &Driver, graph: &str) -> Vec<String> {
    let (left, rows) = (driver.rect("Tracks").left(), rows(driver, graph));
    let all = texts(driver.harness.output()).into_iter();
    let labels = all
        .filter(|(_, at)| rows.contains(at.center().y) && (left - 6.0..left).contains(&at.right()));
    labels.map(|(text, _)| text).collect()
}

fn look_at(driver: &mut Driver, first: u64, last: u64) {
    driver.viewer().set_view(start_of(first)..start_of(last));
}

#[test]
fn a_click_on_a_spike_selects_its_frame_and_so_its_logs() {
    let mut driver = Driver::new();
    driver.click("Whole trace");
    driver.click("Logs (1)");
    driver.assert_shows("baking the lightmap");
    driver.click_at(driver.point("draw calls", start_of(SPIKE) + 10 * MS) + vec2(0.0, 10.0));
    assert_eq!(driver.frame(), Some(SPIKE));
    driver.assert_shows("the atlas overflowed");
    assert!(!driver.shows("baking the lightmap"));
}

#[test]
fn a_graph_grows_at_once_and_shrinks_smoothly() {
    let mut driver = Driver::new();
    look_at(&mut driver, 1000, 1020);
    driver.settle();
    assert_eq!(ticks(&driver, "draw calls"), ["0", "20", "40"]);
    look_at(&mut driver, 1040, 1050);
    driver.harness.step();
    assert_eq!(ticks(&driver, "draw calls"), ["0", "5k", "10k"]);
    look_at(&mut driver, 1000, 1020);
    driver.harness.step();
    let on_the_way: u32 = ticks(&driver, "draw calls").pop().unwrap().parse().unwrap();
    assert!((41..9000).contains(&on_the_way), "{on_the_way}");
    driver.settle();
    assert_eq!(ticks(&driver, "draw calls"), ["0", "20", "40"]);
}

#[test]
fn the_labels_of_a_scale_never_overlap() {
    let plot = Rect::from_min_size(pos2(60.0, 10.0), vec2(100.0, 34.0));
    let ctx = egui::Context::default();
    for high in 1..200 {
        let shown = Bounds {
            low: 64.6,
            high: 64.6 + f64::from(high) * 0.04,
        };
        let output = ctx.run_ui(Default::default(), |ui| {
            draw_scale(ui.painter(), plot, shown, Unit::Percent, &DARK)
        });
        let labels = texts(&output);
        output.drop_without_applying_deltas();
        assert!(labels.len() >= 2, "{shown:?}");
        for pair in labels.windows(2) {
            assert!(
                pair[0].1.center().y - pair[1].1.center().y > 10.0,
                "{pair:?}"
            );
        }
    }
}

#[test]
fn a_locked_scale_ignores_a_spike_until_it_is_unlocked() {
    let mut driver = Driver::new();
    look_at(&mut driver, 1000, 1020);
    driver.settle();
    driver.click("Lock the scale of draw calls");
    driver.press(Key::Z);
    assert_eq!(ticks(&driver, "draw calls"), ["0", "20", "40"]);
    driver.click("Lock the scale of draw calls");
    assert_eq!(ticks(&driver, "draw calls"), ["0", "5k", "10k"]);
}

#[test]
fn constant_negative_and_undefined_series_draw_properly() {
    let mut driver = Driver::new();
    driver.press(Key::Z);
    let line = |graph| {
        let all = triangles(driver.harness.output()).into_iter();
        let rows = rows(&driver, graph);
        all.filter(|(color, at)| *color == DARK.level && rows.contains(at.center().y))
            .count()
    };
    assert_eq!(ticks(&driver, "constant"), ["0", "5"]);
    assert_eq!(line("constant"), 2, "one rectangle");
    assert_eq!(ticks(&driver, "negative"), ["-400", "-200", "0"]);
    assert!(line("negative") >= 2 * 120);
    assert_eq!(line("undefined"), 0);
    assert_eq!(ticks(&driver, "input"), ["0", "0.5 ms", "1.0 ms"]);
}

#[test]
fn debt_marks_the_share_that_was_taken() {
    let driver = Driver::new();
    let at = driver.point("seat 1 (helper)", start_of(WORST) + MS);
    let marks = triangles(driver.harness.output()).into_iter();
    let marks = marks
        .filter(|(color, mark)| *color == DARK.background_work && mark.center().distance(at) < 9.0);
    assert_eq!(marks.count(), 2, "one diamond");
}
