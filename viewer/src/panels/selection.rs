//! All that was recorded of one span, and the jobs on either side of it.

use egui::Ui;
use framewise_trace::analysis::{Entry, Lane, Trace};
use framewise_trace::format::{FrameIndex, Item, JobId, Release, SiteId, Source, SpanKind};

use crate::data::{Found, SpanRef};
use crate::document::Document;
use crate::plot::units;
use crate::tracks::spans::{call_name, title};
use crate::widgets::facts;

/// How many of the items that a job released, and of its edges each way, are looked at.
const MOST_RELEASED: usize = 200;

type Rows = Vec<(&'static str, String)>;

/// The items that a selected one is tied to.
#[derive(Default)]
pub struct Relatives<'t> {
    /// What made an item ready, or what ended a wait.
    pub before: Option<Entry<'t>>,
    /// The first item of each job that it made ready, by start.
    pub after: Vec<Entry<'t>>,
}

impl<'t> Relatives<'t> {
    pub fn of(trace: &'t Trace, span: Found<'t>) -> Self {
        let Found::Entry(entry) = span else {
            return Self::default();
        };
        if let Some(SpanKind::Wait(wait)) = entry.span().map(|span| span.kind) {
            let items = wait
                .ended_by
                .into_iter()
                .flat_map(|job| trace.items_of(job));
            return Self {
                before: items.max_by_key(|item| item.end()),
                after: Vec::new(),
            };
        }
        let released = entry
            .item()
            .into_iter()
            .flat_map(|item| trace.released_by(item.job));
        let mut after: Vec<Entry> = released.take(MOST_RELEASED).collect();
        after.sort_by_key(|entry| (job_of(entry), entry.start()));
        after.dedup_by_key(|entry| job_of(entry));
        after.sort_by_key(|entry| entry.start());
        Self {
            before: entry.releaser(),
            after,
        }
    }
}

fn job_of(entry: &Entry) -> Option<JobId> {
    entry.item().map(|item| item.job)
}

pub fn ui(ui: &mut Ui, document: &mut Document) {
    let (trace, focus) = (&document.data.recording.trace, &mut document.focus);
    let Some(span) = focus.span.and_then(|span| span.find(trace)) else {
        return;
    };
    let relatives = Relatives::of(trace, span);
    ui.strong(title(span, trace));
    let mut chosen = None;
    let is_wait = matches!(span, Found::Entry(entry) if !entry.is_item());
    let [needs, needed_by] = [Trace::dependencies, Trace::dependents].map(|edges| {
        let job = match span {
            Found::Entry(entry) if trace.has_dependencies() => job_of(&entry),
            _ => None,
        };
        let jobs = job.map(|job| edges(trace, job)).unwrap_or_default();
        let first_item = |&job| trace.items_of(job).min_by_key(|item| item.start());
        let mut items = Vec::from_iter(jobs.iter().take(MOST_RELEASED).filter_map(first_item));
        items.sort_by_key(|item| (item.name(), item.start()));
        items
    });
    let mut released = relatives.after;
    released.retain(|entry| needed_by.iter().all(|other| job_of(other) != job_of(entry)));
    // With one dependency, it goes without saying.
    let last = relatives.before.filter(|_| needs.len() != 1);
    for (heading, entries) in [
        ("Depends on", needs.as_slice()),
        (
            if is_wait { "Ended by" } else { "Released by" },
            last.as_slice(),
        ),
        ("Needed by", &needed_by),
        ("Its job released", &released),
    ] {
        if entries.is_empty() {
            continue;
        }
        ui.horizontal_wrapped(|ui| {
            ui.weak(heading);
            for alike in entries.chunk_by(|a, b| a.name() == b.name()) {
                let text = match alike {
                    [one] => one.name().to_owned(),
                    many => format!("{} ({})", many[0].name(), many.len()),
                };
                chosen = ui.link(text).clicked().then(|| alike[0].id()).or(chosen);
            }
        });
    }
    facts(ui, "", details(span, trace));
    if let Some(entry) = chosen {
        focus.show_span(trace, SpanRef::Entry(entry));
    }
}

/// The names and values that describe a span.
pub fn details(span: Found, trace: &Trace) -> Rows {
    let time = span.time();
    let open = match span {
        Found::Entry(entry) => entry.is_open(),
        Found::Timer(_, timer) => timer.open,
    };
    let took = units::duration(time.end - time.start);
    let mut rows = vec![("took", if open { format!("{took} so far") } else { took })];
    let site = match span {
        Found::Timer(_, timer) => Some(timer.site),
        Found::Entry(entry) => {
            if entry.self_time() != entry.duration() {
                rows.push(("self time", units::duration(entry.self_time())));
            }
            if let Some(item) = entry.item() {
                item_details(&mut rows, &item, trace);
            }
            if let Some(SpanKind::Wait(wait)) = entry.span().map(|span| span.kind) {
                rows.push(("call", call_name(wait.call).to_owned()));
            }
            entry.site()
        }
    };
    rows.extend(
        site.and_then(|site| place(trace, site))
            .map(|place| ("source", place)),
    );
    rows.extend(frame_number(trace, span.frame()).map(|number| ("frame", number)));
    rows.push((
        "began",
        format!("{} on {}", units::moment(time.start), span.lane().name()),
    ));
    rows
}

fn item_details(rows: &mut Rows, item: &Item, trace: &Trace) {
    rows.extend(item.panicked.then(|| ("result", "panicked".to_owned())));
    let batch = if item.batch {
        ", one batch of a parallel job"
    } else {
        ""
    };
    rows.push(("priority", format!("{:?}{batch}", item.priority)));
    rows.push((
        "queued for",
        units::duration(item.start.saturating_sub(item.ready)),
    ));
    let source = match item.source {
        Source::Own => "from its own deque".to_owned(),
        Source::Shared => "from the shared queue".to_owned(),
        Source::Stolen(seat) => match victim(item, seat, trace) {
            Some(thread) => format!("stolen from seat {seat} ({})", thread.name()),
            None => format!("stolen from seat {seat}"),
        },
        _ => "by the thread that waited for it".to_owned(),
    };
    let share = if item.share {
        ", as the fairness share"
    } else {
        ""
    };
    rows.push(("taken", format!("{source}{share}")));
    rows.extend(
        item.seat
            .map(|seat| ("seat", format!("{seat}, with debt {}", item.debt))),
    );
    if let Release::Thread(thread) = item.released_by {
        rows.extend(
            trace
                .lane(thread)
                .map(|lane| ("released by", format!("thread {}", lane.name()))),
        );
    }
    rows.extend(item.tag.map(|tag| ("tag", tag.to_string())));
    if item.ran_in != item.frame {
        rows.extend(frame_number(trace, item.ran_in).map(|number| ("ran in frame", number)));
    }
}

/// A thread that only schedules leaves no trace of its seat, but it is what released the item.
fn victim<'t>(item: &Item, seat: u16, trace: &'t Trace) -> Option<Lane<'t>> {
    let scheduler = match item.released_by {
        Release::Thread(thread) => trace.lane(thread),
        _ => None,
    };
    let holder = trace.seat_holder(seat, item.start);
    holder
        .filter(|lane| lane.thread() != item.thread)
        .or(scheduler)
}

fn frame_number(trace: &Trace, index: Option<FrameIndex>) -> Option<String> {
    Some(trace.frame(index?)?.number.to_string())
}

fn place(trace: &Trace, site: SiteId) -> Option<String> {
    let site = trace.site(site).filter(|site| !site.file.is_empty())?;
    Some(format!("{}:{}", site.file, site.line))
}
