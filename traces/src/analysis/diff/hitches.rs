//! Compares the hitches of two builds, cause by cause. They are too rare to move a percentile.

use std::collections::{BTreeMap, BTreeSet};

use super::noise::mean;
use super::{Change, Hitches, Measure, Run, Statistic, Verdict};
use crate::analysis::{Cause, CauseKind, FrameInfo, MetricKind, Stats, Trace};
use crate::format::{FrameIndex, Unit};

/// A hitch is this many times as long as the median frame, or longer. So it stands out also in a
/// run whose every frame is late.
const STANDS_OUT: f64 = 1.25;

/// What is this many times as large is clearly larger.
const CLEARLY: f64 = 1.5;

/// Mann and Whitney's z where five runs all lose more than five others: one chance in 252.
const SEPARATED: f64 = 2.6;

/// Each like hitch on the other side takes this many to outweigh.
const OUTWEIGHS: f64 = 5.0;

/// Only a run's costliest causes are put in words, since a long trace must be read again for each.
const MOST_TOLD: usize = 8;

/// A late frame, or several in a row. Times are nanoseconds.
#[derive(Clone, Debug)]
pub(super) struct Hitch {
    /// Its longest frame.
    index: FrameIndex,
    number: u64,
    /// That frame's length. If the build is to blame, the time for which the OS had the core is left out.
    length: f64,
    /// By how much all its frames were late, or later than the median one.
    lost: f64,
    /// The job, timer or wait to blame, or else the kind of cause.
    pub culprit: String,
    is_the_machines: bool,
    cause: Option<Cause>,
}

pub(super) fn in_frames(trace: &Trace, frames: &[&FrameInfo]) -> Vec<Hitch> {
    let length = |frame: &FrameInfo| frame.felt() as f64;
    let median = Stats::of(frames.iter().map(|frame| length(frame))).map_or(0.0, |all| all.p50);
    let stands_out = |frame: &&FrameInfo| frame.late && length(frame) >= STANDS_OUT * median;
    let late: Vec<_> = frames.iter().copied().filter(stands_out).collect();
    let describe = |row: &[&FrameInfo]| {
        let longest = row.iter().max_by(|a, b| length(a).total_cmp(&length(b)))?;
        let culprit = trace.culprit(longest);
        let name = culprit.site.map(|site| trace.name(site));
        let lost = |frame: &&FrameInfo| (length(frame) - median).min(frame.overrun as f64);
        Some(Hitch {
            index: longest.index,
            number: longest.number,
            length: match culprit.is_the_machine() {
                true => length(longest),
                false => length(longest) - culprit.preempted as f64,
            },
            lost: row.iter().map(lost).sum(),
            culprit: (name.or(culprit.kind.map(CauseKind::key)))
                .map_or("no cause found".into(), str::to_owned),
            is_the_machines: culprit.is_the_machine(),
            cause: None,
        })
    };
    let rows = late.chunk_by(|a, b| a.position + 1 == b.position);
    let mut hitches: Vec<_> = rows.filter_map(describe).collect();
    hitches.sort_by(|a, b| b.length.total_cmp(&a.length));

    let mut told = BTreeSet::new();
    let longest_of_each = (hitches.iter_mut()).filter(|hitch| told.insert(hitch.culprit.clone()));
    for hitch in longest_of_each.take(MOST_TOLD) {
        let causes = trace.frame(hitch.index).map(|frame| trace.causes(frame));
        let is_blamed = |c: &Cause| (c.kind == CauseKind::Preempted) == hitch.is_the_machines;
        hitch.cause = causes.into_iter().flatten().find(is_blamed);
    }
    hitches
}

/// A change for each culprit, and one for all of the build's own hitches unless one culprit tells
/// the same.
pub(super) fn changes(base: &[Run], new: &[Run]) -> Vec<Change> {
    if base.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let all = base.iter().chain(new).flat_map(|run| &run.hitches);
    let culprits: BTreeMap<_, _> = all.map(|h| (&*h.culprit, h.is_the_machines)).collect();
    let of_culprit = |(culprit, is_the_machine)| {
        let mut change = change(base, new, Some(culprit));
        if is_the_machine && matches!(change.verdict, Verdict::Regression | Verdict::Improvement) {
            change.verdict = Verdict::Changed;
        }
        change
    };
    let mut changes: Vec<_> = culprits.into_iter().map(of_culprit).collect();
    let total = change(base, new, None);
    if total.verdict == Verdict::Same || changes.iter().all(|one| one.verdict != total.verdict) {
        changes.push(total);
    }
    changes
}

/// One side's hitches with one culprit, or all that are the build's own.
#[derive(Clone, Copy)]
struct Side<'r> {
    runs: &'r [Run],
    culprit: Option<&'r str>,
}

