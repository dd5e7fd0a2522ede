//! The critical path, frames that change threads, and frames that never end.

use framewise_trace::analysis::{CauseKind, Part, Trace};
use framewise_trace::format::*;

use crate::script::*;

/// Each segment of the worst frame's path: its part, the name of its entry, and its microseconds.
fn path(trace: &Trace) -> Vec<(Part, &str, u64)> {
    let segments = explain(trace).path.into_iter().map(|segment| {
        let entry = segment.span.entry.and_then(|id| trace.entry(id));
        let time = (segment.span.time.end - segment.span.time.start) / US;
        (segment.part, entry.map_or("", |entry| entry.name()), time)
    });
    segments.collect()
}

#[test]
fn the_path_follows_edges_queues_and_waits_and_not_what_runs_beside_them() {
    let mut s = Script::new();
    s.item(OTHER_WORKER, "beside", 0..2500);
    s.item(WORKER, "ahead", 0..1000);
    let first = s.item(WORKER, "first", 1000..3000).scheduled(200).id();
    s.span(WORKER, 1500..2000, SpanKind::Blocking);
    s.span(OTHER_WORKER, 2500..3080, SpanKind::Park);
    let second = s
        .item(OTHER_WORKER, "second", 3080..4000)
        .after(3000, first)
        .id();
    s.wait(MAIN, 300..4010, Some(second));
    s.external(MAIN, "vsync", 4500..5000);
    s.end_frame(5000);
    assert_eq!(
        path(&s.trace()),
        [
            (Part::Outside, "", 200),
            (Part::Queued, "ahead", 800),
            (Part::Running, "first", 500),
            (Part::Blocked, "blocking", 500),
            (Part::Running, "first", 1000),
            (Part::Waking, "park", 80),
            (Part::Running, "second", 920),
            (Part::Waking, "wait", 10),
            (Part::Outside, "", 490),
            (Part::Blocked, "", 500),
        ]
    );
}

#[test]
fn the_path_enters_a_nested_loop_by_its_last_batch() {
    let mut s = Script::new();
    let outer = s.item(WORKER, "outer", 100..6000).id();
    let inner = s.job();
    for (thread, time) in [
        (WORKER, 1000..2000),
        (OTHER_WORKER, 1020..2000),
        (OTHER_WORKER, 2000..5000),
    ] {
        s.item(thread, "batch", time)
            .batch_of(inner)
            .ready(1000, Release::Parent(outer));
    }
    s.wait(WORKER, 1000..5030, Some(inner));
    s.wait(MAIN, 100..6000, Some(outer));
    s.end_frame(6000);
    assert_eq!(
        path(&s.trace()),
        [
            (Part::Outside, "", 100),
            (Part::Running, "outer", 900),
            (Part::Waking, "", 20),
            (Part::Running, "batch", 980),
            (Part::Running, "batch", 3000),
            (Part::Waking, "wait", 30),
            (Part::Running, "outer", 970),
        ]
    );
}

#[test]
fn a_scope_that_names_the_wrong_job_is_followed_to_the_last_one() {
    let mut s = Script::new();
    let early = s.item(WORKER, "early", 0..1000).id();
    s.item(OTHER_WORKER, "last", 0..5000);
    s.item(WORKER, "unrelated", 1000..5005).background();
    if let SpanKind::Wait(wait) = &mut s.wait(MAIN, 0..5010, None).kind {
        wait.ended_by = Some(early);
    }
    s.end_frame(5010);
    assert_eq!(
        path(&s.trace()),
        [(Part::Running, "last", 5000), (Part::Waking, "wait", 10)]
    );
}

/// Simulated on the main thread, then submitted on the render thread while the next one begins.
fn pipelined(costs: impl Fn(u64) -> (u64, u64)) -> Trace {
    let mut s = Script::new();
    let mut render_free = 0;
    for number in 0..10 {
        let (simulate, submit) = costs(number);
        let job = s.item(WORKER, "simulate", 10..simulate).scheduled(10).id();
        s.wait(MAIN, 10..simulate + 5, Some(job));
        let entered = (simulate + 20).max(u64::saturating_sub(render_free, s.origin) / US + 5);
        s.mark(RENDER, entered, MarkKind::FrameEntered);
        s.timer(RENDER, "submit", entered..entered + submit);
        render_free = s.at(entered + submit);
        let next = s.at(entered + 5);
        s.end_frame(entered + submit).end_thread = RENDER;
        s.origin = next;
    }
    s.unsampled()
}

