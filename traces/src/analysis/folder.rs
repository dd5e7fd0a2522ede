//! The late frames and crashes of a whole folder of traces, grouped by what caused them.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, thread};

use foldhash::HashMap;

use super::{Cause, CauseKind, FrameInfo, Selection, Trace, TraceFile};
use crate::format::{FrameIndex, Nanos, ReadError, SaveReason, SiteId};

/// An engine's key says which build it is if its name has one of these in it.
const BUILD_KEYS: [&str; 3] = ["build", "version", "commit"];
/// With this many earlier frames to compare with, more make a file no better.
const ENOUGH_CONTEXT: usize = 30;

/// What went wrong in a folder of traces, as from a playtest.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FolderSummary {
    /// The traces that could be read.
    pub files: usize,
    /// The runs of the engine that they come from.
    pub runs: usize,
    /// Late frames by their first cause, job and line, the most time lost first. A frame that is in
    /// several files counts once.
    pub hitches: Vec<Trouble>,
    /// Crashes, exits and panics by their cause and job, the commonest first.
    pub endings: Vec<Trouble>,
    /// What could not be read, and why.
    pub skipped: Vec<(PathBuf, String)>,
    /// Traces of which only a part could be read, and what is wrong. That part is counted.
    pub damaged: Vec<(PathBuf, String)>,
}

/// One thing that went wrong, however often.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trouble {
    /// Why frames were late; `None` for an ending, and for late frames with no cause found.
    pub kind: Option<CauseKind>,
    /// That cause's key, "unexplained", or an ending in words, such as "a stack overflow".
    pub cause: String,
    /// The job, timer or wait to blame.
    pub job: Option<String>,
    /// Its source file and line.
    pub place: Option<(String, u32)>,
    /// The late frames, or the endings.
    pub count: usize,
    /// The runs that had it.
    pub runs: usize,
    /// By how much those frames were late, together.
    pub lost: Nanos,
    /// By how much the worst of them was.
    pub worst: Nanos,
    /// How often it occurs in each build, most first. A build is told by the engine's keys that have
    /// "build", "version" or "commit" in their names.
    pub builds: Vec<(String, usize)>,
    /// The same for each kind of machine.
    pub hardware: Vec<(String, usize)>,
    /// The file that shows it best: the worst case, in the file that has most of that frame.
    pub best_file: PathBuf,
    /// The number of the frame to look at there.
    pub best_frame: Option<u64>,
    /// What happened there.
    pub sentence: String,
    /// What to do about it, where that is known.
    pub remedy: Option<String>,
}

impl FolderSummary {
    /// Reads every `.fwtrace` file in `folder` and below it, on all cores. Only the selected
    /// frames count. `progress` is told how many files have been read, and of how many.
    ///
    /// # Errors
    /// If the folder itself cannot be read. What is wrong inside it goes into the summary.
    pub fn read(
        folder: impl AsRef<Path>,
        selection: &Selection,
        progress: impl Fn(usize, usize) + Sync,
    ) -> io::Result<FolderSummary> {
        let mut summary = FolderSummary::default();
        let paths = summary.find_traces(folder.as_ref())?;
        let (mut frames, mut endings) = (HashMap::default(), HashMap::default());
        let mut runs = BTreeSet::new();
        let notes = on_all_cores(&paths, &progress, |path| Notes::read(path, selection));
        for (path, notes) in paths.iter().zip(&notes) {
            let notes = match notes {
                Ok(notes) => notes,
                Err(error) => {
                    summary.skipped.push((path.clone(), error.to_string()));
                    continue;
                }
            };
            summary.files += 1;
            runs.insert(&notes.run);
            (summary.damaged).extend(notes.damage.clone().map(|damage| (path.clone(), damage)));
            let found = |sighting| Found {
                path,
                notes,
                sighting,
            };
            for (frame, sighting) in &notes.late_frames {
                keep_best(frames.entry((&notes.run, frame)), found(sighting));
            }
            if let Some(sighting) = &notes.ending {
                keep_best(endings.entry((&notes.run, notes.end)), found(sighting));
            }
        }
        summary.runs = runs.len();
        summary.hitches = grouped(frames.into_values());
        summary.hitches.sort_by_key(|trouble| Reverse(trouble.lost));
        summary.endings = grouped(endings.into_values());
        summary
            .endings
            .sort_by_key(|trouble| Reverse(trouble.count));
        summary.skipped.sort();
        Ok(summary)
    }

