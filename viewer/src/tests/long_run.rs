//! A file that is shown a part at a time.

use egui::{Key, pos2};
use framewise_trace::analysis::TraceFile;
use framewise_trace::format::{Crash, Event, ThreadId, Writer};

use super::driver::Driver;
use super::fixture::{self, FIRST, MS, SLOW_FRAMES, WORST, start_of};
use crate::long_run::LongRun;

/// The fixture in parts of 33 frames.
fn in_parts() -> Driver {
    parts_of(fixture::events(MS))
}

fn parts_of(mut events: Vec<Event>) -> Driver {
    events.sort_by_key(|event| event.period().map(|(_, end)| end));
    let mut writer = Writer::new(Vec::new(), &fixture::header()).unwrap();
    for round in events.chunks(20) {
        round.iter().for_each(|event| writer.write(event).unwrap());
        writer.flush().unwrap();
    }
    let mut driver = Driver::empty();
    let path = driver.save("long.fwtrace", &writer.finish().unwrap());
    let run = LongRun::start(&path, Default::default(), |path| {
        Ok(TraceFile::open(path)?.with_window_bytes(1))
    });
    driver.viewer().sources.opening = Some(run);
    driver.settle();
    driver
}

#[test]
fn it_opens_on_the_worst_frame_and_finds_late_ones_in_other_parts() {
    let mut driver = in_parts();
    assert_eq!(driver.frame(), Some(WORST));
    driver.assert_shows("The part below has frames 1044 to 1076.");
    driver.assert_shows("3 of 120 frames late");
    driver.press(Key::N);
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[1]));
    driver.assert_shows("Why frame 1090 was late");

    let strip = driver.rect("Whole run");
    driver.click_at(pos2(
        strip.left() + strip.width() * 30.0 / 119.0,
        strip.center().y,
    ));
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[0]));
    driver.viewer().go_to_frame(FIRST + 110);
    driver.settle();
    assert_eq!(driver.frame(), Some(FIRST + 110));
}

#[test]
fn stepping_through_the_frames_reads_on() {
    let mut driver = in_parts();
    for step in 1..=20 {
        driver.press(Key::ArrowRight);
        assert_eq!(driver.frame(), Some(WORST + step));
        assert!(driver.document().trace().frames().len() <= 33);
    }
}

#[test]
fn the_list_of_worst_frames_and_the_frame_box_cover_the_whole_run() {
    let mut driver = in_parts();
    driver.click("1030 23.00 ms 7.00 ms  Slow job: physics");
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[0]));
    driver.type_into("Go to frame", "1118");
    driver.press(Key::Enter);
    assert_eq!(driver.frame(), Some(1118));
    driver.press(Key::Home);
    assert_eq!(driver.frame(), Some(WORST));
}

#[test]
fn the_view_and_the_selection_last_from_part_to_part() {
    let mut driver = in_parts();
    driver.click_at(driver.point("worker 0", start_of(WORST) + 2 * MS));
    for frame in [WORST + 12, FIRST + 4] {
        let time = start_of(frame)..start_of(frame + 1);
        driver.viewer().set_view(time.clone());
        driver.settle();
        let document = driver.document();
        assert_eq!(document.focus.window().start, time.start as f64);
        assert!(document.trace().frame_numbered(frame + 16).is_some());
        let span = document
            .focus
            .span
            .and_then(|span| span.find(document.trace()));
        let began = span.map(|span| span.time().start);
        assert_eq!(began, (frame > WORST).then_some(start_of(WORST) + MS));
        driver.assert_shows("physics, up to");
    }
}

#[test]
fn a_crash_is_placed_at_the_end_of_the_run_and_not_of_the_part() {
    let mut events = fixture::events(MS);
    events.push(Event::Crash(Crash {
        thread: Some(ThreadId(0)),
        cause: "a stack overflow".into(),
    }));
    parts_of(events).assert_shows("after frame 1119");
}

#[test]
fn one_with_no_frames_is_read_whole() {
    let mut events = fixture::events(MS);
    events.retain(|event| !matches!(event, Event::Frame(_)));
    assert_eq!(parts_of(events).document().trace().item_count(), 361);
}

#[test]
fn it_stays_open_if_another_file_cannot_be_read_and_goes_if_one_can() {
    let mut driver = in_parts();
    for (bytes, stays) in [
        (b"not a trace at all".to_vec(), true),
        (fixture::file(MS), false),
    ] {
        let path = driver.save("other.fwtrace", &bytes);
        driver.viewer().open(path);
        driver.settle();
        assert_eq!(driver.shows("The whole run"), stays);
    }
}
