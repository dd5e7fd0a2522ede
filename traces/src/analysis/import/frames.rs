//! Which spans are the frames.

use std::collections::BTreeMap;

use super::events::{File, OPEN, Time};
use super::{ImportError, Options};
use crate::analysis::report::quantity;
use crate::format::{Nanos, Unit};
use crate::lateness::median;

/// What engines call a frame, in lower case and letters only. The earlier is the surer.
const USUAL_NAMES: [&str; 8] = [
    "frame",
    "mainloop",
    "gameloop",
    "runloop",
    "playerloop",
    "fenginelooptick",
    "update",
    "tick",
];

/// How many spans a message lists.
const LISTED: usize = 10;

pub(super) struct Chosen {
    pub name: u32,
    pub thread: u32,
    /// Places in the file's spans, in order.
    pub spans: Vec<usize>,
}

/// The outermost spans of one name on one thread.
#[derive(Default)]
struct Series {
    name: u32,
    thread: u32,
    count: usize,
    total: Time,
    last: Option<(Time, Time)>,
    /// The first few, which are enough to tell a rhythm by.
    intervals: Vec<Nanos>,
}

impl Series {
    fn interval(&self) -> Nanos {
        median(self.intervals.iter().copied()).unwrap_or(0)
    }

    /// Whether it comes as steadily as frames do, and at a rate that they might have.
    fn is_steady(&self) -> bool {
        let usual = self.interval();
        let near = self
            .intervals
            .iter()
            .filter(|time| time.abs_diff(usual) <= usual / 4);
        self.count >= 3 && usual >= 500_000 && 2 * near.count() >= self.intervals.len()
    }

    fn fills_its_interval(&self) -> bool {
        self.total as u64 / self.count as u64 >= self.interval() / 2
    }

    fn describe(&self, file: &File) -> String {
        let time = |nanos: u64| quantity(nanos as f64, Unit::Nanoseconds);
        let every = (self.count > 1).then(|| format!(", every {}", time(self.interval())));
        format!(
            "\"{}\": {} × {}{}, on {}",
            file.name(self.name),
            self.count,
            time(self.total as u64 / self.count as u64),
            every.unwrap_or_default(),
            file.thread_name(self.thread),
        )
    }
}

/// The likeliest frames first: the steady, those that say "frame", and the longest.
fn all_series(file: &File) -> Vec<Series> {
    let mut all = foldhash::HashMap::<_, Series>::default();
    for span in &file.spans {
        let series = all.entry((span.name, span.thread)).or_default();
        (series.name, series.thread) = (span.name, span.thread);
        if series
            .last
            .is_some_and(|last| span.start < last.1 && last.1 != OPEN && span.end <= last.1)
        {
            continue;
        }
        if let Some(last) = series.last.filter(|_| series.intervals.len() < 500) {
            series.intervals.push(span.start.abs_diff(last.0));
        }
        series.last = Some((span.start, span.end));
        series.count += 1;
        if span.end != OPEN {
            series.total = series.total.saturating_add(span.end - span.start);
        }
    }
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by_cached_key(|series| {
        (
            !series.is_steady(),
            !file.name(series.name).to_lowercase().contains("frame"),
            -series.total,
            series.name,
            series.thread,
        )
    });
    all
}

fn refusal<'a>(why: String, file: &File, choices: impl Iterator<Item = &'a Series>) -> ImportError {
    let choices = choices.take(LISTED).map(|series| series.describe(file));
    ImportError::Unusable(why, choices.collect())
}

/// The names that `wanted` stands for: itself, or else the one text that holds it as whole words,
/// as a C++ signature does.
pub(super) fn names_like(file: &File, wanted: &str) -> Result<Vec<u32>, ImportError> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let holds = |name: &str, wanted: &str| {
        name.match_indices(wanted).any(|(at, _)| {
            !name[..at].ends_with(is_word) && !name[at + wanted.len()..].starts_with(is_word)
        })
    };
    let (trimmed, lower) = (
        wanted.trim().trim_end_matches(':'),
        wanted.trim().to_lowercase(),
    );
    let tests: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == wanted,
        &|name| name == trimmed,
        &|name| name.to_lowercase() == lower,
        &|name| holds(&name.to_lowercase(), &lower),
    ];
    let mut is_span = vec![false; file.names.len()];
    file.spans
        .iter()
        .for_each(|span| is_span[span.name as usize] = true);
    let spans = (0..file.names.len() as u32).filter(|&name| is_span[name as usize]);
    let found = |test: &dyn Fn(&str) -> bool| {
        spans
            .clone()
            .filter(|&name| test(file.name(name)))
            .collect()
    };
    let names: Vec<u32> = (tests.into_iter().map(found))
        .find(|names: &Vec<u32>| !names.is_empty())
        .unwrap_or_default();
    // Engines also number their frames in the name.
    let shape = |name: u32| {
        file.name(name)
            .replace(|letter: char| letter.is_ascii_digit(), "")
    };
    match names.first().map(|&first| shape(first)) {
        Some(first) if names.iter().all(|&name| shape(name) == first) => Ok(names),
        Some(_) => {
            let all = all_series(file);
            let matching = all
                .iter()
                .filter(|series| names.binary_search(&series.name).is_ok());
            Err(refusal(
                format!("\"{wanted}\" is in the names of several spans, listed above"),
                file,
                matching,
            ))
        }
        None => {
            let why = format!("no span is called \"{wanted}\". Some that it has are listed above");
            Err(refusal(why, file, all_series(file).iter()))
        }
    }
}

