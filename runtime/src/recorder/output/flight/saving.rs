//! One of the flight recorder's files, from its trigger until it is in the folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use framewise_trace::format::{Crash, Event, SaveReason, Writer};
use tempfile::NamedTempFile;

use super::folder::{self, FileName};
use super::{Flight, Trigger};
use crate::recorder::Recorder;
use crate::recorder::output::disk::{Watched, failed};
use crate::recorder::output::replace::scratch_file_in;
use crate::recorder::reading::tap::Tap;
use crate::recorder::report::RecorderReport;
use crate::recorder::storage::frame_table::Lookup;

/// The longest wait for the frames after a late one.
const AFTERMATH_LIMIT: Duration = Duration::from_secs(2);

type ScratchWriter = Writer<Watched<NamedTempFile>>;

pub(super) struct Saving<'a> {
    recorder: &'a Recorder,
    flight: &'a Flight,
    trigger: Trigger,
    path: PathBuf,
    /// Present while the trace waits for later frames.
    tap: Option<Tap<'a>>,
    deadline: Instant,
    writer: io::Result<ScratchWriter>,
}

impl<'a> Saving<'a> {
    pub(super) fn begin(recorder: &'a Recorder, flight: &'a Flight, trigger: Trigger) -> Self {
        // The rings are read before the disk is touched, because they may be about to wrap.
        let mut tap = Tap::new(&recorder.0, flight.window_start(recorder, &trigger));
        let (events, tap) = match trigger.reason {
            SaveReason::LateFrame(_) => (tap.read(), Some(tap)),
            reason => {
                let cut = trigger.cut.unwrap_or_else(|| recorder.now());
                (tap.finish_at(cut, reason), None)
            }
        };
        let folder = &flight.settings.folder;
        let mut saving = Self {
            recorder,
            flight,
            trigger,
            path: folder.join(FileName::now(&trigger).to_string()),
            tap,
            deadline: Instant::now() + AFTERMATH_LIMIT,
            writer: scratch_writer(recorder, folder),
        };
        saving.write(&events);
        if trigger.reason == SaveReason::Exit {
            let (thread, cause) = (trigger.thread, "a call to exit".into());
            saving.write(&[Event::Crash(Crash { thread, cause })]);
        }
        saving
    }

    /// Gives it back if it still waits for frames.
    pub(super) fn go_on(mut self) -> Option<Self> {
        let waits = Instant::now() < self.deadline && !self.has_its_frames();
        match &mut self.tap {
            Some(tap) if waits => {
                let events = tap.read();
                self.write(&events);
                Some(self)
            }
            _ => {
                self.finish();
                None
            }
        }
    }

    pub(super) fn finish(mut self) {
        if let Some(tap) = self.tap.take() {
            self.write(&tap.finish(self.trigger.reason));
        }
        let (recorder, flight, path) = (self.recorder, self.flight, self.path);
        let (disk, reason) = (&recorder.0.savers.disk, self.trigger.reason);
        let scratch = self.writer.and_then(Writer::finish);
        let saved = scratch.and_then(|scratch| Ok(disk.during(|| scratch.file.persist(&path))?));
        if reason == SaveReason::Panic {
            flight.panics.one_is_saved();
        }
        // After the rename, which is enough to outlive the process. This is to outlive the machine.
        if let Err(error) = saved.and_then(|file: File| disk.during(|| file.sync_all())) {
            let error = failed("save a trace to", &path, &error);
            return recorder.report(RecorderReport::Failed { path, error });
        }
        folder::keep_to_cap(recorder, &flight.settings, Some(&path));
        recorder.report(RecorderReport::Saved { path, reason });
    }

    fn has_its_frames(&self) -> bool {
        let late = self.trigger.frame.map_or(0, |frame| frame.sequence);
        match (self.recorder.0.frames).look_up(late + self.flight.settings.frames_after) {
            Lookup::Found(frame) => frame.end.is_some(),
            Lookup::Busy => false,
            Lookup::Overwritten => true,
        }
    }

    fn write(&mut self, events: &[Event]) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = events.iter().try_for_each(|event| writer.write(event))
        {
            self.writer = Err(error);
        }
    }
}

fn scratch_writer(recorder: &Recorder, folder: &Path) -> io::Result<ScratchWriter> {
    let disk = &recorder.0.savers.disk;
    // The folder may have been cleared away since the start.
    let file = disk.during(|| fs::create_dir_all(folder).and_then(|()| scratch_file_in(folder)))?;
    Writer::new(disk.watch(file), &recorder.header())
}
