//! Lanes, frames and lookups.

use framewise_trace::analysis::{Entry, Trace};
use framewise_trace::format::*;

use crate::script::*;

fn nested() -> Script {
    let mut s = Script::new();
    s.item(WORKER, "inner", 20..50);
    s.span(WORKER, 60..70, SpanKind::Park);
    s.wait(WORKER, 20..80, None);
    s.item(WORKER, "outer", 0..100);
    s.item(WORKER, "instant", 100..100);
    s.item(WORKER, "next", 100..130);
    s
}

#[test]
fn entries_nest_the_same_in_whatever_order_they_come() {
    for seed in 0..20 {
        let mut script = nested();
        fastrand::Rng::with_seed(seed).shuffle(&mut script.events);
        let trace = script.unsampled();
        let lane = trace.lane(WORKER).unwrap();
        let entries = lane
            .entries()
            .map(|e| (e.name(), e.depth(), e.self_time() / US));
        assert_eq!(
            entries.collect::<Vec<_>>(),
            [
                ("outer", 0, 40),
                ("wait", 1, 20),
                ("inner", 2, 30),
                ("park", 2, 10),
                ("instant", 0, 0),
                ("next", 0, 30)
            ]
        );
        let at =
            [10, 20, 55, 90, 100, 130].map(|time| lane.entry_at(time * US).map_or("", Entry::name));
        assert_eq!(at, ["outer", "inner", "wait", "outer", "next", ""]);
    }
}

#[test]
fn an_item_comes_back_as_it_was_recorded_however_long_it_took() {
    let mut s = Script::new();
    let parent = s.job();
    let item = s
        .item(WORKER, "slow", 10_000_000..30_000_000)
        .ready(7, Release::Parent(parent))
        .0;
    (item.tag, item.debt, item.source) = (Some(u64::MAX), 64, Source::Stolen(3));
    (item.share, item.panicked, item.ran_in) = (true, true, Some(FrameIndex(9)));
    let item = *item;
    let span = *s.span(WORKER, 11_000_000..12_000_000, SpanKind::Blocking);
    s.span(WORKER, 13_000_000..14_000_000, SpanKind::Blocking);
    let trace = s.unsampled();
    let lane = trace.lane(WORKER).unwrap();
    assert_eq!(lane.get(0).unwrap().item(), Some(item));
    assert_eq!(lane.get(1).unwrap().span(), Some(span));
    assert_eq!(lane.get(0).unwrap().self_time(), 18_000 * MS);
}

#[test]
fn edges_are_found_both_ways() {
    let mut s = Script::new();
    let batches = s.job();
    for i in 0..100 {
        let thread = [WORKER, OTHER_WORKER][i as usize % 2];
        s.item(thread, "batch", i * 10..i * 10 + 15)
            .batch_of(batches);
        s.item(MAIN, "unrelated", i * 10..i * 10 + 5);
    }
    let follower = s
        .item(WORKER, "follower", 1010..1100)
        .after(1006, batches)
        .id();
    let child = s
        .item(MAIN, "child", 1200..1300)
        .ready(1050, Release::Parent(follower))
        .id();
    let trace = s.unsampled();
    assert_eq!(trace.items_of(batches).count(), 100);
    let released: Vec<_> = trace.released_by(batches).map(Entry::name).collect();
    assert_eq!(released, ["follower"]);
    let child = trace.items_of(child).next().unwrap();
    let chain = std::iter::successors(Some(child), |entry| entry.releaser());
    let chain: Vec<_> = chain
        .map(|entry| (entry.name(), entry.end() / US))
        .collect();
    assert_eq!(
        chain,
        [("child", 1300), ("follower", 1100), ("batch", 1005)]
    );
}

#[test]
fn timers_that_overlap_are_all_found() {
    let mut s = Script::new();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (start, longest) = (rng.u64(..1000), [5, 300][rng.usize(..2)]);
        s.timer(MAIN, "timer", start..start + rng.u64(..longest));
    }
    let trace = s.unsampled();
    let lane = trace.lane(MAIN).unwrap();
    for from in (0..1400 * US).step_by(7001) {
        let all = lane.timers().iter().rev();
        let overlapping = all.filter(|timer| timer.start < from + 9000 && timer.end > from);
        assert!(lane.timers_in(from..from + 9000).eq(overlapping));
    }
}

#[test]
fn frames_are_late_cut_or_open() {
    let mut s = Script::new();
    let lost = |thread, to| {
        Event::Lost(Lost {
            thread,
            count: 3,
            from: 0,
            to,
        })
    };
    s.events
        .extend([lost(Some(WORKER), MS), lost(None, 10 * PERIOD)]);
    s.end_frame(90_000);
    s.end_frame(10_000).number = 77;
    s.end_frame(10_001);
    s.item(WORKER, "running", 0..0).open();
    s.stall(5000);
    let trace = s.unsampled();
    let states: Vec<_> = trace
        .frames()
        .iter()
        .map(|f| (f.late, f.cut, f.open))
        .collect();
    assert_eq!(
        states,
        [
            (true, true, false),
            (false, false, false),
            (true, false, false),
            (false, false, true)
        ]
    );
    assert_eq!(trace.frame_numbered(77).unwrap().position, 1);
    assert_eq!(trace.worst_frame().unwrap().number, 3);
    assert_eq!(trace.lost_events(), 6);
    let running = trace.items().next().unwrap();
    assert_eq!((running.is_open(), running.duration()), (true, 5 * MS));
}

#[test]
fn a_truncated_file_keeps_its_whole_frames_and_reports_progress() {
    let mut writer = Writer::new(Vec::new(), &Header::default()).unwrap();
    let mut s = Script::new();
    for _ in 0..10 {
        s.ordinary_frame();
        s.events
            .drain(..)
            .for_each(|event| writer.write(&event).unwrap());
        writer.flush().unwrap();
    }
    let file = writer.finish().unwrap();
    let mut read = 0;
    let whole = Trace::read(file.as_slice(), |bytes| read = bytes).unwrap();
    assert_eq!((read, whole.item_count()), (file.len() as u64, 20));
    assert!(whole.damage().is_none() && whole.frames().iter().all(|frame| frame.is_whole()));

    let part = Trace::read(&file[..file.len() * 3 / 4], |_| ()).unwrap();
    assert!(part.damage().truncated);
    assert!(part.frames()[0].is_whole() && part.frames().last().unwrap().cut);
}
