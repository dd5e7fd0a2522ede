//! Keeps two writers from sharing a file, in one process or in several. Readers are not held up.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process;

/// A file that no other stream or save will write for as long as this lives.
pub(super) struct Claim(File);

impl Claim {
    /// Empties `wanted`, unless another writer has it. Then the path is [another](Self::beside).
    pub(super) fn of(wanted: &Path) -> io::Result<(Self, PathBuf)> {
        match os::open_alone(wanted, File::options().write(true).create(true)) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => Self::beside(wanted),
            Err(error) => Err(error),
            Ok(file) => {
                if file.metadata()?.is_file() {
                    file.set_len(0)?;
                }
                Ok((Self(file), wanted.to_owned()))
            }
        }
    }

    /// A new file, such as `run-4711.fwtrace` for `run.fwtrace` in process 4711.
    pub(super) fn beside(taken: &Path) -> io::Result<(Self, PathBuf)> {
        let id = process::id();
        let mut path = with_suffix(taken, &format!("-{id}"));
        let mut attempt = 1;
        loop {
            match os::open_alone(&path, File::options().write(true).create_new(true)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                opened => return Ok((Self(opened?), path)),
            }
            path = with_suffix(taken, &format!("-{id}-{attempt}"));
        }
    }
}

impl Write for Claim {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing is not enough: a child that is just being started holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

/// Fails unless the file that is there may be written, and no stream has it.
pub(super) fn check_free(path: &Path) -> io::Result<()> {
    os::check_free(path, File::options().write(true))
}

/// Puts `suffix` in front of the extension.
pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path.file_stem().unwrap_or_default());
    name.push(suffix);
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

fn busy() -> io::Error {
    io::Error::new(ErrorKind::ResourceBusy, "a stream is being written there")
}

/// An advisory lock, which ends with the process. A file system that has none protects nothing.
#[cfg(not(windows))]
mod os {
    use std::fs::{self, TryLockError};

    use super::*;

    pub(super) fn open_alone(path: &Path, options: &OpenOptions) -> io::Result<File> {
        let file = options.open(path)?;
        if file.metadata()?.is_file() || is_named_pipe(path) {
            unless_busy(file.try_lock())?;
        }
        Ok(file)
    }

    pub(super) fn check_free(path: &Path, options: &OpenOptions) -> io::Result<()> {
        // Shared, so that two saves do not refuse each other.
        let probe = Claim(options.open(path)?);
        unless_busy(probe.0.try_lock_shared())
    }

    fn unless_busy(locked: Result<(), TryLockError>) -> io::Result<()> {
        match locked {
            Err(TryLockError::WouldBlock) => Err(busy()),
            _ => Ok(()),
        }
    }

    /// Other special files, such as `/dev/null`, are for everyone.
    fn is_named_pipe(path: &Path) -> bool {
        #[cfg(unix)]
        let is_pipe = |kind| std::os::unix::fs::FileTypeExt::is_fifo(&kind);
        #[cfg(not(unix))]
        let is_pipe = |_| false;
        fs::symlink_metadata(path).is_ok_and(|metadata| is_pipe(metadata.file_type()))
    }
}

/// A lock would shut readers out here, so the file is opened as one that others may only read.
#[cfg(windows)]
mod os {
    use std::os::windows::fs::OpenOptionsExt;

    use super::*;

    const FILE_SHARE_READ: u32 = 1;
    const ERROR_SHARING_VIOLATION: i32 = 32;

    pub(super) fn open_alone(path: &Path, options: &OpenOptions) -> io::Result<File> {
        open(path, options.clone().share_mode(FILE_SHARE_READ))
    }

    pub(super) fn check_free(path: &Path, options: &OpenOptions) -> io::Result<()> {
        open(path, options).map(drop)
    }

    fn open(path: &Path, options: &OpenOptions) -> io::Result<File> {
        options
            .open(path)
            .map_err(|error| match error.raw_os_error() {
                Some(ERROR_SHARING_VIOLATION) => busy(),
                _ => error,
            })
    }
}
