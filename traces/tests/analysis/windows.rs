//! A file that is read in windows gives what it gives when it is read whole.

use std::fmt::Debug;
use std::io::Write;

use framewise_trace::analysis::budgets::Budgets;
use framewise_trace::analysis::diff::{Diff, Options, Run};
use framewise_trace::analysis::{JobStats, MetricKind, Selection, Trace, TraceFile};
use framewise_trace::format::*;

use crate::script::*;

const FRAMES: u64 = 900;
const NEXT: u64 = PERIOD / US;

/// Hitches, a long stretch of late frames, phases, counters, and a job that outlasts many windows.
fn eventful() -> Vec<Event> {
    let (mut s, mut rng) = (Script::new(), fastrand::Rng::with_seed(3));
    for number in 0..FRAMES {
        let slow = match number {
            300..560 => 9000,
            _ if number % 97 == 50 => 20_000,
            _ => 0,
        };
        let end = 3000 + slow + rng.u64(..500);
        s.timer(MAIN, "scripts", 0..500);
        let physics = s.item(WORKER, "physics", 520..end).scheduled(500).id();
        s.wait(MAIN, 500..end + 10, Some(physics));
        s.item(WORKER, &format!("script {}", number % 40), 100..200);
        if number % 7 == 0 {
            s.mark(MAIN, 10, MarkKind::Backlog(rng.u32(..5)));
            s.item(WORKER, "tile", 50_000..51_000)
                .scheduled(10)
                .background();
        }
        match number {
            100 => _ = s.item(OTHER_WORKER, "bake", 0..400 * NEXT).background(),
            101..500 => _ = s.span(OTHER_WORKER, 100..5000, SpanKind::Blocking),
            700 => _ = s.item(OTHER_WORKER, "forever", 0..1).background().open(),
            _ => {}
        }
        let (time, frame) = (s.at(20), s.index());
        for (name, adds) in [("draws", true), ("heap", false)] {
            let counter = Counter {
                thread: MAIN,
                time,
                frame,
                site: s.site(name),
                unit: Unit::Count,
                adds,
                value: rng.u32(..1000).into(),
            };
            (s.events).extend((adds || number % 211 == 3).then_some(Event::Counter(counter)));
        }
        s.events.push(Event::Log(Log {
            thread: MAIN,
            time,
            // One line in ten comes from a job of an earlier frame.
            frame: Some(FrameIndex(s.frame.saturating_sub(if number % 10 == 0 {
                30
            } else {
                0
            }))),
            job: None,
            level: Level::Info,
            message: format!("line {number} {}", "long ".repeat(60)),
        }));
        let phase = s.site(if number % 300 < 40 { "menu" } else { "play" });
        s.end_frame(end + 20).phase = Some(phase);
    }
    s.events
}

/// As the recorder streams them: each when it ends, in small chunks.
fn streamed(mut events: Vec<Event>) -> Vec<u8> {
    events.sort_by_key(|event| match event {
        Event::Item(Item { end: None, .. }) => Nanos::MAX,
        event => event.period().map_or(0, |(_, end)| end),
    });
    let mut writer = Writer::new(Vec::new(), &Header::default()).unwrap();
    for round in events.chunks(50) {
        round.iter().for_each(|event| writer.write(event).unwrap());
        writer.flush().unwrap();
    }
    writer.finish().unwrap()
}

struct Both {
    whole: Trace,
    file: TraceFile,
    _kept: tempfile::NamedTempFile,
}

fn both(bytes: &[u8]) -> Both {
    let mut kept = tempfile::NamedTempFile::new().unwrap();
    kept.write_all(bytes).unwrap();
    Both {
        whole: Trace::open(kept.path()).unwrap(),
        file: TraceFile::open(kept.path())
            .unwrap()
            .with_window_bytes(8000),
        _kept: kept,
    }
}

#[track_caller]
fn assert_same<T: PartialEq + Debug>(a: &Trace, b: &Trace, part: impl Fn(&Trace) -> T) {
    assert_eq!(part(a), part(b));
}

#[track_caller]
fn assert_surveys_the_same(bytes: &[u8]) {
    let Both { whole, file, .. } = &both(bytes);
    let survey = file.survey(&Selection::default()).unwrap();
    assert_eq!(survey.items().count(), 0, "it was read whole");
    assert_same(whole, &survey, |t| (t.extent(), t.damage().clone()));
    assert_same(whole, &survey, |t| t.frames().to_vec());
    assert_same(whole, &survey, Trace::summary);
    assert_same(whole, &survey, |t| t.metrics().all().len());
    for (a, b) in whole.metrics().all().iter().zip(survey.metrics().all()) {
        assert_eq!(a.to_string(), b.to_string());
        let differing = a.values().zip(b.values()).find(|(a, b)| a != b);
        assert_eq!((differing, a.stats()), (None, b.stats()), "{a}");
    }
    let figures = |j: &JobStats| {
        (
            j.name.clone(),
            j.count,
            j.total,
            j.self_time,
            j.histogram.clone(),
        )
    };
    assert_same(whole, &survey, |t| {
        Vec::from_iter(t.jobs().iter().map(figures))
    });
}

