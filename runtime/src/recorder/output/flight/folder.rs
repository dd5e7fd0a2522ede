//! The flight recorder's folder: what its files are called, and which of them may be deleted.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, fs, io};

use framewise_trace::format::SaveReason;

use super::{FlightRecorder, Trigger};
use crate::recorder::Recorder;
use crate::recorder::output::disk::failed;
use crate::recorder::output::replace::{is_scratch_name, scratch_file_in};
use crate::recorder::report::RecorderReport;

const KINDS: [&str; 6] = ["late", "stall", "panic", "crash", "exit", "request"];
/// A half-written file this old was left by a process that was killed during a save.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Makes sure that the folder can be written, and pins it against a change of working directory.
pub(super) fn prepare(folder: &Path) -> io::Result<PathBuf> {
    let prepare = || {
        let absolute = std::path::absolute(folder)?;
        fs::create_dir_all(&absolute)?;
        scratch_file_in(&absolute)?;
        Ok(absolute)
    };
    prepare().map_err(|error| failed("save traces in", folder, &error))
}

/// `framewise-<Unix time in microseconds>-<kind>-frame-<number>.fwtrace`, which sorts by age.
pub(super) struct FileName {
    micros: u128,
    kind: &'static str,
    frame: Option<u64>,
}

impl FileName {
    pub(super) fn now(trigger: &Trigger) -> Self {
        let [late, stall, panic, crash, exit, request] = KINDS;
        Self {
            micros: UNIX_EPOCH.elapsed().unwrap_or_default().as_micros(),
            kind: match trigger.reason {
                SaveReason::LateFrame(_) => late,
                SaveReason::Stalled(_) => stall,
                SaveReason::Panic => panic,
                SaveReason::Crash => crash,
                SaveReason::Exit => exit,
                _ => request,
            },
            frame: trigger.frame.map(|frame| frame.number),
        }
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "framewise-{:016}-{}", self.micros, self.kind)?;
        if let Some(number) = self.frame {
            write!(f, "-frame-{number}")?;
        }
        f.write_str(".fwtrace")
    }
}

/// Whether a [`FileName`] could be this. A trace that someone has renamed is theirs.
fn is_ours(name: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let stem = name.strip_suffix(".fwtrace").unwrap_or_default();
    let (time, kind) = match stem.split('-').collect::<Vec<_>>()[..] {
        ["framewise", time, kind] => (time, kind),
        ["framewise", time, kind, "frame", number] if is_number(number) => (time, kind),
        _ => return false,
    };
    time.len() == 16 && is_number(time) && KINDS.contains(&kind)
}

/// Such names sort before the others, so these files go first.
fn is_abandoned(name: &str, metadata: &fs::Metadata) -> bool {
    let age = || metadata.modified().ok()?.elapsed().ok();
    is_scratch_name(name) && age() > Some(ABANDONED_AFTER)
}

/// Deletes our oldest files until ours fit the cap. `newest` is spared, or else the newest there.
pub(super) fn keep_to_cap(recorder: &Recorder, settings: &FlightRecorder, newest: Option<&Path>) {
    let prune = || prune(&settings.folder, newest, settings.max_bytes);
    if let Err(error) = recorder.0.savers.disk.during(prune) {
        let path = settings.folder.clone();
        let error = failed("delete old traces from", &path, &error);
        recorder.report(RecorderReport::Failed { path, error });
    }
}

fn prune(folder: &Path, newest: Option<&Path>, max_bytes: u64) -> io::Result<()> {
    let mut ours = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_str()
            && let Ok(metadata) = entry.metadata()
            && metadata.is_file()
            && (is_ours(name) || is_abandoned(name, &metadata))
        {
            ours.push((entry.path(), metadata.len()));
        }
    }
    ours.sort();
    let mut total: u64 = ours.iter().map(|(_, bytes)| bytes).sum();
    let newest = newest.or(ours.last().map(|(path, _)| &**path));
    for (path, bytes) in ours.iter().filter(|(path, _)| Some(&**path) != newest) {
        if total <= max_bytes {
            break;
        }
        match fs::remove_file(path) {
            // Another process that shares the folder may have been quicker.
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => total -= bytes,
        }
    }
    Ok(())
}
