//! Waits for locks: recorded for Framewise's own mutex, and inferred for any other.

use std::collections::BTreeMap;

use super::super::ender::PROMPT;
use super::super::path::is_background;
use super::super::words::{Time, named, short_path, thread};
use super::scene::{Run, Subject, item_in_its_code};
use super::study::Study;
use super::{CauseKind, Evidence, Mechanism, accounts_for};
use crate::analysis::model::off_core::{OffCore, off_core};
use crate::analysis::model::{NameId, Shape};
use crate::analysis::{Entry, Lane, TimerSpan, Trace};
use crate::format::{Nanos, SiteId, ThreadRole};

/// So many sleeps in one frame's run of a job are a lock being handed back and forth.
const MANY_SLEEPS: u64 = 50;
/// How many of the timers around a moment are considered.
const MOST_TIMERS: usize = 16;

const CONVOY_REMEDY: &str = "Take the lock out of the loop: give each element its own output, gather with `reduce` or `PerSeat`, or do the slow part before locking. More threads would not help.";

/// What a thread was in while another waited for it.
#[derive(Clone, Copy)]
struct Holder<'t> {
    lane: Lane<'t>,
    item: Option<Entry<'t>>,
    timer: Option<&'t TimerSpan>,
}

impl<'t> Holder<'t> {
    fn at(lane: Lane<'t>, time: Nanos) -> Self {
        let item = lane.entry_at(time).and_then(Entry::owner);
        let timer = timers_inside(lane, item, time).next();
        Holder { lane, item, timer }
    }

    fn job(&self) -> Option<NameId> {
        self.item.map(Entry::name_id)
    }

    fn name(&self) -> String {
        let timer = self.timer.map(|timer| self.lane.trace().name(timer.site));
        (self.item.map(Entry::name).or(timer))
            .unwrap_or(self.lane.name())
            .into()
    }

    fn words(&self) -> String {
        let trace = self.lane.trace();
        let who = match self
            .item
            .and_then(|item| Some((item.site()?, is_background(item))))
        {
            Some((site, true)) => format!("the background job {}", named(trace, site)),
            Some((site, false)) => format!("the job {}", named(trace, site)),
            None => thread(trace, self.lane.thread()),
        };
        (self.timer).map_or(who.clone(), |timer| {
            format!("{who}, in {}", named(trace, timer.site))
        })
    }

    fn remedy(&self) -> String {
        let mut remedy = String::from(
            "Have the holder do its slow work on a copy, and lock only to swap the result in. Or use `try_lock`, and go on with the old value.",
        );
        if self.item.is_some_and(is_background) {
            remedy += " Never call `checkpoint` with the lock held: that can deadlock.";
        }
        remedy
    }
}

/// The timers around a moment that began inside the item there, innermost first.
fn timers_inside<'t>(
    lane: Lane<'t>,
    item: Option<Entry<'t>>,
    time: Nanos,
) -> impl Iterator<Item = &'t TimerSpan> {
    let around = lane.timers_in(time..time + 1).take(MOST_TIMERS);
    around
        .filter(move |timer| !timer.external && item.is_none_or(|item| item.start() <= timer.start))
}

fn place(trace: &Trace, site: SiteId) -> String {
    (trace.site(site)).map_or("an unknown place".into(), |site| {
        format!("{}:{}", short_path(&site.file), site.line)
    })
}

pub(super) fn recorded(study: &Study<'_>) -> Option<Mechanism> {
    let trace = study.trace;
    accounts_for(study.extra.lock_wait, study.growth()).then_some(())?;
    let waits = || study.scene.events(|measures| &measures.lock_waits);
    let mut by_lock = BTreeMap::<_, Nanos>::new();
    for (time, wait) in waits() {
        *by_lock.entry(trace.names.of(wait.site)).or_default() += time;
    }
    let (&lock, _) = by_lock.iter().max_by_key(|&(_, time)| time)?;
    let of_lock = waits().filter(|(_, wait)| trace.names.of(wait.site) == lock);
    let (length, wait) = of_lock.max_by_key(|&(time, _)| time)?;
    let holder = wait.holder.and_then(|thread| trace.lane(thread));
    let holder = holder.map(|lane| {
        Holder::at(
            lane,
            wait.start.saturating_add(length / 2).min(study.time.end),
        )
    });

    let (name, at, waited) = (
        trace.name(wait.site),
        place(trace, wait.site),
        Time(study.now.lock_wait),
    );
    let mut evidence = Evidence {
        lock: Some(name.into()),
        waiter: Some(study.name()),
        holder: holder.map(|holder| holder.name()),
        lock_wait_ns: Some(study.now.lock_wait),
        ..Evidence::default()
    };
    if holder.and_then(|holder| holder.job()).map(Subject::Job) == Some(study.subject) {
        let sentence = format!(
            "{} It was serialised on the lock \"{name}\" ({at}): its items waited {waited} for each other.",
            study.took()
        );
        evidence.holder = None;
        return Some(Mechanism::new(
            CauseKind::LockConvoy,
            sentence,
            CONVOY_REMEDY,
            evidence,
        ));
    }
    let held_by = holder.map_or("a thread that records nothing".into(), |holder| {
        holder.words()
    });
    let since = wait
        .holder_site
        .map(|site| format!(", which took it at {}", place(trace, site)));
    let sentence = format!(
        "{} waited {waited} for the lock \"{name}\" ({at}). It was held by {held_by}{}.",
        study.who(),
        since.unwrap_or_default(),
    );
    let remedy = holder.map_or(
        "Hold it more briefly there, or use `try_lock` here.".into(),
        |holder| holder.remedy(),
    );
    Some(Mechanism {
        holder: holder.and_then(|holder| holder.job()),
        ..Mechanism::new(CauseKind::LockHeld, sentence, &remedy, evidence)
    })
}

