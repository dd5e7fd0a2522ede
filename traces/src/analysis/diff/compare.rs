//! Estimates each change, and gives its verdict.

use std::collections::BTreeSet;

use super::noise::{Estimate, Sample, mean};
use super::run::Reading;
use super::{Change, Measure, Run, Statistic, Verdict};
use crate::analysis::MetricKind;
use crate::format::Unit;

/// A change of time under this part of the median frame is not worth a report, whatever its ratio.
const NEGLIGIBLE_PART_OF_FRAME: f64 = 0.001;

/// An interval that reaches this far up is too wide to call anything the same.
const DOUBLING: f64 = 1.0;

/// A rise may be time that moved from elsewhere, if this part of it is missing there.
const MOVED: f64 = 0.8;

/// With fewer jobs, the median cannot tell the machine's drift from one job's change.
const LEAST_JOBS_FOR_DRIFT: usize = 4;

/// The drift is measured by the steadier half of the jobs, but by this many if there are.
const ENOUGH_WITNESSES: usize = 5;

/// One measure in each base run and then each new run that has it.
struct Row<'r> {
    measure: &'r Measure,
    readings: Vec<Reading>,
    base_runs: usize,
}

pub(super) fn changes(base: &[Run], new: &[Run], threshold: f64) -> Vec<Change> {
    let runs = base.iter().chain(new);
    let measures: BTreeSet<_> = runs.flat_map(|run| run.readings.keys()).collect();
    let rows: Vec<_> = measures
        .into_iter()
        .filter_map(|measure| Row::of(measure, base, new))
        .collect();
    let comparisons = rows.iter().filter(|row| row.measure.is_cost()).count();
    let median_frame = rows.iter().find(|row| {
        (row.measure.kind, row.measure.statistic) == (MetricKind::FrameTime, Statistic::P50)
    });
    let negligible = median_frame.map_or(0.0, |row| row.centres()[0]) * NEGLIGIBLE_PART_OF_FRAME;
    let drifts = [Statistic::Typical, Statistic::Floor].map(|statistic| {
        let runs = base.len() + new.len();
        let follows = |row: &&Row| {
            row.measure.statistic == statistic
                && row.is_frame_job_in_all(runs)
                && row.centres()[0] > negligible
        };
        Drift::of(
            &Vec::from_iter(rows.iter().filter(follows)),
            runs,
            comparisons,
        )
    });

    let judge = |row: &Row| {
        let plain = row.estimate(|_| 0.0);
        let estimate = (drifts.iter().flatten())
            .find_map(|drift| drift.remove_from(row))
            .unwrap_or(plain);
        let ([base, new], unit) = (row.centres(), row.readings[0].unit);
        let (change, margin) = (estimate.difference.exp_m1(), estimate.margin(comparisons));
        let interval =
            (estimate.difference - margin).exp_m1()..=(estimate.difference + margin).exp_m1();
        let (is_clear, is_large) = (estimate.is_clear(comparisons), change.abs() > threshold);
        let is_slight = unit == Unit::Nanoseconds
            && (change * base).abs().max((new - base).abs()) <= negligible;
        // A job that took less time did not regress, even if the others gained more.
        let is_its_own = (change > 0.0) == (plain.difference > 0.0);
        let verdict = if !is_clear && (is_large || *interval.end() > DOUBLING) {
            Verdict::Inconclusive
        } else if !(is_clear && is_large && is_its_own) {
            Verdict::Same
        } else if is_slight || !row.measure.is_cost() {
            Verdict::Changed
        } else if change > 0.0 {
            Verdict::Regression
        } else {
            Verdict::Improvement
        };
        Change {
            measure: row.measure.clone(),
            unit,
            base,
            new,
            change,
            interval,
            verdict,
            hitches: None,
            is_slight,
        }
    };
    let mut changes: Vec<_> = rows.iter().map(judge).collect();
    // A floor comes right after its typical value. Where both tell the same news, it is told once.
    changes.dedup_by(|floor, typical| {
        floor.measure.statistic == Statistic::Floor
            && (floor.measure.kind, &floor.measure.subject, floor.verdict)
                == (
                    typical.measure.kind,
                    &typical.measure.subject,
                    typical.verdict,
                )
            && floor.verdict != Verdict::Same
    });
    excuse_moved_time(&mut changes, threshold);
    changes
}

/// Two rises are no regression. A job that starts to declare its sleep moves time into `blocking`.
/// And where the pace is steady, a timer around the present grows by what the jobs save.
fn excuse_moved_time(changes: &mut [Change], threshold: f64) {
    use MetricKind as Kind;
    let improved = changes.iter().filter(|c| c.verdict == Verdict::Improvement);
    let saved: Vec<_> = improved
        .filter(|change| matches!(change.measure.kind, Kind::FrameWork | Kind::JobTime))
        .map(|change| (change.measure.subject.clone(), change.base - change.new))
        .collect();
    let is_paced = changes.iter().any(|change| {
        (change.measure.kind, change.measure.statistic) == (Kind::FrameInterval, Statistic::P50)
            && change.change.abs() < threshold / 5.0
    });
    for change in changes {
        let mut sources = saved.iter().filter(|(job, _)| match change.measure.kind {
            Kind::BlockingTime => *job == change.measure.subject,
            Kind::Timer | Kind::OutsideJobs => is_paced,
            _ => false,
        });
        let rise = change.new - change.base;
        if change.verdict == Verdict::Regression && sources.any(|from| from.1 >= MOVED * rise) {
            change.verdict = Verdict::Changed;
        }
    }
}

