//! Tests that drive a thread's log directly, with made-up jobs and times.

use std::num::NonZeroU64;
use std::panic::Location;

use framewise_trace::format::{
    Event, FrameIndex, Item, JobId, Priority, Source, SpanKind, ThreadId, Wait, WaitCall,
};

use super::storage::open;
use super::*;
use crate::{Level, Unit};

struct NoScheduler;

impl Probe for NoScheduler {
    fn backlog(&self) -> u32 {
        0
    }

    fn frame_guard(&self) -> bool {
        false
    }

    fn pending(&self, _: &dyn Fn(Ticks) -> Nanos) -> Vec<format::Pending> {
        Vec::new()
    }
}

fn recorder(ring_events: usize) -> (Recorder, ThreadLog) {
    let mut config = RecorderConfig::default();
    config.ring_events = Some(ring_events);
    config.profilers = false;
    let no_probe = Weak::<NoScheduler>::new();
    let recorder = Recorder::start(config, Settings::default(), no_probe).unwrap();
    let log = recorder.engine_log().unwrap();
    (recorder, log)
}

fn job(number: u64) -> JobId {
    JobId(NonZeroU64::new(number).unwrap())
}

fn plain_item(number: u64) -> ItemStart {
    ItemStart {
        job: job(number),
        site: names::site::SITES
            .find_or_add_at("plain".into(), Location::caller())
            .unwrap(),
        tag: None,
        priority: Priority::High,
        seat: None,
        ready: 0,
        source: Source::Own,
        share: false,
        debt: 0,
        batch: false,
        frame: None,
        released_by: Releaser::thread(ThreadId(0)),
    }
}

fn items(recorder: &Recorder) -> Vec<Item> {
    let events = recorder.snapshot(Duration::MAX).into_iter();
    let item = |event| match event {
        Event::Item(item) => Some(item),
        _ => None,
    };
    events.filter_map(item).collect()
}

#[test]
fn every_field_of_an_item_survives_packing() {
    const LAST_JOB: u64 = (1 << 56) - 1;
    let full = ItemStart {
        tag: Some(u64::MAX),
        priority: Priority::Background,
        seat: Some(4095),
        source: Source::Stolen(4094),
        share: true,
        debt: 64,
        batch: true,
        frame: Some(FrameIndex(u32::MAX - 1)),
        released_by: Releaser::dependency(job(LAST_JOB - 1)),
        ..plain_item(LAST_JOB)
    };
    let zeroes = ItemStart {
        tag: Some(0),
        priority: Priority::Normal,
        seat: Some(0),
        source: Source::Shared,
        frame: Some(FrameIndex(0)),
        released_by: Releaser::parent(job(1)),
        ..plain_item(2)
    };
    let claimed = ItemStart {
        priority: Priority::Low,
        source: Source::Claimed,
        released_by: Releaser::thread(ThreadId(u32::MAX)),
        ..plain_item(3)
    };
    let (recorder, log) = recorder(8);
    let written = [full, zeroes, claimed, plain_item(4)];
    for item in &written {
        log.begin_item(recorder.now(), || *item);
        log.end_item(recorder.now(), item.share);
    }
    let read = items(&recorder);
    assert_eq!(read.len(), written.len());
    for (read, item) in read.into_iter().zip(written) {
        let expected = Item {
            job: item.job,
            site: item.site.id(),
            tag: item.tag,
            priority: item.priority,
            seat: item.seat,
            source: item.source,
            share: item.share,
            debt: item.debt,
            batch: item.batch,
            panicked: item.share,
            frame: item.frame,
            ran_in: None,
            released_by: item.released_by.unpack(),
            ..read
        };
        assert_eq!(read, expected);
    }
}

#[test]
fn the_largest_wait_keeps_the_job_that_ended_it() {
    let (recorder, log) = recorder(8);
    let wait = Wait {
        call: WaitCall::Shutdown,
        target: Some(job(u64::MAX)),
        target_site: Some(plain_item(1).site.id()),
        priority: Priority::Background,
        ended_by: Some(job(u64::MAX)),
    };
    log.begin_span(SpanKind::Wait(wait), recorder.now());
    log.end_span(recorder.now(), Some(job(7)));
    let ended_by = Some(job(7));
    let expected = SpanKind::Wait(Wait { ended_by, ..wait });
    let events = recorder.snapshot(Duration::MAX);
    let is_it = |event: &Event| matches!(event, Event::Span(span) if span.kind == expected);
    assert!(events.iter().any(is_it), "{events:?}");
}

#[test]
fn a_clock_that_steps_back_gives_no_negative_duration() {
    let (recorder, log) = recorder(8);
    let earlier = recorder.now();
    std::thread::sleep(Duration::from_millis(1));
    let item = ItemStart {
        ready: Ticks::MAX,
        ..plain_item(1)
    };
    log.begin_item(recorder.now(), || item);
    log.end_item(earlier, false);
    let item = items(&recorder)[0];
    assert_eq!((item.ready, item.end), (item.start, Some(item.start)));
}

