//! What the rings hold, and what a trace says of the rest (R3, R4).

use std::time::{Duration, Instant};

use framewise::{Level, Unit};
use framewise_trace::format;

use crate::support::*;

#[test]
fn a_tiny_ring_wrapped_a_hundred_times_stands_alone_at_every_offset() {
    const RING: u64 = 7;
    const PER_FRAME: u64 = 3;
    let jobs = builder(0)
        .ring_events(RING as usize)
        .ring_frames(8)
        .build()
        .unwrap();
    let mut frame = None;
    for tag in 0..100 * (RING + 1) {
        if tag % PER_FRAME == 0 {
            drop(frame.take());
            frame = Some(jobs.begin_frame());
        }
        let name = framewise::Name::intern(&format!("job {}", tag % 11));
        jobs.complete(jobs.job(name).tag(tag).spawn(|| ())).unwrap();

        let trace = Trace::of(&jobs);
        let (items, losses) = (all!(trace, Item), all!(trace, Lost));
        let overwritten = (tag + 1).saturating_sub(RING);
        assert!(items.iter().map(|i| i.tag.unwrap()).eq(overwritten..=tag));
        for item in &items {
            assert_eq!(
                trace.name(item.site),
                format!("job {}", item.tag.unwrap() % 11)
            );
        }
        let is_loss_of_items = |lost: &format::Lost| lost.count == overwritten;
        assert!(overwritten == 0 || losses.iter().any(is_loss_of_items));

        // A frame that lacks an item is cut: it overlaps a loss.
        for frame in all!(trace, Frame) {
            let cuts = |lost: &format::Lost| {
                lost.thread.is_some() && frame.start <= lost.to && frame.end >= Some(lost.from)
            };
            let lacks_an_item = frame.number * PER_FRAME < overwritten;
            assert!(!lacks_an_item || losses.iter().any(cuts), "{frame:?}");
        }
    }
}

#[test]
fn the_lost_count_is_exact_at_every_offset() {
    let jobs = builder(0).ring_events(5).build().unwrap();
    let counter = jobs.recorder().counter("count", Unit::Count);
    for written in 1..=600 {
        // Long lines wrap the ring of text before the ring of events.
        match written % 3 {
            0 => counter.add(1.0),
            _ => jobs
                .recorder()
                .log(Level::Info, "x".repeat(written * 7 % 1500)),
        }
        let trace = Trace::of(&jobs);
        let logs = all!(trace, Log);
        let kept = all!(trace, Counter).len() + logs.len();
        assert_eq!(kept + trace.lost() as usize, written);
        assert!(
            kept > 0
                && logs
                    .iter()
                    .all(|log| log.message.bytes().all(|b| b == b'x'))
        );
    }
}

#[test]
fn a_loss_cuts_no_frame_that_began_after_it() {
    let jobs = builder(0).ring_events(100).build().unwrap();
    for frame in 0..200 {
        run_frame(&jobs, frame * 3, 3);
    }
    let trace = Trace::of(&jobs);
    let last_loss = all!(trace, Lost).iter().map(|lost| lost.to).max().unwrap();
    let whole = all!(trace, Frame)
        .into_iter()
        .filter(|f| f.start > last_loss);
    let whole: Vec<_> = whole.map(|frame| Some(frame.index)).collect();
    assert!(whole.len() >= 3);
    let items = trace.items("work");
    assert_eq!(
        items.iter().filter(|i| whole.contains(&i.frame)).count(),
        3 * whole.len()
    );
}

#[test]
fn by_default_thirty_thousand_items_survive_any_number_of_other_events() {
    let jobs = scheduler(0);
    run_frame(&jobs, 0, 30_000);
    for _ in 0..40_000 {
        jobs.recorder().log(Level::Trace, "chatter");
    }
    assert_eq!(Trace::of(&jobs).items("work").len(), 30_000);
}

#[test]
fn by_default_ten_minutes_of_frames_are_kept() {
    const FRAMES: usize = 10 * 60 * 60;
    let jobs = scheduler(0);
    (0..FRAMES).for_each(|_| drop(jobs.begin_frame()));
    assert_eq!(all!(Trace::of(&jobs), Frame).len(), FRAMES);
}

#[test]
fn overwritten_frames_are_counted_even_one_that_was_open() {
    let jobs = builder(0).ring_frames(4).build().unwrap();
    let outlived = jobs.begin_frame();
    (1..9).for_each(|_| drop(jobs.begin_frame()));
    drop(outlived);
    let trace = Trace::of(&jobs);
    assert_eq!(trace.frame_numbers(), [5, 6, 7, 8]);
    let lost = all!(trace, Lost)[0];
    assert_eq!((lost.thread, lost.count), (None, 5));
}

#[test]
fn a_snapshot_holds_only_the_last_stretch_and_counts_nothing_older_as_lost() {
    let jobs = builder(0).ring_events(50).build().unwrap();
    run_frame(&jobs, 0, 200);
    let trace = loop {
        std::thread::sleep(Duration::from_millis(100));
        let start = Instant::now();
        run_frame(&jobs, 1000, 2);
        let events = jobs.recorder().snapshot(Duration::from_millis(50));
        // On a busy machine the frame may have left the window already.
        if start.elapsed() < Duration::from_millis(45) {
            break Trace::new(jobs.recorder().header(), events);
        }
    };
    let tags = trace
        .items("work")
        .into_iter()
        .map(|item| item.tag.unwrap());
    assert!(tags.eq([1000, 1001]));
    assert_eq!((all!(trace, Frame).len(), trace.lost()), (1, 0));
}

#[test]
fn a_ring_of_no_size_or_a_huge_one_is_refused() {
    let error = builder(0).ring_events(0).build().err().unwrap();
    assert!(error.to_string().contains("ring_events is 0"), "{error}");
    let error = builder(0).ring_frames(usize::MAX).build().err().unwrap();
    assert!(error.to_string().contains("ring_frames"), "{error}");
}
