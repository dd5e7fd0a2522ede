//! Stands in where crashes cannot be saved.

use std::io;

use crate::recorder::Recorder;

pub(super) fn arm(_: &Recorder, _: &super::FlightRecorder) -> io::Result<()> {
    let obstacle = match cfg!(feature = "crashes") {
        true => "there is no crash handler for this platform",
        false => "framewise was built without its Cargo feature `crashes`",
    };
    Err(io::Error::new(io::ErrorKind::Unsupported, obstacle))
}

pub(super) fn disarm(_: &Recorder) {}

pub(super) fn let_a_crash_come_first() {}
