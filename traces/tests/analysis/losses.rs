//! What a trace still says when it lost only one kind of event.

use std::num::NonZeroU64;

use framewise_trace::analysis::budgets::Budgets;
use framewise_trace::analysis::{MetricKind, Trace};
use framewise_trace::format::*;

const MS: Nanos = 1_000_000;
const MAIN: ThreadId = ThreadId(0);

/// A loss in the first six of ten frames.
const LOST: Lost = Lost {
    thread: Some(MAIN),
    count: 7,
    from: 0,
    to: 55 * MS,
};

/// Ten frames, each with a timer and a counter.
fn trace_with(losses: impl IntoIterator<Item = Event>) -> Trace {
    let site = SiteId(1);
    let mut events = vec![Event::Site(Site {
        id: site,
        name: "draws".into(),
        file: "game.rs".into(),
        line: 1,
    })];
    for number in 0..10 {
        let (index, start) = (FrameIndex(number as u32), number * 10 * MS);
        let (thread, frame, end) = (MAIN, Some(index), Some(start + 8 * MS));
        events.extend([
            Event::Frame(Frame {
                index,
                number,
                start,
                end,
                begin_thread: thread,
                end_thread: thread,
                budget: 9 * MS,
                phase: None,
                guard: false,
            }),
            Event::Span(Span {
                thread,
                start,
                end,
                frame,
                kind: SpanKind::Timer(site),
            }),
            Event::Counter(Counter {
                thread,
                time: start,
                frame,
                site,
                unit: Unit::Count,
                adds: true,
                value: 3.0,
            }),
        ]);
    }
    Trace::from_events(Header::default(), events.into_iter().chain(losses))
}

fn only(detail: Detail) -> [Event; 2] {
    let lost = LOST;
    [
        Event::LostOnly(LostOnly { lost, detail }),
        Event::Lost(lost),
    ]
}

#[test]
fn a_loss_of_one_detail_cuts_no_frame_and_spoils_only_its_own_metrics() {
    for (detail, timed, counted) in [
        (Detail::Logs, 10, 10),
        (Detail::Usage, 10, 10),
        (Detail::Timers, 4, 10),
        (Detail::Counters, 10, 4),
    ] {
        let trace = trace_with(only(detail));
        assert_eq!(trace.lost_events(), 7);
        assert!(trace.frames().iter().all(|frame| frame.is_whole()));
        let lacking = trace.frames().iter().filter(|f| trace.lacks(f, detail));
        assert!(lacking.map(|frame| frame.number).eq(0..6));
        for (kind, frames) in [(MetricKind::Timer, timed), (MetricKind::Counter, counted)] {
            let metric = &trace.metrics().of_kind(kind)[0];
            assert_eq!(metric.values().count(), frames, "{detail:?}");
            assert_eq!(metric.value(&trace.frames()[0]).is_some(), frames == 10);
        }
    }
}

#[test]
fn a_second_loss_that_looks_the_same_still_cuts() {
    let trace = trace_with(only(Detail::Logs).into_iter().chain([Event::Lost(LOST)]));
    assert_eq!(trace.frames().iter().filter(|frame| frame.cut).count(), 6);
}

#[test]
fn a_pending_job_keeps_any_number_of_dependencies() {
    let job = |id| JobId(NonZeroU64::new(u64::MAX - id).unwrap());
    let pending = Pending {
        job: job(0),
        site: SiteId(0),
        priority: Priority::Background,
        ready: None,
        waits_for: (1..=600_000).map(job).collect(),
    };
    let events = [Event::Pending(pending.clone())];
    let file = write_trace(Vec::new(), &Header::default(), &events).unwrap();
    let trace = Trace::read(file.as_slice(), drop).unwrap();
    assert!(trace.pending() == [pending]);
}

#[test]
fn a_budget_is_refused_only_for_a_loss_of_what_it_judges() {
    let text = "version = 1\nwarmup_frames = 0\n[[budget]]\nmetric = \"counter\"\nname = \"draws\"\nmax = 5\n";
    let budgets: Budgets = text.parse().unwrap();
    assert!(budgets.check(&trace_with(only(Detail::Logs))).is_ok());
    let refused = budgets.check(&trace_with(only(Detail::Counters)));
    let error = refused.unwrap_err().to_string();
    assert!(error.contains("6 of 10 frames lost events"), "{error}");
}
