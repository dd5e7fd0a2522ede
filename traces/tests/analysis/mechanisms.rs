//! Where a cause lay and by what mechanism, and the cases that only look like one.

use std::ops::Range;

use framewise_trace::analysis::CauseKind::*;
use framewise_trace::analysis::{Activity, Cause, CauseKind, Graphs, Part, Trace};
use framewise_trace::format::*;

use crate::script::*;

/// When physics runs in [`long_physics`].
const PHYSICS: Range<u64> = 520..23_000;

/// An ordinary frame whose physics takes 20 ms longer.
fn long_physics(s: &mut Script, inside: impl Fn(&mut Script)) {
    s.timer(MAIN, "scripts", 0..500);
    let physics = s.item(WORKER, "physics", PHYSICS).scheduled(500);
    physics.0.tag = Some(77);
    let physics = physics.id();
    inside(s);
    let cull = s
        .item(WORKER, "cull", 23_000..23_990)
        .after(23_000, physics)
        .id();
    s.wait(MAIN, 500..24_000, Some(cull));
    s.end_frame(24_000);
}

#[track_caller]
fn assert_physics(kind: CauseKind, inside: impl Fn(&mut Script)) -> Cause {
    let trace = among_ordinary(|s| long_physics(s, &inside)).trace();
    let cause = assert_cause(&trace, kind, Some("physics"), 20.0);
    let finding = &trace.summary().late_by_cause[0];
    assert_eq!((finding.kind, &finding.sentence), (kind, &cause.sentence));
    cause
}

fn kernel(s: &mut Script, micros: u64, minor_faults: u32, major_faults: u32) -> &mut KernelWork {
    let (start, end) = (s.at(PHYSICS.start), s.at(PHYSICS.end));
    let work = KernelWork {
        thread: WORKER,
        start,
        end,
        time: micros * US,
        queued: None,
        minor_faults,
        major_faults,
        page_bytes: 4096,
    };
    let Event::KernelWork(work) = s.events.push_mut(Event::KernelWork(work)) else {
        unreachable!()
    };
    work
}

fn read(s: &mut Script, read: u64, from_disk: u64, calls: u32) {
    let (start, end) = (s.at(PHYSICS.start), s.at(PHYSICS.end));
    s.events.push(Event::Transfers(Transfers {
        thread: WORKER,
        start,
        end,
        read,
        written: 0,
        from_disk,
        calls,
    }));
}

fn other_thread(s: &mut Script, name: &str, micros: u64) {
    let (start, end) = (s.at(0), s.at(24_000));
    s.events.push(Event::OtherThread(OtherThread {
        name: name.into(),
        thread: None,
        start,
        end,
        cpu: micros * US,
    }));
}

fn log(s: &mut Script, time: u64, level: Level, message: String) {
    let (time, frame) = (s.at(time), s.index());
    s.events.push(Event::Log(Log {
        thread: WORKER,
        time,
        frame,
        job: None,
        level,
        message,
    }));
}

fn lock_wait(s: &mut Script, thread: ThreadId, time: Range<u64>, holder: ThreadId) {
    s.asleep(thread, time.clone());
    let (start, end, site) = (s.at(time.start), s.at(time.end), s.site("routes"));
    s.events.push(Event::LockWait(LockWait {
        thread,
        start,
        end,
        earlier: 0,
        site,
        holder: Some(holder),
        holder_site: Some(site),
    }));
}

#[test]
fn the_innermost_timer_that_grew_is_named_with_the_tag_and_the_counter() {
    let count = |s: &mut Script, name, value| {
        let (time, frame, site) = (s.at(600), s.index(), s.site(name));
        s.events.push(Event::Counter(Counter {
            thread: WORKER,
            time,
            frame,
            site,
            unit: Unit::Count,
            adds: true,
            value,
        }));
    };
    let usual = |s: &mut Script| {
        s.timer(WORKER, "step", 530..2990);
        s.timer(WORKER, "solve", 540..2500);
        s.timer(WORKER, "collide", 2500..2900);
        count(s, "pairs", 40.0);
        count(s, "bodies", 100.0);
        s.ordinary_frame();
    };
    let inside = |s: &mut Script| {
        s.timer(WORKER, "around the job", 0..23_500);
        s.timer(WORKER, "step", 530..22_990);
        s.timer(WORKER, "solve", 540..2500);
        s.timer(WORKER, "collide", 2500..22_900);
        s.timer(WORKER, "one pair", 3000..5000);
        count(s, "pairs", 9000.0);
        count(s, "bodies", 110.0);
    };
    let trace = among(usual, |s| long_physics(s, inside)).trace();
    let evidence = assert_cause(&trace, SlowJob, Some("physics"), 20.0).evidence;
    assert_eq!(
        (evidence.timer.as_deref(), evidence.tag),
        (Some("collide"), Some(77))
    );
    let jumps: Vec<_> = (evidence.counters.iter())
        .map(|jump| (&*jump.name, jump.ordinary, jump.value))
        .collect();
    assert_eq!(jumps, [("pairs", 40.0, 9000.0)]);
}