#[test]
fn items_nest_to_any_depth_and_the_outer_ones_show_as_open() {
    let (recorder, log) = recorder(1000);
    for number in 1..=200 {
        log.begin_item(recorder.now(), || plain_item(number));
    }
    let open = items(&recorder);
    assert_eq!(open.len(), open::VISIBLE_DEPTH + 1, "and the innermost");
    assert!(open.iter().all(|item| item.end.is_none()));

    for _ in 0..200 {
        log.end_item(recorder.now(), false);
    }
    let ended = items(&recorder);
    assert!(ended.iter().map(|i| i.job).eq((1..=200).rev().map(job)));
    assert!(ended.iter().all(|item| item.end.is_some()));
}

#[test]
fn a_save_during_writing_gives_each_item_whole_and_once() {
    use std::sync::atomic::{AtomicBool, Ordering};

    let (recorder, _) = recorder(64);
    let done = AtomicBool::new(false);
    let snapshots: Vec<_> = std::thread::scope(|threads| {
        threads.spawn(|| {
            let log = recorder.engine_log().unwrap();
            for number in (1..).take_while(|_| !done.load(Ordering::Relaxed)) {
                let tag = Some(!number);
                let item = plain_item(number);
                log.begin_item(recorder.now(), || ItemStart { tag, ..item });
                log.end_item(recorder.now(), false);
            }
        });
        let snapshots = std::iter::repeat_with(|| items(&recorder));
        let snapshots = snapshots.filter(|items| !items.is_empty()).take(100);
        let snapshots = snapshots.collect();
        done.store(true, Ordering::Relaxed);
        snapshots
    });
    for items in snapshots {
        assert!(items.iter().all(|item| item.tag == Some(!item.job.0.get())));
        let numbers: Vec<_> = items.iter().map(|item| item.job.0.get()).collect();
        let different: std::collections::HashSet<_> = numbers.iter().collect();
        assert_eq!(different.len(), numbers.len(), "{numbers:?}");
    }
}

/// R1.
#[test]
fn a_thread_records_while_a_reader_holds_every_lock() {
    use std::sync::mpsc;

    let (recorder, log) = recorder(8);
    let (locked, is_locked) = mpsc::channel();
    let (recorded, has_recorded) = mpsc::channel();
    let shared = recorder.0.clone();
    let reader = std::thread::spawn(move || {
        let _keys = shared.keys.lock();
        shared.lanes.while_locked(|| {
            locked.send(()).unwrap();
            has_recorded.recv_timeout(Duration::from_secs(60))
        })
    });
    is_locked.recv().unwrap();
    let frame = recorder.begin_frame();
    log.begin_item(recorder.now(), || plain_item(1));
    drop(recorder.timer("timer"));
    recorder.counter("draws", Unit::Count).add(1.0);
    recorder.log(Level::Info, "line");
    log.end_item(recorder.now(), false);
    drop(frame);
    let _ = recorded.send(());
    assert_eq!(
        reader.join().unwrap(),
        Ok(()),
        "recording waited for a lock"
    );
}

#[test]
fn a_visit_finds_what_a_save_does() {
    use reading::visit::{Scratch, visit};

    let (recorder, log) = recorder(8);
    let (_frame, draws) = (
        recorder.begin_frame(),
        recorder.counter("draws", Unit::Count),
    );
    for number in 1..=20 {
        log.begin_item(recorder.now(), || plain_item(number));
        recorder.log(Level::Info, "é".repeat(number as usize * 20));
        draws.add(1.0);
        log.end_item(recorder.now(), false);
    }
    let _timer = recorder.timer("open");
    log.begin_item(recorder.now(), || plain_item(21));

    let (shared, mut visited) = (&recorder.0, Vec::new());
    let (lane, cut) = (shared.lanes.iter().next().unwrap(), recorder.now());
    let mut keep = |found: reading::decode::Found<'_>| visited.push(found.into_event());
    visit(lane, 0, cut, &shared.clock, &mut Scratch::new(), &mut keep);
    let in_order = |events: Vec<Event>| {
        use Event::{Counter, Item, Log, Lost, LostOnly, Span};
        let is_kept = |e: &Event| {
            matches!(
                e,
                Item(_) | Span(_) | Counter(_) | Log(_) | Lost(_) | LostOnly(_)
            )
        };
        let mut texts: Vec<_> = events
            .into_iter()
            .filter(is_kept)
            .map(|e| format!("{e:?}"))
            .collect();
        texts.sort();
        texts
    };
    let visited = in_order(visited);
    assert!(visited.len() > 20);
    assert_eq!(visited, in_order(recorder.snapshot(Duration::MAX)));
}
