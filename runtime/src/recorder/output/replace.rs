//! Puts a file in place whole or not at all.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::claim;

const SCRATCH_PREFIX: &str = ".framewise-";
const SCRATCH_SUFFIX: &str = ".fwtrace.part";

/// Puts what `write` writes at `path`. Links to it, its permissions and its owner stay as they were.
pub(super) fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let old = match fs::metadata(path) {
        // Renaming onto a pipe or a device would destroy it rather than write to it.
        Ok(old) if !old.is_file() => return write(&mut File::create(path)?),
        Ok(old) => claim::check_free(path).map(|()| Some(old))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = behind_links(std::path::absolute(path)?);
    let mut file = scratch_file_like(old.as_ref(), path.parent().unwrap_or(&path))?;
    write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|e| e.error)
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn behind_links(path: PathBuf) -> PathBuf {
    /// The OS has refused a loop already, unless someone is making one just now.
    const MOST_LINKS: usize = 64;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path), follow);
    chain.take(MOST_LINKS).last().unwrap_or_default()
}

/// A hidden file with ordinary permissions, which is deleted unless it is persisted.
pub(super) fn scratch_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    scratch_file_like(None, folder)
}

fn scratch_file_like(old: Option<&Metadata>, folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(SCRATCH_PREFIX).suffix(SCRATCH_SUFFIX);
    let Some(old) = old.filter(|_| cfg!(unix)) else {
        return builder.make_in(folder, |path| File::create_new(path));
    };
    // It starts out private, so nobody can open it whom the old file kept out.
    let file = builder.tempfile_in(folder)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and others only to a group of their own.
        let _ = fchown(&file, None, Some(old.gid()));
        let _ = fchown(&file, Some(old.uid()), None);
    }
    // A file system without permissions, such as FAT, may refuse. The save matters more.
    let _ = file.as_file().set_permissions(old.permissions());
    Ok(file)
}

pub(super) fn is_scratch_name(name: &str) -> bool {
    name.starts_with(SCRATCH_PREFIX) && name.ends_with(SCRATCH_SUFFIX)
}
