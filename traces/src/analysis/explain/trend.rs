//! What has grown little by little since the trace began. No single frame shows that, because its
//! ordinary neighbours have grown too.

use std::collections::BTreeMap;
use std::ops::Range;

use super::CauseKind;
use super::blame::Comparison;
use super::ledger::{Account, Charge};
use super::profile::Profile;
use super::words::{Time, named};
use crate::analysis::model::{Derived, scale};
use crate::analysis::report::quantity;
use crate::analysis::{FrameInfo, Lane, Trace};
use crate::format::{Nanos, Unit};
use crate::lateness::median;

/// A trace is measured at so many evenly spaced points, each the median of so many frames.
const POINTS: usize = 9;
pub(crate) const FRAMES_PER_POINT: usize = 5;
/// A job must gain at least one part in this many of the budget, and half of its first time.
const WORTH_TELLING: Nanos = 20;
const LEAST_MEMORY_GROWTH: u64 = 16 << 20;
/// An event's size in the recorder's rings, which get their memory as they first fill.
const RECORD_BYTES: u64 = 64;

/// Something that has grown steadily through a trace.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trend {
    /// The job or timer. `None` for the frame thread's other code, and for resident memory.
    pub job: Option<String>,
    /// Nanoseconds in each frame, or bytes of resident memory.
    pub unit: Unit,
    /// Its value at first.
    pub from: u64,
    /// Its value at last.
    pub to: u64,
    /// The numbers of the frames at which those were measured.
    pub frames: [u64; 2],
    /// The trend in words.
    pub sentence: String,
    /// What to do about it.
    pub remedy: String,
}

/// A trace's trends. Its windows share them, since none holds the whole run.
#[derive(Clone, Default)]
pub(crate) struct Trends {
    /// The middle frame of each point.
    points: Vec<FrameInfo>,
    first_frames: Vec<Range<Nanos>>,
    /// Those of time come first, each with its account and its value at each point.
    all: Vec<Trend>,
    levels: Vec<(Account, Vec<Nanos>)>,
}

/// What a trend added to one frame.
pub(super) struct Drift<'t> {
    pub trend: &'t Trend,
    pub account: Account,
    pub charge: Charge,
    /// The part of it by which the frame also exceeds its ordinary neighbours.
    pub already_blamed: Nanos,
    pub first_frames: &'t [Range<Nanos>],
}

impl Trace {
    /// The jobs and timers that have slowed steadily through the trace, most first, and then its
    /// resident memory if that has climbed. A trace of under 45 frames has none.
    pub fn trends(&self) -> &[Trend] {
        &self.derived::<Trends>().all
    }

    /// The positions of the frames from which trends are measured: whole ones of the commonest
    /// phase. The choice reads only the list of frames.
    pub(crate) fn trend_frames(&self) -> Vec<usize> {
        let mut phases = BTreeMap::<_, Vec<_>>::new();
        for frame in (self.frames().iter()).filter(|frame| frame.is_whole() && !frame.crowded) {
            let phase = frame.phase.map(|site| self.names.of(site));
            phases.entry(phase).or_default().push(frame.position);
        }
        let all = phases
            .into_values()
            .max_by_key(Vec::len)
            .unwrap_or_default();
        if all.len() < POINTS * FRAMES_PER_POINT {
            return Vec::new();
        }
        let start = |point| point * (all.len() - FRAMES_PER_POINT) / (POINTS - 1);
        let frames = (0..POINTS).flat_map(|point| &all[start(point)..][..FRAMES_PER_POINT]);
        frames.copied().collect()
    }
}

/// A job's computing on all threads, or the time in the frame thread's own code.
fn own_time(profile: &Profile, account: Account) -> Nanos {
    match account.0 {
        CauseKind::OutsideJobs => {
            (profile.path.0.get(&account)).map_or(0, |c| c.time.saturating_sub(c.asleep))
        }
        _ => profile.everywhere.time(account),
    }
}

