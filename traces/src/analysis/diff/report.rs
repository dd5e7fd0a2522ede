//! A diff for people.

use super::{Change, Diff, Verdict};
use crate::analysis::MetricKind;
use crate::analysis::report::Column::{Number, Text};
use crate::analysis::report::{Report, counted, quantity};

impl Diff {
    /// The frame times and whatever changed; with `all`, every measure.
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
        report.heading(format!("{outcome} in {new} against {base}"));

        let (mut same, changed): (Vec<_>, Vec<_>) = self
            .changes
            .iter()
            .partition(|change| change.verdict == Verdict::Same);
        same.retain(|change| all || change.measure.kind == MetricKind::FrameTime);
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

fn row(change: &Change) -> [String; 6] {
    // Adding zero turns -0.0 into 0.0.
    let percent = |fraction: f64| format!("{:+.1}%", (1e3 * fraction).round() / 10.0 + 0.0);
    let (low, high) = change.interval.clone().into_inner();
    let (size, interval) = if change.base == 0.0 && change.new > 0.0 {
        ("from zero".to_owned(), String::new())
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
