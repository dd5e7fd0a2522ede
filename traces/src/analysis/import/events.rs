//! What Chrome's events mean, gathered in any order.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::analysis::export::PROCESS_NAME;
use crate::analysis::report::counted;
use crate::format::{Level, Limit};

/// Nanoseconds on the file's own clock.
pub(super) type Time = i64;

/// The end of a span that has none.
pub(super) const OPEN: Time = Time::MAX;

/// In microseconds: 126 years, so a time since 1970 fits, and so does any sum or difference of two.
const LATEST: f64 = 4e15;

/// How many bytes of a name, a key or a log line are kept.
const LONGEST_TEXT: usize = 4096;

/// Only the fields that matter here. Writers put numbers in quotes, and names for numbers.
#[derive(Deserialize)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    ph: Option<Text<'a>>,
    name: Option<Text<'a>>,
    cat: Option<Text<'a>>,
    pid: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    ts: Option<&'a RawValue>,
    dur: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    id2: Option<&'a RawValue>,
    args: Option<&'a RawValue>,
    /// These two are tracing-chrome's, which Bevy uses.
    #[serde(rename = ".file")]
    file: Option<Text<'a>>,
    #[serde(rename = ".line")]
    line: Option<u32>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn text<'a>(field: &'a Option<Text<'_>>) -> &'a str {
    field.as_ref().map_or("", |text| cut(&text.0))
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}

fn plain(field: Option<&RawValue>) -> &str {
    field.map_or("", |raw| cut(raw.get().trim_matches('"')))
}

fn shown(value: &Value) -> String {
    cut(&value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned))
    .to_owned()
}

/// Microseconds as written, in nanoseconds.
fn time(field: Option<&RawValue>) -> Result<Option<Time>, String> {
    let Some(written) = field.map(|_| plain(field)) else {
        return Ok(None);
    };
    match written.parse::<f64>() {
        // The whole part apart, since a float of nanoseconds since 1970 has too few digits.
        Ok(micros) if micros.abs() <= LATEST => Ok(Some(
            micros.trunc() as Time * 1000 + (micros.fract() * 1e3).round() as Time,
        )),
        _ => Err(format!("{written} is not a time in microseconds")),
    }
}

impl Event<'_> {
    fn args(&self) -> Map<String, Value> {
        let args = self
            .args
            .and_then(|args| serde_json::from_str(args.get()).ok());
        args.unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Timer,
    Wait,
    Pacing,
}

pub(super) struct Name {
    pub text: String,
    pub file: String,
    pub line: u32,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Time,
    pub end: Time,
    pub name: u32,
    pub thread: u32,
}

pub(super) struct Thread {
    pub process: String,
    id: String,
    name: Option<String>,
    /// Its `B` and `E` events: the time, the name and whether it begins.
    edges: Vec<(Time, u32, bool)>,
}

/// Something that has no length.
pub(super) enum Point {
    Counter { name: u32, value: f64 },
    Log { level: Level, message: String },
    Lost { count: u64, until: Time },
}

/// What our own export says of a frame.
#[derive(Deserialize)]
pub(super) struct OwnFrame {
    pub frame: u64,
    pub budget_ns: u64,
    pub phase: Option<String>,
    #[serde(default)]
    pub open: bool,
    #[serde(default)]
    pub after_pause: bool,
}

/// All that was gathered.
#[derive(Default)]
pub(super) struct File {
    pub names: Vec<Name>,
    pub threads: Vec<Thread>,
    pub processes: HashMap<String, String>,
    has_several_processes: bool,
    /// By start, the longer first.
    pub spans: Vec<Span>,
    /// By time, with their threads.
    pub points: Vec<(Time, u32, Point)>,
    /// By start.
    pub own_frames: HashMap<Time, OwnFrame>,
    pub keys: BTreeMap<String, String>,
    pub notes: Vec<String>,
}

impl File {
    pub fn name(&self, name: u32) -> &str {
        &self.names[name as usize].text
    }

    pub fn process_name(&self, thread: u32) -> String {
        let id = &self.threads[thread as usize].process;
        (self.processes.get(id))
            .map_or_else(|| format!("process {id}"), |name| format!("{name} ({id})"))
    }

    pub fn thread_name(&self, thread: u32) -> String {
        let Thread { id, name, .. } = &self.threads[thread as usize];
        let name = name
            .clone()
            .unwrap_or_else(|| format!("thread {id}").trim().to_owned());
        match self.has_several_processes {
            true => format!("{}: {name}", self.process_name(thread)),
            false => name,
        }
    }
}

#[derive(Default)]
pub(super) struct Collector {
    file: File,
    names: [HashMap<String, u32>; 3],
    threads: HashMap<String, u32>,
    /// The begins and ends of asynchronous spans, by what pairs them: the time, the name, the thread
    /// and whether it begins.
    free_edges: HashMap<String, Vec<(Time, u32, u32, bool)>>,
    left_out: BTreeMap<&'static str, usize>,
    is_own_export: bool,
    key: String,
}