fn change(base: &[Run], new: &[Run], culprit: Option<&str>) -> Change {
    let [base, new] = [base, new].map(|runs| Side { runs, culprit });
    let frames = mean(new.runs.iter().map(|run| run.frames as f64));
    let [before, after] = [base, new].map(|side| side.lost_in(frames));
    let ratio = |after: f64, before: f64| after.max(1.0) / before.max(1.0) - 1.0;
    let verdict = if new.loses_more_than(base) || new.has_hitches_unlike(base) {
        Verdict::Regression
    } else if base.loses_more_than(new) || base.has_hitches_unlike(new) {
        Verdict::Improvement
    } else if after.mean.max(before.mean) > CLEARLY * after.mean.min(before.mean) {
        Verdict::Inconclusive
    } else {
        Verdict::Same
    };
    let longest = (new.all()).max_by_key(|hitch| (hitch.length as u64, hitch.cause.is_some()));
    Change {
        measure: Measure {
            kind: MetricKind::FrameInterval,
            subject: culprit.map(str::to_owned),
            statistic: Statistic::Hitches,
        },
        unit: Unit::Nanoseconds,
        base: before.mean,
        new: after.mean,
        change: ratio(after.mean, before.mean),
        interval: ratio(after.min, before.max)..=ratio(after.max, before.min),
        verdict,
        hitches: longest.map(|longest| Hitches {
            base: base.all().count(),
            new: new.all().count(),
            worst_frame: longest.number,
            cause: longest.cause.clone(),
        }),
        is_slight: false,
    }
}

impl<'r> Side<'r> {
    fn of(self, run: &'r Run) -> impl Iterator<Item = &'r Hitch> {
        run.hitches.iter().filter(move |hitch| match self.culprit {
            Some(culprit) => hitch.culprit == culprit,
            None => !hitch.is_the_machines,
        })
    }

    fn all(self) -> impl Iterator<Item = &'r Hitch> {
        self.runs.iter().flat_map(move |run| self.of(run))
    }

    fn frames(self) -> f64 {
        self.runs.iter().map(|run| run.frames as f64).sum()
    }

    /// The time that each run lost for each of its frames.
    fn rates(self) -> impl Iterator<Item = f64> {
        let lost = move |run| self.of(run).fold(0.0, |lost, hitch| lost + hitch.lost);
        (self.runs.iter()).map(move |run| lost(run) / run.frames as f64)
    }

    fn lost_in(self, frames: f64) -> Stats {
        Stats::of(self.rates().map(|rate| rate * frames)).expect("a side has a run")
    }

    /// By the ranks of the runs, which one bad run cannot sway.
    fn loses_more_than(self, other: Side) -> bool {
        let lead = |ours: f64| other.rates().map(move |its| ours.total_cmp(&its) as i8);
        let lead: f64 = self.rates().flat_map(lead).map(f64::from).sum();
        let (ours, its) = (self.runs.len() as f64, other.runs.len() as f64);
        lead / (ours * its * (ours + its + 1.0) / 3.0).sqrt() >= SEPARATED
            && self.lost_in(1.0).p50 >= CLEARLY * other.lost_in(1.0).p50
    }

    /// Whether one culprit keeps causing hitches of a length that the other side hardly has. This
    /// needs no more than one run: noise does not keep hitting one job while it spares a whole side.
    fn has_hitches_unlike(self, other: Side) -> bool {
        let Some(culprit) = self.culprit else {
            return false;
        };
        // A hitch that both builds have in one frame, such as a level's loading, is not noise.
        let ours = self.runs.iter().flat_map(|run| &run.hitches);
        let shared: BTreeSet<_> = ours.map(|hitch| (hitch.index, &hitch.culprit)).collect();
        let is_alike = |hitch: &&Hitch| {
            hitch.culprit == culprit
                || hitch.is_the_machines
                || !shared.contains(&(hitch.index, &hitch.culprit))
        };
        // A machine that preempts the frame's threads also holds up those that its jobs wait for.
        let is_noise = |hitch: &&Hitch| hitch.is_the_machines && hitch.culprit != culprit;
        let [theirs, ours] = [other, self].map(|side| side.runs.iter().flat_map(|r| &r.hitches));
        let alike = theirs.filter(is_alike).chain(ours.filter(is_noise));
        let mut alike: Vec<_> = alike.map(|hitch| hitch.length).collect();
        alike.sort_by(|a, b| b.total_cmp(a));

        let numbered = |(place, run)| self.of(run).map(move |hitch| (hitch.length, place));
        let mut ours: Vec<_> = self.runs.iter().enumerate().flat_map(numbered).collect();
        ours.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = self.runs.len().clamp(3, 5) as f64;
        let weight = OUTWEIGHS * (self.frames() / other.frames());
        let mut runs = BTreeSet::new();
        (1..).zip(ours).any(|(count, (length, run))| {
            runs.insert(run);
            let matched = alike.partition_point(|&other| CLEARLY * other > length);
            2 * runs.len() > self.runs.len() && f64::from(count) >= least + weight * matched as f64
        })
    }
}
