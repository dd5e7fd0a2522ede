//! An engine runs, its trace is saved, and the analysis names the worst frame and why it was late.

use framewise_demo::{Fault, FaultKind};
use framewise_trace::analysis::Trace;

use crate::{FRAMES, run_and_save, small_engine};

const FAULTY: u64 = 25;

fn record(kind: FaultKind, workers: usize) -> Trace {
    let mut config = small_engine(workers);
    config.faults = vec![Fault {
        kind,
        frame: FAULTY,
    }];
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run.fwtrace");
    run_and_save(config, &file);
    Trace::open(file).unwrap()
}

#[test]
fn the_analysis_finds_the_planted_fault() {
    for (kind, workers, job) in [
        (FaultKind::WaitedOnBlocking, 0, "replay"),
        (FaultKind::BackgroundDependency, 1, "light bake"),
        (FaultKind::ExternalWait, 3, "gpu fence"),
    ] {
        let trace = record(kind, workers);
        assert_eq!(trace.frames().len() as u64, FRAMES);
        let worst = trace.worst_frame().unwrap();
        assert_eq!((worst.number, worst.late), (FAULTY, true), "{kind}");

        let explanation = trace.explain(worst);
        assert_eq!(
            explanation.causes[0].kind.key(),
            kind.to_string(),
            "{explanation}"
        );
        assert!(
            explanation.causes[0].sentence.contains(job),
            "{explanation}"
        );
    }
}