impl Collector {
    pub fn keys(&mut self, keys: Map<String, Value>) {
        let keys = keys
            .iter()
            .map(|(key, value)| (cut(key).to_owned(), shown(value)));
        self.file.keys.extend(keys);
    }

    pub fn add(&mut self, event: &Event<'_>) -> Result<(), String> {
        let (phase, category) = (text(&event.ph), text(&event.cat));
        if phase == "M" {
            return self.metadata(event);
        }
        let Some(at) = time(event.ts)? else {
            // Many writers begin with `{}`, to be able to put a comma before every event.
            if !phase.is_empty() {
                self.leave_out("event with no time");
            }
            return Ok(());
        };
        let is_scheduler = self.is_own_export && category == "scheduler";
        match phase {
            // Its sleeps would pass for the engine's own code. A wait for a job says what it is.
            "X" | "i" if is_scheduler && !event.args().contains_key("for") => {
                self.leave_out("scheduler event")
            }
            "X" => {
                let name = match is_scheduler {
                    true => self.name(
                        &format!("waiting for {}", shown(&event.args()["for"])),
                        Role::Timer,
                        event,
                    )?,
                    false => self.span_name(event)?,
                };
                let thread = self.thread(event)?;
                let end = time(event.dur)?
                    .filter(|&length| length >= 0)
                    .map_or(OPEN, |length| at + length);
                self.file.spans.push(Span {
                    start: at,
                    end,
                    name,
                    thread,
                });
            }
            "B" | "E" => {
                let (name, thread) = (self.span_name(event)?, self.thread(event)?);
                self.file.threads[thread as usize]
                    .edges
                    .push((at, name, phase == "B"));
            }
            "b" | "e" | "S" | "F" => self.free_edge(event, at, matches!(phase, "b" | "S"))?,
            "C" => self.counters(event, at)?,
            "i" | "I" | "R" | "n" => self.instant(event, at)?,
            "s" | "t" | "f" => self.leave_out("end of an arrow"),
            _ => self.leave_out("sample, snapshot or step"),
        }
        Ok(())
    }

    fn leave_out(&mut self, what: &'static str) {
        *self.left_out.entry(what).or_default() += 1;
    }

    fn metadata(&mut self, event: &Event<'_>) -> Result<(), String> {
        let args = event.args();
        let name = args.get("name").filter(|name| !name.is_null());
        match (text(&event.name), name.map(shown)) {
            ("process_name", Some(name)) => {
                self.is_own_export |= name == PROCESS_NAME;
                self.file
                    .processes
                    .insert(plain(event.pid).to_owned(), name);
            }
            ("thread_name", Some(name)) => {
                let thread = self.thread(event)?;
                self.file.threads[thread as usize].name = Some(name);
            }
            _ => {}
        }
        Ok(())
    }

    fn free_edge(&mut self, event: &Event<'_>, at: Time, begins: bool) -> Result<(), String> {
        let (name, category) = (self.span_name(event)?, text(&event.cat));
        let thread = match self.is_own_export {
            true => self.thread(event)?,
            // It is no part of any thread's time, so it must not be blamed as that.
            false => self.thread_with_id(plain(event.pid), "for asynchronous spans")?,
        };
        if self.is_own_export && category == "frame" && begins {
            let own = serde_json::from_value(event.args().into()).ok();
            self.file.own_frames.extend(own.map(|own| (at, own)));
        }
        let key = format!(
            "{}\0{category}\0{}",
            plain(event.pid),
            plain(event.id.or(event.id2))
        );
        self.free_edges
            .entry(key)
            .or_default()
            .push((at, name, thread, begins));
        Ok(())
    }

    fn counters(&mut self, event: &Event<'_>, at: Time) -> Result<(), String> {
        let thread = self.thread(event)?;
        for (series, value) in event.args() {
            let parts = [
                text(&event.name),
                plain(event.id),
                if series == "value" { "" } else { cut(&series) },
            ];
            let name = parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(" ");
            match shown(&value).parse() {
                // It follows from the frames, and would seem to explain every late one.
                Ok(_) if self.is_own_export && name == "frame time (ms)" => {}
                Ok(value) => {
                    let name = self.name(&name, Role::Timer, event)?;
                    self.file
                        .points
                        .push((at, thread, Point::Counter { name, value }));
                }
                Err(_) => self.leave_out("counter value that is no number"),
            }
        }
        Ok(())
    }

