//! Narrows a cause down: to a timer, to one item or element, and to the counters that jumped.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::super::blame::Comparison;
use super::super::words::{Time, named};
use super::scene::{Scene, Subject};
use super::study::{Study, a_few};
use super::{Cause, CauseKind, Evidence, Mechanism};
use crate::analysis::model::NameId;
use crate::analysis::model::off_core::off_core;
use crate::analysis::report::{counted, quantity};
use crate::analysis::{CounterJump, Entry, TimerSpan, Trace};
use crate::format::{Nanos, SlowElements, Unit};
use crate::lateness::median;

/// How many counters are named.
const MOST_COUNTERS: usize = 3;
/// Tapered batches differ in size, so the longest of a few may be this many times the mean.
const UNEVEN: u64 = 8;

/// Whether `part` is so much of some growth that the rest hardly matters.
fn is_most(part: Nanos, growth: Nanos) -> bool {
    part > 0 && part >= growth / 5 * 3
}

/// The time in each timer that began inside one of the scene's items, and one run of that timer.
fn timers<'t>(scene: &Scene<'t>) -> BTreeMap<NameId, (Nanos, &'t TimerSpan)> {
    let mut totals = BTreeMap::new();
    for run in &scene.runs {
        // Timers come latest first. Nested ones of one name count once.
        let mut inside: Vec<_> = run
            .lane
            .timers_in(run.time.clone())
            .filter(|timer| !timer.external)
            .collect();
        inside.reverse();
        let mut reached = BTreeMap::new();
        for timer in inside {
            let name = run.lane.trace().names.of(timer.site);
            let start = timer.start.max(run.time.start);
            let item = run.lane.entry_at(start).and_then(Entry::owner);
            let reached = reached.entry(name).or_insert(start);
            let time = start.max(*reached)..timer.end.min(run.time.end);
            if item.is_some_and(|item| item.start() <= timer.start) && !time.is_empty() {
                *reached = time.end;
                let own = time.end - time.start - off_core(run.lane, time).preempted;
                let (total, _): &mut (Nanos, _) = totals.entry(name).or_insert((0, timer));
                *total = total.saturating_add(own);
            }
        }
    }
    totals
}

/// The innermost timer that holds most of the growth, with its time now and in an ordinary frame.
fn grown_timer<'t>(study: &Study<'t>) -> Option<(&'t TimerSpan, Nanos, Nanos)> {
    let ordinary: Vec<_> = study.ordinary.iter().map(timers).collect();
    let with_usual = |(name, (time, timer))| {
        let usual = median(
            ordinary
                .iter()
                .map(|other| other.get(&name).map_or(0, |&(time, _)| time)),
        );
        (timer, time, usual.unwrap_or(0))
    };
    let all = timers(&study.scene).into_iter().map(with_usual);
    let grown = all.filter(|&(_, time, usual): &(_, Nanos, _)| {
        is_most(time.saturating_sub(usual), study.growth())
    });
    grown.max_by_key(|&(timer, time, _): &(&TimerSpan, _, _)| (timer.depth, Reverse(time)))
}

/// The one item that holds most of the growth, and its time less preemption.
fn grown_item<'t>(study: &Study<'t>) -> Option<(Entry<'t>, Nanos)> {
    let longest = |scene: &Scene<'t>| {
        let less_preemption = |&(item, time): &(Entry<'t>, Nanos)| {
            (
                item,
                time.saturating_sub(off_core(item.lane(), item.time()).preempted),
            )
        };
        scene
            .items
            .iter()
            .map(less_preemption)
            .max_by_key(|&(_, time)| time)
    };
    let usual = study.usually(|scene| longest(scene).map_or(0, |(_, time)| time));
    longest(&study.scene).filter(|(_, time)| is_most(time.saturating_sub(usual), study.growth()))
}

fn slow_elements<'t>(study: &Study<'t>) -> Option<(Nanos, &'t SlowElements)> {
    let less_preemption = |(time, slow): (Nanos, &'t SlowElements)| {
        let off = (study.trace.lane(slow.thread))
            .map(|lane| off_core(lane, slow.start..slow.start.saturating_add(time)));
        (time - off.map_or(0, |off| off.preempted), slow)
    };
    let recorded = study
        .scene
        .events(|measures| &measures.slow_elements)
        .map(less_preemption);
    recorded
        .max_by_key(|&(time, _)| time)
        .filter(|&(time, _)| is_most(time, study.growth()))
}

fn which(slow: &SlowElements) -> String {
    match slow.count {
        ..2 => format!("element {}", slow.first),
        count => format!(
            "one of the elements {} to {}",
            slow.first,
            slow.first.saturating_add(count - 1)
        ),
    }
}

