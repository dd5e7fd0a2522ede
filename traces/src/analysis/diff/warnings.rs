//! What may make a comparison mislead.

use std::collections::BTreeSet;

use super::Run;
use super::noise::{ASSUMED_NOISE, FULL_FREEDOM};
use crate::analysis::report::counted;
use crate::format::Header;

type Fact = (&'static str, fn(&Header) -> String);

const FACTS: &[Fact] = &[
    ("hardware differs: processor", |header| {
        header.hardware.cpu.clone()
    }),
    ("hardware differs: cores", |header| {
        header.hardware.cores.to_string()
    }),
    ("hardware differs: OS", |header| header.hardware.os.clone()),
    ("hardware differs: architecture", |header| {
        header.hardware.arch.clone()
    }),
    ("settings differ: workers", |header| {
        header.settings.workers.to_string()
    }),
    ("settings differ: helper seats", |header| {
        header.settings.helper_seats.to_string()
    }),
    ("settings differ: idle workers", |header| {
        header.settings.idle_workers.to_string()
    }),
    ("settings differ: capacity", |header| {
        header.settings.capacity.to_string()
    }),
    ("settings differ: max threads", |header| {
        header.settings.max_threads.to_string()
    }),
    ("settings differ: frame guard", |header| {
        header.settings.frame_guard.to_string()
    }),
];

pub(super) fn about(base: &[Run], new: &[Run]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (what, fact) in FACTS {
        let values = |runs: &[Run]| {
            runs.iter()
                .map(|run| fact(&run.header))
                .collect::<BTreeSet<_>>()
        };
        let sides = [values(base), values(new)];
        if sides[0].union(&sides[1]).count() > 1 {
            let [base, new] = sides.map(|side| Vec::from_iter(side).join(" and "));
            warnings.push(format!("The {what} {base} in base, {new} in new."));
        }
    }
    for (side, runs) in [("base", base), ("new", new)] {
        let cut: usize = runs.iter().map(|run| run.cut_frames).sum();
        if cut > 0 {
            let all = counted(
                cut + runs.iter().map(|run| run.frames).sum::<usize>(),
                "frame",
            );
            warnings.push(format!("In {side}, lost events left out {cut} of {all}."));
        }
        let damaged = runs.iter().filter(|run| run.damaged).count();
        if damaged > 0 {
            warnings.push(format!(
                "In {side}, {} could not be read whole.",
                counted(damaged, "file")
            ));
        }
        let undefined: BTreeSet<_> = runs.iter().flat_map(|run| &run.undefined).collect();
        warnings.extend(undefined.into_iter().map(|counter| {
            format!("In {side}, the counter \"{counter}\" is not a number in some frames, so such runs do not count for it.")
        }));
        let starts = runs
            .iter()
            .map(|run| run.header.started_unix_ns)
            .filter(|&start| start > 0);
        if starts.clone().count() > starts.collect::<BTreeSet<_>>().len() {
            warnings.push(format!(
                "In {side}, one run is given twice, which hides its noise."
            ));
        }
    }
    if base.len() + new.len() < FULL_FREEDOM + 2 {
        warnings.push(format!(
            "With so few runs, noise of at least {:.0}% between runs is assumed, and only large \
             changes show. Give five runs a side.",
            100.0 * ASSUMED_NOISE
        ));
    }
    warnings
}
