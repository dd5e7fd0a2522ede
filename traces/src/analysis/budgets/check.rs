//! Judges a trace. Whatever cannot be judged is an error, and never a pass.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use wildmatch::WildMatch;

use super::{Amount, Bound, Budget, BudgetError, Budgets, Check, Gauge, Judgement, WorstFrame};
use crate::analysis::report::counted;
use crate::analysis::{FrameInfo, Metric, MetricKind, Trace};
use crate::format::{Detail, Unit};

/// How many frames a violation names.
const WORST_FRAMES: usize = 5;

impl Budgets {
    /// Holds the trace's whole frames, after the warm-up, against each budget.
    pub fn check(&self, trace: &Trace) -> Result<Check, BudgetError> {
        let damage = trace.damage();
        let lacks_events =
            damage.truncated || damage.lost_events() > 0 || damage.unknown_events > 0;
        if lacks_events && !self.allow_damage {
            let message = format!(
                "the trace lost too much to judge: {damage}. To judge what is left, set allow_damage = true"
            );
            return Err(BudgetError::new(None, message));
        }
        let warm = warm_frames(trace, self.warmup_frames)?;
        let frames = self.whole(trace, &warm, absent_frames(&warm), None)?;
        let excused = match self.excuse_preemption {
            true => trace.excused(&frames),
            false => BTreeSet::new(),
        };

        // Many budgets share their frames, and a long run has many of both.
        let mut chosen = HashMap::new();
        let mut judgements = Vec::new();
        for budget in &self.budgets {
            let choice = (&budget.phase, budget.detail(), budget.gauge.is_time());
            let positions = match chosen.entry(choice) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.frames_of(budget, trace, &warm, &excused)?),
            };
            match budget.gauge {
                Gauge::LateFrames => judgements.push(budget.judge_lateness(trace, positions)?),
                Gauge::Metric(kind) => {
                    for metric in budget.metrics(kind, trace, positions)? {
                        judgements.extend(budget.judge(metric, trace, positions)?);
                    }
                }
            }
        }
        judgements.sort_by_key(|judgement| judgement.holds);
        super::outcome::add_causes(&mut judgements, trace);
        Ok(Check {
            frames: frames.len(),
            cut_frames: warm.len() - frames.len(),
            excused_frames: excused.len(),
            judgements,
        })
    }

    /// The positions of the frames that a budget holds for.
    fn frames_of(
        &self,
        budget: &Budget,
        trace: &Trace,
        warm: &[&FrameInfo],
        excused: &BTreeSet<u32>,
    ) -> Result<Vec<u32>, BudgetError> {
        let (frames, absent) = match &budget.phase {
            None => (warm.to_vec(), absent_frames(warm)),
            Some(pattern) => (budget.in_phase(pattern, trace, warm)?, 0),
        };
        let whole = self.whole(trace, &frames, absent, Some(budget))?;
        let mut positions: Vec<_> = whole.iter().map(|frame| frame.position as u32).collect();
        // A short phase may have no other frame to be judged by.
        if budget.gauge.is_time() && positions.iter().any(|frame| !excused.contains(frame)) {
            positions.retain(|frame| !excused.contains(frame));
        }
        Ok(positions)
    }

    /// The whole ones of `frames`, if they are enough to stand for all.
    fn whole<'t>(
        &self,
        trace: &Trace,
        frames: &[&'t FrameInfo],
        absent: usize,
        budget: Option<&Budget>,
    ) -> Result<Vec<&'t FrameInfo>, BudgetError> {
        let detail = budget.and_then(Budget::detail);
        let whole: Vec<_> = frames
            .iter()
            .copied()
            .filter(|frame| frame.is_whole() && detail.is_none_or(|kind| !trace.lacks(frame, kind)))
            .collect();
        let all = frames.len().saturating_add(absent);
        let (cut, allowed) = (all - whole.len(), self.max_cut_frames);
        let scope = if budget.is_some_and(|budget| budget.phase.is_some()) {
            "the phase"
        } else {
            "the trace"
        };
        let problem = if whole.is_empty() {
            format!("{scope} has no whole frame: all {all} lost events")
        } else if 100.0 * cut as f64 > allowed * all as f64 {
            format!(
                "{scope} lost too much to judge: {cut} of {all} frames lost events, and max_cut_frames is {allowed}%"
            )
        } else {
            return Ok(whole);
        };
        let message = format!("{problem}. Stream the run to a file, or make the rings larger");
        Err(BudgetError::new(budget.map(|budget| budget.line), message))
    }
}

