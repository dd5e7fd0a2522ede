//! A job's runs, and the statistics of some frames.

use egui::{Key, PointerButton, pos2};
use egui_kittest::kittest::Queryable;
use framewise_trace::format::Event;

use super::driver::{Driver, triangles};
use super::fixture::{self, MS, SLOW_FRAMES, start_of};
use super::navigating::bar_of;
use super::tables::order;
use crate::theme::DARK;

fn select_frames(driver: &mut Driver, first: u64, last: u64) {
    let (from, to) = (bar_of(driver, first), bar_of(driver, last));
    driver.drag(PointerButton::Primary, from, to);
}

#[test]
fn timers_are_listed_with_the_jobs_and_a_search_filters_them() {
    let mut driver = Driver::new();
    driver.press(Key::Num3);
    let names = ["physics", "input", "bake"];
    assert_eq!(order(&driver, &names), names);
    driver.type_into("Search", "INP");
    assert_eq!(order(&driver, &names), ["input"]);
    driver.click_containing("input timer 120 120 ms 120 ms 1.00 ms");
}

#[test]
fn a_histogram_selects_runs_and_the_strip_shows_their_time() {
    let mut driver = Driver::new();
    driver.click("Jobs");
    driver.click_containing("physics Normal 120");
    driver.assert_shows("physics, up to 20.00 ms");
    let strip = driver.rect("Frame strip");
    let drawn = triangles(driver.harness.output()).into_iter();
    let peaks = drawn.filter(|(color, at)| *color == DARK.strong && strip.contains(at.min));
    let top = peaks
        .map(|(_, at)| at.min)
        .min_by(|a, b| a.y.total_cmp(&b.y));
    assert!((top.unwrap().x - bar_of(&driver, SLOW_FRAMES[0]).x).abs() < 8.0);

    driver.click("Runs");
    driver.assert_shows("120 × physics");
    let histogram = driver.rect("Run times");
    let (middle, right) = (histogram.center(), histogram.right_center());
    driver.drag(PointerButton::Primary, middle, pos2(right.x - 2.0, right.y));
    driver.assert_shows("2 × physics, of ");
    driver.click("1090 20.00 ms 20.00 ms 1 worker 0");
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[1]));
    driver.click("All runs");
    driver.assert_shows("120 × physics");
}

#[test]
fn the_tables_cover_the_frames_that_were_dragged_over() {
    let mut driver = Driver::new();
    select_frames(&mut driver, 1021, 1040);
    driver.click("Range");
    driver.assert_shows("1 of 20 late, 20.0 fps, 1% low 20.0 fps");
    driver.click("frame_interval 50.00 ms 50.00 ms 50.00 ms 50.00 ms 50.00 ms");
    driver.click("Jobs");
    driver.click_containing("physics Normal 20 ");
    assert!(order(&driver, &["bake"]).is_empty());
    driver.click("frames 1021 to 1040 ×");
    assert_eq!(order(&driver, &["bake"]), ["bake"]);
}

#[test]
fn two_ranges_are_compared_in_words_and_as_distributions() {
    let begins_late = |event: &Event| event.period().is_some_and(|p| p.0 >= start_of(1061));
    let earlier = fixture::events(MS).into_iter().filter(|e| !begins_late(e));
    let later = fixture::events(3 * MS).into_iter().filter(begins_late);
    let mut driver = Driver::with_file(&fixture::file_of(&Vec::from_iter(earlier.chain(later))));
    select_frames(&mut driver, 1000, 1028);
    driver.click("Range");
    driver.click("Compare others with these");
    select_frames(&mut driver, 1092, 1119);
    driver.assert_shows("regressions against frames 1000 to 1028");
    driver.click_containing("regression job_time[animate] 1.01 ms");
    driver.assert_shows(
        "In a typical frame, the time in \"animate\" went from 1.01 ms to 3.01 ms. That is worse",
    );

    let plot = driver.rect("Distributions");
    let left_of = |wanted| {
        let drawn = triangles(driver.harness.output()).into_iter();
        let mut bars = drawn.filter(|(color, at)| *color == wanted && plot.contains(at.center()));
        bars.next().unwrap().1.left() - plot.left()
    };
    assert!(left_of(DARK.link) > 2.0 * left_of(DARK.weak.gamma_multiply(0.5)));
}

#[test]
fn a_small_window_holds_the_tables_beside_a_selected_range() {
    let mut driver = Driver::new();
    select_frames(&mut driver, 1020, 1100);
    driver.harness.set_size(egui::vec2(1024.0, 640.0));
    driver.press(Key::Num3);
    driver.click_containing("physics Normal");
    driver.press(Key::Num4);
    let why = driver.harness.get_by_label_contains("Why frame").rect();
    assert!(driver.rect("Run times").right() <= why.left());
}
