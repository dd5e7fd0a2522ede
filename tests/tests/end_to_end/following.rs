//! Following a stream as the recorder writes and rotates it.

use std::path::Path;

use framewise::{Scheduler, Stream};
use framewise_trace::analysis::{Follower, is_being_recorded};

const JOBS: usize = 50;

fn streaming(stream: Stream) -> Scheduler {
    Scheduler::builder()
        .workers(0)
        .stream(stream)
        .build()
        .unwrap()
}

/// Each frame overlaps the next.
fn play(jobs: &Scheduler, frames: usize) {
    let mut previous = None;
    for _ in 0..frames {
        let frame = jobs.begin_frame();
        (0..JOBS).for_each(|_| jobs.complete(jobs.job("work").spawn(|| ())).unwrap());
        previous.replace(frame);
        jobs.recorder().flush_stream().unwrap();
    }
    drop(previous);
    jobs.recorder().flush_stream().unwrap();
}

/// The numbers of the frames that it shows, having checked that each has its jobs once.
fn caught_up(follower: &mut Follower) -> Vec<u64> {
    assert!(follower.catch_up().unwrap());
    let trace = follower.trace();
    for frame in trace.frames() {
        let own = trace
            .items()
            .filter(|item| item.frame() == Some(frame.index));
        assert_eq!(own.filter(|item| item.name() == "work").count(), JOBS);
        assert!(frame.is_whole());
    }
    trace.frames().iter().map(|frame| frame.number).collect()
}

fn files_in(folder: &Path) -> usize {
    folder.read_dir().unwrap().count()
}

#[test]
fn a_follower_sees_each_frame_once_across_rotated_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.fwtrace");
    let jobs = streaming(Stream::new(&path).rotate_at(4000));
    let mut follower = Follower::new(&path).unwrap();
    for round in 1..=4 {
        play(&jobs, 7);
        // On a machine that crawls, the oldest may have left the window.
        let frames = caught_up(&mut follower);
        assert!(
            frames
                .iter()
                .copied()
                .eq(frames[0].min(7 * round - 7)..7 * round)
        );
        assert!(is_being_recorded(&path) && !follower.is_over());
    }
    assert!(files_in(folder.path()) > 3 && follower.path() != path);
    drop(jobs);
    follower.catch_up().unwrap();
    assert!(follower.is_over() && !is_being_recorded(&path));
}

#[test]
fn it_passes_over_files_that_have_been_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("v1.2.fwtrace");
    let jobs = streaming(Stream::new(&path).rotate_at(4000).keep_newest(1));
    play(&jobs, 30);
    let frames = caught_up(&mut Follower::new(&path).unwrap());
    assert!(
        frames[0] > 10 && frames.iter().copied().eq(frames[0]..30),
        "{frames:?}"
    );
}

#[test]
fn it_starts_again_when_a_new_run_replaces_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.fwtrace");
    play(&streaming(Stream::new(&path)), 2);
    let mut follower = Follower::new(&path).unwrap();
    assert_eq!(caught_up(&mut follower), [0, 1]);
    let jobs = streaming(Stream::new(&path));
    play(&jobs, 4);
    assert_eq!(caught_up(&mut follower), [0, 1, 2, 3]);
    assert!(!follower.is_over());
}
