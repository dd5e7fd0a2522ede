//! The Markdown that the benchmark prints: each workload's figures as it ends, then the targets.

use crate::Bench;
use crate::pools;
use crate::race::{Results, Series};

/// What the median over the rounds is held to.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    Below(f64),
    AtLeast(f64),
    None,
}

pub struct Report {
    rows: Vec<String>,
}

impl Report {
    pub fn begin(bench: &Bench) -> Self {
        let hardware = pools::build(bench.framewise()).recorder().header().hardware;
        println!(
            "{}, {} cores, {} on {}.",
            hardware.cpu, hardware.cores, hardware.os, hardware.arch
        );
        println!("{} executing threads each.", bench.threads);
        println!("Figures are medians over the rounds, with the quartiles in brackets.");
        Self { rows: Vec::new() }
    }

    /// Prints a table with a column for each figure of a race.
    pub fn figures(&self, title: &str, columns: &[(&str, &Results)]) {
        let headings: String = columns
            .iter()
            .map(|(heading, _)| format!(" {heading} |"))
            .collect();
        println!(
            "\n| {title} |{headings}\n|---|{}",
            "--:|".repeat(columns.len())
        );
        for (row, (name, _)) in columns[0].1.0.iter().enumerate() {
            let cell =
                |(_, results): &(_, &Results)| format!(" {} |", spread(&results.0[row].1, ""));
            println!("| {name} |{}", columns.iter().map(cell).collect::<String>());
        }
    }

    /// Adds a ratio to the table of targets.
    pub fn ratio(&mut self, workload: &str, of: &str, ratio: Option<Series>, target: Target) {
        self.amount(workload, of, ratio, "×", target);
    }

    /// Adds an amount to the table of targets.
    pub fn amount(
        &mut self,
        workload: &str,
        of: &str,
        amount: Option<Series>,
        unit: &str,
        target: Target,
    ) {
        let median = amount.as_ref().map(Series::median);
        let (limit, met) = match target {
            Target::AtMost(limit) => (format!("at most {limit}{unit}"), median.map(|m| m <= limit)),
            Target::Below(limit) => (format!("under {limit}{unit}"), median.map(|m| m < limit)),
            Target::AtLeast(limit) => (
                format!("at least {limit}{unit}"),
                median.map(|m| m >= limit),
            ),
            Target::None => (String::new(), None),
        };
        let verdict = met.map_or("", |met| if met { "met" } else { "**missed**" });
        let measured = amount.map_or("not run".into(), |amount| spread(&amount, unit));
        self.rows.push(format!(
            "| {workload} | {of} | {measured} | {limit} | {verdict} |"
        ));
    }

    /// Adds the ratio of two contenders' figures to the table of targets.
    pub fn compare(
        &mut self,
        workload: &str,
        results: &Results,
        [a, b]: [&str; 2],
        target: Target,
    ) {
        self.ratio(workload, &format!("{a} / {b}"), results.ratio(a, b), target);
    }

    pub fn end(self) {
        println!("\n| Workload | Figure | Measured | Target | Verdict |\n|---|---|--:|---|---|");
        println!("{}", self.rows.join("\n"));
    }
}

fn spread(series: &Series, unit: &str) -> String {
    let [low, median, high] = [0.25, 0.5, 0.75].map(|fraction| series.quantile(fraction));
    let places = match median.abs() {
        ..10.0 => 2,
        10.0..100.0 => 1,
        _ => 0,
    };
    format!("{median:.places$}{unit} ({low:.places$} to {high:.places$})")
}