/// The whole rise, if it was gradual: it never fell back by much, and no one step was most of it.
fn steady_rise(levels: &[u64]) -> Option<u64> {
    let rise = levels.last()?.checked_sub(*levels.first()?)?;
    let is_gradual =
        |&[a, b]: &[u64; 2]| b.saturating_sub(a) <= rise / 2 && a.saturating_sub(b) <= rise / 6;
    let rising = levels
        .array_windows()
        .filter(|[a, b]| b.saturating_sub(*a) > rise / 32)
        .count();
    (rising >= POINTS / 2 && levels.array_windows().all(is_gradual)).then_some(rise)
}

impl Derived for Trends {
    fn of(trace: &Trace) -> Trends {
        let frames = trace
            .trend_frames()
            .into_iter()
            .map(|at| &trace.frames()[at]);
        Trends::among(trace, &frames.collect::<Vec<_>>())
    }
}

impl Trends {
    /// `frames` are those that [`Trace::trend_frames`] chose, in this trace or in its outline.
    pub(crate) fn among(trace: &Trace, frames: &[&FrameInfo]) -> Trends {
        let middles = frames
            .iter()
            .skip(FRAMES_PER_POINT / 2)
            .step_by(FRAMES_PER_POINT);
        let mut trends = Trends {
            points: middles.map(|&&frame| frame).collect(),
            first_frames: frames
                .iter()
                .take(FRAMES_PER_POINT)
                .map(|frame| frame.time())
                .collect(),
            ..Trends::default()
        };
        let profiles: Vec<_> = frames
            .iter()
            .map(|frame| Profile::new(trace, frame, None))
            .collect();
        trends.add_times(trace, &profiles);
        trends.all.extend(memory(trace, &trends.points));
        trends
    }

    pub(crate) fn give_to(&self, trace: &Trace) {
        trace.derived_or(|| self.clone());
    }

    fn add_times(&mut self, trace: &Trace, profiles: &[Profile]) {
        let (Some(latest), [first, .., last]) = (profiles.last(), &self.points[..]) else {
            return;
        };
        let jobs =
            (latest.everywhere.0.iter()).filter(|(account, _)| account.0 == CauseKind::SlowJob);
        let own_code =
            (latest.path.0.iter()).filter(|(account, _)| account.0 == CauseKind::OutsideJobs);
        let mut found = Vec::new();
        for (&account, charge) in jobs.chain(own_code) {
            let level =
                |point: &[Profile]| median(point.iter().map(|profile| own_time(profile, account)));
            let levels: Vec<_> = profiles
                .chunks(FRAMES_PER_POINT)
                .filter_map(level)
                .collect();
            let is_much = |&rise: &Nanos| rise >= (last.budget / WORTH_TELLING).max(levels[0] / 2);
            found.extend(
                steady_rise(&levels)
                    .filter(is_much)
                    .map(|rise| (rise, account, charge.site, levels)),
            );
        }
        found.sort_by_key(|&(rise, account, ..)| (std::cmp::Reverse(rise), account));
        for (rise, account, site, levels) in found {
            let who = match (site, account.0) {
                (Some(site), CauseKind::SlowJob) => format!("The job {}", named(trace, site)),
                (Some(site), _) => format!("The timer {}", named(trace, site)),
                (None, _) => "The frame thread's code outside any job or timer".into(),
            };
            let (from, to, frames) = (levels[0], levels[0] + rise, [first.number, last.number]);
            let each = Time(rise / frames_between(first, last));
            self.all.push(Trend {
                job: site.map(|site| trace.name(site).into()),
                unit: Unit::Nanoseconds,
                from,
                to,
                frames,
                sentence: format!(
                    "{who} has slowed steadily through the run: from {} in frame {} to {} in frame {}, or {each} more with each frame.",
                    Time(from), frames[0], Time(to), frames[1],
                ),
                remedy: "Look for what it works through that only ever grows, such as a list that is never pruned or entities that are never removed.".into(),
            });
            self.levels.push((account, levels));
        }
    }

    /// On the line between the two nearest points.
    fn level_at(&self, levels: &[Nanos], frame: &FrameInfo) -> Nanos {
        let after = self
            .points
            .partition_point(|point| point.start < frame.start)
            .clamp(1, POINTS - 1);
        let [a, b] =
            [after - 1, after].map(|point| (self.points[point].start as f64, levels[point] as f64));
        (a.1 + (b.1 - a.1) * (frame.start as f64 - a.0) / (b.0 - a.0)) as Nanos
    }
}

