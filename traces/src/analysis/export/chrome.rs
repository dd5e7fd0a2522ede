//! The Trace Event Format, which Perfetto and `chrome://tracing` open.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use serde::Serialize;
use serde_json::json;

use super::{frame_number, priority, released_by, source};
use crate::analysis::report::write_json;
use crate::analysis::{Entry, FrameInfo, Lane, Trace};
use crate::format::{Item, Lost, MarkKind, Nanos, SpanKind};

/// By this the importer knows that the rest of a file is ours.
pub(crate) const PROCESS_NAME: &str = "Framewise";

/// Writes Chrome trace JSON: a track for each thread, with arrows from each job to those that it
/// released, and the frames, timers, counters and log lines.
pub fn chrome(trace: &Trace, out: impl Write) -> io::Result<()> {
    let mut export = Export {
        trace,
        out: BufWriter::new(out),
        last_id: 0,
    };
    export
        .out
        .write_all(b"{\"displayTimeUnit\":\"ns\",\"otherData\":")?;
    write_json(&mut export.out, trace.keys())?;
    export.out.write_all(b",\"traceEvents\":[\n")?;
    let process = Event::new("M", "", "process_name", 0).args(json!({ "name": PROCESS_NAME }));
    write_json(&mut export.out, &process)?;
    export.frames()?;
    trace.lanes().try_for_each(|lane| export.lane(lane))?;
    export.logs()?;
    export.counters()?;
    export.out.write_all(b"\n]}\n")?;
    export.out.flush()
}

#[derive(Clone, Copy, Serialize)]
struct Event<'a> {
    ph: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    cat: &'static str,
    name: &'a str,
    pid: u32,
    tid: usize,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    /// "e" binds the end of an arrow to the slice around it, and not to the next one.
    #[serde(skip_serializing_if = "Option::is_none")]
    bp: Option<&'static str>,
}

#[derive(Serialize)]
struct WithArgs<'a, A> {
    #[serde(flatten)]
    event: Event<'a>,
    args: A,
}

#[derive(Serialize)]
struct ItemArgs {
    job_id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<u64>,
    frame: Option<u64>,
    seat: Option<u16>,
    queued_ns: Nanos,
    source: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    stolen_from: Option<u16>,
    debt: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    released_by: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    fairness_share: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    panicked: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    open: bool,
}

fn micros(time: Nanos) -> f64 {
    time as f64 / 1000.0
}

impl<'a> Event<'a> {
    fn new(ph: &'static str, cat: &'static str, name: &'a str, time: Nanos) -> Self {
        Event {
            ph,
            cat,
            name,
            pid: 1,
            tid: 0,
            ts: micros(time),
            dur: None,
            id: None,
            bp: None,
        }
    }

    fn slice(cat: &'static str, entry: Entry<'a>) -> Self {
        let start = Event::new("X", cat, entry.name(), entry.start()).on(entry.lane());
        Event {
            dur: Some(micros(entry.duration())),
            ..start
        }
    }

    /// Perfetto takes thread 0 for the kernel's idle task, and thread 1 here for the main thread.
    fn on(self, lane: Lane<'_>) -> Self {
        Event {
            tid: lane.position() + 1,
            ..self
        }
    }

    fn args<A>(self, args: A) -> WithArgs<'a, A> {
        WithArgs { event: self, args }
    }
}

struct Export<'t, W: Write> {
    trace: &'t Trace,
    out: BufWriter<W>,
    last_id: u64,
}

impl<'t, W: Write> Export<'t, W> {
    fn put(&mut self, event: impl Serialize) -> io::Result<()> {
        self.out.write_all(b",\n")?;
        write_json(&mut self.out, &event)
    }

    fn next_id(&mut self) -> Option<u64> {
        self.last_id += 1;
        Some(self.last_id)
    }

    /// A span that need not nest with others, and so gets a track of its own.
    fn free_span(&mut self, begin: Event<'_>, end: Nanos, args: impl Serialize) -> io::Result<()> {
        let begin = Event {
            id: self.next_id(),
            ..begin
        };
        self.put(begin.args(args))?;
        self.put(Event {
            ph: "e",
            ts: micros(end),
            ..begin
        })
    }

    fn counter(&mut self, name: &str, time: Nanos, value: f64) -> io::Result<()> {
        #[derive(Serialize)]
        struct Args {
            value: f64,
        }
        // JSON cannot say infinity or NaN.
        if value.is_finite() {
            self.put(Event::new("C", "", name, time).args(Args { value }))
        } else {
            Ok(())
        }
    }

    fn frames(&mut self) -> io::Result<()> {
        let mut before: Option<&FrameInfo> = None;
        for frame in self.trace.frames() {
            let paused = |before: &FrameInfo| {
                before.interval.is_none() && before.index.0.checked_add(1) == Some(frame.index.0)
            };
            let args = json!({
                "frame": frame.number,
                "phase": frame.phase.map(|phase| self.trace.name(phase)),
                "budget_ns": frame.budget,
                "late": frame.late,
                "cut": frame.cut,
                "open": frame.open,
                "after_pause": before.replace(frame).is_some_and(paused),
            });
            let (begin, lane) = (
                Event::new("b", "frame", "frame", frame.start),
                self.trace.lane(frame.begin_thread),
            );
            self.free_span(lane.map_or(begin, |lane| begin.on(lane)), frame.end, args)?;
            self.counter(
                "frame time (ms)",
                frame.start,
                frame.duration() as f64 / 1e6,
            )?;
        }
        Ok(())
    }

