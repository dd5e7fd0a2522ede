//! Picks the most telling of the stacks that were sampled during a cause.

use std::collections::BTreeMap;

use super::super::words::Time;
use super::study::Study;
use super::{Cause, CauseKind};
use crate::analysis::model::overlap;
use crate::analysis::{Call, Trace};
use crate::format::{CodeAddress, Nanos, Stack};

/// How many of the lines that led to the chosen one are named.
const MOST_CALLERS: usize = 4;

/// The samples of one stack.
struct Seen<'t> {
    stack: &'t Stack,
    /// Its own calls, outermost first.
    own: Vec<&'t Call>,
    time: Nanos,
}

fn samples<'t>(trace: &'t Trace, study: Option<&Study<'t>>, cause: &Cause) -> Vec<Seen<'t>> {
    // For a wait on a background job, the line to change is the wait.
    let study = study.filter(|_| cause.kind != CauseKind::WaitedOnBackground);
    let times: Vec<_> = match study {
        Some(study) => study
            .scene
            .runs
            .iter()
            .map(|run| (run.lane.thread(), run.time.clone()))
            .collect(),
        None => vec![(cause.span.thread, cause.span.time.clone())],
    };
    let mut seen = BTreeMap::<&[CodeAddress], Seen<'t>>::new();
    for (thread, time) in times {
        // One that began before the run shows whatever the thread was in then.
        for stack in trace
            .stacks(thread, time.clone())
            .filter(|stack| time.contains(&stack.start))
        {
            let new = || {
                // Beyond the scheduler is whatever its thread happened to be waiting in.
                let calls = trace.calls(stack).skip_while(|call| !call.own);
                let in_job = calls.take_while(|call| !call.is_schedulers());
                let mut own: Vec<_> = in_job.filter(|call| call.own).collect();
                own.reverse();
                Seen {
                    stack,
                    own,
                    time: 0,
                }
            };
            let seen = seen.entry(&stack.calls).or_insert_with(new);
            seen.time = seen
                .time
                .saturating_add(overlap(&(stack.start..stack.end), &time));
        }
    }
    let mut seen: Vec<_> = seen.into_values().collect();
    // In a convoy, those who wait are at the lock, and the one who has it is anywhere.
    if cause.kind == CauseKind::LockConvoy && seen.iter().any(|seen| seen.stack.asleep) {
        seen.retain(|seen| seen.stack.asleep);
    }
    seen
}

fn total(seen: &[Seen<'_>]) -> Nanos {
    seen.iter()
        .map(|seen| seen.time)
        .fold(0, Nanos::saturating_add)
}

/// Chooses the innermost of the engine's lines that has half of all the time, or else the one with the
/// most. Returns the heaviest stack through it, and the line with its time.
fn most_telling<'t>(mut seen: Vec<Seen<'t>>) -> Option<(Seen<'t>, Option<(&'t Call, Nanos)>)> {
    let line = |call: &'t Call| (&call.file, call.line, &call.function);
    let mut lines = BTreeMap::<_, (Nanos, usize, &'t Call)>::new();
    for seen in &seen {
        let distinct: BTreeMap<_, _> = (seen.own.iter().rev().enumerate())
            .map(|(inside, &call)| (line(call), (inside, call)))
            .collect();
        for (line, (inside, call)) in distinct {
            let (time, nearest, _) = lines.entry(line).or_insert((0, inside, call));
            (*time, *nearest) = (time.saturating_add(seen.time), inside.min(*nearest));
        }
    }
    let half = total(&seen).div_ceil(2);
    let shared = lines.values().filter(|(time, ..)| *time >= half);
    let shared = shared.min_by_key(|&&(time, nearest, _)| (nearest, time));
    let chosen = shared.or(lines
        .values()
        .max_by_key(|&&(time, nearest, _)| (time, std::cmp::Reverse(nearest))));
    let chosen = chosen.map(|&(time, _, call)| (call, time));
    if let Some((call, _)) = chosen {
        seen.retain(|seen| seen.own.iter().any(|&other| line(other) == line(call)));
    }
    let innermost = |seen: &Seen<'t>| seen.own.last().map(|&call| line(call));
    let weight = |seen: &Seen<'t>| (innermost(seen).map(|line| lines[&line].0), seen.time);
    Some((seen.into_iter().max_by_key(weight)?, chosen))
}

/// The hottest line is often in a helper that everything calls, and the fault in one of its callers.
/// `stack` begins at that line. What lies beyond the scheduler is not this job's.
fn callers(stack: &[Call]) -> Option<String> {
    let in_job = stack.iter().take_while(|call| !call.is_schedulers());
    let own = in_job.filter(|call| call.own);
    let mut lines: Vec<_> = (own.filter_map(|call| call.file.as_deref().zip(call.line))).collect();
    lines.dedup();
    lines.truncate(1 + MOST_CALLERS);
    let (&(first, _), callers) = lines.split_first().filter(|(_, rest)| !rest.is_empty())?;
    // The sentence before has the whole path.
    let folders = first.rmatch_indices(['/', '\\']);
    let shared = (folders.map(|(end, _)| &first[..=end]))
        .find(|folder| callers.iter().all(|(file, _)| file.starts_with(folder)));
    let place =
        |&(file, line): &(&str, u32)| format!("{}:{line}", &file[shared.map_or(0, str::len)..]);
    let places: Vec<_> = callers.iter().map(place).collect();
    Some(format!(" That was called from {}.", places.join(", from ")))
}

pub(super) fn add<'t>(trace: &'t Trace, study: Option<&Study<'t>>, cause: &mut Cause) {
    let seen = samples(trace, study, cause);
    let sampled = Time(total(&seen));
    let Some((heaviest, line)) = most_telling(seen) else {
        return;
    };
    cause.stack = trace.calls(heaviest.stack).cloned().collect();
    let mut sentence = match (line, cause.stack.first()) {
        (Some((call, time)), _) => {
            let at = cause.stack.iter().position(|other| {
                (&other.file, other.line, &other.function)
                    == (&call.file, call.line, &call.function)
            });
            let callee = at.and_then(|at| cause.stack[..at].last());
            let calling = callee.map(|callee| match (&callee.function, callee.own) {
                (Some(function), false) => format!(", calling `{function}`"),
                _ => format!(", calling {callee}"),
            });
            format!(
                "{} of the {sampled} sampled were in {call}{}.{}",
                Time(time),
                calling.unwrap_or_default(),
                at.and_then(|at| callers(&cause.stack[at..]))
                    .unwrap_or_default(),
            )
        }
        (None, Some(call)) => format!(
            "{sampled} were sampled, mostly in {call}, and in no line that is known to be the engine's."
        ),
        (None, None) => return,
    };
    if line.is_none() {
        let problems = trace.symbol_problems(heaviest.stack);
        sentence.extend(problems.into_iter().map(|problem| format!(" {problem}")));
    } else if line.is_some_and(|(call, _)| call.line.is_none()) {
        sentence += " For lines, build with `debug = \"line-tables-only\"`.";
    }
    cause.stack_sentence = Some(sentence);
}
