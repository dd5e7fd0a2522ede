//! A file that is made ready before a crash and created during it.
//!
//! The standard library allocates to turn a path into the OS's form, so that is done here.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use arrayvec::ArrayString;

const MAX_NAME_BYTES: usize = 128;

pub(super) struct CrashFile {
    /// The folder and a separator, with room for a name and a terminator.
    path: Vec<os::Unit>,
    /// What was written before the file existed.
    beginning: Vec<u8>,
    file: Option<File>,
}

impl CrashFile {
    pub(super) fn in_folder(folder: &Path) -> io::Result<Self> {
        // On Windows this gives the form of a path that has no limit on its length.
        let mut path = os::units(&folder.canonicalize()?.join(""));
        path.reserve(MAX_NAME_BYTES + 1);
        Ok(Self {
            path,
            beginning: Vec::new(),
            file: None,
        })
    }

    /// Call it once. `name` is ASCII.
    pub(super) fn create(&mut self, name: impl Display) -> io::Result<()> {
        let mut text = ArrayString::<MAX_NAME_BYTES>::new();
        write!(text, "{name}").map_err(|_| io::ErrorKind::InvalidFilename)?;
        #[allow(clippy::useless_conversion, reason = "a unit is wider on Windows")]
        (self.path).extend(text.bytes().chain([0]).map(os::Unit::from));
        // SAFETY: the path ends with a zero.
        let file = unsafe { os::create_new(self.path.as_ptr()) }?;
        self.file.insert(file).write_all(&self.beginning)
    }
}

impl Write for CrashFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => self.beginning.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(unix)]
mod os {
    use std::os::fd::FromRawFd;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    pub(super) type Unit = u8;

    pub(super) fn units(path: &Path) -> Vec<Unit> {
        path.as_os_str().as_bytes().to_vec()
    }

    /// # Safety
    /// `path` ends with a zero.
    pub(super) unsafe fn create_new(path: *const Unit) -> io::Result<File> {
        let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL | libc::O_CLOEXEC;
        // SAFETY: the caller vouches for the path.
        match unsafe { libc::open(path.cast(), flags, 0o666 as libc::c_uint) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: it was just opened, and has no other owner.
            descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
        }
    }
}

#[cfg(windows)]
mod os {
    use std::os::windows::ffi::OsStrExt;
    use std::os::windows::io::{HandleOrInvalid, OwnedHandle};

    use super::*;

    pub(super) type Unit = u16;

    const GENERIC_WRITE: u32 = 0x4000_0000;
    const FILE_SHARE_READ: u32 = 1;
    const CREATE_NEW: u32 = 1;
    const FILE_ATTRIBUTE_NORMAL: u32 = 0x80;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn CreateFileW(
            path: *const Unit,
            access: u32,
            sharing: u32,
            security: *const (),
            disposition: u32,
            attributes: u32,
            template: *const (),
        ) -> HandleOrInvalid;
    }

    pub(super) fn units(path: &Path) -> Vec<Unit> {
        path.as_os_str().encode_wide().collect()
    }

    /// # Safety
    /// `path` ends with a zero.
    pub(super) unsafe fn create_new(path: *const Unit) -> io::Result<File> {
        let (access, sharing, none) = (GENERIC_WRITE, FILE_SHARE_READ, std::ptr::null());
        // SAFETY: the caller vouches for the path, and the other two pointers are optional.
        let handle = unsafe {
            CreateFileW(
                path,
                access,
                sharing,
                none,
                CREATE_NEW,
                FILE_ATTRIBUTE_NORMAL,
                none,
            )
        };
        let handle = OwnedHandle::try_from(handle).map_err(|_| io::Error::last_os_error())?;
        Ok(handle.into())
    }
}
