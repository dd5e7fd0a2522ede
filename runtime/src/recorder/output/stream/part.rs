//! One file of a stream.

use std::io;
use std::path::{Path, PathBuf};

use framewise_trace::format::{Event, Header, Lost, Nanos, Writer};

use crate::recorder::output::claim::Claim;
use crate::recorder::output::disk::{DiskUse, Watched, failed};

/// What ends a stream early.
pub(super) struct Failure {
    pub(super) path: PathBuf,
    pub(super) error: io::Error,
}

impl Failure {
    pub(super) fn new(path: &Path, error: io::Error) -> Self {
        let (path, error) = (path.to_owned(), failed("record to", path, &error));
        Self { path, error }
    }
}

pub(super) struct Part {
    pub(super) path: PathBuf,
    /// What ended before this is in an earlier file.
    pub(super) since: Nanos,
    pub(super) frames: u64,
    writer: Writer<Watched<Claim>>,
    /// The bytes that repeat the names of earlier files. Were they counted, a file could be full
    /// before its first event.
    preamble: u64,
}

impl Part {
    pub(super) fn begin(
        (file, path): (Claim, PathBuf),
        disk: &DiskUse,
        header: &Header,
        definitions: &[Event],
        since: Nanos,
    ) -> Result<Self, Failure> {
        let begin = || {
            let mut writer = Writer::new(disk.watch(file), header)?;
            definitions
                .iter()
                .try_for_each(|event| writer.write(event))?;
            writer.flush().map(|()| writer)
        };
        let mut writer = begin().map_err(|error| Failure::new(&path, error))?;
        Ok(Self {
            path,
            since,
            frames: 0,
            preamble: writer.get_mut().bytes,
            writer,
        })
    }

    pub(super) fn bytes(&mut self) -> u64 {
        self.writer.get_mut().bytes - self.preamble
    }

    pub(super) fn write(&mut self, event: &Event) -> Result<(), Failure> {
        if let Event::Frame(frame) = event {
            self.frames += 1;
            if frame.start < self.since {
                // Nothing is lost, but this file has only the frame's end, so it must count as cut.
                self.write(&Event::Lost(Lost {
                    thread: Some(frame.begin_thread),
                    count: 0,
                    from: frame.start,
                    to: frame.start,
                }))?;
            }
        }
        self.with_writer(|writer| writer.write(event))
    }

    pub(super) fn with_writer(
        &mut self,
        action: impl FnOnce(&mut Writer<Watched<Claim>>) -> io::Result<()>,
    ) -> Result<(), Failure> {
        action(&mut self.writer).map_err(|error| Failure::new(&self.path, error))
    }
}
