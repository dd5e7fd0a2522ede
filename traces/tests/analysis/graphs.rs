//! The time series, against plain scans of the same events.

use framewise_trace::analysis::{Activity, Graphs, Series, Trace};
use framewise_trace::format::{Nanos, Priority, SpanKind};

use crate::script::*;

/// 5,000 items on one worker, with nested spans, gaps, and a background item now and then.
fn busy_worker() -> Trace {
    let (mut s, mut rng) = (Script::new(), fastrand::Rng::with_seed(3));
    let (mut now, mut debt) = (0, 0);
    for _ in 0..5000 {
        let end = now + rng.u64(4..12);
        let ready = now.saturating_sub(rng.u64(..900));
        let item = s.item(WORKER, "job", now..end).scheduled(ready).0;
        item.debt = debt;
        debt = (debt + 1).min(64);
        if rng.u8(..70) == 0 {
            (item.priority, item.share, debt) = (Priority::Background, item.debt == 64, 0);
        }
        match rng.u8(..8) {
            0 => _ = s.span(WORKER, now + 1..end - 1, SpanKind::Blocking),
            1 => _ = s.wait(WORKER, now + 1..end - 1, None),
            _ => {}
        }
        now = end + rng.u64(..3);
    }
    s.unsampled()
}

fn edges(from: Nanos, width: Nanos, columns: u64) -> Vec<Nanos> {
    (0..=columns).map(|i| from + i * width).collect()
}

#[test]
fn occupancy_matches_the_innermost_entry_at_each_microsecond() {
    let trace = busy_worker();
    let (graphs, lane) = (Graphs::new(&trace), trace.lane(WORKER).unwrap());
    for (width, tolerance) in [(7 * US, 0), (900 * US, 0), (4 * MS, 60 * US)] {
        let edges = edges(1234 * US, width, 11);
        for (column, spent) in graphs.occupancy(lane, &edges).into_iter().enumerate() {
            let time = edges[column]..edges[column + 1];
            for &activity in Activity::ALL {
                let doing = |&t: &Nanos| {
                    lane.entry_at(t).map_or(Activity::Idle, |e| e.activity()) == activity
                };
                let exact = time.clone().step_by(1000).filter(doing).count() as u64 * US;
                assert_eq!(graphs.time_spent(lane, time.clone()).of(activity), exact);
                assert!(spent.of(activity).abs_diff(exact) <= tolerance);
            }
        }
    }
}

#[test]
fn debt_is_exact_when_zoomed_in_and_keeps_its_extremes_when_zoomed_out() {
    let trace = busy_worker();
    let graphs = Graphs::new(&trace);
    let items: Vec<_> = trace.items().filter_map(|entry| entry.item()).collect();
    // What one item left is the debt that the next one recorded.
    let exact = Series::new(
        items
            .windows(2)
            .map(|w| (w[0].start, w[1].debt.into()))
            .collect(),
    );
    let close = edges(20 * MS, 20 * US, 100);
    let expected: Vec<_> = close
        .windows(2)
        .map(|e| exact.between(e[0]..e[1]))
        .collect();
    assert_eq!(graphs.debt(&trace, 1, &close), expected);
    for column in graphs.debt(&trace, 1, &edges(0, 10 * MS, 4)) {
        assert_eq!(column.map(|debt| (debt.min, debt.max)), Some((0.0, 64.0)));
    }
    let shares: Vec<_> = items
        .iter()
        .filter(|item| item.share)
        .map(|item| item.start)
        .collect();
    assert!(!shares.is_empty());
    assert_eq!(graphs.share_takes(1), shares);
}

#[test]
fn the_backlogs_age_is_that_of_its_oldest_item() {
    let trace = busy_worker();
    let graphs = Graphs::new(&trace);
    let items = trace.items().filter_map(|entry| entry.item());
    let background: Vec<_> = items
        .filter(|item| item.priority == Priority::Background)
        .collect();
    for time in edges(0, 333 * US, 130).windows(2) {
        let waiting = background.iter().filter(|item| item.start > time[0]);
        let ages = waiting.map(|item| item.start.min(time[1]).saturating_sub(item.ready));
        assert_eq!(
            graphs.backlog_age(time[0]..time[1]).max,
            ages.max().unwrap_or(0) as f64
        );
    }
}

#[test]
fn an_item_that_waits_between_samples_is_in_the_backlog() {
    let mut s = Script::new();
    s.mark(MAIN, 100, framewise_trace::format::MarkKind::Backlog(0));
    s.item(WORKER, "bake", 3000..3100)
        .scheduled(1000)
        .background();
    s.mark(WORKER, 3000, framewise_trace::format::MarkKind::Backlog(0));
    s.end_frame(5000);
    let trace = s.trace();
    let backlog = |time| {
        trace
            .backlog()
            .between(time * US..time * US + 1)
            .unwrap()
            .max
    };
    assert_eq!([500, 2000, 4000].map(backlog), [0.0, 1.0, 0.0]);
}

#[test]
fn a_series_finds_the_extremes_of_any_range_and_passes_over_nan() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut value = |i| {
        if i % 97 == 0 {
            f64::NAN
        } else {
            rng.f64() - 0.5
        }
    };
    let values: Vec<f64> = (0..3000).map(&mut value).collect();
    let series = Series::new((1..).map(|i| i * 10).zip(values.iter().copied()).collect());
    assert_eq!(series.between(0..10), None);
    for _ in 0..300 {
        let from = rng.usize(..2990);
        let to = rng.usize(from + 2..3000);
        let found = series
            .between(from as u64 * 10 + 15..to as u64 * 10 + 5)
            .unwrap();
        let range = || values[from..to].iter().copied();
        assert_eq!(Some(found.min), range().reduce(f64::min));
        assert_eq!(Some(found.max), range().reduce(f64::max));
    }
}
