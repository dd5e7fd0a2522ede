//! The flight recorder's thread, and how it makes a save.

use std::fs::File;
use std::io;
use std::thread;
use std::time::{Duration, Instant};

use framewise_trace::format::{Event, SaveReason, Writer};

use super::stalls::OpenFrames;
use super::{Flight, Trigger, folder};
use crate::recorder::Recorder;
use crate::recorder::output::save::{failed, replace_file};
use crate::recorder::output::stream::READ_INTERVAL;
use crate::recorder::reading::tap::Tap;
use crate::recorder::report::RecorderReport;
use crate::recorder::storage::frame_table::Lookup;
use crate::recorder::time::clock::Ticks;

/// The longest wait for the frames after a late one.
const AFTERMATH_LIMIT: Duration = Duration::from_secs(2);
/// A trace starts this much before its first frame, to have each thread's usage from before it.
const LEAD_IN: Duration = Duration::from_millis(1);

pub(super) fn run(recorder: &Recorder) {
    let Some(flight) = &recorder.0.flight else {
        return;
    };
    let mut open_frames = OpenFrames::default();
    loop {
        let closing = recorder.0.savers.is_closing();
        while let Some(trigger) = flight.triggers.pop() {
            save(recorder, flight, trigger);
        }
        if closing {
            return;
        }
        let stall_after = flight.settings.stall_after;
        let stalled = stall_after.and_then(|limit| open_frames.stalled(recorder, flight, limit));
        if let Some(frame) = stalled {
            let (reason, frame) = (SaveReason::Stalled(frame.index()), Some(frame));
            save(recorder, flight, Trigger { reason, frame });
        }
        // A save parks too, and may have used up the wake-up for a trigger or for closing.
        if flight.triggers.is_empty() && !recorder.0.savers.is_closing() {
            match stall_after {
                Some(limit) => thread::park_timeout((limit / 8).max(READ_INTERVAL)),
                None => thread::park(),
            }
        }
    }
}

pub(super) fn save(recorder: &Recorder, flight: &Flight, trigger: Trigger) {
    let (settings, report) = (&flight.settings, &recorder.0.report);
    let path = settings.folder.join(folder::file_name(&trigger));
    // The rings are read before the disk is touched, because they may be about to wrap.
    let mut tap = Tap::new(&recorder.0, window_start(recorder, flight, &trigger));
    let so_far = tap.read();

    let write = |file: &mut File| {
        let mut writer = Writer::new(file, &recorder.header())?;
        write_all(&mut writer, so_far)?;
        if let (SaveReason::LateFrame(_), Some(late)) = (trigger.reason, trigger.frame) {
            let deadline = Instant::now() + AFTERMATH_LIMIT;
            let last = late.sequence + settings.frames_after;
            while !has_ended(recorder, last)
                && Instant::now() < deadline
                && !recorder.0.savers.is_closing()
            {
                thread::park_timeout(READ_INTERVAL);
                write_all(&mut writer, tap.read())?;
            }
        }
        write_all(&mut writer, tap.finish(trigger.reason))?;
        writer.finish().map(drop)
    };
    // The folder may have been cleared away since the start.
    let saved = std::fs::create_dir_all(&settings.folder).and_then(|()| replace_file(&path, write));
    if let Err(error) = saved {
        let error = failed("save a trace to", &path, &error);
        return report(RecorderReport::Failed { path, error });
    }
    if let Err(error) = folder::prune(&settings.folder, &path, settings.max_bytes) {
        let path = settings.folder.clone();
        let error = failed("delete old traces from", &path, &error);
        report(RecorderReport::Failed { path, error });
    }
    let reason = trigger.reason;
    report(RecorderReport::Saved { path, reason });
}

fn window_start(recorder: &Recorder, flight: &Flight, trigger: &Trigger) -> Ticks {
    let first = trigger
        .frame
        .and_then(|frame| frame.sequence.checked_sub(flight.settings.frames_before))
        .and_then(|sequence| recorder.0.frames.find(sequence));
    first.map_or(0, |first| {
        first.start.saturating_sub(recorder.ticks_in(LEAD_IN))
    })
}

fn has_ended(recorder: &Recorder, sequence: u64) -> bool {
    match recorder.0.frames.look_up(sequence) {
        Lookup::Found(frame) => frame.end.is_some(),
        Lookup::Busy => false,
        Lookup::Overwritten => true,
    }
}

fn write_all(writer: &mut Writer<&mut File>, events: Vec<Event>) -> io::Result<()> {
    events.iter().try_for_each(|event| writer.write(event))
}