#[test]
fn a_timer_around_the_job_or_one_that_covers_little_is_not_named() {
    let cause = assert_physics(SlowJob, |s| {
        s.timer(WORKER, "around the job", 0..23_500);
        s.timer(WORKER, "a part", 1000..6000);
    });
    assert_eq!(cause.evidence.timer, None);
}

#[test]
fn the_kernel_s_time_is_told_apart_by_what_it_did() {
    let fresh = assert_physics(PageFaults, |s| _ = kernel(s, 16_000, 16_384, 0));
    assert!(
        fresh
            .sentence
            .contains("16384 page faults, for at least 64.00 MiB"),
        "{fresh:?}"
    );
    // The ticks missed it.
    assert_physics(PageFaults, |s| _ = kernel(s, 0, 16_384, 0));
    assert_physics(PageFaults, |s| {
        (s.asleep(WORKER, 1000..20_000), kernel(s, 0, 0, 30)).0
    });

    let into_a_new_buffer = assert_physics(FileIo, |s| {
        (read(s, 64 << 20, 0, 2), kernel(s, 19_000, 16_384, 0)).0
    });
    assert!(
        into_a_new_buffer
            .sentence
            .contains("None of it came from the disk")
    );
    let from_disk = assert_physics(FileIo, |s| {
        (read(s, 1 << 20, 1 << 20, 2), s.asleep(WORKER, 1000..20_000)).0
    });
    assert!(
        from_disk.sentence.contains("19.00 ms waiting for the disk"),
        "{from_disk:?}"
    );
    let bytewise = assert_physics(FileIo, |s| read(s, 50_000, 0, 50_000));
    assert!(bytewise.remedy.contains("BufReader"));

    assert_physics(Kernel, |s| _ = kernel(s, 16_000, 3, 0));
}

#[test]
fn a_few_faults_reads_or_lines_do_not_explain_a_long_computation() {
    assert_physics(SlowJob, |s| {
        kernel(s, 4000, 900, 0);
        read(s, 1 << 20, 0, 300);
        (0..300).for_each(|line| log(s, 600 + line, Level::Info, "step".into()));
    });
}

#[test]
fn faults_that_every_frame_has_are_not_blamed() {
    let usual = |s: &mut Script| {
        kernel(s, 2000, 20_000, 0).end = s.at(3000);
        s.ordinary_frame();
    };
    let trace = among(usual, |s| {
        long_physics(s, |s| _ = kernel(s, 2000, 20_000, 0))
    })
    .trace();
    assert_cause(&trace, SlowJob, Some("physics"), 20.0);
}

#[test]
fn a_flood_of_lines_is_logging_and_is_not_printed() {
    let flood = |s: &mut Script| {
        (0..20_000)
            .for_each(|line| log(s, 600 + line, Level::Warn, format!("agent {line} is lost")));
        log(s, 22_000, Level::Error, "giving up".into());
    };
    assert_eq!(
        assert_physics(Logging, flood).evidence.log_lines,
        Some(20_001)
    );
    let text = explain(&among_ordinary(|s| long_physics(s, flood)).trace()).to_string();
    assert!(
        text.lines().count() < 30 && text.contains("giving up") && text.contains("19991 more"),
        "{text}"
    );
}

#[test]
fn a_panic_is_the_cause_with_its_message_if_that_was_logged() {
    let fail = |s: &mut Script| {
        let Some(Event::Item(item)) = s.events.last_mut() else {
            unreachable!()
        };
        item.panicked = true;
    };
    assert_eq!(assert_physics(Panic, fail).evidence.panic, None);
    let caught = assert_physics(Panic, |s| {
        log(s, 900, Level::Error, "panicked at a.rs:1:2:\nno key".into())
    });
    assert!(caught.sentence.contains("panicked at a.rs:1:2: no key"));
}

#[test]
fn a_lock_s_holder_is_named_for_certain_if_recorded_and_as_likely_if_not() {
    let bake = |s: &mut Script, end| _ = s.item(OTHER_WORKER, "bake", 0..end).background();
    let recorded = assert_physics(LockHeld, |s| {
        (
            bake(s, 23_900),
            lock_wait(s, WORKER, 1000..21_000, OTHER_WORKER),
        )
            .0
    });
    let inferred = assert_physics(LockHeld, |s| {
        (bake(s, 21_010), s.asleep(WORKER, 1000..21_000)).0
    });
    for (cause, is_inferred) in [(&recorded, false), (&inferred, true)] {
        let evidence = &cause.evidence;
        assert_eq!(
            [evidence.waiter.as_deref(), evidence.holder.as_deref()],
            [Some("physics"), Some("bake")]
        );
        assert_eq!(
            [evidence.inferred, cause.sentence.contains("likely")],
            [is_inferred; 2]
        );
        assert!(cause.remedy.contains("Never call `checkpoint`"));
    }
    // One ended too soon to have kept it asleep, and the other went on after it woke.
    for end in [12_000, 23_900] {
        assert_physics(UndeclaredBlocking, |s| {
            (bake(s, end), s.asleep(WORKER, 1000..21_000)).0
        });
    }
}

