//! The stream's two threads: one reads the rings and reports, the other meets the disk.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use framewise_trace::format::{Event, SaveReason};

use super::READ_INTERVAL;
use super::files::{Files, Outcome, Plan, Round, Then};
use super::part::Failure;
use crate::recorder::output::claim::Claim;
use crate::recorder::output::disk::{DiskUse, Patience, failed};
use crate::recorder::output::savers;
use crate::recorder::reading::tap::{Tap, lost_in};
use crate::recorder::report::RecorderReport;
use crate::recorder::{Recorder, Ticks};

/// A reader of a killed stream trusts it up to the last flush but one, so this is well under half
/// of the second that may be lost.
const FLUSH_INTERVAL: Duration = Duration::from_millis(200);
/// While drops go on, the pause between reports doubles from the first of these to the second.
const REPORT_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

pub(super) type Reply = Sender<io::Result<()>>;

pub(super) enum Request {
    Flush(Reply),
    Stop(Reply),
}

pub(super) struct Pump {
    recorder: Recorder,
    rounds: Sender<Round>,
    outcomes: Receiver<Outcome>,
    writer: JoinHandle<()>,
    disk: DiskUse,
    /// The file that is being written.
    path: PathBuf,
    rotates: bool,
    /// Whether the writer has a round. It gets one at a time, so the rings are the only buffer.
    is_writing: bool,
    /// After one, the file stays as it is, readable up to its last whole chunk.
    failure: Option<io::Error>,
    last_flush: Instant,
    unflushed: u64,
    drops: Drops,
}

struct Drops {
    /// Among the events that have been read.
    counted: u64,
    reported: u64,
    next_report: Instant,
    pause: Duration,
}

impl Pump {
    pub(super) fn new(
        recorder: &Recorder,
        plan: Plan,
        first: Claim,
        disk: DiskUse,
    ) -> io::Result<Self> {
        let (rounds, to_write) = mpsc::channel();
        let (written, outcomes) = mpsc::channel();
        let (path, rotates) = (plan.path.clone(), plan.rotates());
        let write = move || Files::run(plan, first, &to_write, &written);
        Ok(Self {
            recorder: recorder.clone(),
            rounds,
            outcomes,
            writer: savers::spawn("framewise-disk", write)?,
            disk,
            path,
            rotates,
            // It begins with the header.
            is_writing: true,
            failure: None,
            last_flush: Instant::now(),
            unflushed: 0,
            drops: Drops {
                counted: 0,
                reported: 0,
                next_report: Instant::now(),
                pause: REPORT_PAUSES.0,
            },
        })
    }

    pub(super) fn run(mut self, since: Ticks, requests: &Receiver<Request>) {
        let recorder = self.recorder.clone();
        let mut tap = Tap::new(&recorder.0, since);
        let reply = loop {
            match requests.recv_timeout(READ_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => self.keep_up(&mut tap),
                Ok(Request::Flush(reply)) => drop(reply.send(self.flush(&mut tap))),
                Ok(Request::Stop(reply)) => break Some(reply),
                Err(RecvTimeoutError::Disconnected) => break None,
            }
            self.report_new_drops(&mut tap);
        };
        let outcome = self.finish(tap);
        if let Some(reply) = reply {
            let _ = reply.send(outcome);
        }
    }

    fn keep_up(&mut self, tap: &mut Tap) {
        if self.writer_is_free() {
            let then = match self.last_flush.elapsed() >= FLUSH_INTERVAL {
                true => Then::Flush,
                false => Then::GoOn,
            };
            self.hand_over(self.read(tap), then);
        }
    }

    fn flush(&mut self, tap: &mut Tap) -> io::Result<()> {
        let mut patience = self.disk.patience();
        self.wait_for_writer(&mut patience)?;
        let now = self.recorder.0.clock.nanos(self.recorder.now());
        self.hand_over(self.read(tap), Then::FlushUpTo(now));
        self.wait_for_writer(&mut patience)?;
        self.health()
    }

