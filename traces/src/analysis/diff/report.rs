//! A diff for people.

use super::{Change, Diff, Statistic, Verdict};
use crate::analysis::MetricKind;
use crate::analysis::report::Column::{Number, Text};
use crate::analysis::report::{Report, counted, quantity};

impl Diff {
    /// The frame times, whatever changed and the costs that may have risen; with `all`, every measure.
    pub fn report(&self, all: bool) -> Report {
        let mut report = Report::default();
        let outcome = match self.regressions().count() {
            0 => "No regression".to_owned(),
            count => counted(count, "regression"),
        };
        let (new, base) = (
            counted(self.new_runs, "new run"),
            counted(self.base_runs, "base run"),
        );
        let is_doubt =
            |change: &&Change| change.verdict == Verdict::Inconclusive && change.may_be_worse();
        let doubts = match self.changes.iter().filter(is_doubt).count() {
            0 => String::new(),
            count => format!(", and {} inconclusive", counted(count, "rise")),
        };
        report.heading(format!("{outcome} in {new} against {base}{doubts}"));

        let listed = self.changes.iter().filter(|change| all || change.is_news());
        let (mut same, changed): (Vec<_>, Vec<_>) =
            listed.partition(|change| change.verdict == Verdict::Same);
        same.sort_by_key(|change| &change.measure);
        let shown = || changed.iter().chain(&same).copied();
        report.table(
            [
                Text("verdict"),
                Text("metric"),
                Number("base"),
                Number("new"),
                Number("change"),
                Number("interval"),
            ],
            shown().map(row),
        );
        let differs_from_ratio = |change: &Change| {
            change.measure.kind == MetricKind::JobTime
                && change.base > 0.0
                && (change.new / change.base - 1.0 - change.change).abs() > 0.005
        };
        if shown().any(differs_from_ratio) {
            report.lines([
                "A job's change leaves out the drift in speed that all jobs share.".to_owned(),
            ]);
        }

        for change in self.regressions() {
            report.lines(hitch_lines(change).into_iter().flatten());
        }
        report.lines((!doubts.is_empty()).then(|| {
            "Inconclusive: the runs differ too much to tell. Give more runs, or longer ones.".into()
        }));
        let renamed = self.renamed.iter();
        report.lines(renamed.map(|(old, new)| format!("Taken as renamed: {old} to {new}")));

        let jobs = [("appeared", &self.appeared), ("vanished", &self.vanished)];
        let jobs = jobs.into_iter().filter(|(_, jobs)| !jobs.is_empty());
        report.lines(jobs.map(|(what, jobs)| format!("Jobs that {what}: {}", jobs.join(", "))));
        report.lines(
            self.warnings
                .iter()
                .map(|warning| format!("Warning: {warning}")),
        );
        report
    }
}

impl Change {
    fn may_be_worse(&self) -> bool {
        self.measure.is_cost() && self.new > self.base && self.change > 0.0 && !self.is_slight
    }

    fn is_news(&self) -> bool {
        let is_about_all = matches!(
            self.measure.kind,
            MetricKind::FrameTime | MetricKind::FrameInterval
        ) && (self.measure.statistic != Statistic::Hitches
            || self.measure.subject.is_none());
        is_about_all
            || match self.verdict {
                Verdict::Same => false,
                Verdict::Inconclusive => self.may_be_worse(),
                _ => !self.is_slight,
            }
    }
}

fn hitch_lines(change: &Change) -> Option<Vec<String>> {
    let hitches = change.hitches.as_ref()?;
    let mut lines = vec![format!(
        "{}: {} in the new runs, against {}. The longest is frame {}.",
        change.measure, hitches.new, hitches.base, hitches.worst_frame
    )];
    if let Some(cause) = &hitches.cause {
        lines.push(format!("  {}: {}", cause.kind, cause.sentence));
        lines.push(format!("  {}", cause.remedy));
    }
    Some(lines)
}

fn row(change: &Change) -> [String; 6] {
    // Adding zero turns -0.0 into 0.0.
    let percent = |fraction: f64| format!("{:+.1}%", (1e3 * fraction).round() / 10.0 + 0.0);
    let (low, high) = change.interval.clone().into_inner();
    let (size, interval) = if change.base == 0.0 && change.new > 0.0 {
        ("from zero".to_owned(), String::new())
    } else if change.measure.statistic == Statistic::Hitches {
        (percent(change.change), String::new())
    } else {
        (
            percent(change.change),
            format!("{} to {}", percent(low), percent(high)),
        )
    };
    [
        change.verdict.key().to_owned(),
        change.measure.to_string(),
        quantity(change.base, change.unit),
        quantity(change.new, change.unit),
        size,
        interval,
    ]
}
