//! An engine runs, its trace is saved, and the analysis names the worst frame and why it was late.

use std::time::Duration;

use framewise_demo::{Config, Engine, Fault, FaultKind};
use framewise_trace::analysis::Trace;

const FRAMES: u64 = 40;
const FAULTY: u64 = 25;

fn record(kind: FaultKind, workers: usize) -> Trace {
    let mut config = Config::default();
    config.entities = 500;
    config.workers = Some(workers);
    // A fault outlasts the budget, and no hiccup of a loaded machine comes near one so long.
    config.budget = Duration::from_millis(600);
    config.faults = vec![Fault {
        kind,
        frame: FAULTY,
    }];
    let mut engine = Engine::start(config).unwrap();
    (0..FRAMES).for_each(|_| engine.step().unwrap());
    engine.finish().unwrap();

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run.fwtrace");
    engine.jobs().recorder().save(&file).unwrap();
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
