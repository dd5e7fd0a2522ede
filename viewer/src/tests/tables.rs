use egui::Key;

use super::driver::{Driver, texts};
use super::fixture::{self, MS, SLOW_FRAMES, SPIKE, start_of};

/// Which of `wanted` the table under the tabs shows, from the top.
pub fn order<'a>(driver: &Driver, wanted: &[&'a str]) -> Vec<&'a str> {
    let top = driver.rect("Jobs").bottom();
    let cells = texts(driver.harness.output())
        .into_iter()
        .filter(|(_, at)| at.top() > top);
    cells
        .filter_map(|(text, _)| wanted.iter().copied().find(|wanted| *wanted == text))
        .collect()
}

#[test]
fn the_worst_frames_have_causes_and_sort() {
    let mut driver = Driver::new();
    let late = ["1030", "1060", "1090"];
    assert_eq!(order(&driver, &late), ["1060", "1030", "1090"]);
    driver.click("Sort by Cause");
    driver.click("Sort by Cause");
    assert_eq!(order(&driver, &late), ["1030", "1090", "1060"]);
    driver.click("1090 23.00 ms 7.00 ms  Slow job: physics");
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[1]));
}

#[test]
fn jobs_sort_and_lead_to_their_longest_item() {
    let mut driver = Driver::new();
    driver.click("Jobs");
    let jobs = ["bake", "physics"];
    assert_eq!(order(&driver, &jobs), ["physics", "bake"]);
    driver.click("Sort by Max");
    assert_eq!(order(&driver, &jobs), ["bake", "physics"]);
    driver.click_containing("physics Normal 120");
    assert!(SLOW_FRAMES.contains(&driver.frame().unwrap()));
}

#[test]
fn logs_filter_and_a_click_goes_to_the_moment() {
    let mut driver = Driver::new();
    driver.click("Logs (1)");
    driver.click("All frames");
    driver.assert_shows("Logs (3)");
    driver.click("Log level");
    driver.click("Info and up");
    driver.assert_shows("Logs (2)");
    driver.type_into("Filter logs", "ATLAS");
    driver.assert_shows("Logs (1)");
    driver.click_containing("the atlas overflowed");
    let (focus, time) = (&driver.document().focus, start_of(SPIKE) + MS);
    assert_eq!(
        (driver.frame(), focus.marked.clone()),
        (Some(SPIKE), Some(time..time))
    );
    assert!(focus.window().contains(time as f64));
}

#[test]
fn comparing_names_the_job_that_got_slower() {
    let mut driver = Driver::with_file(&fixture::file(2 * MS));
    let base = driver.save("base.fwtrace", &fixture::file(MS));
    driver.click("Compare");
    driver.type_into("Path", &base.display().to_string());
    driver.press(Key::Enter);
    driver.assert_shows(" against base.fwtrace");
    driver.click_containing("regression job_time[animate]");
    assert_eq!(driver.document().search.text, "animate");

    driver.viewer().open(&base);
    driver.settle();
    driver.assert_shows("No regression against base.fwtrace");
}

#[test]
fn a_base_that_cannot_be_read_is_reported() {
    let mut driver = Driver::new();
    let base = driver.save("notes.txt", b"these are not the events of a trace");
    driver.viewer().compare_with(base);
    driver.settle();
    driver.assert_shows("notes.txt: not a Framewise trace");
}
