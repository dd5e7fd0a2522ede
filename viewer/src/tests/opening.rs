use std::path::{Path, PathBuf};
use std::sync::Arc;

use egui::Key;
use framewise_trace::format::{Event, Writer};

use super::driver::Driver;
use super::fixture::{self, MS, SLOW_FRAMES, WORST};

#[test]
fn opens_on_the_worst_frame_and_says_why_it_was_late() {
    let driver = Driver::new();
    assert_eq!(driver.frame(), Some(WORST));
    driver.assert_shows("Why frame 1060 was late");
    driver.assert_shows("Background work on the frame thread: bake");
    driver.assert_shows("3 of 120 frames late");
    let explanation = driver
        .document()
        .trace()
        .explain(driver.document().frame().unwrap());
    driver.assert_shows(&explanation.causes[0].sentence);
    driver.assert_shows(&explanation.causes[0].remedy);
}

#[test]
fn opens_on_a_given_frame_or_says_that_there_is_none() {
    let mut driver = Driver::empty();
    let path = driver.save("run.fwtrace", &fixture::file(MS));
    for (asked, shown) in [(SLOW_FRAMES[0], SLOW_FRAMES[0]), (5, WORST)] {
        driver.viewer().open(&path);
        driver.viewer().go_to_frame(asked);
        driver.settle();
        assert_eq!(driver.frame(), Some(shown));
        assert_eq!(
            driver.shows("There is no frame 5. The frames run from 1000 to 1119."),
            asked == 5
        );
    }
}

#[test]
fn opens_a_typed_path_and_later_offers_it_as_a_recent_file() {
    let mut driver = Driver::empty();
    let path = driver.save("harbour.fwtrace", &fixture::file(MS));
    driver.type_into("Path", &format!(" \"{}\" ", path.display()));
    driver.press(Key::Enter);
    assert!(
        driver
            .viewer()
            .path
            .as_ref()
            .unwrap()
            .ends_with("harbour.fwtrace")
    );
    driver.click("File");
    driver.click("Close");
    assert_eq!(driver.frame(), None);
    driver.click("harbour.fwtrace");
    assert_eq!(driver.frame(), Some(WORST));
}

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

#[test]
fn opens_a_dropped_file() {
    let mut driver = Driver::empty();
    let path = driver.save("run.fwtrace", &fixture::file(MS));
    driver
        .harness
        .input_mut()
        .dropped_files
        .push(Arc::new(Dropped(path)));
    driver.settle();
    assert_eq!(driver.frame(), Some(WORST));
}

#[test]
fn a_wrong_file_is_named_with_its_cause_and_the_open_trace_stays() {
    let mut driver = Driver::new();
    let photo = driver.save("photo.png", b"\x89PNG\r\n\x1a\n and the rest of a picture");
    for (path, cause) in [
        (photo.clone(), "not a Framewise trace"),
        (driver.save("empty.fwtrace", b""), "the file is empty"),
        (photo.with_file_name("missing.fwtrace"), "os error 2"),
    ] {
        driver.viewer().open(&path);
        driver.settle();
        driver.assert_shows(&format!("Cannot open {}", path.display()));
        driver.assert_shows(cause);
        assert_eq!(driver.frame(), Some(WORST));
    }
    driver.click("Dismiss");
    assert!(!driver.shows("Cannot open"));
}

#[test]
fn a_truncated_file_shows_what_was_read_and_what_was_lost() {
    let mut writer = Writer::new(Vec::new(), &fixture::header()).unwrap();
    for event in fixture::events(MS) {
        writer.write(&event).unwrap();
        if matches!(event, Event::Frame(_)) {
            writer.flush().unwrap();
        }
    }
    let whole = writer.finish().unwrap();
    let driver = Driver::with_file(&whole[..whole.len() * 2 / 5]);
    driver.assert_shows("Only part of this file could be read: the file is truncated");
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[0]));
    driver.assert_shows("Slow job: physics");
    assert!(!Driver::with_file(&whole).shows("Only part"));
}

#[test]
fn a_trace_with_no_events_opens_and_survives_every_command_and_tab() {
    let empty = framewise_trace::format::write_trace(Vec::new(), &fixture::header(), &[]).unwrap();
    let mut driver = Driver::with_file(&empty);
    for key in [
        Key::N,
        Key::Home,
        Key::ArrowLeft,
        Key::W,
        Key::S,
        Key::D,
        Key::F,
        Key::Z,
        Key::F3,
    ] {
        driver.press(key);
    }
    for tab in ["Logs (0)", "Jobs", "Compare", "Trace"] {
        driver.click(tab);
    }
    driver.click_at(driver.rect("Frame strip").center());
    driver.assert_shows("The engine never called begin_frame");
}

#[test]
fn the_layout_outlives_the_viewer() {
    let mut driver = Driver::new();
    driver.click("Jobs");
    driver.click("Background debt");
    let path = driver.save("next.fwtrace", &fixture::file(MS));
    *driver.viewer() = crate::Viewer::new();
    driver.viewer().open(path);
    driver.settle();
    driver.assert_shows("Histogram");
    assert!(!driver.shows("seat 0"));
}
