//! Frames, and which one work belongs to (R7).

use std::time::Duration;

use framewise::{Level, Priority};
use framewise_trace::format::{FrameIndex, MarkKind};

use crate::support::*;

#[test]
fn a_frame_has_its_number_budget_and_phase() {
    let jobs = builder(0)
        .frame_budget(Duration::from_millis(5))
        .build()
        .unwrap();
    assert_eq!(jobs.begin_frame().number(), 0);
    jobs.set_frame_budget(Duration::from_millis(7));
    let frame = jobs.begin_frame_numbered(u64::MAX);
    frame.set_phase("menu");
    frame.set_phase("loading");
    drop(frame);

    let trace = Trace::of(&jobs);
    let frames = all!(trace, Frame);
    let facts = frames
        .iter()
        .map(|f| (f.number, f.budget, f.phase.map(|p| trace.name(p))));
    assert!(facts.eq([(0, 5_000_000, None), (u64::MAX, 7_000_000, Some("loading"))]));
}

#[test]
fn work_belongs_to_the_entered_frame_or_else_the_newest() {
    let jobs = scheduler(0);
    let spawner = jobs.spawner();
    let (rendered, _simulated) = (jobs.begin_frame(), jobs.begin_frame());
    let render = move || {
        let entered = rendered.enter();
        let inner = spawner.clone();
        spawner.job("draw").spawn(move || {
            inner.job("draw child").spawn(|| ());
        });
        drop(entered);
        spawner.job("after leaving").spawn(|| ());
    };
    std::thread::spawn(render).join().unwrap();
    let spawner = jobs.spawner();
    drop(jobs);

    let trace = Trace::of(&spawner);
    let [old, new] = [0, 1].map(|index| Some(FrameIndex(index)));
    let frames_of = |name| (trace.item(name).frame, trace.item(name).ran_in);
    assert_eq!(frames_of("draw"), (old, new));
    assert_eq!(frames_of("draw child"), (old, new));
    assert_eq!(frames_of("after leaving"), (new, new));
    let rendered = all!(trace, Frame)[0];
    assert_ne!(rendered.begin_thread, rendered.end_thread);
    let marks = all!(trace, Mark);
    let entry = marks
        .iter()
        .find(|m| m.kind == MarkKind::FrameEntered)
        .unwrap();
    assert_eq!((entry.frame, entry.thread), (old, rendered.end_thread));
}

#[test]
fn a_frame_job_logs_to_its_own_frame_and_a_background_job_to_the_newest() {
    let jobs = scheduler(0);
    let frame = jobs.begin_frame();
    let handles = [Priority::Normal, Priority::Background].map(|priority| {
        let recorder = jobs.recorder().clone();
        let job = jobs.job("talk").priority(priority);
        job.spawn(move || recorder.log(Level::Info, format_args!("{priority:?}")))
    });
    drop(frame);
    let _frame = jobs.begin_frame();
    jobs.complete(jobs.combine(&handles)).unwrap();

    let logs = all!(Trace::of(&jobs), Log);
    let frames = logs
        .iter()
        .map(|log| (log.message.as_str(), log.frame.unwrap().0));
    assert_eq!(
        frames.collect::<Vec<_>>(),
        [("Normal", 0), ("Background", 1)]
    );
}

#[test]
fn each_frame_ends_with_the_backlog() {
    let jobs = scheduler(0);
    let frame = jobs.begin_frame();
    for _ in 0..3 {
        jobs.job("bake").priority(Priority::Background).spawn(|| ());
    }
    drop(frame);
    let marks = all!(Trace::of(&jobs), Mark);
    assert_eq!(marks.last().unwrap().kind, MarkKind::Backlog(3));
}

#[test]
fn with_recording_off_frames_still_count_and_a_save_says_why_it_cannot() {
    let jobs = builder(0).recording(false).build().unwrap();
    run_frame(&jobs, 0, 3);
    let frame = jobs.begin_frame();
    frame.set_phase("menu");
    let _inert = (frame.enter(), jobs.recorder().timer("nothing"));
    assert_eq!(frame.number(), 1);
    assert_eq!(jobs.recorder().snapshot(Duration::MAX), []);
    let error = jobs.recorder().write_to(Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "recording is off");
}
