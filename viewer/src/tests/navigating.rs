use egui::{Event, Key, MouseWheelUnit, PointerButton, TouchPhase, pos2, vec2};

use super::driver::Driver;
use super::fixture::{self, FIRST, FRAMES, MS, SLOW_FRAMES, WORST, start_of};

pub fn bar_of(driver: &Driver, number: u64) -> egui::Pos2 {
    let strip = driver.rect("Frame strip");
    let part = ((number - FIRST) as f32 + 0.5) / FRAMES as f32;
    pos2(strip.left() + part * strip.width(), strip.center().y)
}

#[test]
fn goes_to_a_typed_frame() {
    let mut driver = Driver::new();
    driver.press(Key::G);
    driver.harness.event(Event::Text("1,017".into()));
    driver.press(Key::Enter);
    assert_eq!(driver.frame(), Some(1017));
    let window = driver.document().focus.window();
    assert!(window.contains(start_of(1017) as f64) && window.len() < (10 * MS) as f64);
    driver.assert_shows("Frame 1017 was on time");

    driver.type_into("Go to frame", "77");
    driver.press(Key::Enter);
    assert_eq!(driver.frame(), Some(1017));
    driver.assert_shows("There is no frame 77");
}

#[test]
fn keys_that_arrive_all_at_once_act_in_order() {
    let mut driver = Driver::new();
    let down = |key| Event::Key {
        key,
        physical_key: None,
        pressed: true,
        repeat: false,
        modifiers: Default::default(),
    };
    let text = |text: &str| Event::Text(text.into());
    let burst = [down(Key::G), text("g"), text("1009"), down(Key::Enter)];
    driver.harness.input_mut().events.extend(burst);
    driver.settle();
    assert_eq!(driver.frame(), Some(1009));
}

#[test]
fn steps_through_the_late_frames_and_stops_at_the_last() {
    let mut driver = Driver::new();
    driver.click("Next late");
    assert_eq!(driver.frame(), Some(SLOW_FRAMES[1]));
    driver.assert_shows("Why frame 1090 was late");
    for (key, frame) in [
        (Key::N, SLOW_FRAMES[1]),
        (Key::P, WORST),
        (Key::P, SLOW_FRAMES[0]),
        (Key::ArrowRight, SLOW_FRAMES[0] + 1),
        (Key::Home, WORST),
    ] {
        driver.press(key);
        assert_eq!(driver.frame(), Some(frame), "{key:?}");
    }
}

#[test]
fn keys_typed_into_a_box_are_not_shortcuts() {
    let mut driver = Driver::new();
    driver.click("Search");
    driver.press(Key::N);
    assert_eq!(driver.frame(), Some(WORST));
}

#[test]
fn the_strip_goes_to_a_clicked_frame_and_shows_dragged_ones() {
    let mut driver = Driver::new();
    driver.click_at(bar_of(&driver, 1011));
    assert_eq!(driver.frame(), Some(1011));
    driver.drag(
        PointerButton::Primary,
        bar_of(&driver, 1080),
        bar_of(&driver, 1070),
    );
    let window = driver.document().focus.window();
    let in_view = [1069, 1070, 1080, 1081].map(|number| window.contains(start_of(number) as f64));
    assert_eq!(in_view, [false, true, true, false]);
}

#[test]
fn the_wheel_zooms_at_the_pointer_and_a_drag_pans() {
    let mut driver = Driver::new();
    let (time, before) = (start_of(WORST) + 25 * MS, driver.document().focus.window());
    let at = driver.point("worker 0", time);
    driver.hover(at);
    let (unit, phase, modifiers) = (MouseWheelUnit::Point, TouchPhase::Move, Default::default());
    driver.harness.event(Event::MouseWheel {
        unit,
        delta: vec2(0.0, 200.0),
        phase,
        modifiers,
        source: egui::MouseWheelSource::Wheel,
    });
    driver.settle();
    assert!(driver.document().focus.window().len() < before.len() / 2.0);
    assert!(driver.point("worker 0", time).distance(at) < 1.0);

    driver.drag(PointerButton::Primary, at, at - vec2(150.0, 0.0));
    assert!(
        driver
            .point("worker 0", time)
            .distance(at - vec2(150.0, 0.0))
            < 1.0
    );
}

#[test]
fn a_right_drag_measures() {
    let mut driver = Driver::new();
    let [from, to] = [3, 15].map(|time| driver.point("worker 0", start_of(WORST) + time * MS));
    driver.drag(PointerButton::Secondary, from, to);
    driver.assert_shows("12.00 ms");
}

#[test]
fn nothing_is_repainted_while_nothing_changes() {
    let mut driver = Driver::new();
    driver.hover(driver.point("worker 0", start_of(WORST) + 2 * MS));
    driver.press(Key::Slash);
    driver.harness.run_steps(10);
    let viewport = &driver.harness.output().viewport_output[&egui::ViewportId::ROOT];
    assert_eq!(viewport.repaint_delay, std::time::Duration::MAX);
}

#[test]
fn help_lists_the_shortcuts_and_the_theme_can_be_changed() {
    let mut driver = Driver::new();
    driver.press(Key::F1);
    driver.assert_shows("Previous late frame");
    driver.press(Key::Escape);
    assert!(!driver.shows("Previous late frame"));
    driver.click("View");
    driver.click("Light theme");
    assert_eq!(driver.harness.ctx.theme(), egui::Theme::Light);
}

#[test]
fn opens_on_a_stall_between_frames_and_shows_all_of_it() {
    let driver = Driver::with_file(&fixture::file_of(&fixture::stalled_between_frames()));
    assert_eq!(driver.frame(), Some(fixture::SPIKE));
    driver.assert_shows("1 of 26 frames late");
    driver.assert_shows("Why frame 1045 was late");
    driver.assert_shows("deadline");
    driver.rect("1045 200 ms 150 ms  The frame thread's own code: input");
    let resumed = fixture::start_of(fixture::SPIKE + 4);
    assert!(driver.document().focus.window().contains(resumed as f64));
}
