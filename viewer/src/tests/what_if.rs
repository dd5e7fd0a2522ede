//! Dependencies, stack samples and replays.

use egui::Key;
use egui_kittest::kittest::Queryable;
use framewise_trace::format::*;

use super::driver::Driver;
use super::fixture::{self, MS, SLOW_FRAMES, start_of};
use crate::tracks::timeline::ROW_HEIGHT;

/// "cull" comes after both of the others, though only "animate" releases it.
fn with_every_edge() -> Driver {
    let mut events = fixture::events(MS);
    let items = events.iter().filter_map(|event| match event {
        Event::Item(item) if item.priority != Priority::Background => Some(*item),
        _ => None,
    });
    let items = Vec::from_iter(items);
    for [physics, animate, cull] in items.as_chunks().0 {
        let edges = [(animate, None), (cull, Some(animate.job))].map(|(item, also)| Scheduled {
            thread: ThreadId(0),
            time: physics.ready,
            job: item.job,
            scope: None,
            may_block: false,
            in_graph: false,
            after: [Some(physics.job), also, None, None],
        });
        events.extend(edges.map(Event::Scheduled));
    }
    Driver::with_file(&fixture::file_of(&events))
}

fn go_to_a_slow_frame(driver: &mut Driver) {
    driver.viewer().go_to_frame(SLOW_FRAMES[0]);
    driver.settle();
}

#[test]
fn a_job_lists_all_its_dependencies_both_ways() {
    let mut driver = with_every_edge();
    go_to_a_slow_frame(&mut driver);
    driver.click_at(driver.point("worker 0", start_of(SLOW_FRAMES[0]) + 5 * MS));
    driver.assert_shows("Needed by");
    driver.click("cull");
    driver.assert_shows("Depends on");
    assert!(!driver.shows("Needed by"));
    driver.click("physics");
    driver.assert_shows("Needed by");
    assert!(!driver.shows("Depends on"));
}

#[test]
fn a_faster_job_puts_a_late_frame_on_time() {
    let mut driver = with_every_edge();
    go_to_a_slow_frame(&mut driver);
    driver.assert_shows("out of its way, the frame needs");
    driver.press(Key::Num8);
    driver.assert_shows("Frame 1030 took 23.0");
    driver.assert_shows("It would take 23.0");

    driver.click("Change");
    let listed = driver.harness.get_all_by_label("physics").last();
    listed.expect("the job is offered").click();
    driver.settle();
    driver.assert_shows("It would take 13.0");
    driver.assert_shows(", on time");
}

#[test]
fn an_older_trace_says_what_it_lacks() {
    let mut driver = Driver::new();
    driver.press(Key::Num8);
    driver.assert_shows("lacks what a replay needs");
}

#[test]
fn a_sampled_stack_is_shown_in_the_timeline_and_under_its_cause() {
    let stack = fixture::stack_at(ModuleId(0), 0xabc);
    let (mut events, start) = (fixture::events(MS), stack.start);
    events.push(Event::Stack(stack));
    let mut driver = Driver::with_file(&fixture::file_of(&events));
    go_to_a_slow_frame(&mut driver);
    driver.assert_shows("sampled");

    let mut band = driver.point("worker 0", start + MS);
    band.y = driver.rect("worker 0").top() + ROW_HEIGHT + 3.0;
    driver.hover(band);
    driver.assert_shows("Running in");
    driver.assert_shows("+0xabc");
}
