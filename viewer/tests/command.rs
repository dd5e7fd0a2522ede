//! The binary, as far as it runs with no display. `smoke.sh` gives it one.

use std::process::Command;

/// Runs the viewer, expects exit status 2, and returns its standard error.
fn refusal(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_framewise-viewer"))
        .args(arguments)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .env_remove("WAYLAND_SOCKET")
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{message}");
    message
}

#[test]
fn a_frame_needs_a_trace() {
    assert!(refusal(&["--frame", "3"]).contains("<TRACE>"));
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_display_it_says_so_and_points_to_the_command() {
    let message = refusal(&["run.fwtrace"]);
    assert!(message.contains("there is no display"), "{message}");
    assert!(message.contains("framewise explain"), "{message}");
}