#[test]
fn a_survey_has_every_figure_of_a_stream_or_a_saved_trace() {
    assert_surveys_the_same(&streamed(eventful()));
    assert_surveys_the_same(&write_trace(Vec::new(), &Header::default(), &eventful()).unwrap());
}

#[test]
fn a_survey_finds_the_same_damage() {
    let file = streamed(eventful());
    assert_surveys_the_same(&file[..file.len() * 2 / 3]);
    let marker = |from: usize| {
        from + file[from..]
            .windows(4)
            .position(|w| w == b"\xF8FW1")
            .unwrap()
    };
    // In a chunk's head, and in its events.
    for offset in [9, 200] {
        let mut flipped = file.clone();
        flipped[marker(file.len() * 3 / 4) + offset] ^= 1;
        assert_surveys_the_same(&flipped);
    }
    let mut shortened = file.clone();
    shortened.drain(file.len() * 3 / 4..file.len() * 3 / 4 + 3000);
    assert_surveys_the_same(&shortened);
}

#[test]
fn the_gates_say_the_same_of_a_survey() {
    let Both { whole, file, .. } = &both(&streamed(eventful()));
    let survey = file.survey(&Selection::default()).unwrap();
    let budgets = "excuse_preemption = true\n[[budget]]\nmetric = 'late_frames'\nmax = 0";
    let budgets: Budgets = budgets.parse().unwrap();
    let report = |trace: &Trace| budgets.check(trace).unwrap().report().to_string();
    assert!(report(whole).contains("slow-job: physics"));
    assert_same(whole, &survey, report);
    let options = Options::default();
    let base = [Run::of(&among_ordinary(Script::ordinary_frame).trace(), &options).unwrap()];
    assert_same(whole, &survey, |trace| {
        let diff = Diff::between(&base, &[Run::of(trace, &options).unwrap()], &options);
        diff.report(true).to_string()
    });
}

#[test]
fn a_selection_has_the_values_of_its_frames() {
    let Both { whole, file, .. } = &both(&streamed(eventful()));
    let mut menu = Selection::default();
    menu.phase = Some("menu".into());
    for (selection, count) in [(menu, 120), (Selection::frames(0..=339), 340)] {
        let part = file.survey(&selection).unwrap();
        assert_eq!(part.frames().len(), count);
        let physics = part.jobs().iter().find(|job| job.name == "physics");
        assert_eq!(physics.unwrap().count, count as u64);
        // Background items that start after the range are not seen to have waited.
        let is_local = |kind| !matches!(kind, MetricKind::Backlog | MetricKind::BacklogAge);
        for metric in part.metrics().all().iter().filter(|m| is_local(m.kind())) {
            let original = whole.metrics().get(metric.kind(), metric.subject());
            for frame in part.frames() {
                let expected = original.unwrap().value(whole.frame(frame.index).unwrap());
                assert_eq!(
                    metric.value(frame),
                    expected,
                    "{metric} in {}",
                    frame.number
                );
            }
        }
    }
}

#[test]
fn one_frame_is_explained_from_a_small_part_of_the_file() {
    let Both { whole, file, .. } = &both(&streamed(eventful()));
    for number in [0, 50, 140, 147, 430, 729, FRAMES - 1] {
        let selection = Selection::frames(number..=number);
        let (window, frame) = file.around(&selection).unwrap().unwrap();
        assert!(window.item_count() < whole.item_count() / 6);
        let expected = whole.explain(whole.frame_numbered(number).unwrap());
        assert_eq!(window.explain(&frame).to_string(), expected.to_string());
        assert_eq!(file.logs(&selection).unwrap().logs(), expected.logs);
    }
    let (_, worst) = file.around(&Selection::default()).unwrap().unwrap();
    assert_eq!(worst.index, whole.worst_frame().unwrap().index);
    assert!(
        file.around(&Selection::frames(5000..=5000))
            .unwrap()
            .is_none()
    );
}

#[test]
fn frames_are_found_also_where_their_numbers_start_again() {
    let mut events = eventful();
    for event in &mut events {
        if let Event::Frame(frame) = event {
            frame.number %= 400;
        }
    }
    let found = both(&streamed(events))
        .file
        .frames(&Selection::frames(7..=7));
    let indices = Vec::from_iter(found.unwrap().frames().iter().map(|f| f.index.0));
    assert_eq!(indices, [7, 407, 807]);
}

#[test]
fn a_trend_is_of_the_whole_run_and_not_of_a_window() {
    let run = crate::mechanisms::long_run(|frame| 1000 + 50 * frame, |frame| 100 + frame);
    let Both { whole, file, _kept } = both(&streamed(run.events));
    let (whole, file) = (&whole, file.with_window_bytes(2000));
    let file_survey = file.survey(&Selection::default()).unwrap();
    assert_eq!((file_survey.items().count(), whole.trends().len()), (0, 2));
    assert_same(whole, &file_survey, Trace::summary);
    let last = |trace: &Trace| {
        trace.causes(trace.frames().last().unwrap())[0]
            .sentence
            .clone()
    };
    assert_same(whole, &file_survey, last);
}