    fn lane(&mut self, lane: Lane<'t>) -> io::Result<()> {
        let trace = self.trace;
        let about = |what| Event::new("M", "", what, 0).on(lane);
        self.put(about("thread_name").args(json!({ "name": lane.name() })))?;
        self.put(about("thread_sort_index").args(json!({ "sort_index": lane.position() })))?;
        let mut last_debt = None;
        for entry in lane.entries() {
            let Some(item) = entry.item() else {
                let awaited = entry.span().and_then(|span| match span.kind {
                    SpanKind::Wait(wait) => wait.target_site.map(|site| ("for", trace.name(site))),
                    _ => None,
                });
                self.put(Event::slice("scheduler", entry).args(BTreeMap::from_iter(awaited)))?;
                continue;
            };
            self.item(entry, &item)?;
            let debt = Some((item.seat, item.debt));
            if let Some(seat) = item.seat.filter(|_| debt != last_debt) {
                self.counter(
                    &format!("debt of seat {seat}"),
                    item.start,
                    item.debt.into(),
                )?;
            }
            last_debt = debt;
        }
        for timer in lane.timers() {
            let cat = match (timer.pacing, timer.external) {
                (true, _) => "pacing",
                (_, true) => "external",
                _ => "timer",
            };
            let begin = Event::new("b", cat, trace.name(timer.site), timer.start).on(lane);
            self.free_span(begin, timer.end, json!({ "thread": lane.name() }))?;
        }
        let cuts = |lost: &&Lost| {
            let holds = |hole: &Range<Nanos>| hole.start <= lost.from && lost.to <= hole.end;
            lost.thread == Some(lane.thread()) && trace.holes().iter().any(holds)
        };
        for lost in trace.lost().iter().filter(cuts) {
            let args =
                json!({ "lost_events": lost.count, "for_ns": lost.to.saturating_sub(lost.from) });
            self.put(
                Event::new("i", "lost", "events lost", lost.from)
                    .on(lane)
                    .args(args),
            )?;
        }
        for mark in lane.marks() {
            let (name, site) = match mark.kind {
                MarkKind::Failed(_, site, _) => ("job failed", site),
                MarkKind::CancelAsked(_, site) => ("cancel asked", site),
                MarkKind::SignalSet(_, site) => ("signal set", site),
                MarkKind::Overflow(site) => ("slot overflowed", site),
                _ => continue,
            };
            let instant = Event::new("i", "scheduler", name, mark.time).on(lane);
            self.put(instant.args(json!({ "job": trace.name(site) })))?;
        }
        Ok(())
    }

    fn item(&mut self, entry: Entry<'t>, item: &Item) -> io::Result<()> {
        let (source, stolen_from) = source(item);
        self.put(Event::slice(priority(item), entry).args(ItemArgs {
            job_id: item.job.0.get(),
            tag: item.tag,
            frame: frame_number(self.trace, item.frame),
            seat: item.seat,
            queued_ns: item.start.saturating_sub(item.ready),
            source,
            stolen_from,
            debt: item.debt,
            released_by: released_by(item),
            fairness_share: item.share,
            panicked: item.panicked,
            open: entry.is_open(),
        }))?;
        let Some(releaser) = entry.releaser() else {
            return Ok(());
        };
        // An arrow binds to the slice around its moment, so that has to lie inside the releaser.
        let time = item
            .ready
            .min(releaser.end().saturating_sub(1))
            .max(releaser.start());
        let from = Event {
            id: self.next_id(),
            ..Event::new("s", "release", "released", time)
        };
        self.put(from.on(releaser.lane()))?;
        self.put(
            Event {
                ph: "f",
                ts: micros(item.start),
                bp: Some("e"),
                ..from
            }
            .on(entry.lane()),
        )
    }

    fn logs(&mut self) -> io::Result<()> {
        for log in self.trace.logs() {
            let instant = Event::new("i", "log", &log.message, log.time);
            let instant = self
                .trace
                .lane(log.thread)
                .map_or(instant, |lane| instant.on(lane));
            let frame = frame_number(self.trace, log.frame);
            self.put(instant.args(json!({ "level": log.level.key(), "frame": frame })))?;
        }
        Ok(())
    }

    fn counters(&mut self) -> io::Result<()> {
        let trace = self.trace;
        for &(time, backlog) in trace.backlog().points() {
            self.counter("backlog", time, backlog)?;
        }
        let set = trace.counters().iter().filter(|counter| !counter.adds);
        let levels: BTreeSet<_> = set.map(|counter| trace.name(counter.site)).collect();
        let mut running = BTreeMap::new();
        for counter in trace.counters() {
            let name = trace.name(counter.site);
            let (frame, value) = running.entry(name).or_insert((counter.frame, 0.0));
            // A counter that is only ever added to starts each frame from zero.
            let goes_on = counter.adds && (levels.contains(name) || counter.frame <= *frame);
            *value = counter.value + if goes_on { *value } else { 0.0 };
            *frame = counter.frame.max(*frame);
            self.counter(name, counter.time, *value)?;
        }
        Ok(())
    }
}