/// A span with a frame's name, or else one that comes steadily and fills most of the trace.
fn obvious<'a>(file: &File, all: &'a [Series]) -> Option<&'a Series> {
    let rank = |series: &Series| {
        let name = file
            .name(series.name)
            .to_lowercase()
            .replace(|letter: char| !letter.is_alphabetic(), "");
        let rank = USUAL_NAMES.iter().position(|&usual| usual == name)?;
        (rank == 0 || series.is_steady() || (series.count > 1 && series.fills_its_interval()))
            .then_some(rank)
    };
    let named = all
        .iter()
        .filter_map(|series| Some((rank(series)?, series)));
    let Some((rank, named)) = named.min_by_key(|&(rank, _)| rank) else {
        let starts = file.spans.first()?.start.abs_diff(file.spans.last()?.start);
        let fills_the_trace = |series: &Series| series.total as u64 >= starts / 2;
        let likely = all
            .iter()
            .filter(|series| series.is_steady() && fills_the_trace(series));
        return likely.max_by_key(|series| series.total);
    };
    // An "update" may be only a part of a frame.
    let may_hold_it =
        |series: &&Series| series.thread == named.thread && series.count == named.count;
    let outer = all
        .iter()
        .filter(may_hold_it)
        .max_by_key(|series| series.total);
    outer
        .filter(|outer| rank > 0 && outer.total > named.total && outer.fills_its_interval())
        .or(Some(named))
}

pub(super) fn choose(file: &File, options: &Options) -> Result<Chosen, ImportError> {
    let process_of = |thread: u32| &file.threads[thread as usize].process;
    let mut all = all_series(file);
    if all.is_empty() {
        return Err(ImportError::unusable(
            "it has no spans, so nothing can be a frame",
        ));
    }
    if let Some(wanted) = &options.process {
        let is_wanted = |id: &String| id == wanted || file.processes.get(id) == Some(wanted);
        if !all
            .iter()
            .any(|series| is_wanted(process_of(series.thread)))
        {
            return Err(refusal(
                format!("no process \"{wanted}\" has spans. Those of others are listed above"),
                file,
                all.iter(),
            ));
        }
        all.retain(|series| is_wanted(process_of(series.thread)));
    }
    let names = match (&options.frame, obvious(file, &all)) {
        (Some(wanted), _) => names_like(file, wanted)?,
        (None, Some(series)) => {
            let name = file.name(series.name);
            // "Frame 12" is not the only one.
            let stem = name.trim_end_matches(|letter: char| !letter.is_alphabetic());
            names_like(file, stem).or_else(|_| names_like(file, name))?
        }
        (None, None) => {
            let why = "no span is clearly the frame. Name one with --frame: the likeliest are listed above";
            return Err(refusal(why.into(), file, all.iter()));
        }
    };

    let is_named = |name: u32| names.binary_search(&name).is_ok();
    let mut counts = BTreeMap::<u32, usize>::new();
    for series in all.iter().filter(|series| is_named(series.name)) {
        *counts.entry(series.thread).or_default() += series.count;
    }
    let Some((&thread, _)) = counts.iter().rev().max_by_key(|&(_, count)| count) else {
        return Err(refusal(
            "that process has no such span. Its own are listed above".into(),
            file,
            all.iter(),
        ));
    };
    let outermost = |is_there: &dyn Fn(u32) -> bool| {
        let (mut spans, mut reach, mut overlaps) = (Vec::new(), (Time::MIN, thread), false);
        for (at, span) in file.spans.iter().enumerate() {
            if !is_named(span.name) || !is_there(span.thread) {
                continue;
            }
            overlaps |= span.start < reach.0 && span.thread != reach.1;
            // Ours may overlap, and a frame that was never ended must not swallow the rest.
            if span.end > reach.0 || file.own_frames.contains_key(&span.start) {
                spans.push(at);
                reach = (
                    if span.end == OPEN {
                        span.start
                    } else {
                        span.end
                    },
                    span.thread,
                );
            }
        }
        (spans, overlaps)
    };
    // A loop may move from thread to thread. If the spans overlap, each thread has a loop of its own.
    let spans = match outermost(&|other| process_of(other) == process_of(thread)) {
        (spans, overlaps) if !overlaps || !file.own_frames.is_empty() => spans,
        _ => outermost(&|other| other == thread).0,
    };
    let name = file.spans[spans[0]].name;
    Ok(Chosen {
        name,
        thread,
        spans,
    })
}
