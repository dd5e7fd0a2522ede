//! What a run computes and records.

use std::collections::BTreeSet;

use framewise_demo::FaultKind;
use framewise_trace::analysis::Trace;
use framewise_trace::format::Priority;

use crate::{checksum, demo, recorded};

#[test]
fn the_checksum_depends_on_the_simulation_alone() {
    let folder = tempfile::tempdir().unwrap();
    let checksum_of = |settings| checksum(demo(folder.path(), &format!("--frames 40 {settings}")));
    let expected = checksum_of("--workers 0");
    for settings in [
        "--workers 1",
        "--workers 2 --no-guard",
        "--workers 4 --render-thread",
        "--workers 0 --render-thread",
        "--workers 16",
        "--extra-work flocking=15 --fault slow-job@20 --fault slow-job@21",
    ] {
        assert_eq!(checksum_of(settings), expected, "with {settings}");
    }
    assert_ne!(checksum_of("--seed 2"), expected);
}

fn job_names(trace: &Trace) -> BTreeSet<&str> {
    trace.items().map(|item| item.name()).collect()
}

#[test]
fn the_trace_holds_the_whole_run() {
    let trace = recorded("--frames 60 --workers 2 --render-thread --seed 7");
    let numbers: Vec<_> = trace.frames().iter().map(|frame| frame.number).collect();
    assert_eq!(numbers, Vec::from_iter(0..60));
    assert!(
        trace
            .frames()
            .iter()
            .all(|frame| frame.is_whole() && frame.guard)
    );
    assert!(
        trace
            .frames()
            .iter()
            .all(|frame| frame.end_thread != frame.begin_thread)
    );
    assert_eq!(
        trace.frames()[0].phase.map(|phase| trace.name(phase)),
        Some("loading")
    );
    assert_eq!(trace.keys()["seed"], "7");
    assert!(
        trace
            .logs()
            .iter()
            .any(|line| line.message == "loading is over")
    );

    let names = job_names(&trace);
    for job in [
        "flocking",
        "draw sort",
        "skinning",
        "clipmap slices",
        "terrain load",
        "tile decode",
    ] {
        assert!(names.contains(job), "{job} is not among {names:?}");
    }
    let priorities: BTreeSet<_> = trace
        .items()
        .filter_map(|item| Some(item.item()?.priority))
        .collect();
    let all = [
        Priority::High,
        Priority::Normal,
        Priority::Low,
        Priority::Background,
    ];
    assert_eq!(priorities, all.into());
}

#[test]
fn every_fault_makes_its_frame_late_and_leaves_no_name_behind() {
    for (workers, guard) in [(0, true), (1, true), (1, false), (4, false)] {
        let possible = FaultKind::all()
            .iter()
            .filter(|kind| kind.obstacle(workers, guard).is_none());
        let faults: Vec<_> = possible.zip((12..).step_by(3)).collect();
        let flags: String = faults
            .iter()
            .map(|(kind, frame)| format!(" --fault {kind}@{frame}"))
            .collect();
        let no_guard = if guard { "" } else { "--no-guard" };
        let trace = recorded(&format!(
            "--frames 50 --workers {workers} {no_guard}{flags}"
        ));

        for (kind, frame) in faults {
            let frame = trace.frame_numbered(frame).unwrap();
            assert!(
                frame.late,
                "{kind} took {} ns with {workers} workers",
                frame.duration()
            );
        }
        let sites = trace.items().filter_map(|item| trace.site(item.site()?));
        let texts = sites.flat_map(|site| [&site.name, &site.file]);
        let texts = texts.chain(trace.logs().iter().map(|line| &line.message));
        for text in texts.chain(trace.keys().iter().flat_map(|(key, value)| [key, value])) {
            assert!(
                !text.contains("fault") && !text.contains('@'),
                "{text} is a hint"
            );
        }
    }
}