#[test]
fn a_frame_that_ends_on_a_render_thread_is_followed_on_both() {
    let trace = pipelined(|number| (if number == ODD { 24_000 } else { 4000 }, 3000));
    assert_cause(&trace, CauseKind::SlowJob, Some("simulate"), 20.0);

    let trace = pipelined(|number| (4000, if number == ODD { 23_000 } else { 3000 }));
    let cause = assert_cause(&trace, CauseKind::OutsideJobs, Some("submit"), 20.0);
    assert_eq!(cause.span.thread, RENDER);

    // The next frame was simulated in time, and then waited for the render thread.
    let next = trace.explain(trace.frame_numbered(ODD + 1).unwrap());
    assert_covers_the_frame(&next);
    assert_eq!(next.causes[0].job.as_deref(), Some("submit"));
    assert_eq!(next.time_in(Part::Running), 3990 * US);
}

fn pend(s: &mut Script, name: &str, waits_for: &[JobId]) -> JobId {
    let (job, site) = (s.job(), s.site(name));
    s.events.push(Event::Pending(Pending {
        job,
        site,
        priority: Priority::Normal,
        ready: None,
        waits_for: waits_for.into(),
    }));
    job
}

fn stalled(blocker: impl Fn(&mut Script) -> JobId) -> Trace {
    let mut s = Script::new();
    (0..5).for_each(|_| s.ordinary_frame());
    let blocker = blocker(&mut s);
    let draw = pend(&mut s, "draw", &[blocker]);
    let site = s.site("draw");
    let span = s.wait(MAIN, 500..500, Some(draw));
    span.end = None;
    if let SpanKind::Wait(wait) = &mut span.kind {
        wait.target_site = Some(site);
    }
    s.span(MAIN, 600..600, SpanKind::Park).end = None;
    s.span(OTHER_WORKER, 600..600, SpanKind::Park).end = None;
    s.stall(2_000_500);
    s.trace()
}

fn stalls(trace: &Trace) -> Vec<String> {
    let stalls = explain(trace).stalls.into_iter();
    stalls.map(|stall| stall.sentence).collect()
}

#[test]
fn a_stalled_frame_says_who_is_waiting_for_what() {
    let trace = stalled(|s| {
        s.span(WORKER, 500_500..500_500, SpanKind::Blocking).end = None;
        s.item(WORKER, "load", 500_000..500_000).open().id()
    });
    assert_eq!(
        stalls(&trace),
        [
            "For 2.00 s, thread \"main\" has been waiting for \"draw\" (game.rs:14). That depends on \
             \"load\" (game.rs:13), which is running on thread \"worker 0\".",
            "For 1.50 s, thread \"worker 0\" has been inside `blocking`, in the job \"load\" (game.rs:13).",
        ]
    );
    assert_cause(&trace, CauseKind::WaitedOnBlocking, Some("load"), 1500.0);
}

#[test]
fn a_stall_on_a_signal_names_it() {
    let trace = stalled(|s| pend(s, "fence", &[]));
    assert!(stalls(&trace)[0].ends_with("which is a signal that nobody has set."));
    assert_cause(&trace, CauseKind::ExternalWait, Some("fence"), 2000.0);
}

#[test]
fn a_stall_on_mail_names_its_owner() {
    let trace = stalled(|s| {
        let (resize, ready) = (pend(s, "resize", &[]), s.at(500));
        if let Some(Event::Pending(pending)) = s.events.last_mut() {
            pending.ready = Some(ready);
        }
        crate::mail::post(s, 500, resize, RENDER);
        resize
    });
    let ending = r#"which has stood for 2.00 s in the mailbox "gl" of thread "render"."#;
    assert!(stalls(&trace)[0].ends_with(ending));
}

#[test]
fn a_wait_for_nothing_recorded_is_not_given_a_cause() {
    let trace = among_ordinary(|s| {
        let unknown = s.job();
        s.wait(MAIN, 0..30_000, Some(unknown));
        s.end_frame(30_000);
    });
    let explanation = explain(&trace.trace());
    assert_eq!(explanation.causes, []);
    assert!(explanation.notes[0].contains("does not show for what"));
}
