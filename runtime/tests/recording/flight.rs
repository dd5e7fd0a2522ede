//! The flight recorder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use framewise::{FlightRecorder, RecorderReport, Scheduler, Spawner};
use framewise_trace::format::{FrameIndex, SaveReason, SpanKind};

use crate::support::*;

const NEVER_LATE: Duration = Duration::from_secs(3600);

/// Panics in other tests of this process must not trigger it.
fn flight(folder: &Path) -> FlightRecorder {
    let flight = FlightRecorder::new(folder).frames_after(0);
    flight.on_panic(false).stall_after(None)
}

fn start(workers: usize, flight: FlightRecorder) -> (Scheduler, Receiver<RecorderReport>) {
    with_reports(
        builder(workers)
            .frame_budget(NEVER_LATE)
            .flight_recorder(flight),
    )
}

fn late_frame(jobs: &Spawner, number: u64, phase: &'static str) {
    jobs.set_frame_budget(Duration::ZERO);
    let frame = jobs.begin_frame_numbered(number);
    frame.set_phase(phase);
    jobs.complete(jobs.job("culprit").spawn(|| ())).unwrap();
    jobs.set_frame_budget(NEVER_LATE);
}

fn next_save(reports: &Receiver<RecorderReport>) -> PathBuf {
    match reports.recv_timeout(PATIENCE).unwrap() {
        RecorderReport::Saved { path, .. } => path,
        other => panic!("{other}"),
    }
}

#[test]
fn a_late_frame_is_saved_with_the_frames_around_it_off_the_frame_thread() {
    let folder = tempfile::tempdir().unwrap();
    let flight = flight(&folder.path().join("new földer"))
        .frames_before(3)
        .frames_after(2);
    let (sender, saves) = mpsc::channel();
    let report = move |report| sender.send((report, std::thread::current().id())).unwrap();
    let builder = builder(0)
        .frame_budget(NEVER_LATE)
        .on_recorder_report(report);
    let jobs = builder.flight_recorder(flight).build().unwrap();
    let ordinary_frame = |number| {
        run_frame(&jobs, number, 1);
        std::thread::sleep(Duration::from_millis(30));
    };
    (0..6).for_each(ordinary_frame);
    late_frame(&jobs, 6, "playing");
    (7..9).for_each(ordinary_frame);

    let (RecorderReport::Saved { path, .. }, thread) = saves.recv_timeout(PATIENCE).unwrap() else {
        panic!("the save failed");
    };
    assert_ne!(thread, std::thread::current().id());
    assert!(path.to_str().unwrap().ends_with("-late-frame-6.fwtrace"));
    let trace = Trace::open(&path);
    assert_eq!(trace.frame_numbers(), [3, 4, 5, 6, 7, 8]);
    assert_eq!((trace.items("work").len(), trace.lost()), (5, 0));
    assert_eq!(trace.item("culprit").frame, Some(FrameIndex(6)));
    assert_eq!(
        all!(trace, End)[0].reason,
        SaveReason::LateFrame(FrameIndex(6))
    );
}

#[test]
fn saves_are_rate_limited_and_skip_phases() {
    for (interval, expected) in [(NEVER_LATE, &[901][..]), (Duration::ZERO, &[901, 902])] {
        let folder = tempfile::tempdir().unwrap();
        let flight = flight(folder.path()).skip_phase("loading");
        let (jobs, _) = start(0, flight.min_interval(interval));
        for (number, phase) in [(900, "loading"), (901, "playing"), (902, "playing")] {
            late_frame(&jobs, number, phase);
            // A long time before the next would be news of its own.
            jobs.pause_frames();
        }
        drop(jobs);
        let names = file_names(folder.path());
        assert_eq!(names.len(), expected.len(), "{names:?}");
        for (name, number) in names.iter().zip(expected) {
            assert!(name.ends_with(&format!("-frame-{number}.fwtrace")));
        }
    }
}

#[test]
fn a_long_hitch_is_saved_soon_after_a_slight_one() {
    let folder = tempfile::tempdir().unwrap();
    let flight = flight(folder.path())
        .min_interval(NEVER_LATE)
        .frames_after(1000);
    let (jobs, _) = start(0, flight);
    let start = std::time::Instant::now();
    late_frame(&jobs, 1, "playing");
    let far_longer = 2 * start.elapsed() + Duration::from_millis(50);
    jobs.set_frame_budget(Duration::ZERO);
    let frame = jobs.begin_frame_numbered(2);
    std::thread::sleep(far_longer);
    drop((frame, jobs));
    let names = file_names(folder.path());
    assert!(
        names.len() == 2 && names[1].ends_with("-late-frame-2.fwtrace"),
        "{names:?}"
    );
    assert_eq!(
        Trace::open(&folder.path().join(&names[0])).frame_numbers(),
        [1, 2]
    );
}