/// The frames that ended, less the first frames of the run.
pub(super) fn warm_frames(trace: &Trace, warmup: u32) -> Result<Vec<&FrameInfo>, BudgetError> {
    let ended = trace.frames().iter().filter(|frame| !frame.open);
    let warm: Vec<_> = ended
        .clone()
        .filter(|frame| frame.index.0 >= warmup)
        .collect();
    let problem = match ended.count() {
        _ if !warm.is_empty() => return Ok(warm),
        0 => "the trace has no whole frame".to_owned(),
        count => format!(
            "the trace has no whole frame after the warm-up of {warmup}: it has {}",
            counted(count, "frame")
        ),
    };
    Err(BudgetError::new(None, problem))
}

/// How many frames between the first and the last left no record at all.
fn absent_frames(frames: &[&FrameInfo]) -> usize {
    let indices = frames.iter().map(|frame| frame.index.0 as usize);
    let span = indices.clone().max().unwrap_or(0) - indices.min().unwrap_or(0);
    span.saturating_add(1).saturating_sub(frames.len())
}

impl Budget {
    fn detail(&self) -> Option<Detail> {
        match self.gauge {
            Gauge::Metric(kind) => kind.detail(),
            Gauge::LateFrames => None,
        }
    }

    fn in_phase<'t>(
        &self,
        pattern: &str,
        trace: &Trace,
        frames: &[&'t FrameInfo],
    ) -> Result<Vec<&'t FrameInfo>, BudgetError> {
        let phase = |frame: &FrameInfo| frame.phase.map_or("", |phase| trace.name(phase));
        let phases = self.matching(
            pattern,
            "phase",
            frames.iter().map(|frame| phase(frame)).collect(),
        )?;
        Ok(frames
            .iter()
            .copied()
            .filter(|frame| phases.contains(phase(frame)))
            .collect())
    }

    /// The metrics that it names. A job that never ran in `frames` would keep any budget, so it
    /// does not count as a match.
    fn metrics<'t>(
        &self,
        kind: MetricKind,
        trace: &'t Trace,
        positions: &[u32],
    ) -> Result<Vec<&'t Metric>, BudgetError> {
        let all = trace.metrics().of_kind(kind).iter();
        let Some(noun) = kind.subject() else {
            return Ok(all.collect());
        };
        let zero_is_a_value = matches!(
            kind,
            MetricKind::Counter | MetricKind::Occupancy | MetricKind::QueueDelay
        );
        let is_present = |metric: &&Metric| {
            let (cells, zeros) = metric.cells_in(positions);
            zero_is_a_value && cells.len() + zeros > 0 || cells.iter().any(|cell| cell.1 != 0.0)
        };
        let named = trace.metrics().get(kind, self.name.as_deref());
        if let Some(metric) = named.filter(is_present) {
            return Ok(vec![metric]);
        }
        let present = all
            .clone()
            .filter(is_present)
            .filter_map(Metric::subject)
            .collect();
        let pattern = self.name.as_deref().unwrap_or("*");
        let names = self.matching(pattern, noun, present)?;
        Ok(all
            .filter(|metric| metric.subject().is_some_and(|name| names.contains(name)))
            .collect())
    }

    /// A pattern that is itself one of the names means that name alone, so any name can be given.
    /// Otherwise, case and the kind of white space do not matter.
    fn matching<'n>(
        &self,
        pattern: &str,
        noun: &str,
        names: BTreeSet<&'n str>,
    ) -> Result<BTreeSet<&'n str>, BudgetError> {
        const MOST_LISTED: usize = 30;
        if let Some(&name) = names.get(pattern) {
            return Ok([name].into());
        }
        let loosely = |text: &str| {
            text.to_lowercase()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        let wildcards = WildMatch::new(&loosely(pattern));
        let matches: BTreeSet<_> = names
            .iter()
            .copied()
            .filter(|name| wildcards.matches(&loosely(name)))
            .collect();
        if !matches.is_empty() {
            return Ok(matches);
        }
        let listed: Vec<_> = names
            .iter()
            .take(MOST_LISTED)
            .map(|name| format!("\"{name}\""))
            .collect();
        let known = match names.len() {
            0 => "none".to_owned(),
            1..=MOST_LISTED => listed.join(", "),
            _ => listed.join(", ") + " and more",
        };
        let message = format!("\"{pattern}\" matches no {noun}; the frames judged have {known}");
        Err(BudgetError::new(self.line, message))
    }

    /// A value that is not a number is past every limit, and makes every statistic one too.
    fn judge(
        &self,
        metric: &Metric,
        trace: &Trace,
        positions: &[u32],
    ) -> Result<Vec<Judgement>, BudgetError> {
        let (cells, zeros) = metric.cells_in(positions);
        if cells.len() + zeros == 0 {
            return Err(BudgetError::new(
                self.line,
                format!("{metric} has no value in the frames judged"),
            ));
        }
        let is_defined = !cells.iter().any(|cell| cell.1.is_nan());
        let stats = metric.stats_in(positions).filter(|_| is_defined);
        let frame = |position: u32| &trace.frames()[position as usize];
        let judge = |&(bound, amount): &(Bound, Amount)| {
            let limit = self.limit(bound, amount, metric.unit())?;
            let actual = stats.map_or(f64::NAN, |stats| bound.of(&stats));
            let mut judgement = self.judgement(bound, metric.unit(), limit, actual);
            judgement.subject = metric.subject().map(str::to_owned);
            let cell = |&at: &u32| Some((at, metric.value(frame(at))?));
            // The cells leave out zeros, which matter only if zero is past the limit.
            let mut values = match bound.excess(0.0, limit) > 0.0 {
                true => positions.iter().filter_map(cell).collect(),
                false => cells.clone(),
            };
            values.retain(|&(_, value)| bound.excess(value, limit) > 0.0);
            let past = |(at, value)| (bound.excess(value, limit), frame(at), value);
            judgement.name_worst(values.into_iter().map(past), metric.unit());
            Ok(judgement)
        };
        self.limits.iter().map(judge).collect()
    }

    fn judge_lateness(&self, trace: &Trace, positions: &[u32]) -> Result<Judgement, BudgetError> {
        let frames = positions.iter().map(|&at| &trace.frames()[at as usize]);
        let (bound, amount) = self.limits[0];
        let late = frames.filter(|frame| frame.late);
        let count = late.clone().count() as f64;
        let (unit, actual) = match amount.unit {
            Unit::Percent => (Unit::Percent, 100.0 * count / positions.len() as f64),
            _ => (Unit::Count, count),
        };
        let mut judgement = self.judgement(bound, unit, self.limit(bound, amount, unit)?, actual);
        let past = late.map(|frame| {
            let is_long = frame.duration() > frame.budget;
            let length = if is_long {
                frame.duration()
            } else {
                frame.felt()
            };
            (frame.overrun as f64, frame, length as f64)
        });
        judgement.name_worst(past, Unit::Nanoseconds);
        Ok(judgement)
    }

    fn limit(&self, bound: Bound, amount: Amount, unit: Unit) -> Result<f64, BudgetError> {
        amount.in_unit(unit).map_err(|hint| {
            BudgetError::new(
                self.line,
                format!("{} of {} takes {hint}", bound.key(), self.gauge.key()),
            )
        })
    }

    fn judgement(&self, bound: Bound, unit: Unit, limit: f64, actual: f64) -> Judgement {
        Judgement {
            metric: self.gauge.key(),
            subject: None,
            phase: self.phase.clone(),
            line: self.line,
            bound,
            unit,
            limit,
            actual,
            holds: bound.excess(actual, limit) <= 0.0,
            frames_past: 0,
            worst: Vec::new(),
        }
    }
}

impl Judgement {
    /// `past` gives each frame that is past the limit, between how far and its value.
    fn name_worst<'t>(
        &mut self,
        past: impl Iterator<Item = (f64, &'t FrameInfo, f64)>,
        unit: Unit,
    ) {
        let mut past: Vec<_> = past.collect();
        self.frames_past = past.len();
        if !self.holds {
            past.sort_by(|a, b| b.0.total_cmp(&a.0));
            let worst = past.iter().take(WORST_FRAMES);
            self.worst = worst
                .map(|&(_, &frame, value)| WorstFrame {
                    frame,
                    value,
                    unit,
                    cause: None,
                })
                .collect();
        }
    }
}
