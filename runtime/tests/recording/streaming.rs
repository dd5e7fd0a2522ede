//! Streaming a whole run to a file.

use std::fs;
use std::time::Duration;

use framewise::{Level, RecorderReport};
use framewise_trace::format::{Event, Reader};

use crate::support::*;

fn items_so_far(path: &std::path::Path) -> usize {
    let file = fs::read(path).unwrap();
    let events = Reader::new(file.as_slice()).into_iter().flatten();
    events
        .filter(|event| matches!(event, Event::Item(_)))
        .count()
}

#[test]
fn a_stream_holds_more_than_the_rings_and_is_readable_as_it_grows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("whole run é.fwtrace");
    let (jobs, reports) = with_reports(builder(0).ring_events(200).record_to(&path));
    let long_frame = jobs.begin_frame();
    for round in 0..6 {
        jobs.recorder().set_key("round", round);
        run_frame(&jobs, round * 50, 50);
        wait_until(|| items_so_far(&path) as u64 == (round + 1) * 50);
    }
    drop(long_frame);
    drop(jobs);

    let trace = Trace::open(&path);
    assert!(
        trace
            .items("work")
            .iter()
            .map(|i| i.tag.unwrap())
            .eq(0..300)
    );
    assert_eq!((trace.frame_numbers(), trace.lost()), ((0..7).collect(), 0));
    assert_eq!(all!(trace, Key).last().unwrap().value, "5");
    let reports: Vec<_> = reports.try_iter().collect();
    assert!(matches!(reports[..], [RecorderReport::Saved { .. }]));
}

#[test]
fn a_file_that_cannot_be_created_fails_the_build() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("missing/run.fwtrace");
    let error = builder(1)
        .record_to(&path)
        .build()
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains(&format!("cannot record to {}", path.display())),
        "{error}"
    );
    let error = builder(1)
        .record_to(&path)
        .recording(false)
        .build()
        .err()
        .unwrap();
    assert!(error.to_string().contains("recording to be on"), "{error}");
}

#[test]
#[cfg(unix)]
fn a_stuck_disk_stalls_nothing_and_the_loss_is_counted_exactly() {
    const LINES: usize = 100_000;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    let (resume, gate) = std::sync::mpsc::channel::<()>();
    let disk = std::thread::spawn({
        let path = path.clone();
        move || {
            let (mut pipe, mut file) = (fs::File::open(path).unwrap(), Vec::new());
            gate.recv_timeout(PATIENCE)
                .expect("recording waited for the disk");
            std::io::copy(&mut pipe, &mut file).unwrap();
            file
        }
    });
    let (jobs, reports) = with_reports(builder(0).ring_events(8192).record_to(&path));
    for line in 0..LINES {
        jobs.recorder().log(Level::Info, line);
    }
    resume.send(()).unwrap();
    drop(jobs);

    let trace = Trace::read(&disk.join().unwrap());
    let lost = trace.lost();
    assert!(lost > 0);
    assert_eq!(all!(trace, Log).len() + lost as usize, LINES);
    let last = reports.try_iter().last().unwrap();
    assert!(matches!(last, RecorderReport::Dropped { events, .. } if events == lost));
}

#[test]
#[cfg(unix)]
fn a_disk_that_fills_is_reported_and_keeps_what_was_written() {
    if child_folder().is_none() {
        let folder = tempfile::tempdir().unwrap();
        let test = "streaming::a_disk_that_fills_is_reported_and_keeps_what_was_written";
        let stderr = assert_passes(&mut own_process(test, folder.path()));
        assert!(stderr.contains("framewise: cannot record to run.fwtrace: File too large"));
        assert!(stderr.contains("framewise: run.fwtrace lacks "), "{stderr}");
        return;
    }
    let path = std::path::Path::new("run.fwtrace");
    limit_file_size(8192);
    let jobs = builder(0).record_to(path).build().unwrap();
    run_frame(&jobs, 0, 10);
    wait_until(|| items_so_far(path) == 10);
    run_frame(&jobs, 10, 5000);
    drop(jobs);
    assert!((10..5000).contains(&items_so_far(path)));
}

#[test]
fn the_environment_turns_recording_on_only_where_it_is_allowed() {
    let Some(folder) = child_folder() else {
        let folder = tempfile::tempdir().unwrap();
        let test = "streaming::the_environment_turns_recording_on_only_where_it_is_allowed";
        let variables = [
            ("FRAMEWISE_RECORD", "run.fwtrace"),
            ("FRAMEWISE_HITCHES", "hitches"),
        ];
        assert_passes(own_process(test, folder.path()).envs(variables));
        return;
    };
    let late = || builder(0).frame_budget(Duration::ZERO).recording(false);
    run_frame(&late().build().unwrap(), 0, 1);
    assert!(file_names(&folder).is_empty());

    run_frame(&late().allow_environment(true).build().unwrap(), 0, 1);
    assert_eq!(Trace::open("run.fwtrace".as_ref()).items("work").len(), 1);
    assert_eq!(file_names("hitches".as_ref()).len(), 1);
}