#[test]
fn a_holder_that_seems_only_to_occupy_a_worker_is_still_a_holder() {
    let usual = |s: &mut Script| {
        s.item(MAIN, "quests", 10..1000).scheduled(0);
        s.item(WORKER, "cull", 10..1200).scheduled(0);
        s.wait(MAIN, 0..1210, None);
        s.end_frame(1210);
    };
    let odd = |s: &mut Script| {
        s.item(WORKER, "autosave", 0..20_000).background();
        s.item(MAIN, "quests", 10..21_000).scheduled(0);
        s.asleep(MAIN, 500..20_010);
        s.item(WORKER, "cull", 20_000..21_200).scheduled(0);
        s.wait(MAIN, 0..21_210, None);
        s.end_frame(21_210);
    };
    let cause = assert_cause(&among(usual, odd).trace(), LockHeld, Some("quests"), 20.0);
    assert_eq!(cause.evidence.holder.as_deref(), Some("autosave"));
}

/// A loop whose batches have these lengths on the main thread and on a worker.
fn looping(s: &mut Script, lengths: [&[u64]; 2]) {
    let (job, mut last) = (s.job(), 0);
    for (thread, lengths) in [MAIN, WORKER].into_iter().zip(lengths) {
        let end = lengths.iter().fold(10, |start, length| {
            s.item(thread, "steer", start..start + length)
                .batch_of(job)
                .scheduled(10);
            start + length
        });
        last = end.max(last);
    }
    s.wait(MAIN, 10..last + 5, Some(job));
    s.end_frame(last + 5);
}

fn among_loops(odd: impl Fn(&mut Script)) -> Trace {
    among(|s| looping(s, [&[500; 4]; 2]), odd).trace()
}

#[test]
fn a_loop_that_takes_turns_is_a_convoy_and_one_that_all_sleeps_is_not() {
    let turns = |s: &mut Script, wait: fn(&mut Script, ThreadId, Range<u64>, ThreadId)| {
        for start in (10..22_000).step_by(5500) {
            wait(s, MAIN, start..start + 2700, WORKER);
            wait(s, WORKER, start + 2750..start + 5450, MAIN);
        }
        looping(s, [&[5500; 4]; 2]);
    };
    let recorded = assert_cause(
        &among_loops(|s| turns(s, lock_wait)),
        LockConvoy,
        Some("steer"),
        20.0,
    );
    assert_eq!(recorded.evidence.lock.as_deref(), Some("routes"));
    let unrecorded = among_loops(|s| turns(s, |s, thread, time, _| s.asleep(thread, time)));
    assert!(
        assert_cause(&unrecorded, LockConvoy, Some("steer"), 20.0)
            .evidence
            .inferred
    );

    let all_asleep = among_loops(|s| {
        for (thread, start) in [MAIN, WORKER]
            .into_iter()
            .flat_map(|thread| (10..22_000).step_by(5500).map(move |start| (thread, start)))
        {
            s.asleep(thread, start..start + 5000);
        }
        looping(s, [&[5500; 4]; 2]);
    });
    assert_cause(&all_asleep, UndeclaredBlocking, Some("steer"), 20.0);
}

#[test]
fn one_slow_element_is_a_straggler_and_even_growth_is_never_told_to_split() {
    let uneven = |s: &mut Script| looping(s, [&[500; 6], &[500, 21_500]]);
    let unnamed = assert_cause(&among_loops(uneven), Straggler, Some("steer"), 20.0);
    assert!(
        unnamed.sentence.contains("one batch of its 8"),
        "{unnamed:?}"
    );
    let named = among_loops(|s| {
        let (start, end) = (s.at(600), s.at(21_600));
        s.events.push(Event::SlowElements(SlowElements {
            thread: WORKER,
            start,
            end,
            first: 137,
            count: 1,
        }));
        uneven(s);
    });
    assert_eq!(
        assert_cause(&named, Straggler, Some("steer"), 20.0)
            .evidence
            .elements,
        Some(137..138)
    );

    let even = assert_cause(
        &among_loops(|s| looping(s, [&[5500; 4]; 2])),
        SlowJob,
        Some("steer"),
        20.0,
    );
    assert!(even.remedy.starts_with("It is already parallel"));
}

