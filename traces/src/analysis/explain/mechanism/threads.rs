//! Threads that the scheduler did not start: they may compute for a job, or take its core.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::super::blame::Comparison;
use super::super::ledger::Charge;
use super::super::words::{Time, named};
use super::scene::Subject;
use super::study::{Study, a_few};
use super::{Cause, CauseKind, Evidence, Mechanism, accounts_for};
use crate::analysis::model::{overlap, scale};
use crate::analysis::{BusyThreads, TimerSpan, Trace};
use crate::format::{Nanos, ThreadId};
use crate::lateness::median;

/// How many names a sentence gives.
const MOST_NAMED: usize = 3;
/// As Linux cuts their names. They work for no job.
const RECORDERS_OWN: [&str; 4] = [
    "framewise-disk",
    "framewise-fligh",
    "framewise-stack",
    "framewise-strea",
];

/// The threads whose names differ only by a number.
#[derive(Default)]
struct Family<'t> {
    names: BTreeSet<&'t str>,
    recorded: BTreeSet<ThreadId>,
    cpu: Nanos,
}

fn families<'t>(
    trace: &'t Trace,
    time: &Range<Nanos>,
    except: &[ThreadId],
) -> BTreeMap<&'t str, Family<'t>> {
    let mut families = BTreeMap::<_, Family<'_>>::new();
    for (period, other) in trace.measures.other_threads.during(time) {
        if other.thread.is_none_or(|thread| !except.contains(&thread)) {
            let family = families
                .entry(other.name.trim_end_matches(|c: char| c.is_ascii_digit()))
                .or_default();
            family.names.insert(&other.name);
            family.recorded.extend(other.thread);
            family.cpu = family.cpu.saturating_add(scale(
                other.cpu,
                overlap(period, time),
                period.end - period.start,
            ));
        }
    }
    families
}

/// Those that used more than in the ordinary frames, each with what it added, most first.
fn busier<'t>(
    trace: &'t Trace,
    time: &Range<Nanos>,
    ordinary: &[Range<Nanos>],
    except: &[ThreadId],
) -> Vec<(Nanos, Family<'t>)> {
    let ordinary: Vec<_> = ordinary
        .iter()
        .map(|time| families(trace, time, except))
        .collect();
    let with_extra = |(stem, family): (&str, Family<'t>)| {
        let usual = median(
            ordinary
                .iter()
                .map(|other| other.get(stem).map_or(0, |family| family.cpu)),
        );
        (family.cpu.saturating_sub(usual.unwrap_or(0)), family)
    };
    let mut found: Vec<_> = families(trace, time, except)
        .into_iter()
        .map(with_extra)
        .collect();
    found.sort_by_key(|&(extra, _)| Reverse(extra));
    let most = found.first().map_or(0, |&(extra, _)| extra);
    found.retain(|&(extra, _)| extra > most / 5);
    found.truncate(MOST_NAMED);
    found
}