fn memory(trace: &Trace, points: &[FrameInfo]) -> Option<Trend> {
    let samples = &trace.measures.memory;
    let [first, .., last] = points else {
        return None;
    };
    let at = |frame: &FrameInfo| {
        samples
            .get(samples.partition_point(|sample| sample.time < frame.start))
            .or(samples.last())
    };
    let levels: Option<Vec<_>> = points
        .iter()
        .map(|frame| Some(at(frame)?.resident))
        .collect();
    let levels = levels?;
    let (from, rise) = (levels[0], steady_rise(&levels)?);
    (rise >= LEAST_MEMORY_GROWTH.max(from / 10) + recorders_memory(trace, points)).then_some(())?;
    let (to, frames) = (from + rise, [first.number, last.number]);
    let bytes = |count: u64| quantity(count as f64, Unit::Bytes);
    Some(Trend {
        job: None,
        unit: Unit::Bytes,
        from,
        to,
        frames,
        sentence: format!(
            "Resident memory has climbed steadily through the run: from {} in frame {} to {} in frame {}, or {} with each frame.",
            bytes(from),
            frames[0],
            bytes(to),
            frames[1],
            bytes(rise / frames_between(first, last)),
        ),
        remedy: "Look for a leak, or a cache with no limit.".into(),
    })
}

fn frames_between(first: &FrameInfo, last: &FrameInfo) -> u64 {
    last.index.0.abs_diff(first.index.0).max(1).into()
}

/// About how much the recorder's own rings grew, at the rate of events in these frames.
fn recorders_memory(trace: &Trace, points: &[FrameInfo]) -> u64 {
    /// Samples of usage, measures and marks, for each thread.
    const OTHER_EVENTS: usize = 8;
    let frames = frames_between(&points[0], &points[points.len() - 1]);
    let held = |in_frame: &dyn Fn(&FrameInfo) -> usize| {
        let usual = median(points.iter().map(|frame| in_frame(frame) as u64)).unwrap_or(0);
        (usual.saturating_mul(frames)).min(trace.header().settings.ring_events.into())
    };
    let of_lane = |lane: Lane<'_>| {
        2 * held(&|frame| {
            lane.first_from(frame.until) - lane.first_from(frame.start) + OTHER_EVENTS
        }) + held(&|frame| lane.timers_in(frame.start..frame.until).count())
    };
    let lines_before = |time| trace.logs().partition_point(|log| log.time < time);
    let lines = held(&|frame| lines_before(frame.until) - lines_before(frame.start));
    (trace.lanes().map(of_lane).sum::<u64>() + 2 * lines + frames) * RECORD_BYTES
}

/// What each trend added to a late frame's critical path.
pub(super) fn drifts<'t>(comparison: &Comparison<'t>) -> Vec<Drift<'t>> {
    let Comparison {
        trace,
        frame,
        profile,
        baseline,
        ..
    } = *comparison;
    if !frame.late {
        return Vec::new();
    }
    let trends = trace.derived::<Trends>();
    let drift = |(trend, &(account, ref levels)): (&'t Trend, &(Account, Vec<Nanos>))| {
        let (on_path, now) = (profile.path.0.get(&account)?, own_time(profile, account));
        // A frame that is a little above the line is still on the trend.
        let line = trends.level_at(levels, frame);
        let level = now.min(line.saturating_add(line / 4));
        let usual = baseline
            .usual(|other| own_time(other, account))
            .max(levels[0]);
        let path_share = |time| scale(time, on_path.time.min(now), now);
        Some(Drift {
            trend,
            account,
            charge: on_path.of(path_share(level.saturating_sub(levels[0]))),
            already_blamed: path_share(level.saturating_sub(usual)),
            first_frames: &trends.first_frames,
        })
    };
    trends
        .all
        .iter()
        .zip(&trends.levels)
        .filter_map(drift)
        .collect()
}
