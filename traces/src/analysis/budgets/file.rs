//! Reads a budget file.

use std::io::Read;
use std::str::FromStr;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::amount::Whole;
use super::{Amount, Bound, Budget, BudgetError, Budgets, Gauge, VERSION};
use crate::format::Unit;

const MOST_BYTES: u64 = 1 << 20;
const DEFAULT_MAX_CUT_PERCENT: f64 = 10.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileKeys {
    #[serde(default, rename = "version")]
    _version: Whole,
    #[serde(default)]
    warmup_frames: Whole,
    max_cut_frames: Option<Spanned<Amount>>,
    #[serde(default)]
    allow_damage: bool,
    #[serde(default)]
    excuse_preemption: bool,
    #[serde(default)]
    budget: Vec<Spanned<BudgetKeys>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BudgetKeys {
    metric: Spanned<String>,
    name: Option<String>,
    phase: Option<String>,
    mean: Option<Amount>,
    p50: Option<Amount>,
    p90: Option<Amount>,
    p95: Option<Amount>,
    p99: Option<Amount>,
    max: Option<Amount>,
    min: Option<Amount>,
    min_mean: Option<Amount>,
}

impl Budgets {
    /// Reads a budget file of up to 1 MiB: UTF-8, or UTF-16 with its byte order mark.
    pub fn read(source: impl Read) -> Result<Budgets, BudgetError> {
        let mut bytes = Vec::new();
        let read = source.take(MOST_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(|error| BudgetError::new(None, error.to_string()))? as u64 > MOST_BYTES {
            return Err(BudgetError::new(None, "a budget file has a limit of 1 MiB"));
        }
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        // Garbled bytes are harmless in a comment. In a name or a unit, they match nothing.
        text.parse().map_err(|mut error: BudgetError| {
            error.message += if is_garbled {
                " (the file is not UTF-8: save it as that)"
            } else {
                ""
            };
            error
        })
    }
}

impl FromStr for Budgets {
    type Err = BudgetError;

    fn from_str(text: &str) -> Result<Budgets, BudgetError> {
        let lines = Lines::of(text);
        let mut table = DeTable::parse(text).map_err(|error| lines.quote(&error))?;
        tidy_keys(table.get_mut(), &lines)?;
        check_version(table.get_ref(), &lines)?;
        let keys = FileKeys::deserialize(toml::Deserializer::from(table))
            .map_err(|error| lines.quote(&error))?;

        if keys.budget.is_empty() {
            return Err(BudgetError::new(
                None,
                "the file has no [[budget]], so nothing could fail",
            ));
        }
        let max_cut_frames = keys
            .max_cut_frames
            .map_or(Ok(DEFAULT_MAX_CUT_PERCENT), |amount| {
                let percent = amount.get_ref().in_unit(Unit::Percent);
                percent.map_err(|hint| {
                    BudgetError::new(lines.at(&amount), format!("max_cut_frames takes {hint}"))
                })
            })?;
        let budgets = keys.budget.into_iter().map(|keys| budget(keys, &lines));
        Ok(Budgets {
            warmup_frames: keys.warmup_frames.0,
            max_cut_frames,
            allow_damage: keys.allow_damage,
            excuse_preemption: keys.excuse_preemption,
            budgets: budgets.collect::<Result<_, _>>()?,
        })
    }
}

/// Comes before the other keys are read, since a newer version would have added some.
fn check_version(table: &DeTable<'_>, lines: &Lines) -> Result<(), BudgetError> {
    let Some(version) = table.get("version") else {
        return Ok(());
    };
    let problem = match Whole::deserialize(ValueDeserializer::from(version.clone())) {
        Ok(Whole(1..=VERSION)) => return Ok(()),
        Ok(Whole(newer)) if newer > VERSION => format!(
            "the budget file has version {newer}, which is newer than this program's version \
             {VERSION}: update Framewise to read it"
        ),
        _ => format!("write the version as `version = {VERSION}`"),
    };
    Err(BudgetError::new(lines.at(version), problem))
}

fn budget(keys: Spanned<BudgetKeys>, lines: &Lines) -> Result<Budget, BudgetError> {
    let (line, keys) = (lines.at(&keys), keys.into_inner());
    let metric = tidy(keys.metric.get_ref());
    let Some(gauge) = Gauge::all().find(|gauge| gauge.key() == metric) else {
        let known = Gauge::all().map(Gauge::key).collect::<Vec<_>>().join(", ");
        let message = format!(
            "unknown metric \"{}\"; the metrics are {known}",
            keys.metric.get_ref()
        );
        return Err(BudgetError::new(lines.at(&keys.metric), message));
    };
    let limits = [
        (Bound::Mean, keys.mean),
        (Bound::P50, keys.p50),
        (Bound::P90, keys.p90),
        (Bound::P95, keys.p95),
        (Bound::P99, keys.p99),
        (Bound::Max, keys.max),
        (Bound::Min, keys.min),
        (Bound::MinMean, keys.min_mean),
    ];
    let limits: Vec<_> = limits
        .into_iter()
        .filter_map(|(bound, limit)| Some((bound, limit?)))
        .collect();
    let problem = if gauge == Gauge::LateFrames && !matches!(limits[..], [(Bound::Max, _)]) {
        "takes only max, as a number of frames or a percentage of them"
    } else if limits.is_empty() {
        "sets no limit: add mean, p50, p90, p95, p99, max, min or min_mean"
    } else if keys.name.is_some() && gauge.subject().is_none() {
        "takes no name, since a trace has only one"
    } else {
        return Ok(Budget {
            line,
            gauge,
            name: keys.name,
            phase: keys.phase,
            limits,
        });
    };
    Err(BudgetError::new(
        line,
        format!("the budget for {metric} {problem}"),
    ))
}

/// `Frame Time` and `frame-time` both mean `frame_time`.
fn tidy(word: &str) -> String {
    word.trim().to_lowercase().replace(['-', ' '], "_")
}

fn tidy_keys(table: &mut DeTable<'_>, lines: &Lines) -> Result<(), BudgetError> {
    for (key, mut value) in std::mem::take(table) {
        if let DeValue::Array(items) = value.get_mut() {
            for item in items.iter_mut() {
                if let DeValue::Table(inner) = item.get_mut() {
                    tidy_keys(inner, lines)?;
                }
            }
        }
        let word = tidy(key.get_ref());
        if word == "budget" && value.get_ref().is_table() {
            return Err(BudgetError::new(
                lines.at(&key),
                "start each budget with [[budget]], in double brackets",
            ));
        }
        // `[[budget]]` and `[[Budget]]` are two lists to TOML, and one to us.
        match (
            table.get_mut(word.as_str()).map(Spanned::get_mut),
            value.get_ref(),
        ) {
            (None, _) => drop(table.insert(Spanned::new(key.span(), word.into()), value)),
            (Some(DeValue::Array(list)), DeValue::Array(more)) => {
                more.iter().for_each(|item| list.push(item.clone()))
            }
            (Some(_), _) => {
                return Err(BudgetError::new(
                    lines.at(&key),
                    format!("{word} is given twice"),
                ));
            }
        }
    }
    Ok(())
}

/// Finds the line that a byte is on.
struct Lines<'a> {
    text: &'a str,
    breaks: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Lines {
            text,
            breaks: text.match_indices('\n').map(|(byte, _)| byte).collect(),
        }
    }

    fn number(&self, byte: usize) -> usize {
        1 + self.breaks.partition_point(|&end| end < byte)
    }

    fn at<T>(&self, spanned: &Spanned<T>) -> usize {
        self.number(spanned.span().start)
    }

    /// The parser's complaint, with the start of the line that it is about.
    fn quote(&self, error: &toml::de::Error) -> BudgetError {
        let line = error.span().map(|span| self.number(span.start));
        let text = line
            .and_then(|line| self.text.lines().nth(line - 1))
            .unwrap_or_default();
        // Text that was pasted from a document has these, and they are hard to see.
        let hint = if text.contains(['\u{a0}', '\u{202f}']) {
            " (the line has a no-break space: type a plain one)"
        } else if text.contains(['“', '”', '‘', '’']) {
            " (the line has curly quotes: type straight ones)"
        } else {
            ""
        };
        let text: String = text.trim().chars().take(80).collect();
        BudgetError::new(line, format!("{}, at `{text}`{hint}", error.message()))
    }
}