#[test]
fn other_threads_are_named_whether_they_work_for_a_job_or_take_its_core() {
    let pool = |s: &mut Script| ["solver-0", "solver-1"].map(|name| other_thread(s, name, 15_000));
    let waited = assert_physics(WaitedOnThreads, |s| {
        (s.asleep(WORKER, 1000..21_000), pool(s)).0
    });
    let crowded = assert_physics(Preempted, |s| {
        (s.preempted(WORKER, 1000..21_000), pool(s)).0
    });
    for cause in [waited, crowded] {
        let threads = &cause.evidence.threads[0];
        assert_eq!(
            (threads.names.join(" "), threads.cpu_ns),
            ("solver-0 solver-1".into(), 30 * MS)
        );
    }
    for (name, micros) in [("audio", 1000), ("framewise-fligh", 20_000)] {
        assert_physics(UndeclaredBlocking, |s| {
            (
                s.asleep(WORKER, 1000..21_000),
                other_thread(s, name, micros),
            )
                .0
        });
    }
}

#[test]
fn preemption_does_not_hide_a_job_that_grew() {
    let crowded = |micros: u64| {
        among_ordinary(|s| long_physics(s, |s| s.preempted(WORKER, 1000..1000 + micros))).trace()
    };
    assert_cause(&crowded(13_000), SlowJob, Some("physics"), 7.0);
    assert_cause(&crowded(19_000), Preempted, Some("physics"), 19.0);
}

#[test]
fn sleep_and_preemption_are_neither_running_nor_work_nor_occupancy() {
    let trace = among_ordinary(|s| {
        long_physics(s, |s| {
            s.asleep(WORKER, 1000..3000);
            s.preempted(WORKER, 3000..21_000);
            // The counts of switches alone would have made it 4 ms.
            kernel(s, 0, 0, 0).queued = Some(18 * MS);
        })
    })
    .trace();
    let explanation = explain(&trace);
    let parts =
        [Part::Running, Part::Asleep, Part::Preempted].map(|part| explanation.time_in(part));
    assert_eq!(
        (parts, explanation.work),
        ([3470 * US, 2 * MS, 18 * MS], 3970 * US)
    );

    let (frame, worker) = (explanation.frame, trace.lane(WORKER).unwrap());
    let spent = Graphs::new(&trace).occupancy(worker, &[frame.start, frame.end])[0];
    assert_eq!(
        [spent.work(), spent.of(Activity::OffCore), spent.total()],
        [3470 * US, 20 * MS, 24 * MS]
    );
}

/// 200 frames, in which physics takes this many microseconds and the process has this many MiB.
pub fn long_run(physics: impl Fn(u64) -> u64, memory: impl Fn(u64) -> u64) -> Script {
    let mut s = Script::new();
    for number in 0..200 {
        let (time, resident) = (s.at(0), memory(number) << 20);
        s.events.push(Event::Memory(Memory { time, resident }));
        let end = physics(number);
        let job = s.item(WORKER, "physics", 0..end).id();
        s.timer(WORKER, "islands", 500..end);
        s.wait(MAIN, 0..end + 10, Some(job));
        s.end_frame(end + 10);
    }
    s
}

#[test]
fn a_job_that_slows_a_little_every_frame_is_a_trend_since_the_first() {
    let trace = long_run(|frame| 1000 + 50 * frame, |frame| 100 + frame).trace();
    let cause = assert_cause(&trace, Trend, Some("physics"), 9.85);
    assert_eq!(cause.evidence.timer.as_deref(), Some("islands"));
    assert!(
        explain(&trace)
            .notes
            .iter()
            .any(|note| note.contains("memory has climbed"))
    );

    let summary = trace.summary();
    let trends: Vec<_> = (summary.trends.iter())
        .map(|trend| (trend.job.as_deref(), trend.from, trend.to))
        .collect();
    assert_eq!(
        trends,
        [
            (Some("physics"), 1100 * US, 10_850 * US),
            (None, 102 << 20, 297 << 20)
        ]
    );
    assert_eq!(
        (summary.late_by_cause.len(), summary.late_by_cause[0].kind),
        (1, Trend)
    );
}

#[test]
fn a_step_or_a_wave_is_no_trend_and_a_hitch_outranks_one() {
    let step = |frame| if frame < 100 { 1000 } else { 9000 };
    let wave = |frame| 1000 + frame % 70 * 100;
    assert_eq!(long_run(step, step).trace().trends(), []);
    assert_eq!(long_run(wave, wave).trace().trends(), []);

    let hitch = long_run(
        |frame| 1000 + 20 * frame + if frame == 150 { 30_000 } else { 0 },
        |_| 100,
    );
    assert_cause(&hitch.trace(), SlowJob, Some("physics"), 30.0);
}