fn added(families: &[(Nanos, Family<'_>)]) -> Nanos {
    families
        .iter()
        .map(|&(extra, _)| extra)
        .fold(0, Nanos::saturating_add)
}

fn listed(families: &[(Nanos, Family<'_>)]) -> String {
    let one = |(_, family): &(Nanos, Family<'_>)| {
        let (first, cpu) = (family.names.first().unwrap_or(&""), Time(family.cpu));
        match family.names.len() {
            _ if first.is_empty() => format!("threads that have since ended computed for {cpu}"),
            1 => format!("\"{first}\" computed for {cpu}"),
            count => format!(
                "\"{first}\" and {} more like it computed for {cpu}",
                count - 1
            ),
        }
    };
    families.iter().map(one).collect::<Vec<_>>().join(", and ")
}

fn as_evidence(families: &[(Nanos, Family<'_>)]) -> Vec<BusyThreads> {
    let one = |(_, family): &(Nanos, Family<'_>)| BusyThreads {
        names: family
            .names
            .iter()
            .filter(|name| !name.is_empty())
            .map(|&name| name.into())
            .collect(),
        cpu_ns: family.cpu,
    };
    families.iter().map(one).collect()
}

/// The innermost timer that covers most of what those threads added, if they record any.
fn busy_timer<'t>(
    trace: &'t Trace,
    time: &Range<Nanos>,
    families: &[(Nanos, Family<'_>)],
) -> Option<&'t TimerSpan> {
    let (extra, family) = families.first()?;
    let lanes = family
        .recorded
        .iter()
        .filter_map(|&thread| trace.lane(thread));
    let timers = lanes.flat_map(|lane| lane.timers_in(time.clone()));
    let least = extra / 2 / family.recorded.len().max(1) as u64;
    let long =
        timers.filter(|timer| !timer.external && overlap(&(timer.start..timer.end), time) >= least);
    long.min_by_key(|timer| timer.end - timer.start)
}

pub(super) fn waited_on(study: &Study<'_>) -> Option<Mechanism> {
    accounts_for(study.extra.asleep, study.growth()).then_some(())?;
    let mut own: Vec<_> = study
        .scene
        .runs
        .iter()
        .map(|run| run.lane.thread())
        .collect();
    own.extend(
        study
            .trace
            .frame_at(study.time.start)
            .map(|frame| frame.begin_thread),
    );
    own.dedup();
    let mut busy = busier(study.trace, &study.time, &study.ordinary_times, &own);
    busy.retain(|(_, family)| !RECORDERS_OWN.iter().any(|own| family.names.contains(own)));
    accounts_for(added(&busy), study.extra.asleep).then_some(())?;

    let timer = busy_timer(study.trace, &study.time, &busy);
    let inside = timer.map(|timer| format!(", in {}", named(study.trace, timer.site)));
    let sentence = format!(
        "{} slept for {} while threads outside the scheduler worked, most likely for it: {}{}.",
        study.who(),
        Time(study.now.asleep),
        listed(&busy),
        inside.unwrap_or_default(),
    );
    let remedy = match study.subject {
        Subject::Job(_) => {
            "The work is on those threads, so `blocking` would not shorten it. Give them less in one frame, or start them earlier and take the result in a later frame."
        }
        Subject::Outside(..) => {
            "Give those threads less in one frame, or start them earlier and take the result in a later frame."
        }
    };
    let evidence = Evidence {
        timer: timer.map(|timer| study.trace.name(timer.site).into()),
        threads: as_evidence(&busy),
        asleep_ns: Some(study.now.asleep),
        inferred: true,
        ..Evidence::default()
    };
    Some(Mechanism::new(
        CauseKind::WaitedOnThreads,
        sentence,
        remedy,
        evidence,
    ))
}

/// Says who had the cores while the frame's threads were preempted, as far as the trace knows.
pub(super) fn name_rivals(comparison: &Comparison<'_>, charge: &Charge, cause: &mut Cause) {
    let (trace, frame) = (comparison.trace, comparison.frame);
    let (ordinary, own) = (
        a_few(comparison.baseline.times()),
        [frame.begin_thread, frame.end_thread],
    );
    // A pool that is always busy is a rival too, though it has not grown.
    let candidates =
        [&ordinary[..], &[]].map(|ordinary| busier(trace, &frame.time(), ordinary, &own));
    if let Some(rivals) = candidates
        .iter()
        .find(|rivals| accounts_for(added(rivals), charge.time))
    {
        cause.sentence += &format!(
            " Other threads of this process had the cores: {}.",
            listed(rivals)
        );
        cause.remedy = "Give that work fewer threads or a lower OS priority, or run it as Background jobs, which give way to the frame.".into();
        cause.evidence.threads = as_evidence(rivals);
    } else if !trace.measures.memory.is_empty() {
        cause.sentence +=
            " No thread of this process outside the scheduler was busy enough to explain it.";
    }
}
