//! A stream that goes on in a new file when one is full.

use std::path::Path;
use std::sync::mpsc;

use framewise::{Level, Priority, RecorderReport, Scheduler, Stream};
use framewise_trace::format::SaveReason;

use crate::support::*;

const FRAMES: u64 = 60;
const JOBS: u64 = 400;

fn rotating(workers: usize, folder: &Path) -> Scheduler {
    let stream = Stream::new(folder.join("run.fwtrace")).rotate_at(30_000);
    builder(workers).stream(stream).build().unwrap()
}

/// Follows the links from the first file. Opening each checks that it stands alone.
fn row_of_files(folder: &Path) -> Vec<Trace> {
    let open = |name: &str| Trace::open(&folder.join(name));
    let next = |trace: &Trace| all!(trace, NextFile).first().map(|next| open(&next.name));
    let files: Vec<_> = std::iter::successors(Some(open("run.fwtrace")), next).collect();
    assert!(files.len() >= 4, "{} files", files.len());
    assert_eq!(files.len(), file_names(folder).len());
    for (number, trace) in (1..).zip(&files) {
        let is_rotated = all!(trace, End)[0].reason == SaveReason::Rotated;
        assert_eq!((is_rotated, trace.lost()), (number < files.len(), 0));
    }
    files
}

/// The frames that ended in each file in turn, having checked that their jobs are there too.
fn whole_frames(files: &[Trace]) -> Vec<u64> {
    let mut numbers = Vec::new();
    for trace in files {
        let items = trace.items("work");
        for frame in all!(trace, Frame).iter().filter(|f| f.end.is_some()) {
            let own = items.iter().filter(|item| item.frame == Some(frame.index));
            assert_eq!(own.count() as u64, JOBS, "frame {}", frame.number);
            numbers.push(frame.number);
        }
    }
    numbers
}

#[test]
fn each_file_stands_alone_and_each_frame_and_item_is_in_exactly_one() {
    let folder = tempfile::tempdir().unwrap();
    let jobs = rotating(1, folder.path());
    jobs.recorder().set_key("map", "harbour");
    let ((started, has_started), (release, gate)) = (mpsc::channel(), mpsc::channel::<()>());
    let long_job = jobs.job("bake").priority(Priority::Background).may_block();
    long_job.spawn(move || _ = (started.send(()), gate.recv()));
    has_started.recv_timeout(PATIENCE).unwrap();
    for frame in 0..FRAMES {
        run_frame(&jobs, frame * JOBS, JOBS);
        if frame % 25 == 0 {
            jobs.recorder().flush_stream().unwrap();
        }
    }
    drop((release, jobs));

    let files = row_of_files(folder.path());
    assert!(whole_frames(&files).into_iter().eq(0..FRAMES));
    let items = files.iter().flat_map(|trace| trace.items("work"));
    assert!(items.map(|item| item.tag.unwrap()).eq(0..FRAMES * JOBS));
    for pair in files.windows(2) {
        assert_eq!(pair[0].item("bake").end, None);
        assert_eq!(all!(pair[1], Key)[0].value, "harbour");
        // The next frame's start gives the last whole one its interval.
        assert_eq!(
            pair[0].frame_numbers().last(),
            pair[1].frame_numbers().first()
        );
    }
    assert!(files.last().unwrap().item("bake").end.is_some());
    for name in file_names(folder.path()) {
        let bytes = folder.path().join(name).metadata().unwrap().len();
        assert!(bytes < 90_000, "{bytes} bytes");
    }
}

#[test]
fn frames_that_overlap_are_whole_in_exactly_one_file() {
    let folder = tempfile::tempdir().unwrap();
    let jobs = rotating(0, folder.path());
    let half_of = |frame: &framewise::Frame| {
        let _entered = frame.enter();
        (0..JOBS / 2).for_each(|_| jobs.complete(jobs.job("work").spawn(|| ())).unwrap());
    };
    let mut drawing = None;
    for _ in 0..FRAMES {
        let simulating = jobs.begin_frame();
        half_of(&simulating);
        drawing.replace(simulating).inspect(half_of);
    }
    drawing.inspect(half_of);
    drop(jobs);
    assert!(
        whole_frames(&row_of_files(folder.path()))
            .into_iter()
            .eq(0..FRAMES)
    );
}

#[test]
fn a_frame_that_outlasts_its_file_is_marked_as_cut_where_it_ends() {
    let folder = tempfile::tempdir().unwrap();
    let jobs = rotating(0, folder.path());
    let level = jobs.begin_frame();
    (0..FRAMES).for_each(|_| run_frame(&jobs, 0, JOBS));
    drop((level, jobs));
    let last = row_of_files(folder.path()).pop().unwrap();
    let level = all!(last, Frame)
        .into_iter()
        .find(|frame| frame.number == 0);
    assert_eq!(all!(last, Lost)[0].from, level.unwrap().start);
}

#[test]
fn a_program_without_frames_rotates_too() {
    let folder = tempfile::tempdir().unwrap();
    let jobs = rotating(0, folder.path());
    (0..30_000).for_each(|line| jobs.recorder().log(Level::Info, line));
    drop(jobs);
    let files = row_of_files(folder.path());
    let lines = files.iter().flat_map(|trace| all!(trace, Log));
    assert!(
        lines
            .map(|log| log.message.parse::<u32>().unwrap())
            .eq(0..30_000)
    );
}

#[test]
fn old_files_are_deleted_but_the_first_keeps_its_claim() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.fwtrace");
    let stream = Stream::new(&path).rotate_at(1).keep_newest(2);
    let (jobs, reports) = with_reports(builder(0).stream(stream));
    for _ in 0..6 {
        run_frame(&jobs, 0, 1);
        jobs.recorder().flush_stream().unwrap();
    }
    assert!(scheduler(0).recorder().save(&path).is_err());
    drop(jobs);
    let is_saved = |report: &RecorderReport| matches!(report, RecorderReport::Saved { .. });
    let count = reports.try_iter().filter(is_saved).count();
    assert!(count >= 6);
    let mut kept: Vec<_> = (count - 2..=count)
        .map(|n| format!("run.{n}.fwtrace"))
        .collect();
    kept.push("run.fwtrace".into());
    kept.sort();
    assert_eq!(file_names(folder.path()), kept);
}
