//! Streaming a whole run to a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use std::{fs, io};

#[cfg(unix)]
use framewise::Level;
use framewise::RecorderReport;
use framewise_trace::format::{Event, Reader};

use crate::support::*;

fn items_so_far(path: &Path) -> usize {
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
fn streams_are_started_flushed_and_stopped_while_frames_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("capture.fwtrace");
    let jobs = scheduler(1);
    let recorder = jobs.recorder().clone();
    recorder.flush_stream().and(recorder.stop_stream()).unwrap();
    for first in [1, 5] {
        let frame_under_way = jobs.begin_frame();
        jobs.complete(jobs.job("before").spawn(|| ())).unwrap();
        assert_eq!(recorder.start_stream(&path).unwrap(), path);
        drop(frame_under_way);
        let second = recorder.start_stream(folder.path().join("second"));
        assert_eq!(second.unwrap_err().kind(), io::ErrorKind::AlreadyExists);

        run_frame(&jobs, 0, 10);
        recorder.flush_stream().unwrap();
        let file = fs::read(&path).unwrap();
        let mut reader = Reader::new(file.as_slice()).unwrap();
        let frame_end = reader.find_map(|event| match event {
            Event::Frame(frame) => frame.end,
            _ => None,
        });
        assert!(frame_end.unwrap() < reader.finish().unwrap().gaps[0].from);
        assert_eq!(items_so_far(&path), 10);

        run_frame(&jobs, 10, 10);
        recorder.stop_stream().unwrap();
        run_frame(&jobs, 20, 10);
        let trace = Trace::open(&path);
        assert_eq!(trace.frame_numbers(), [first, first + 1]);
        assert_eq!((all!(trace, Item).len(), trace.lost()), (20, 0));
    }
    drop(jobs);
    let error = recorder.start_stream(&path).unwrap_err().to_string();
    assert!(error.ends_with("the scheduler has shut down"), "{error}");
    assert_eq!(file_names(folder.path()), ["capture.fwtrace"]);
}

#[test]
fn the_report_callback_can_stop_the_stream_and_cannot_hang_it() {
    let folder = tempfile::tempdir().unwrap();
    let recorder = Arc::new(OnceLock::<framewise::Recorder>::new());
    let (sender, outcomes) = mpsc::channel();
    let stop = {
        let recorder = recorder.clone();
        move |_| {
            _ = sender.send((
                recorder.wait().flush_stream(),
                recorder.wait().stop_stream(),
            ))
        }
    };
    let stream = framewise::Stream::new(folder.path().join("run.fwtrace")).rotate_at(1);
    let jobs = builder(0).stream(stream).on_recorder_report(stop);
    let jobs = jobs.build().unwrap();
    recorder.set(jobs.recorder().clone()).unwrap();
    for _ in 0..2 {
        run_frame(&jobs, 0, 1);
        jobs.recorder().flush_stream().unwrap();
    }
    let (flushed, stopped) = outcomes.recv_timeout(PATIENCE).unwrap();
    assert_eq!(flushed.unwrap_err().kind(), io::ErrorKind::Deadlock);
    stopped.unwrap();
}

fn diverted_to(reports: &mpsc::Receiver<RecorderReport>) -> PathBuf {
    match reports.try_recv().unwrap() {
        RecorderReport::Diverted { path, .. } => path,
        other => panic!("{other}"),
    }
}

#[test]
fn a_later_stream_to_one_path_gets_its_own_file_and_a_save_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.fwtrace");
    let first = builder(0).record_to(&path).build().unwrap();
    run_frame(&first, 0, 1);
    first.recorder().flush_stream().unwrap();
    let later = [2, 3].map(|count| {
        let (jobs, reports) = with_reports(builder(0).record_to(&path));
        run_frame(&jobs, 0, count);
        diverted_to(&reports)
    });
    let refused = first.recorder().save(&path).unwrap_err();
    assert_eq!(refused.kind(), io::ErrorKind::ResourceBusy);
    drop(first);
    let items = |path: &Path| Trace::open(path).items("work").len();
    assert_eq!(
        [items(&path), items(&later[0]), items(&later[1])],
        [1, 2, 3]
    );
}

