//! The tour, and what the demo does with no display.

use assert_cmd::assert::Assert;
use framewise_trace::analysis::Trace;

use crate::demo;

fn printed(run: &Assert) -> (&str, &str) {
    let output = run.get_output();
    let text = |bytes| str::from_utf8(bytes).unwrap();
    (text(&output.stdout), text(&output.stderr))
}

#[test]
fn the_tour_saves_a_trace_and_explains_its_worst_frames() {
    let folder = tempfile::tempdir().unwrap();
    let run = demo(folder.path(), "--tour --frames 60").success();
    let (stdout, stderr) = printed(&run);
    let trace = Trace::open(folder.path().join("tour.fwtrace")).unwrap();
    for planted in [20, 40] {
        assert!(trace.frame_numbered(planted).unwrap().late);
    }
    let worst = trace.explain(trace.worst_frame().unwrap()).to_string();
    assert!(stdout.contains(worst.trim_end()), "{stdout}");
    assert_eq!(stderr, "", "--headless leaves out the viewer");
}

#[test]
#[cfg(all(target_os = "linux", feature = "window"))]
fn with_no_display_the_tour_ends_well_and_the_window_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let without_display = |arguments| {
        crate::command(folder.path(), arguments)
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY")
            .env_remove("WAYLAND_SOCKET")
            .assert()
    };
    let tour = without_display("--tour --frames 30").success();
    let (stdout, stderr) = printed(&tour);
    assert!(stdout.contains("The worst frames"), "{stdout}");
    assert!(stderr.contains("there is no display"), "{stderr}");

    let window = without_display("--frames 30").code(2);
    let (_, stderr) = printed(&window);
    assert!(stderr.contains("no display, so use --headless"), "{stderr}");
}
