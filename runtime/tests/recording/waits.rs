//! What is recorded of the time between items: waits, parks, blocking and a full ring (R2).

use std::sync::mpsc;

use framewise::blocking;
use framewise_trace::format::{MarkKind, Source, Span, SpanKind, WaitCall};

use crate::support::*;

fn spans_of(trace: &Trace, kind: SpanKind) -> Vec<Span> {
    let mut spans = all!(trace, Span);
    spans.retain(|span| span.kind == kind);
    spans
}

#[test]
fn a_wait_names_its_call_its_target_and_the_job_that_ended_it() {
    let jobs = scheduler(0);
    let first = jobs.job("first").spawn(|| ());
    let last = jobs.job("last").after(first).spawn(|| ());
    let both = jobs.combine(&[first, last]);
    jobs.complete_only(both).unwrap();

    let trace = Trace::of(&jobs);
    let [
        Span {
            kind: SpanKind::Wait(wait),
            ..
        },
    ] = all!(trace, Span)[..]
    else {
        panic!("{:?}", trace.events);
    };
    assert_eq!(wait.call, WaitCall::CompleteOnly);
    assert_eq!(
        (wait.target, wait.ended_by),
        (Some(both.id()), Some(last.id()))
    );
    assert_eq!(trace.name(wait.target_site.unwrap()), "combined");
}

#[test]
fn an_item_says_where_it_was_taken_from() {
    let jobs = scheduler(0);
    jobs.scope(|s| {
        s.job("shared").spawn(|| _ = s.job("own").spawn(|| ()));
        jobs.complete_only(s.job("claimed").spawn(|| ())).unwrap();
    });
    let trace = Trace::of(&jobs);
    let sources = ["shared", "own", "claimed"].map(|name| trace.item(name).source);
    assert_eq!(sources, [Source::Shared, Source::Own, Source::Claimed]);
}

#[test]
fn a_worker_with_nothing_to_do_is_shown_as_parked() {
    let jobs = scheduler(1);
    wait_until(|| {
        let parks = spans_of(&Trace::of(&jobs), SpanKind::Park);
        parks.iter().any(|park| park.end.is_none())
    });
}

#[test]
fn blocking_is_recorded_with_the_hand_offs_of_its_seat() {
    let jobs = scheduler(1);
    let load = jobs.job("load").spawn(|| blocking(|| ()));
    jobs.wait(load).unwrap();

    let trace = Trace::of(&jobs);
    let (load, blocked) = (trace.item("load"), spans_of(&trace, SpanKind::Blocking)[0]);
    assert!(
        blocked.thread == load.thread && blocked.start >= load.start && blocked.end <= load.end
    );
    let marks = all!(trace, Mark).into_iter();
    let marks: Vec<_> = marks
        .filter(|mark| mark.thread == load.thread)
        .map(|mark| mark.kind)
        .collect();
    assert_eq!(marks, [MarkKind::SeatGiven(0), MarkKind::SeatTaken(0)]);
}

#[test]
fn a_full_ring_is_recorded_whether_it_makes_room_or_overflows() {
    let jobs = builder(0).capacity(1).build().unwrap();
    jobs.scope(|s| {
        s.job("fills").spawn(|| _ = s.job("overflows").spawn(|| ()));
        s.job("makes room").spawn(|| ());
    });
    let trace = Trace::of(&jobs);
    assert_eq!(spans_of(&trace, SpanKind::MakeRoom).len(), 1);
    let overflow = MarkKind::Overflow(trace.item("overflows").site);
    assert!(all!(trace, Mark).iter().any(|mark| mark.kind == overflow));
}

#[test]
fn a_join_records_only_a_half_that_was_stolen() {
    let jobs = builder(1).max_threads(1).build().unwrap();
    let (ran, has_run) = mpsc::channel();
    let stolen = move || ran.send(()).unwrap();
    jobs.join(|| has_run.recv_timeout(PATIENCE).unwrap(), stolen);
    // The one worker runs this job, so nobody is there to steal.
    let alone = jobs
        .job("alone")
        .spawn(|| _ = framewise::join(|| (), || ()));
    jobs.wait(alone).unwrap();
    assert_eq!(Trace::of(&jobs).items("join").len(), 1);
}