#[test]
fn the_cap_deletes_the_oldest_of_its_own_files_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let oldest = "framewise-0000000000000001-late-frame-1.fwtrace";
    let older = "framewise-0000000000000002-panic.fwtrace";
    let others = [
        ".framewise-inUse1.fwtrace.part",
        "a.fwtrace",
        "framewise-0000000000000000-late-frame-1 (keep).fwtrace",
        "framewise-0000000000000000-late-frame-1.fwtrace.bak",
        "framewise-1-late-frame-1.fwtrace",
    ];
    for name in others.iter().chain([&oldest, &older]) {
        fs::write(folder.path().join(name), [0; 100_000]).unwrap();
    }
    let abandoned = fs::File::create(folder.path().join(".framewise-killed.fwtrace.part")).unwrap();
    abandoned.set_modified(std::time::UNIX_EPOCH).unwrap();
    drop(abandoned);
    let save_with_cap = |bytes| {
        let (jobs, reports) = start(0, flight(folder.path()).max_bytes(bytes));
        assert!(jobs.recorder().request_save());
        let saved = next_save(&reports);
        saved.file_name().unwrap().to_str().unwrap().to_owned()
    };
    let holds = |ours: &[&str]| {
        let mut expected = [&others, ours].concat();
        expected.sort_unstable();
        assert_eq!(file_names(folder.path()), expected);
    };
    holds(&[older, &save_with_cap(150_000)]);
    holds(&[&save_with_cap(0)]);
}

#[test]
fn a_stalled_frame_shows_who_waits_for_what() {
    let folder = tempfile::tempdir().unwrap();
    let stall_after = Duration::from_millis(50);
    let (jobs, reports) = start(1, flight(folder.path()).stall_after(stall_after));
    let (started, has_started) = mpsc::channel();
    let (release, gate) = mpsc::channel::<()>();
    let stuck = jobs.job("stuck").spawn(move || {
        started.send(()).unwrap();
        gate.recv_timeout(PATIENCE).unwrap_err();
    });
    has_started.recv_timeout(PATIENCE).unwrap();
    let present = jobs.job("present").after(stuck).spawn(|| ());
    let spawner = jobs.spawner();
    let waiter = std::thread::spawn(move || spawner.wait(present));
    let waits = |trace: &Trace| {
        let open = all!(trace, Span)
            .into_iter()
            .filter(|span| span.end.is_none());
        let target = |span: framewise_trace::format::Span| match span.kind {
            SpanKind::Wait(wait) => wait.target,
            _ => None,
        };
        open.filter_map(target).collect::<Vec<_>>()
    };
    while waits(&Trace::of(&jobs)).is_empty() {
        assert!(!waiter.is_finished());
    }

    let frame = jobs.begin_frame_numbered(77);
    let path = next_save(&reports);
    std::thread::sleep(3 * stall_after);
    drop((frame, release, jobs));
    assert_eq!(file_names(folder.path()).len(), 1, "a stall is saved once");
    assert!(path.to_str().unwrap().ends_with("-stall-frame-77.fwtrace"));
    let trace = Trace::open(&path);
    let (stuck, present) = (trace.item("stuck"), &all!(trace, Pending)[0]);
    assert_eq!(
        (stuck.end, &present.waits_for[..]),
        (None, &[stuck.job][..])
    );
    assert_eq!(waits(&trace), [present.job]);
}

#[test]
fn a_panic_is_saved_even_if_the_process_then_aborts() {
    /// A panic cannot unwind out of this, so nothing that comes after the hook can save.
    extern "C" fn fatal() {
        panic!("out of video memory");
    }
    if let Some(folder) = child_folder() {
        // Printing a backtrace can take so long that the frame would count as stalled.
        let flight = FlightRecorder::new(folder.join("hitches")).stall_after(None);
        let (jobs, _) = start(1, flight);
        let _frame = jobs.begin_frame_numbered(12);
        let _ = jobs.wait(jobs.job("upload").spawn(|| fatal()));
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let test = "flight::a_panic_is_saved_even_if_the_process_then_aborts";
    let output = own_process(test, folder.path()).output().unwrap();
    assert!(!output.status.success());
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        stderr.contains("out of video memory"),
        "the earlier hook still runs"
    );

    let hitches = folder.path().join("hitches");
    let name = &file_names(&hitches)[0];
    assert!(name.ends_with("-panic-frame-12.fwtrace"), "{name}");
    let trace = Trace::open(&hitches.join(name));
    let (upload, log) = (trace.item("upload"), &all!(trace, Log)[0]);
    assert_eq!(
        (upload.end, log.job),
        (None, Some((upload.job, upload.site)))
    );
    assert!(log.message.contains("out of video memory"));
}

#[test]
fn a_folder_that_cannot_be_written_fails_the_build_or_is_reported() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("hitches");
    let (jobs, reports) = start(0, flight(&folder));
    fs::remove_dir(&folder).unwrap();
    fs::write(&folder, "in the way").unwrap();
    jobs.recorder().request_save();
    let report = reports.recv_timeout(PATIENCE).unwrap();
    assert!(report.is_problem() && report.to_string().contains("hitches"));

    let error = builder(0)
        .flight_recorder(flight(&folder))
        .build()
        .err()
        .unwrap();
    let expected = format!("cannot save traces in {}", folder.display());
    assert!(error.to_string().contains(&expected), "{error}");

    fs::remove_file(&folder).unwrap();
    jobs.recorder().request_save();
    assert!(next_save(&reports).exists());
}

#[test]
#[cfg(not(feature = "crashes"))]
fn asking_for_crashes_without_the_feature_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let (_jobs, reports) = start(0, flight(folder.path()).on_crash(true));
    let report = reports.try_recv().unwrap().to_string();
    assert!(report.ends_with("Cargo feature `crashes`"), "{report}");
}

#[test]
fn a_request_with_no_flight_recorder_says_so() {
    assert!(!scheduler(0).recorder().request_save());
}
