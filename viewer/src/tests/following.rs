//! Streams that are still being written, folders of traces, and crashes.

use std::fs::File;
use std::time::Duration;

use egui::Key;
use egui_kittest::kittest::Queryable;
use framewise_trace::format::{Crash, Event, ThreadId, Writer};

use super::driver::Driver;
use super::fixture::{self, FIRST, MS};

/// The fixture, written to a file a few frames at a time.
struct Engine {
    writer: Writer<File>,
    unwritten: Vec<Event>,
}

impl Engine {
    fn run_until(&mut self, frame: u64) {
        let is_due = |event: &mut Event| {
            (event.period()).is_none_or(|(_, end)| end < fixture::start_of(frame))
        };
        for event in self.unwritten.extract_if(.., is_due) {
            self.writer.write(&event).unwrap();
        }
        self.writer.flush().unwrap();
    }
}

/// A viewer that has opened a stream of three frames.
fn watching(is_claimed: bool) -> (Driver, Engine) {
    let mut driver = Driver::empty();
    let path = driver.save("run.fwtrace", b"");
    let file = File::create(&path).unwrap();
    if is_claimed && cfg!(unix) {
        file.lock().unwrap();
    }
    let mut engine = Engine {
        writer: Writer::new(file, &fixture::header()).unwrap(),
        unwritten: fixture::events(MS),
    };
    engine.run_until(FIRST + 3);
    driver.viewer().open(path);
    driver.step_until(|driver| newest(driver) == Some(FIRST + 2));
    (driver, engine)
}

fn newest(driver: &Driver) -> Option<u64> {
    Some(driver.harness.state().trace()?.frames().last()?.number)
}

fn click(driver: &mut Driver, label: &str) {
    driver.step_until(|driver| driver.shows(label));
    driver.harness.get_by_label(label).click();
    driver.harness.run_steps(2);
}

#[test]
fn a_growing_file_is_followed_to_its_end() {
    for is_claimed in [true, false] {
        let (mut driver, mut engine) = watching(is_claimed);
        engine.run_until(FIRST + 6);
        driver.step_until(|driver| driver.frame() == Some(FIRST + 5));
        driver.step_until(|driver| driver.shows("Following run.fwtrace"));
        assert!(!driver.shows("truncated"));
        engine.writer.finish().unwrap();
        driver.step_until(|driver| driver.shows("The stream has ended"));
    }
}

#[test]
fn rows_that_have_scrolled_out_of_the_followed_stretch_do_no_harm() {
    let (mut driver, mut engine) = watching(true);
    engine.run_until(FIRST + 6);
    driver.step_until(|driver| driver.frame() == Some(FIRST + 5));
    // A minute later there are frames, but neither timers nor jobs.
    for mut event in std::mem::take(&mut engine.unwritten) {
        if let Event::Frame(frame) = &mut event {
            frame.start += 60_000 * MS;
            frame.end = frame.end.map(|end| end + 60_000 * MS);
            engine.writer.write(&event).unwrap();
        }
    }
    engine.writer.flush().unwrap();
    driver.step_until(|driver| driver.frame() > Some(FIRST + 100));
    driver.harness.run_steps(2);
    assert!(driver.document().trace().frames()[0].number > FIRST + 5);
}

#[test]
#[cfg(unix)]
fn it_pauses_when_asked_or_when_the_user_looks_at_something() {
    let (mut driver, mut engine) = watching(true);
    click(&mut driver, "Pause");
    engine.run_until(FIRST + 5);
    for _ in 0..10 {
        std::thread::sleep(Duration::from_millis(40));
        driver.harness.step();
    }
    assert_eq!(newest(&driver), Some(FIRST + 2));
    click(&mut driver, "Resume");
    driver.step_until(|driver| driver.frame() == Some(FIRST + 4));

    driver.harness.key_press(Key::ArrowLeft);
    driver.step_until(|driver| driver.shows("Resume"));
}

#[test]
#[cfg(unix)]
fn it_stops_at_the_next_late_frame() {
    let whole = Driver::new();
    let frames = whole.document().trace().frames();
    let first_late = frames
        .iter()
        .find(|frame| frame.late && !frame.cut)
        .unwrap()
        .number;
    let (mut driver, mut engine) = watching(true);
    click(&mut driver, "Stop at the next late frame");
    engine.run_until(first_late + 6);
    driver.step_until(|driver| driver.shows("Resume"));
    assert_eq!(driver.frame(), Some(first_late));
}

#[test]
fn a_folder_opens_on_its_worst_trouble_and_a_click_on_another() {
    let mut driver = Driver::empty();
    let mut crashed = fixture::events(MS);
    crashed.push(Event::Crash(Crash {
        thread: Some(ThreadId(0)),
        cause: "a stack overflow".into(),
    }));
    driver.save("crash.fwtrace", &fixture::file_of(&crashed));
    let bad = driver.save("bad.fwtrace", b"not a trace at all");
    driver.viewer().open(bad.parent().unwrap());
    driver.settle();
    driver.assert_shows("1 trace of 1 run");
    driver.assert_shows("Skipped: 1 file");
    driver.assert_shows("The trace ends with a stack overflow");
    assert_eq!(driver.frame(), newest(&driver));

    let worst = Driver::new();
    let title = worst.document().causes[0].clone().unwrap();
    driver
        .harness
        .get_by_role_and_label(egui::Role::Button, &title)
        .click();
    driver.settle();
    assert_eq!(driver.frame(), worst.frame());
}
