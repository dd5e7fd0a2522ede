use egui::{Color32, Key, Rect};

use super::driver::{Driver, triangles};
use super::fixture::{self, MS, SLOW_FRAMES, WORST, start_of};
use crate::theme::{DARK, job_color, shade};

fn selected(driver: &Driver) -> &str {
    let trace = driver.document().trace();
    driver
        .document()
        .focus
        .span
        .unwrap()
        .find(trace)
        .unwrap()
        .name(trace)
}

/// What is painted in `color` on the first row of a thread's lane.
fn painted(driver: &Driver, thread: &str, color: Color32) -> Vec<Rect> {
    let row = Rect::from_x_y_ranges(
        driver.rect("Tracks").x_range(),
        driver.rect(thread).y_range(),
    );
    let all = triangles(driver.harness.output()).into_iter();
    all.filter(|(painted, at)| *painted == color && row.intersects(*at))
        .map(|(_, at)| at)
        .collect()
}

#[test]
fn hovering_gives_details_and_selecting_follows_the_edges() {
    let mut driver = Driver::new();
    driver.hover(driver.point("worker 0", start_of(WORST) + 2 * MS));
    driver.assert_shows("stolen from seat 1 (main)");
    driver.click_at(driver.point("worker 0", start_of(WORST) + 3 * MS + MS / 2));
    assert_eq!(selected(&driver), "animate");
    driver.assert_shows("Released by");
    driver.click("cull");
    assert_eq!(selected(&driver), "cull");
    driver.click("animate");
    driver.click("physics");
    assert_eq!(selected(&driver), "physics");
}

#[test]
fn a_cause_links_to_its_span() {
    let mut driver = Driver::new();
    driver.viewer().set_view(0..MS);
    driver.settle();
    driver.click("Background work on the frame thread: bake");
    assert_eq!(selected(&driver), "bake");
    assert!(
        driver
            .document()
            .focus
            .window()
            .contains((start_of(WORST) + 20 * MS) as f64)
    );
    driver.assert_shows("as the fairness share");
}

#[test]
fn the_critical_path_is_on_the_thread_that_held_the_frame_up() {
    let mut driver = Driver::new();
    let on_worker = |driver: &Driver| {
        painted(driver, "worker 0", DARK.critical)
            .iter()
            .any(|line| line.width() > 100.0)
    };
    assert!(!on_worker(&driver));
    driver.press(Key::N);
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[1]));
    assert!(on_worker(&driver));
}

#[test]
fn search_fades_the_rest_and_steps_through_its_matches() {
    let mut driver = Driver::new();
    let physics = job_color(false, shade("physics"));
    assert!(!painted(&driver, "worker 0", physics).is_empty());
    driver.type_into("Search", "INPUT");
    driver.assert_shows("120 matches");
    assert!(painted(&driver, "worker 0", physics).is_empty());
    driver.press(Key::Enter);
    driver.press(Key::Enter);
    assert_eq!(
        (selected(&driver), driver.frame()),
        ("input", Some(WORST + 1))
    );
    driver.click("Clear");
    assert!(!driver.shows("matches"));
}

#[test]
fn drawing_follows_pixels_and_one_long_span_stays_visible() {
    let [few, many] = [8_000, 80_000].map(|count| {
        let driver = Driver::with_file(&fixture::dense(count));
        let columns = driver.rect("Tracks").width();
        let long = painted(&driver, "worker 0", job_color(true, shade("bake")));
        let third = driver.rect("Tracks").left() + columns / 3.0;
        assert!(
            !long.is_empty() && long.iter().all(|at| (at.left() - third).abs() < 12.0),
            "{long:?}"
        );
        triangles(driver.harness.output()).len()
    });
    assert!(many < few * 5 / 4, "{few} triangles, then {many}");
}