/// Several threads were in one job and slept, yet one of them was nearly always awake. Items that
/// slept for something outside would leave no one awake.
pub(super) fn likely_convoy(study: &Study<'_>) -> Option<Mechanism> {
    let (scene, now, extra) = (&study.scene, &study.now, &study.extra);
    (scene.threads() > 1).then_some(())?;
    let in_all: Nanos = scene
        .runs
        .iter()
        .map(Run::length)
        .fold(0, Nanos::saturating_add);
    let someone_was_awake = in_all - now.asleep >= scene.extent() / 4 * 3;
    let took_turns = extra.asleep >= study.growth() / 5 || extra.sleeps >= MANY_SLEEPS;
    (someone_was_awake && took_turns).then(|| {
        let sentence = format!(
            "{} It was likely serialised on a lock: its threads slept {} times, for {} in all, and one of them was nearly always awake.",
            study.took(), now.sleeps, Time(now.asleep),
        );
        let evidence = Evidence { asleep_ns: Some(now.asleep), inferred: true, ..Evidence::default() };
        Mechanism::new(CauseKind::LockConvoy, sentence, CONVOY_REMEDY, evidence)
    })
}

/// Whoever was busy throughout the longest sleep, and ended as the sleeper woke.
pub(super) fn likely_holder<'t>(study: &Study<'t>) -> Option<Mechanism> {
    let with_sleep = |run: &Run<'t>| (run.clone(), off_core(run.lane, run.time.clone()));
    let (run, off) = study
        .scene
        .runs
        .iter()
        .map(with_sleep)
        .max_by_key(|(_, off)| off.asleep)?;
    accounts_for(off.asleep.min(study.extra.asleep), study.growth()).then_some(())?;
    let others = study.trace.lanes().filter(|&lane| lane != run.lane);
    let (_, holder) = others
        .filter_map(|lane| ended_as_it_woke(lane, &run, &off))
        .min_by_key(|&(gap, _)| gap)?;

    let sentence = format!(
        "{} slept for {}, likely on a lock. The likely holder is {}: that ran throughout, and ended as the sleeper woke.",
        study.who(),
        Time(study.now.asleep),
        holder.words(),
    );
    let evidence = Evidence {
        waiter: Some(study.name()),
        holder: Some(holder.name()),
        asleep_ns: Some(study.now.asleep),
        inferred: true,
        ..Evidence::default()
    };
    let remedy =
        holder.remedy() + " `framewise::locks::Mutex` would record the holder for certain.";
    Some(Mechanism {
        holder: holder.job(),
        ..Mechanism::new(CauseKind::LockHeld, sentence, &remedy, evidence)
    })
}

/// What ended on `lane` as the sleep in `run` may have, and how far from the end of the run.
fn ended_as_it_woke<'t>(
    lane: Lane<'t>,
    run: &Run<'t>,
    off: &OffCore,
) -> Option<(Nanos, Holder<'t>)> {
    // Samples tell how long the sleep was, but not where in the run it lay.
    let (latest_start, earliest_end) = (run.time.end - off.asleep, run.time.start + off.asleep);
    let middle = run.time.start + run.length() / 2;
    let entry = lane.entry_at(middle);
    let item = entry.and_then(item_in_its_code);
    if item.is_none() && (entry.is_some() || lane.role() != ThreadRole::Outside) {
        return None;
    }
    // A frame job that slept as well was more likely a second waiter.
    let own = off_core(lane, run.time.clone());
    if own.asleep > off.asleep / 2 && item.is_some_and(|item| !is_background(item)) {
        return None;
    }
    let timers =
        timers_inside(lane, item, middle).map(|timer| (timer.start..timer.end, Some(timer)));
    let blocking = entry.filter(|entry| *entry.shape() == Shape::Blocking);
    let entries = blocking
        .into_iter()
        .chain(item)
        .map(|entry| (entry.time(), None));
    let fits = |(time, _): &(std::ops::Range<Nanos>, _)| {
        // The thread that is woken may take the holder's core before that records its end.
        let displaced = off_core(lane, middle..time.end.max(middle)).preempted;
        time.start <= latest_start + PROMPT
            && (earliest_end.saturating_sub(PROMPT)..=run.time.end + PROMPT + displaced)
                .contains(&time.end)
    };
    let (time, timer) = timers.chain(entries).find(fits)?;
    Some((
        time.end.abs_diff(run.time.end),
        Holder { lane, item, timer },
    ))
}
