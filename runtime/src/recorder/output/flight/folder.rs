//! The flight recorder's folder: what its files are called, and which of them may be deleted.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, io};

use framewise_trace::format::SaveReason;

use super::Trigger;
use crate::recorder::output::save::{failed, is_scratch_name, scratch_file_in};

const KINDS: [&str; 4] = ["late", "stall", "panic", "request"];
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
pub(super) fn file_name(trigger: &Trigger) -> String {
    let [late, stall, panic, request] = KINDS;
    let kind = match trigger.reason {
        SaveReason::LateFrame(_) => late,
        SaveReason::Stalled(_) => stall,
        SaveReason::Panic => panic,
        _ => request,
    };
    let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    match trigger.frame {
        Some(frame) => format!("framewise-{time:016}-{kind}-frame-{}.fwtrace", frame.number),
        None => format!("framewise-{time:016}-{kind}.fwtrace"),
    }
}

/// Whether `file_name` could have given this name. A trace that someone has renamed is theirs.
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

/// Deletes our oldest files, never `newest`, until ours add up to at most `max_bytes`.
pub(super) fn prune(folder: &Path, newest: &Path, max_bytes: u64) -> io::Result<()> {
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
    for (path, bytes) in ours.iter().filter(|(path, _)| path != newest) {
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
