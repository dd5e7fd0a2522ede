//! What is drawn can be read, and means what it seems to.

use egui::{Color32, Key, Modifiers, Rangef, Rect, vec2};
use egui_kittest::kittest::Queryable;
use framewise_trace::format::*;

use super::driver::{Driver, texts, triangles};
use super::fixture::{self, MS, WORST, start_of};
use super::navigating::bar_of;
use crate::theme::{DARK, job_color, shade};

fn with_events(more: impl IntoIterator<Item = Event>) -> Driver {
    let mut events = fixture::events(MS);
    events.extend(more);
    Driver::with_file(&fixture::file_of(&events))
}

fn painted(driver: &Driver, color: Color32) -> Vec<Rect> {
    let (all, tracks) = (triangles(driver.harness.output()), driver.rect("Tracks"));
    let wanted = |(painted, at): &(_, Rect)| *painted == color && tracks.contains(at.center());
    all.into_iter().filter(wanted).map(|(_, at)| at).collect()
}

fn backlog(time: Nanos, items: u32) -> Event {
    Event::Mark(Mark {
        thread: ThreadId(0),
        time,
        frame: None,
        kind: MarkKind::Backlog(items),
    })
}

#[test]
fn the_backlog_reads_as_its_graph_does_and_debt_is_faint_without_one() {
    let during = start_of(WORST) + 10 * MS..start_of(WORST) + 20 * MS;
    let driver = with_events([backlog(during.start, 240), backlog(during.end, 0)]);
    let name = driver.rect("backlog");
    let under_its_name = Rect::from_min_size(name.left_bottom(), vec2(80.0, 20.0));
    let mut all = texts(driver.harness.output()).into_iter();
    let reading = all.find(|(_, at)| under_its_name.contains(at.center()));
    assert_eq!(reading.unwrap().0, "240");

    let x = |time| driver.point("seat 1 (helper)", time).x;
    let top = driver.rect("seat 1 (helper)").top();
    let row = Rangef::new(top - 3.0, top + 24.0);
    let bright = painted(&driver, DARK.level);
    let is_bright = |time| {
        (bright.iter()).any(|at| row.contains(at.center().y) && at.x_range().contains(x(time)))
    };
    assert!(is_bright(during.start + 5 * MS) && !is_bright(during.end + 5 * MS));
}

#[test]
fn each_job_has_its_colour_and_a_sleep_in_one_is_drawn() {
    let physics = start_of(WORST) + MS..start_of(WORST) + 3 * MS;
    let sample = |time, cpu, voluntary| {
        Event::Usage(Usage {
            thread: ThreadId(1),
            time,
            cpu,
            switches: Some(Switches {
                voluntary,
                involuntary: 0,
            }),
        })
    };
    let mut driver = with_events([sample(physics.start, 0, 0), sample(physics.end, MS / 2, 1)]);
    let color = |name| job_color(false, shade(name));
    assert_ne!(color("physics"), color("animate"));
    assert!(!painted(&driver, color("animate")).is_empty());

    let sleep = painted(&driver, DARK.asleep)[0];
    assert!((sleep.left() - driver.point("worker 0", physics.start).x).abs() < 2.0);
    driver.hover(sleep.center());
    driver.assert_shows("Off its core");
    driver.assert_shows("1.50 ms");
}

#[test]
fn lost_frames_keep_their_room_in_the_strip() {
    let mut events = fixture::events(MS);
    events.retain(|e| !matches!(e, Event::Frame(frame) if (1005..1025).contains(&frame.number)));
    let mut driver = Driver::with_file(&fixture::file_of(&events));
    assert!(texts(driver.harness.output()).iter().any(|t| t.0 == "lost"));
    driver.click_at(bar_of(&driver, 1044));
    assert_eq!(driver.frame(), Some(1044));
}

#[test]
fn a_file_that_is_cut_short_is_not_said_to_have_had_no_frames() {
    let driver = Driver::with_file(&fixture::file(MS)[..300]);
    driver.assert_shows("No frame is in the part of the recording that is left");
}

#[test]
fn a_small_window_keeps_its_units_and_answers_the_keyboard() {
    let mut driver = Driver::new();
    driver.harness.set_size(vec2(1024.0, 640.0));
    driver.press(Key::Num3);
    let top = driver.rect("Jobs").bottom();
    let cells = texts(driver.harness.output()).into_iter();
    let times: Vec<_> = (cells.filter(|(text, at)| at.top() > top && text == "20.00 ms")).collect();
    assert!(
        !times.is_empty() && times.iter().all(|(_, at)| at.width() > 45.0),
        "{times:?}"
    );

    driver.press(Key::Num2);
    driver.assert_shows("baking the lightmap");
    let is_shown = |driver: &Driver| driver.harness.query_by_label("draw calls").is_some();
    assert!(!is_shown(&driver));
    (0..3).for_each(|_| driver.press(Key::PageDown));
    assert!(is_shown(&driver));
    (0..3).for_each(|_| driver.press(Key::PageUp));
    assert!(!is_shown(&driver));
}

#[test]
fn with_no_file_dialog_a_path_can_be_typed() {
    let mut driver = Driver::new();
    let path = driver.save("next.fwtrace", &fixture::file(2 * MS));
    driver
        .harness
        .key_press_modifiers(Modifiers::COMMAND, Key::O);
    driver.settle();
    driver.assert_shows("The system's file dialog did not open");
    driver.type_into("Path", &path.display().to_string());
    driver.press(Key::Enter);
    assert_eq!(driver.viewer().path.as_ref(), Some(&path));
    assert!(!driver.shows("did not open"));
}
