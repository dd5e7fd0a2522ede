//! Jobs that only one thread may run.

use framewise_trace::analysis::CauseKind::*;
use framewise_trace::format::{JobId, MarkKind, ThreadId};

use crate::script::*;

pub fn post(s: &mut Script, time: u64, job: JobId, owner: ThreadId) {
    let mailbox = s.site("gl");
    s.mark(WORKER, time, MarkKind::Posted(job, mailbox, owner));
}

/// Scripts, and then the upload of what a worker loaded until `loaded`.
fn streaming(s: &mut Script, loaded: u64, scripts: u64, upload: u64) {
    s.timer(MAIN, "scripts", 0..scripts);
    let load = s.item(WORKER, "load", 10..loaded).background().id();
    let item = s.item(MAIN, "upload", scripts..scripts + upload);
    let job = item.background().after(loaded, load).id();
    post(s, loaded, job, MAIN);
    s.end_frame(scripts + upload + 10);
}

fn usual_streaming(s: &mut Script) {
    streaming(s, 2000, 3000, 900);
}

#[test]
fn the_frame_does_not_wait_for_mail_that_it_runs_in_passing() {
    let trace = among(usual_streaming, |s| streaming(s, 22_000, 23_000, 900)).trace();
    let cause = assert_cause(&trace, OutsideJobs, Some("scripts"), 20.0);
    assert!(!cause.sentence.contains("mailbox"), "{cause:?}");
}

#[test]
fn long_background_mail_is_blamed_as_mail() {
    let trace = among(usual_streaming, |s| streaming(s, 2000, 3000, 20_900)).trace();
    let cause = assert_cause(&trace, BackgroundOnFrameThread, Some("upload"), 20.0);
    let place = r#"the mailbox "gl" of thread "main""#;
    assert!(cause.sentence.contains(place), "{cause:?}");
    assert!(cause.remedy.contains("`run_for`"), "{cause:?}");
}

#[test]
fn background_mail_on_the_frame_thread_is_no_misuse() {
    let summary = among(usual_streaming, usual_streaming).trace().summary();
    assert_eq!(summary.warnings, []);
}

#[test]
fn an_owner_that_keeps_the_frames_mail_waiting_is_named() {
    let frame = |s: &mut Script, shaders: u64| {
        s.timer(RENDER, "shaders", 0..shaders);
        let item = s.item(RENDER, "resize", shaders..shaders + 500);
        let resize = item.scheduled(100).id();
        post(s, 100, resize, RENDER);
        s.wait(MAIN, 100..shaders + 510, Some(resize));
        s.end_frame(shaders + 510);
    };
    let trace = among(|s| frame(s, 2000), |s| frame(s, 22_000)).trace();
    let cause = assert_cause(&trace, OutsideJobs, Some("shaders"), 20.0);
    let delay = r#"stood for 21.90 ms in the mailbox "gl" of thread "render""#;
    assert!(cause.sentence.contains(delay), "{cause:?}");
}