#[test]
fn what_inherits_the_variable_leaves_the_first_trace_alone() {
    const VARIABLE: &str = "FRAMEWISE_RECORD";
    let record = |count| {
        run_frame(
            &builder(0).allow_environment(true).build().unwrap(),
            0,
            count,
        )
    };
    if child_folder().is_some() {
        return [2, 3].into_iter().for_each(record);
    }
    for (has_parent, expected) in [(true, &[1, 2, 3][..]), (false, &[2, 3])] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.fwtrace");
        let parent = has_parent.then(|| builder(0).record_to(&path).build().unwrap());
        parent.iter().for_each(|jobs| run_frame(jobs, 0, 1));
        let stderr = assert_passes(own_process(&this_test(), folder.path()).env(VARIABLE, &path));
        assert_eq!(
            stderr.matches("another stream has").count(),
            expected.len() - 1
        );
        drop(parent);

        let items = |name: &String| Trace::open(&folder.path().join(name)).items("work").len();
        let mut counts: Vec<_> = file_names(folder.path()).iter().map(items).collect();
        assert_eq!(counts.last(), expected.first(), "run.fwtrace sorts last");
        counts.sort_unstable();
        assert_eq!(counts, expected);
    }
}

/// A named pipe that nobody reads until the sender is dropped, and then all that went through it.
#[cfg(unix)]
fn stuck_disk(path: &Path) -> (mpsc::Sender<()>, std::thread::JoinHandle<Vec<u8>>) {
    let made = std::process::Command::new("mkfifo").arg(path).status();
    assert!(made.unwrap().success());
    let (path, (resume, gate)) = (path.to_owned(), mpsc::channel());
    let disk = std::thread::spawn(move || {
        let (mut pipe, mut file) = (fs::File::open(path).unwrap(), Vec::new());
        let waited = gate.recv_timeout(PATIENCE);
        assert_ne!(waited, Err(mpsc::RecvTimeoutError::Timeout), "a hang");
        io::copy(&mut pipe, &mut file).unwrap();
        file
    });
    (resume, disk)
}

/// Logs until the loss is reported, slowly enough that only the disk can cause it. Gives the count.
#[cfg(unix)]
fn log_until_dropped(jobs: &framewise::Spawner, reports: &mpsc::Receiver<RecorderReport>) -> usize {
    let mut lines = 0;
    wait_until(|| {
        (0..200).for_each(|_| jobs.recorder().log(Level::Info, fastrand::u128(..)));
        lines += 200;
        matches!(reports.try_recv(), Ok(RecorderReport::Dropped { .. }))
    });
    lines
}

#[test]
#[cfg(unix)]
fn a_stuck_disk_does_not_hang_the_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    let (resume, disk) = stuck_disk(&path);
    let (jobs, reports) = with_reports(builder(1).ring_events(8192).record_to(&path));
    log_until_dropped(&jobs, &reports);
    drop(jobs);
    let gave_up = reports.try_iter().any(|report| {
        matches!(report, RecorderReport::Failed { error, .. } if error.kind() == io::ErrorKind::TimedOut)
    });
    assert!(gave_up);
    drop(resume);
    disk.join().unwrap();
}

#[test]
#[cfg(unix)]
fn a_stuck_disk_stalls_nothing_and_the_loss_is_reported_at_once_and_counted_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    let (resume, disk) = stuck_disk(&path);
    let (jobs, reports) = with_reports(builder(0).ring_events(8192).record_to(&path));
    let lines = log_until_dropped(&jobs, &reports);
    drop((resume, jobs));

    let trace = Trace::read(&disk.join().unwrap());
    let lost = trace.lost();
    assert!(lost > 0);
    assert_eq!(all!(trace, Log).len() + lost as usize, lines);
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
    let path = Path::new("run.fwtrace");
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
