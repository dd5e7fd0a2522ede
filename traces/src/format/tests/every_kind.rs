//! One event of every kind and variant, and the frozen file of each version that holds them.

use std::num::NonZeroU64;

use super::*;

pub fn header() -> Header {
    Header {
        recorder_version: "0.1.0".into(),
        started_unix_ns: 1_700_000_000_000_000_000,
        hardware: Hardware {
            cpu: "Test CPU".into(),
            cores: 8,
            os: "linux".into(),
            arch: "x86_64".into(),
        },
        settings: Settings {
            workers: 7,
            helper_seats: 2,
            idle_workers: 1,
            capacity: 16_384,
            max_threads: 64,
            frame_guard: true,
            ring_events: 65_536,
        },
    }
}

fn job(id: u64) -> JobId {
    JobId(NonZeroU64::new(id).unwrap())
}

/// Never change this: it says what `version-1.fwtrace` holds. Neighbouring fields differ in value,
/// so that swapping two is caught.
pub fn version_1() -> Vec<Event> {
    use {Failure as F, MarkKind as M, Priority as P, SpanKind as S, WaitCall as W};
    let (thread, frame, name) = (ThreadId(1), Some(FrameIndex(2)), SiteId(3));
    let (time, start, end) = (1_000, 1_000, Some(2_000));
    let mut events = vec![
        site(3, "bäke \"it\"\n"),
        Event::Key(Key {
            key: "map".into(),
            value: "harbour".into(),
        }),
        Event::Lost(Lost {
            thread: Some(thread),
            count: 4,
            from: 5,
            to: 6,
        }),
        Event::Pending(Pending {
            job: job(4),
            site: name,
            priority: P::Low,
            ready: Some(5),
            waits_for: vec![job(6), job(u64::MAX)],
        }),
    ];
    let roles = [
        ThreadRole::Outside,
        ThreadRole::Worker,
        ThreadRole::StandIn,
        ThreadRole::IdleWorker,
    ];
    events.extend(roles.map(|role| {
        Event::Thread(Thread {
            id: thread,
            name: "main".into(),
            role,
        })
    }));
    events.push(Event::Frame(Frame {
        index: FrameIndex(2),
        number: 900,
        start,
        end,
        begin_thread: thread,
        end_thread: ThreadId(5),
        budget: 16_666_667,
        phase: Some(name),
        guard: true,
    }));
    let items = [
        (P::High, Source::Own, Release::Thread(thread)),
        (P::Normal, Source::Shared, Release::Parent(job(5))),
        (P::Low, Source::Stolen(6), Release::Dependency(job(7))),
        (P::Background, Source::Claimed, Release::Thread(thread)),
    ];
    events.extend(items.map(|(priority, source, released_by)| {
        Event::Item(Item {
            thread,
            job: job(4),
            site: name,
            tag: Some(u64::MAX),
            priority,
            seat: Some(8),
            ready: 900,
            start,
            end: end.filter(|_| priority != P::Low),
            source,
            share: priority == P::Background,
            debt: 64,
            batch: priority == P::High,
            panicked: priority == P::Normal,
            frame,
            ran_in: Some(FrameIndex(9)),
            released_by,
        })
    }));
    let calls = [
        W::Complete,
        W::CompleteOnly,
        W::Wait,
        W::Scope,
        W::Join,
        W::Loop,
        W::Run,
        W::Deferred,
        W::Shutdown,
    ];
    let waits = calls.map(|call| {
        let (target, ended_by) = (Some(job(4)), Some(job(5)));
        S::Wait(Wait {
            call,
            target,
            target_site: Some(name),
            priority: P::High,
            ended_by,
        })
    });
    let others = [
        S::Park,
        S::Blocking,
        S::SeatWait,
        S::MakeRoom,
        S::Checkpoint,
        S::Timer(name),
        S::External(name),
    ];
    let spans = waits.into_iter().chain(others);
    events.extend(spans.map(|kind| {
        Event::Span(Span {
            thread,
            start,
            end,
            frame,
            kind,
        })
    }));
    let failures = [F::Panicked, F::DependencyFailed, F::Cancelled, F::Deadlock];
    let marks = failures
        .map(|why| M::Failed(job(4), name, why))
        .into_iter()
        .chain([
            M::FrameEntered,
            M::SeatGiven(4),
            M::SeatTaken(5),
            M::Overflow(name),
            M::CancelAsked(job(4), name),
            M::SignalSet(job(4), name),
            M::DeferredReady(job(4), name),
            M::Backlog(6),
        ]);
    events.extend(marks.map(|kind| {
        Event::Mark(Mark {
            thread,
            time,
            frame,
            kind,
        })
    }));
    events.extend(
        [Unit::Count, Unit::Bytes, Unit::Nanoseconds, Unit::Percent].map(|unit| {
            Event::Counter(Counter {
                thread,
                time,
                frame,
                site: name,
                unit,
                adds: true,
                value: -0.5,
            })
        }),
    );
    let levels = [
        Level::Error,
        Level::Warn,
        Level::Info,
        Level::Debug,
        Level::Trace,
    ];
    events.extend(levels.map(|level| {
        Event::Log(Log {
            thread,
            time,
            frame,
            job: Some((job(4), name)),
            level,
            message: "日本語".into(),
        })
    }));
    let switches = Some(Switches {
        voluntary: 4,
        involuntary: 5,
    });
    events.push(Event::Usage(Usage {
        thread,
        time,
        cpu: 700,
        switches,
    }));
    let late = FrameIndex(2);
    let reasons = [
        SaveReason::Requested,
        SaveReason::LateFrame(late),
        SaveReason::Stalled(late),
        SaveReason::Panic,
    ];
    events.extend(reasons.map(|reason| Event::End(End { time, reason })));
    events
}

#[test]
fn every_kind_of_event_reads_back() {
    let file = write_trace(Vec::new(), &header(), &version_1()).unwrap();
    let contents = read(file.as_slice()).unwrap();
    assert_eq!(contents.events, version_1());
    assert!(contents.damage.is_none());
}

#[test]
fn the_frozen_file_of_version_1_is_still_read() {
    let contents = read(&include_bytes!("version-1.fwtrace")[..]).unwrap();
    assert_eq!(contents.events, version_1());
    assert_eq!(contents.header, header());
    assert!(contents.damage.is_none());
}