    fn instant(&mut self, event: &Event<'_>, at: Time) -> Result<(), String> {
        let (thread, args) = (self.thread(event)?, event.args());
        let number = |key| args.get(key).and_then(Value::as_u64);
        let point = match number("lost_events").zip(number("for_ns")) {
            Some((count, length)) if self.is_own_export => Point::Lost {
                count,
                until: at + length.min(LATEST as u64) as Time,
            },
            _ => {
                let levels = [Level::Error, Level::Warn, Level::Debug, Level::Trace];
                let stated = args.get("level").map(shown).unwrap_or_default();
                let level = levels
                    .into_iter()
                    .find(|level| stated.eq_ignore_ascii_case(level.key()));
                Point::Log {
                    level: level.unwrap_or(Level::Info),
                    message: args
                        .get("message")
                        .map_or_else(|| text(&event.name).to_owned(), shown),
                }
            }
        };
        self.file.points.push((at, thread, point));
        Ok(())
    }

    fn span_name(&mut self, event: &Event<'_>) -> Result<u32, String> {
        let role = match text(&event.cat) {
            "external" if self.is_own_export => Role::Wait,
            "pacing" if self.is_own_export => Role::Pacing,
            _ => Role::Timer,
        };
        // Bevy puts a colon after every name, for the span's fields.
        let name = text(&event.name);
        self.name(name.strip_suffix(": ").unwrap_or(name), role, event)
    }

    fn name(&mut self, name: &str, role: Role, event: &Event<'_>) -> Result<u32, String> {
        if let Some(&known) = self.names[role as usize].get(name) {
            return Ok(known);
        }
        let id = next_id(self.file.names.len(), Limit::Names)?;
        self.names[role as usize].insert(name.to_owned(), id);
        self.file.names.push(Name {
            text: name.to_owned(),
            file: text(&event.file).to_owned(),
            line: event.line.unwrap_or(0),
            role,
        });
        Ok(id)
    }

    fn thread(&mut self, event: &Event<'_>) -> Result<u32, String> {
        self.thread_with_id(plain(event.pid), plain(event.tid))
    }

    fn thread_with_id(&mut self, process: &str, id: &str) -> Result<u32, String> {
        self.key.clear();
        self.key.extend([process, "\0", id]);
        if let Some(&known) = self.threads.get(&self.key) {
            return Ok(known);
        }
        let thread = next_id(self.file.threads.len(), Limit::Threads)?;
        self.threads.insert(self.key.clone(), thread);
        let first = self.file.threads.first();
        self.file.has_several_processes |= first.is_some_and(|first| first.process != process);
        self.file.threads.push(Thread {
            process: process.to_owned(),
            id: id.to_owned(),
            name: None,
            edges: Vec::new(),
        });
        Ok(thread)
    }

    pub fn finish(mut self) -> File {
        for thread in 0..self.file.threads.len() {
            let mut edges = std::mem::take(&mut self.file.threads[thread].edges);
            edges.sort_by_key(|edge| edge.0);
            self.pair(
                edges
                    .iter()
                    .map(|&(at, name, begins)| (at, name, thread as u32, begins)),
            );
        }
        for mut edges in std::mem::take(&mut self.free_edges).into_values() {
            edges.sort_by_key(|edge| edge.0);
            self.pair(edges.into_iter());
        }
        let mut file = self.file;
        (file.spans).sort_unstable_by_key(|span| {
            (
                span.start,
                std::cmp::Reverse(span.end),
                span.thread,
                span.name,
            )
        });
        file.points.sort_by_key(|point| point.0);
        let left_out = self
            .left_out
            .iter()
            .map(|(what, &count)| format!("{count} × {what}"));
        let left_out = left_out.collect::<Vec<_>>().join(", ");
        file.notes
            .extend((!left_out.is_empty()).then(|| format!("left out: {left_out}")));
        let open = file.spans.iter().filter(|span| span.end == OPEN).count();
        file.notes
            .extend((open > 0).then(|| format!("{} had not ended", counted(open, "span"))));
        file
    }

    /// An end closes the latest open span of its name, or with no such span or name the latest of all.
    fn pair(&mut self, edges: impl Iterator<Item = (Time, u32, u32, bool)>) {
        /// How many open spans it looks through for a name.
        const DEEPEST: usize = 64;
        let mut open: Vec<usize> = Vec::new();
        for (at, name, thread, begins) in edges {
            let spans = &mut self.file.spans;
            if begins {
                open.push(spans.len());
                spans.push(Span {
                    start: at,
                    end: OPEN,
                    name,
                    thread,
                });
                continue;
            }
            let depth = open
                .iter()
                .rev()
                .take(DEEPEST)
                .position(|&span| spans[span].name == name);
            match open.len().checked_sub(1 + depth.unwrap_or(0)) {
                Some(place) => spans[open.remove(place)].end = at,
                None => self.leave_out("end with no begin"),
            }
        }
    }
}

fn next_id(count: usize, limit: Limit) -> Result<u32, String> {
    match (count as u64) < limit.max() {
        true => Ok(count as u32),
        false => Err(format!("it is past the limit of {limit}")),
    }
}