    /// The late frames in all the files.
    pub fn late_frames(&self) -> usize {
        self.hitches.iter().map(|trouble| trouble.count).sum()
    }

    /// By how much they were late, together.
    pub fn lost(&self) -> Nanos {
        let lost = self.hitches.iter().map(|trouble| trouble.lost);
        lost.fold(0, Nanos::saturating_add)
    }

    fn find_traces(&mut self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        folder.read_dir()?;
        let mut paths = Vec::new();
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            match entry.map(walkdir::DirEntry::into_path) {
                Err(error) => {
                    let path = error.path().unwrap_or(folder).to_owned();
                    let cause = error.io_error().map(io::Error::to_string);
                    self.skipped.push((path, cause.unwrap_or_default()));
                }
                Ok(path) if !is_named_as_trace(&path) || path.is_dir() => {}
                Ok(path) if path.is_file() => paths.push(path),
                // Opening a pipe would wait for good.
                Ok(path) => self.skipped.push((path, "it is not a file".into())),
            }
        }
        Ok(paths)
    }
}

fn is_named_as_trace(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("fwtrace"))
}

/// The results are in the order of `paths`.
fn on_all_cores<T: Send>(
    paths: &[PathBuf],
    progress: &(impl Fn(usize, usize) + Sync),
    read: impl Fn(&Path) -> T + Sync,
) -> Vec<T> {
    // Relaxed: they only count.
    let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let read_one = |index| {
            let result = read(paths.get(index).map(PathBuf::as_path)?);
            progress(done.fetch_add(1, Relaxed) + 1, paths.len());
            Some((index, result))
        };
        indices.map_while(read_one).collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut results = thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..cores.min(paths.len())).filter_map(start).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|p| std::panic::resume_unwind(p)),
            );
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// What is kept of one file.
struct Notes {
    /// When the recorder started, to the nanosecond, and on what.
    run: (u64, String),
    build: String,
    damage: Option<String>,
    end: Nanos,
    late_frames: Vec<((FrameIndex, Nanos), Sighting)>,
    ending: Option<Sighting>,
}

/// A late frame or an ending, as one file shows it.
struct Sighting {
    group: Group,
    kind: Option<CauseKind>,
    lost: Nanos,
    /// Of two files with one frame, the greater shows more of it.
    quality: ([bool; 3], usize),
    frame: Option<u64>,
    sentence: String,
    remedy: Option<String>,
}

/// The cause, the job and its place.
type Group = (String, Option<String>, Option<(String, u32)>);

#[derive(Clone, Copy)]
struct Found<'a> {
    path: &'a Path,
    notes: &'a Notes,
    sighting: &'a Sighting,
}

impl Notes {
    fn read(path: &Path, selection: &Selection) -> Result<Notes, ReadError> {
        let trace = &TraceFile::open(path)?.survey(selection)?;
        let ending = match trace.last_moment() {
            // A survey may lack the items. Such a file holds no more than the rings did.
            Some(_) => ending(&Trace::open(path)?),
            None => None,
        };
        // The file that follows has the whole of such a frame.
        let goes_on =
            |frame: &FrameInfo| frame.open && trace.save_reason() == Some(SaveReason::Rotated);
        let late = trace.frames().iter().filter(|f| f.late && !goes_on(f));
        let sighted = |frame: &FrameInfo| ((frame.index, frame.start), late_frame(trace, frame));
        Ok(Notes {
            run: (trace.header().started_unix_ns, machine(trace)),
            build: build(trace),
            damage: (!trace.damage().is_none()).then(|| trace.damage().to_string()),
            end: trace.extent().end,
            late_frames: late.map(sighted).collect(),
            ending,
        })
    }
}

