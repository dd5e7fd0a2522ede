//! The recent past of a stream that is still being written, across its rotated files.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::Trace;
use crate::format::{Event, Header, LostOnly, Nanos, ReadError, Reader, SaveReason, Tail};

/// How much of the past is kept, unless that is more than `MOST_EVENTS`.
const WINDOW: Nanos = 20_000_000_000;
/// A trace of this many is made in well under the second that a viewer may lag.
const MOST_EVENTS: usize = 300_000;
/// More than `MOST_EVENTS` take in a file.
const BACKLOG_BYTES: u64 = 12 << 20;

/// Follows a stream, in bounded memory.
#[derive(Debug)]
pub struct Follower {
    path: PathBuf,
    /// The files before it.
    passed: Vec<PathBuf>,
    tail: Tail<File>,
    header: Header,
    /// The names, threads and keys that this file has given.
    definitions: Vec<Event>,
    /// What has ended, and at the very end of the stream also what has not.
    recent: Vec<Event>,
    /// When the file before this one ended. Both may have what ended by then.
    seam: Option<Nanos>,
    next_file: Option<String>,
    is_over: bool,
}

impl Follower {
    /// Starts at this file of a stream. Nothing is read until [`catch_up`](Self::catch_up).
    pub fn new(path: impl Into<PathBuf>) -> Result<Self, ReadError> {
        let path = path.into();
        Ok(Self {
            tail: Tail::new(File::open(&path)?),
            path,
            passed: Vec::new(),
            header: Header::default(),
            definitions: Vec::new(),
            recent: Vec::new(),
            seam: None,
            next_file: None,
            is_over: false,
        })
    }

    /// The file that it has reached.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the stream has ended, and all of it has been read.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Reads what has been written since the last call, and says whether there was anything. If a
    /// new run has taken the file, it goes on with that.
    pub fn catch_up(&mut self) -> Result<bool, ReadError> {
        if self.tail.is_replaced()? {
            *self = Self::new(&self.path)?;
        }
        let mut has_news = false;
        loop {
            let events = self.tail.read(BACKLOG_BYTES)?;
            has_news |= !events.is_empty();
            self.take_in(events);
            if !self.tail.is_finished() {
                return Ok(has_news);
            }
            let Some(name) = self.next_file.take() else {
                self.is_over = true;
                return Ok(has_news);
            };
            self.move_on(&name)?;
        }
    }

    /// The last twenty seconds, or less of a very busy engine.
    pub fn trace(&self) -> Trace {
        let events = self.definitions.iter().chain(&self.recent).cloned();
        Trace::from_events(self.header.clone(), events)
    }

    fn take_in(&mut self, events: Vec<Event>) {
        if *self.tail.header() != Header::default() {
            self.header = self.tail.header().clone();
        }
        let (earlier, mut seam) = (self.recent.len(), self.seam);
        let at_seam = |event: &&Event| end_of(event) == seam;
        let at_seam: Vec<_> = self.recent.iter().filter(at_seam).cloned().collect();
        for event in events {
            match (&event, end_of(&event)) {
                (Event::NextFile(next), _) => self.next_file = Some(next.name.clone()),
                (Event::End(end), _) if end.reason == SaveReason::Rotated => seam = Some(end.time),
                (_, None) => self.define(event),
                (Event::Frame(_), _) => self.recent.push(event),
                (_, end) if event.is_open() || end >= self.seam && !at_seam.contains(&event) => {
                    self.recent.push(event);
                }
                _ => {}
            }
        }
        self.seam = seam;
        if self.recent.len() > earlier {
            self.forget_the_oldest();
        }
    }

    fn define(&mut self, event: Event) {
        if let Event::Key(new) = &event {
            (self.definitions)
                .retain(|known| !matches!(known, Event::Key(old) if old.key == new.key));
        }
        self.definitions.push(event);
    }

    /// Whole frames go, so that none is left with only some of its events.
    fn forget_the_oldest(&mut self) {
        let mut ends: Vec<_> = self.recent.iter().filter_map(end_of).collect();
        let latest = ends.iter().copied().max().unwrap_or(0);
        let too_many = ends.len().checked_sub(MOST_EVENTS + 1);
        let crowded_out = too_many.map(|index| *ends.select_nth_unstable(index).1 + 1);
        let since = latest.saturating_sub(WINDOW).max(crowded_out.unwrap_or(0));
        self.recent.retain(|event| match event {
            _ if event.is_open() => true,
            Event::Frame(frame) => frame.start >= since,
            _ => end_of(event) >= Some(since),
        });
    }

    fn move_on(&mut self, name: &str) -> Result<(), ReadError> {
        // A trace may come from anyone, so it can lead only to a later trace of its run beside it.
        let named = self
            .path
            .with_file_name(Path::new(name).file_name().unwrap_or_default());
        let path = match named.is_file() {
            true => named,
            false => {
                // What was between is gone, and the gap would look like one very late frame.
                self.recent.clear();
                first_survivor(&named).unwrap_or(named)
            }
        };
        let goes_on = path.is_file()
            && !self.passed.contains(&path)
            && Reader::new(File::open(&path)?)?.header() == &self.header;
        if !goes_on {
            let message =
                format!("the stream goes on in {name}, which is missing or of another run");
            return Err(io::Error::other(message).into());
        }
        self.tail = Tail::new(File::open(&path)?);
        self.passed.push(std::mem::replace(&mut self.path, path));
        // The next file has all of these again, the open ones once they have ended.
        self.definitions.clear();
        self.recent.retain(|event| !event.is_open());
        Ok(())
    }
}

/// Whether a recorder is streaming to this file, or began there and has rotated to a later one.
pub fn is_being_recorded(path: &Path) -> bool {
    /// There the recorder opens its file as one that others may only read.
    const WINDOWS_SHARING_VIOLATION: i32 = 32;
    if !path.is_file() {
        return false;
    }
    if cfg!(windows) {
        let opened = File::options().write(true).open(path);
        return opened.is_err_and(|error| error.raw_os_error() == Some(WINDOWS_SHARING_VIOLATION));
    }
    File::open(path).is_ok_and(|file| {
        let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        // A child that is just being started would keep the lock after the file is closed.
        let _ = file.unlock();
        is_locked
    })
}

/// 3 for `run.3.fwtrace`, with the rest of the name.
fn part_number(path: &Path) -> Option<(String, u64)> {
    let name = path.file_name()?.to_str()?;
    let mut pieces: Vec<_> = name.split('.').collect();
    let place = pieces
        .iter()
        .rposition(|piece| piece.parse::<u64>().is_ok())?;
    let number = pieces.remove(place).parse().ok()?;
    Some((pieces.join("."), number))
}

/// The next file that a stream which keeps only its newest has not deleted.
fn first_survivor(deleted: &Path) -> Option<PathBuf> {
    let (stream, number) = part_number(deleted)?;
    let folder = deleted.parent().filter(|folder| *folder != Path::new(""));
    let siblings = folder.unwrap_or(Path::new(".")).read_dir().ok()?;
    let numbered = siblings.flatten().filter_map(|entry| {
        let (name, later) = part_number(&entry.path())?;
        (name == stream && later > number).then(|| (later, entry.file_name()))
    });
    Some(deleted.with_file_name(numbered.min()?.1))
}

/// `None` for a definition, which is kept for good.
fn end_of(event: &Event) -> Option<Nanos> {
    match event {
        Event::Lost(lost) | Event::LostOnly(LostOnly { lost, .. }) => Some(lost.to),
        _ => event.period().map(|(_, end)| end),
    }
}