/// One of a job's many items or elements took the time, and the others were as usual.
pub(super) fn straggler(study: &Study<'_>) -> Option<Mechanism> {
    // A sleep is better told as one.
    (study.extra.asleep < study.growth() / 2).then_some(())?;
    let items = study.scene.items.len() as u64;
    let (time, what) = match slow_elements(study) {
        Some((time, slow)) => (time, which(slow)),
        None => {
            let (item, time) = grown_item(study).filter(|_| items > 2)?;
            let others = study.now.time.saturating_sub(time) / (items - 1);
            (time / UNEVEN >= others).then_some(())?;
            let noun = if item.item_shape()?.batch {
                "batch"
            } else {
                "item"
            };
            (time, format!("one {noun} of its {items}"))
        }
    };
    let sentence = format!(
        "{} It had a straggler: {what} took {} by itself.",
        study.took(),
        Time(time)
    );
    let remedy = "Find what is special about that one, and cap its work or carry it over to the next frame. More threads or smaller batches would not help.";
    Some(Mechanism::new(
        CauseKind::Straggler,
        sentence,
        remedy,
        Evidence::default(),
    ))
}

pub(super) fn narrow(study: &Study<'_>, cause: &mut Cause) {
    let trace = study.trace;
    if let Subject::Outside(_, timer) = study.subject {
        let own = timer.map(|name| trace.names.text(name).to_owned());
        cause.evidence.timer = cause.evidence.timer.take().or(own);
        return;
    }
    if let Some((timer, time, usual)) = grown_timer(study) {
        let against = if usual > 0 {
            format!(", against {}", Time(usual))
        } else {
            String::new()
        };
        cause.sentence += &format!(
            " The time was in {}: {}{against}.",
            named(trace, timer.site),
            Time(time)
        );
        cause
            .evidence
            .timer
            .get_or_insert(trace.name(timer.site).into());
    }
    if let Some((_, slow)) = slow_elements(study) {
        if cause.kind != CauseKind::Straggler {
            cause.sentence += &format!(" It was in {}.", which(slow));
        }
        cause.evidence.elements = Some(slow.first..slow.first.saturating_add(slow.count));
    }
    if let Some(tag) = grown_item(study).and_then(|(item, _)| item.item()?.tag) {
        cause.sentence += &format!(" Its tag is {tag}.");
        cause.evidence.tag = Some(tag);
    }
    if cause.kind == CauseKind::SlowJob {
        cause.remedy = slow_job_remedy(study, cause);
    }
}

fn slow_job_remedy(study: &Study<'_>, cause: &Cause) -> String {
    let items = &study.scene.items;
    let is_batch =
        |(item, _): &(Entry<'_>, Nanos)| item.item_shape().is_some_and(|shape| shape.batch);
    // A future's polls may be on several threads, but never at once.
    let is_one_job = items.iter().all(|(item, _)| item.job() == items[0].0.job());
    if items.iter().any(is_batch) || (study.scene.threads() > 1 && !is_one_job) {
        return format!(
            "It is already parallel, in {}. Cap the work of one frame and carry the rest over, or make each part cheaper.",
            counted(items.len(), "item")
        );
    }
    let first = match &cause.evidence.timer {
        Some(timer) => format!("See why \"{timer}\" had more to do."),
        None => "See why it had more to do; timers inside it, or stacks, show where.".into(),
    };
    first
        + " If the work is needed, spread it over frames, or do it in a Background job and poll for the result."
}

/// Each counter's total or last level during `time`.
fn counters(trace: &Trace, time: &Range<Nanos>) -> BTreeMap<NameId, (f64, Unit)> {
    let all = trace.counters();
    let all = &all[..all.partition_point(|counter| counter.time <= time.end)];
    let mut values = BTreeMap::new();
    for counter in &all[all.partition_point(|counter| counter.time <= time.start)..] {
        let (value, _) = values
            .entry(trace.names.of(counter.site))
            .or_insert((0.0, counter.unit));
        *value = counter.value + if counter.adds { *value } else { 0.0 };
    }
    values
}

/// Names the counters that are at least twice what they are in any ordinary frame.
pub(super) fn add_counters(comparison: &Comparison<'_>, cause: &mut Cause) {
    let trace = comparison.trace;
    let ordinary: Vec<_> = (a_few(comparison.baseline.times()).iter())
        .map(|time| counters(trace, time))
        .collect();
    let mut jumps = Vec::new();
    for (name, (value, unit)) in counters(trace, &comparison.frame.time()) {
        let value_in =
            |other: &BTreeMap<_, (f64, _)>| other.get(&name).map_or(0.0, |&(value, _)| value);
        let mut others: Vec<_> = ordinary.iter().map(value_in).collect();
        others.sort_by(f64::total_cmp);
        if value.is_finite() && value > 0.0 && others.last().is_some_and(|most| value >= 2.0 * most)
        {
            let name = trace.names.text(name).to_owned();
            jumps.push((
                CounterJump {
                    name,
                    value,
                    ordinary: others[others.len() / 2],
                },
                unit,
            ));
        }
    }
    jumps.sort_by(|(a, _), (b, _)| (a.ordinary / a.value).total_cmp(&(b.ordinary / b.value)));
    for (jump, unit) in jumps.into_iter().take(MOST_COUNTERS) {
        let (value, usual) = (quantity(jump.value, unit), quantity(jump.ordinary, unit));
        cause.sentence += &format!(
            " The counter \"{}\" jumped from {usual} to {value}.",
            jump.name
        );
        cause.evidence.counters.push(jump);
    }
}
