//! From a hitch to its log lines, as `docs/hitches.md` tells it.

use framewise_demo::{Fault, FaultKind};
use framewise_trace::analysis::{CauseKind, Trace};

use crate::{run_and_save, small_engine};

/// The frame in which the demo logs that loading is over.
const FAULTY: u64 = 10;

#[test]
fn the_flight_recorders_file_gives_the_cause_and_the_log_lines() {
    let folder = tempfile::tempdir().unwrap();
    let hitches = folder.path().join("à-coups du jour");
    let mut config = small_engine(1);
    config.hitches = Some(hitches.clone());
    config.faults = vec![Fault {
        kind: FaultKind::WaitedOnBlocking,
        frame: FAULTY,
    }];
    run_and_save(config, &folder.path().join("run.fwtrace"));

    let mut files = hitches.read_dir().unwrap().map(|file| file.unwrap().path());
    let ending = format!("-late-frame-{FAULTY}.fwtrace");
    let file = files.find(|file| file.to_str().unwrap().ends_with(&ending));
    let trace = Trace::open(file.expect("a file for the late frame")).unwrap();
    let explanation = trace.explain(trace.frame_numbered(FAULTY).unwrap());
    assert_eq!(explanation.causes[0].kind, CauseKind::WaitedOnBlocking);
    let mut logs = explanation.logs.iter();
    assert!(logs.any(|log| log.message == "loading is over"));
}