    fn finish(mut self, tap: Tap) -> io::Result<()> {
        let mut patience = self.disk.patience();
        let mut is_stuck = self.wait_or_give_up(&mut patience);
        self.hand_over(tap.finish(SaveReason::Requested), Then::Finish);
        is_stuck = is_stuck || self.wait_or_give_up(&mut patience);
        if self.drops.counted > 0 {
            self.report_drops(self.drops.counted);
        }
        let outcome = self.health();
        drop(self.rounds);
        if !is_stuck {
            // The file is free for the next stream once that thread has ended.
            let _ = self.writer.join();
        }
        outcome
    }

    fn read(&self, tap: &mut Tap) -> Vec<Event> {
        match self.rotates && self.failure.is_none() {
            true => tap.read_with_open(),
            false => tap.read(),
        }
    }

    fn hand_over(&mut self, events: Vec<Event>, then: Then) {
        self.drops.counted += lost_in(&events);
        let counts = |event: &&Event| was_recorded(event, then == Then::Finish);
        let recorded = events.iter().filter(counts).count() as u64;
        if self.failure.is_some() {
            self.drops.counted += recorded;
            return;
        }
        self.unflushed += recorded;
        if then != Then::GoOn {
            self.last_flush = Instant::now();
        }
        self.is_writing = true;
        // If the writer has died, `writer_is_free` finds out.
        let _ = self.rounds.send(Round { events, then });
    }

    fn writer_is_free(&mut self) -> bool {
        if self.is_writing {
            match self.outcomes.try_recv() {
                Ok(outcome) => self.take_in(outcome),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => {
                    let error = io::Error::other("its thread has panicked");
                    self.fail(Failure::new(&self.path, error));
                }
            }
        }
        !self.is_writing
    }

    fn take_in(&mut self, outcome: Outcome) {
        self.is_writing = false;
        self.path = outcome.path;
        for report in outcome.news {
            self.recorder.report(report);
        }
        match outcome.flushed {
            Ok(true) => self.unflushed = 0,
            Ok(false) => {}
            Err(failure) => self.fail(failure),
        }
    }

    fn wait_for_writer(&mut self, patience: &mut Patience) -> io::Result<()> {
        let waited = patience.wait_until(|| self.writer_is_free());
        waited.map_err(|error| failed("record to", &self.path, &error))
    }

    /// Whether it gave up. The writer is then left behind.
    fn wait_or_give_up(&mut self, patience: &mut Patience) -> bool {
        let waited = self.wait_for_writer(patience);
        let path = self.path.clone();
        waited
            .map_err(|error| self.fail(Failure { path, error }))
            .is_err()
    }

    fn fail(&mut self, Failure { path, error }: Failure) {
        self.is_writing = false;
        self.drops.counted += std::mem::take(&mut self.unflushed);
        self.failure = Some(copy_of(&error));
        self.recorder.report(RecorderReport::Failed { path, error });
    }

    fn health(&self) -> io::Result<()> {
        self.failure.as_ref().map(copy_of).map_or(Ok(()), Err)
    }

    fn report_new_drops(&mut self, tap: &mut Tap) {
        let (drops, now) = (&mut self.drops, Instant::now());
        if now < drops.next_report {
            return;
        }
        let events = drops.counted + tap.overwritten();
        if events > drops.reported {
            drops.next_report = now + drops.pause;
            drops.pause = (drops.pause * 2).min(REPORT_PAUSES.1);
            self.report_drops(events);
        } else {
            drops.pause = REPORT_PAUSES.0;
        }
    }

    fn report_drops(&mut self, events: u64) {
        self.drops.reported = events;
        let path = self.path.clone();
        self.recorder
            .report(RecorderReport::Dropped { path, events });
    }
}

fn copy_of(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}

/// Whether the event came from a ring, and will not come again once it has ended.
fn was_recorded(event: &Event, is_last_round: bool) -> bool {
    let has_time = event.period().is_some() && !matches!(event, Event::End(_));
    has_time && (is_last_round || !event.is_open())
}
