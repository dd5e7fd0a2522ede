//! Writes a recorder's trace with memory that was set aside for it.

use std::fmt::Write as _;
use std::io;
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use framewise_trace::format::{
    Crash, End, Event, Key, Limit, Log, SaveReason, Site, SiteId, Thread, ThreadId, Writer,
};

use super::fault::Fault;
use super::file::CrashFile;
use crate::recorder::names::name::cut;
use crate::recorder::output::flight::Trigger;
use crate::recorder::output::flight::folder::FileName;
use crate::recorder::reading::decode::Found;
use crate::recorder::reading::tap::sites_of;
use crate::recorder::reading::visit::{Scratch, visit};
use crate::recorder::storage::frame_table::Summary;
use crate::recorder::{MAX_VALUE_BYTES, Recorder, Ticks};

/// No name, path, log line or key's value is longer.
const MAX_TEXT_BYTES: usize = MAX_VALUE_BYTES;
/// Two texts, and more than the fields of any event.
const MAX_EVENT_BYTES: usize = 2 * MAX_TEXT_BYTES + 1024;

pub(super) struct Kit {
    crashed_at: Ticks,
    scratch: Box<Scratch>,
    output: Output,
}

struct Output {
    recorder: Recorder,
    writer: Writer<CrashFile>,
    /// Lent to each event that holds text, and taken back from it.
    texts: [String; 2],
    /// A bit for each site that has been written.
    sites: Box<[u64]>,
    /// The first failure, after which nothing more is written.
    outcome: io::Result<()>,
}

impl Kit {
    pub(super) fn new(recorder: &Recorder, folder: &Path) -> io::Result<Self> {
        let mut writer = Writer::new(CrashFile::in_folder(folder)?, &recorder.header())?;
        writer.reserve(MAX_EVENT_BYTES);
        Ok(Self {
            crashed_at: 0,
            scratch: Scratch::new(),
            output: Output {
                recorder: recorder.clone(),
                writer,
                texts: [MAX_TEXT_BYTES; 2].map(String::with_capacity),
                sites: vec![0; Limit::Names.max() as usize / 64].into(),
                outcome: Ok(()),
            },
        })
    }

    pub(super) fn is_for(&self, recorder: &Recorder) -> bool {
        Arc::ptr_eq(&self.output.recorder.0, &recorder.0)
    }

    pub(super) fn note_the_time(&mut self) {
        self.crashed_at = self.output.recorder.now();
    }

    /// Call it once.
    pub(super) fn save(&mut self, fault: &Fault) -> io::Result<()> {
        let (output, cut) = (&mut self.output, self.crashed_at);
        // Not the last reference, so dropping it frees nothing.
        let recorder = output.recorder.clone();
        let (shared, reason) = (&*recorder.0, SaveReason::Crash);
        let Some(flight) = &shared.flight else {
            return Ok(());
        };
        let frames = (shared.frames.oldest()..shared.frames.begun()).rev();
        let frames = frames.filter_map(|sequence| shared.frames.find(sequence));
        let frames = frames.filter(|frame| frame.start <= cut);
        let trigger = Trigger::new(reason, frames.clone().next());
        let since = flight.window_start(&recorder, &trigger);
        output.writer.get_mut().create(FileName::now(&trigger))?;

        // What matters most comes first, in case this is cut short too.
        let crashed = shared.lanes.of_os_thread(fault.os_thread);
        let thread = crashed.map(|lane| lane.id);
        output.crash(thread, fault);
        for frame in frames.take_while(|frame| frame.start >= since) {
            let end = frame.end.filter(|&end| end <= cut);
            output.event(Event::Frame(
                Summary { end, ..frame }.to_frame(&shared.clock),
            ));
            if let Some(pacing) = frame.to_pacing() {
                output.event(Event::Pacing(pacing));
            }
        }
        let others = shared.lanes.iter().filter(|lane| Some(lane.id) != thread);
        for lane in crashed.into_iter().chain(others) {
            let (id, role, [name, _]) = (lane.id, lane.role, output.lend([lane.name()]));
            output.event(Event::Thread(Thread { id, name, role }));
            let give = &mut |found: Found<'_>| output.found(found);
            visit(lane, since, cut, &shared.clock, &mut self.scratch, give);
        }
        for known in shared.keys.try_lock().iter().flat_map(|keys| keys.iter()) {
            let [key, value] = output.lend([&known.key, &known.value]);
            output.event(Event::Key(Key { key, value }));
        }
        let time = shared.clock.nanos(cut);
        output.event(Event::End(End { time, reason }));
        std::mem::replace(&mut output.outcome, Ok(()))?;
        output.writer.finish_in_place()
    }
}

impl Output {
    /// Copies of `texts`, for an event that goes to `write` next. Any other string is empty.
    fn lend<const N: usize>(&mut self, texts: [&str; N]) -> [String; 2] {
        let mut copies = [const { String::new() }; 2];
        for ((copy, spare), text) in copies.iter_mut().zip(&mut self.texts).zip(texts) {
            *copy = take(spare);
            copy.clear();
            copy.push_str(cut(text, copy.capacity()));
        }
        copies
    }

    fn crash(&mut self, thread: Option<ThreadId>, fault: &Fault) {
        let [mut cause, _] = self.lend([""]);
        // A string cannot fail, and this one has room.
        let _ = write!(cause, "{fault}");
        self.event(Event::Crash(Crash { thread, cause }));
    }

    fn found(&mut self, found: Found<'_>) {
        match found {
            Found::Event(event) => self.event(event),
            Found::Log(log, text) => {
                let [message, _] = self.lend([text]);
                self.event(Event::Log(Log { message, ..log }));
            }
        }
    }

    fn event(&mut self, event: Event) {
        let sites = sites_of(&event);
        self.write(event);
        sites.for_each(|id| self.define(id));
    }

    fn define(&mut self, id: SiteId) {
        let bit = 1 << (id.0 % 64);
        if let Some(word) = self.sites.get_mut(id.0 as usize / 64)
            && *word & bit == 0
        {
            *word |= bit;
            let site = self.recorder.0.site_by_id(id);
            let ([name, file], line) = (self.lend([site.short_name(), site.file()]), site.line());
            self.write(Event::Site(Site {
                id,
                name,
                file,
                line,
            }));
        }
    }

    fn write(&mut self, event: Event) {
        if self.outcome.is_ok() {
            self.outcome = self.writer.write(&event);
        }
        match event {
            Event::Site(site) => self.texts = [site.name, site.file],
            Event::Key(key) => self.texts = [key.key, key.value],
            Event::Thread(Thread { name: text, .. })
            | Event::Log(Log { message: text, .. })
            | Event::Crash(Crash { cause: text, .. }) => self.texts[0] = text,
            _ => {}
        }
    }
}
