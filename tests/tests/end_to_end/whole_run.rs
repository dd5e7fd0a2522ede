//! A run is streamed and saved, and the analysis agrees with what the engine did.

use framewise_trace::analysis::budgets::Budgets;
use framewise_trace::analysis::{Part, Trace};

use crate::{FRAMES, run_and_save, small_engine};

/// What the demo schedules in every frame, however fast the machine is.
const COUNTS: &str = "budget = [
    { metric = 'job_count', name = 'sight lines', min = 16, max = 16 },
    { metric = 'job_count', name = 'draw sort', min = 1, max = 1 },
    { metric = 'counter', name = 'visible birds', min = 1, max = 500 },
]";

#[test]
fn a_stream_and_a_save_both_hold_every_item_in_its_frame() {
    let budgets: Budgets = COUNTS.parse().unwrap();
    for (workers, render_thread) in [(0, false), (1, true), (3, false)] {
        let folder = tempfile::tempdir().unwrap();
        let files = ["streamed", "saved"].map(|name| folder.path().join(name));
        let mut config = small_engine(workers);
        (config.stream, config.render_thread) = (Some(files[0].clone()), render_thread);
        run_and_save(config, &files[1]);

        let traces = files.map(|file| Trace::open(file).unwrap());
        assert_eq!(traces[0].item_count(), traces[1].item_count());
        for trace in traces {
            let check = budgets.check(&trace).unwrap();
            assert!(check.passed(), "{}", check.report());
            assert_eq!(check.frames as u64, FRAMES);
            for frame in trace.frames() {
                let explanation = trace.explain(frame);
                let parts = Part::ALL.iter().map(|&part| explanation.time_in(part));
                assert_eq!(parts.sum::<u64>(), frame.duration());
            }
        }
    }
}