fn late_frame(trace: &Trace, frame: &FrameInfo) -> Sighting {
    let cause = trace.causes(frame).into_iter().next();
    let is_complete = [!frame.open, cause.is_some(), frame.interval.is_some()];
    let group = |cause: &Cause| match cause.kind {
        // Which job the OS happened to interrupt says nothing.
        CauseKind::Preempted => (cause.kind.key().to_owned(), None, None),
        kind => (
            kind.key().to_owned(),
            cause.job.clone(),
            place(trace, cause.site),
        ),
    };
    let unexplained = || format!("No cause was found for frame {}.", frame.number);
    Sighting {
        group: (cause.as_ref()).map_or_else(|| ("unexplained".into(), None, None), group),
        kind: cause.as_ref().map(|cause| cause.kind),
        lost: frame.overrun,
        quality: (is_complete, frame.position.min(ENOUGH_CONTEXT)),
        frame: Some(frame.number),
        sentence: (cause.as_ref()).map_or_else(unexplained, |cause| cause.sentence.clone()),
        remedy: cause.map(|cause| cause.remedy),
    }
}

fn ending(trace: &Trace) -> Option<Sighting> {
    let moment = trace.last_moment()?;
    // An address differs from run to run.
    let cause = moment.cause.split(" at address ").next()?.to_owned();
    let job = moment.job.map(|job| trace.name(job).to_owned());
    Some(Sighting {
        group: (cause, job, place(trace, moment.job)),
        kind: None,
        lost: 0,
        quality: ([trace.damage().is_none(); 3], trace.frames().len()),
        frame: trace.frames().last().map(|frame| frame.number),
        sentence: moment.sentence,
        remedy: None,
    })
}

fn place(trace: &Trace, site: Option<SiteId>) -> Option<(String, u32)> {
    let site = trace.site(site?).filter(|site| !site.file.is_empty())?;
    // So that one line is one place, whichever OS built it.
    Some((site.file.replace('\\', "/"), site.line))
}

fn build(trace: &Trace) -> String {
    let names_build = |key: &str| {
        BUILD_KEYS
            .iter()
            .any(|word| key.to_lowercase().contains(word))
    };
    let keys = trace.keys().iter().filter(|(key, _)| names_build(key));
    let values: Vec<_> = keys.map(|(_, value)| value.as_str()).collect();
    match values.is_empty() {
        true => "(no build key)".to_owned(),
        false => values.join(" "),
    }
}

fn machine(trace: &Trace) -> String {
    let hardware = &trace.header().hardware;
    let cores =
        (hardware.cores > 0).then(|| super::report::counted(hardware.cores as usize, "core"));
    let system = format!("{} {}", hardware.os, hardware.arch);
    let facts = [
        hardware.cpu.trim(),
        cores.as_deref().unwrap_or(""),
        system.trim(),
    ];
    let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
    match facts.is_empty() {
        true => "(unknown)".to_owned(),
        false => facts.join(", "),
    }
}

fn keep_best<'a, K>(entry: Entry<'_, K, Found<'a>>, found: Found<'a>) {
    let merit = |found: &Found| (found.sighting.quality, found.sighting.lost);
    let best = entry.or_insert(found);
    if merit(&found) > merit(best) {
        *best = found;
    }
}

fn grouped<'a>(found: impl Iterator<Item = Found<'a>>) -> Vec<Trouble> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for found in found {
        groups.entry(&found.sighting.group).or_default().push(found);
    }
    groups.values().filter_map(|all| trouble(all)).collect()
}

fn trouble(all: &[Found]) -> Option<Trouble> {
    let best = all.iter().max_by_key(|found| {
        let Sighting {
            lost,
            quality,
            frame,
            ..
        } = found.sighting;
        (lost, quality, Reverse((found.path, frame)))
    })?;
    let (cause, job, place) = best.sighting.group.clone();
    let runs: BTreeSet<_> = all.iter().map(|found| &found.notes.run).collect();
    let lost = all.iter().map(|found| found.sighting.lost);
    Some(Trouble {
        kind: best.sighting.kind,
        cause,
        job,
        place,
        count: all.len(),
        runs: runs.len(),
        lost: lost.fold(0, Nanos::saturating_add),
        worst: best.sighting.lost,
        builds: tally(all.iter().map(|found| &found.notes.build)),
        hardware: tally(all.iter().map(|found| &found.notes.run.1)),
        best_file: best.path.to_owned(),
        best_frame: best.sighting.frame,
        sentence: best.sighting.sentence.clone(),
        remedy: best.sighting.remedy.clone(),
    })
}

fn tally<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    texts.for_each(|text| *counts.entry(text).or_default() += 1);
    let owned = counts
        .into_iter()
        .map(|(text, count)| (text.clone(), count));
    let mut counts: Vec<_> = owned.collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}