impl<'r> Row<'r> {
    /// `None` unless both sides have the measure, in one unit.
    fn of(measure: &'r Measure, base: &[Run], new: &[Run]) -> Option<Row<'r>> {
        let reading = |run: &Run| run.reading(measure);
        let mut readings: Vec<_> = base.iter().filter_map(reading).collect();
        let base_runs = readings.len();
        readings.extend(new.iter().filter_map(reading));
        let one_unit = readings
            .iter()
            .all(|reading| reading.unit == readings[0].unit);
        ((1..readings.len()).contains(&base_runs) && one_unit).then_some(Row {
            measure,
            readings,
            base_runs,
        })
    }

    /// The geometric mean of each side, or the plain mean where a run had zero.
    fn centres(&self) -> [f64; 2] {
        let (base, new) = self.readings.split_at(self.base_runs);
        [base, new].map(|side| {
            let values = side.iter().map(|reading| reading.value);
            if values.clone().all(|value| value == side[0].value) {
                side[0].value
            } else if values.clone().any(|value| value == 0.0) {
                mean(values)
            } else {
                mean(values.map(f64::ln)).exp()
            }
        })
    }

    /// Compares the sides, less an offset for each run.
    fn estimate(&self, offset: impl Fn(usize) -> f64) -> Estimate {
        let samples = self
            .readings
            .iter()
            .enumerate()
            .map(|(run, reading)| Sample {
                log: reading.sample.log - offset(run),
                ..reading.sample.of(self.measure.statistic, reading.unit)
            });
        let samples: Vec<_> = samples.collect();
        Estimate::between(&samples[..self.base_runs], &samples[self.base_runs..])
    }

    /// How far each run lies from the mean of all runs.
    fn deviations(&self) -> impl Iterator<Item = f64> {
        let logs = self.readings.iter().map(|reading| reading.sample.log);
        let centre = mean(logs.clone());
        logs.map(move |log| log - centre)
    }

    fn is_frame_job_in_all(&self, runs: usize) -> bool {
        self.readings.len() == runs && self.readings.iter().all(|reading| reading.follows_machine)
    }
}

/// How much slower each run was as a whole: the median deviation of its steadier jobs.
///
/// A busy or throttled machine slows every job of a run alike, often by more than the change that
/// we look for. Taking that out leaves what is particular to each job.
struct Drift<'r> {
    /// The jobs that it applies to.
    jobs: BTreeSet<&'r Measure>,
    /// Those of them that it is measured by.
    witnesses: BTreeSet<&'r Measure>,
    /// For each run, the deviations of the witnesses in rising order.
    deviations: Vec<Vec<f64>>,
}

impl<'r> Drift<'r> {
    /// `None` if there are too few jobs, or if half of them clearly changed: that is no drift.
    fn of(jobs: &[&Row<'r>], runs: usize, comparisons: usize) -> Option<Drift<'r>> {
        let plain = jobs.iter().map(|&row| (row, row.estimate(|_| 0.0)));
        let mut witnesses: Vec<_> = plain.filter(|job| !job.1.is_clear(comparisons)).collect();
        if jobs.len() < LEAST_JOBS_FOR_DRIFT || 2 * witnesses.len() <= jobs.len() {
            return None;
        }
        // A job with much noise of its own would pass it on to the others.
        witnesses.sort_by(|a, b| a.1.standard_error.total_cmp(&b.1.standard_error));
        witnesses.truncate(ENOUGH_WITNESSES.max(witnesses.len() / 2));
        let mut deviations = vec![Vec::new(); runs];
        for (row, _) in &witnesses {
            deviations
                .iter_mut()
                .zip(row.deviations())
                .for_each(|(run, own)| run.push(own));
        }
        deviations
            .iter_mut()
            .for_each(|run| run.sort_by(f64::total_cmp));
        Some(Drift {
            jobs: jobs.iter().map(|row| row.measure).collect(),
            witnesses: witnesses.iter().map(|(row, _)| row.measure).collect(),
            deviations,
        })
    }

    /// A job's change against the drift of the other jobs.
    fn remove_from(&self, row: &Row) -> Option<Estimate> {
        let own: Vec<_> = row.deviations().collect();
        let is_witness = self.witnesses.contains(row.measure);
        let drift =
            |run: usize| median_without(&self.deviations[run], is_witness.then(|| own[run]));
        self.jobs.contains(row.measure).then(|| row.estimate(drift))
    }
}

/// The median of `sorted`, perhaps with one of its values left out.
fn median_without(sorted: &[f64], left_out: Option<f64>) -> f64 {
    let hole = sorted.partition_point(|&value| left_out.is_none_or(|left_out| value < left_out));
    let nth = |rank: usize| sorted[rank + usize::from(rank >= hole)];
    let count = sorted.len() - usize::from(left_out.is_some());
    f64::midpoint(nth((count - 1) / 2), nth(count / 2))
}
