//! Bad flags are refused with their cause, before the run.

use crate::demo;

#[test]
fn bad_flags_name_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, cause) in [
        ("--frames 0", "--frames"),
        ("--workers many", "--workers"),
        ("--workers 1000000", "workers"),
        ("--entities 0", "--entities"),
        ("--budget 16", "unit"),
        ("--budget 0ms", "above zero"),
        ("--fault slow-job", "KIND@FRAME"),
        ("--fault slow@3", "slow-job, more-work"),
        ("--fault slow-job@soon", "whole number"),
        ("--frames 10 --fault slow-job@10", "the last frame is 9"),
        (
            "--fault slow-job@3 --fault ring-full@3",
            "already has slow-job",
        ),
        (
            "--workers 1 --fault background-on-frame-thread@3",
            "--no-guard",
        ),
        (
            "--workers 0 --fault workers-in-background@3",
            "at least one worker",
        ),
        ("--extra-work culling=15", "flocking, animation"),
        ("--extra-work flocking=-1", "percentage"),
        ("--frames 1000000 --out missing/run.fwtrace", "run.fwtrace"),
        ("--frames 1000000 --out .", "folder"),
        (
            "--frames 1000000 --stream missing/run.fwtrace",
            "run.fwtrace",
        ),
    ] {
        let run = demo(folder.path(), arguments).code(2).stdout("");
        let message = String::from_utf8_lossy(&run.get_output().stderr);
        assert!(message.contains(cause), "{arguments} gave: {message}");
    }
    assert_eq!(
        folder.path().read_dir().unwrap().count(),
        0,
        "nothing is left behind"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_stream_to_a_full_disk_fails_the_run_and_spares_the_saved_trace() {
    let folder = tempfile::tempdir().unwrap();
    let run = demo(
        folder.path(),
        "--frames 30 --stream /dev/full --out run.fwtrace",
    )
    .code(2);
    let message = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(
        message.contains("error: cannot record to /dev/full"),
        "{message}"
    );
    assert!(folder.path().join("run.fwtrace").exists());
}
