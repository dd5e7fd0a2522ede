//! Feeds Tracy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::lock::Mutex;
use framewise_trace::format::{self, Level, MarkKind, Priority, SpanKind, ThreadRole, Unit};
use tracy_client::{Client, PlotConfiguration, PlotFormat, PlotLineStyle, PlotName, Span};

use super::{Follower, Live, Profiler, describe, label};
use crate::recorder::names::site::Site;
use crate::recorder::storage::record::{Amount, ItemStart, Note, Record};
use crate::recorder::time::clock::Ticks;

const FRAME_TIER_COLOR: u32 = 0x3f_7f_bf;
const BACKGROUND_COLOR: u32 = 0xb8_86_3b;
const WAIT_COLOR: u32 = 0x60_60_60;
const BLOCKING_COLOR: u32 = 0xa0_40_40;
const ERROR_RGBA: u32 = 0xff_60_60_ff;
const WARNING_RGBA: u32 = 0xff_d0_50_ff;

pub(super) fn start(marks_frames: bool) -> Box<dyn Profiler> {
    Box::new(Arc::new(Tracy {
        // This finds the engine's client if one is running.
        client: Client::start(),
        marks_frames,
        frame: Mutex::default(),
    }))
}

struct Tracy {
    client: Client,
    marks_frames: bool,
    frame: Mutex<FramePlots>,
}

/// What is plotted once a frame.
#[derive(Default)]
struct FramePlots {
    last_end: Ticks,
    occupancy: Vec<Occupancy>,
    /// The frame's total for each counter that is added to.
    totals: BTreeMap<PlotName, f64>,
}

struct Occupancy {
    plot: PlotName,
    meter: Arc<Meter>,
    busy_at_last_end: Ticks,
}

/// The time that a thread has spent running items, in one word so that a reader sees it whole.
///
/// The low bit says whether the thread is running one. If it is, the rest is the total less the
/// time at which it started.
#[derive(Default)]
struct Meter(AtomicU64);

impl Meter {
    fn busy(&self, now: Ticks) -> Ticks {
        // Relaxed here and below: the word stands alone.
        let word = self.0.load(Ordering::Relaxed);
        let running = if word & 1 == 1 { now << 1 } else { 0 };
        word.wrapping_add(running) >> 1
    }

    fn set_running(&self, running: bool, now: Ticks) {
        let start = if running { now } else { 0 };
        let word = self.busy(now).wrapping_sub(start) << 1 | u64::from(running);
        self.0.store(word, Ordering::Relaxed);
    }
}

impl Tracy {
    /// Tracy knows a plot by the address of its name, so each name is made once for the process.
    fn plot_named(&self, name: &str, format: PlotFormat) -> PlotName {
        static PLOTS: Mutex<BTreeMap<String, PlotName>> = Mutex::new(BTreeMap::new());
        let mut plots = PLOTS.lock();
        if let Some(&plot) = plots.get(name) {
            return plot;
        }
        let plot = PlotName::new_leak(name.to_owned());
        let style = PlotConfiguration::default().line_style(PlotLineStyle::Stepped);
        self.client.plot_config(plot, style.format(format));
        plots.insert(name.to_owned(), plot);
        plot
    }
}

impl Profiler for Arc<Tracy> {
    fn follow(&self, thread: &format::Thread) -> Box<dyn Follower> {
        // An engine's thread keeps whatever name the engine gave to Tracy.
        if thread.role != ThreadRole::Outside {
            self.client.set_thread_name(&thread.name);
        }
        let meter = Arc::<Meter>::default();
        let name = format!("occupancy: {}", thread.name);
        let plot = self.plot_named(&name, PlotFormat::Percentage);
        let mut frame = self.frame.lock();
        (frame.occupancy).retain(|thread| Arc::strong_count(&thread.meter) > 1);
        frame.occupancy.push(Occupancy {
            plot,
            meter: meter.clone(),
            busy_at_last_end: 0,
        });
        Box::new(ThreadZones {
            tracy: self.clone(),
            meter,
            stack: Vec::new(),
            debt: None,
            plots: BTreeMap::new(),
        })
    }

    fn end_frame(&self, _: &format::Frame, now: Ticks) {
        if self.marks_frames {
            self.client.frame_mark();
        }
        let frame = &mut *self.frame.lock();
        let elapsed = now.saturating_sub(frame.last_end).max(1);
        frame.last_end = now;
        for thread in &mut frame.occupancy {
            let busy = thread.meter.busy(now);
            let share = busy.saturating_sub(thread.busy_at_last_end) as f64 / elapsed as f64;
            thread.busy_at_last_end = busy;
            // A thread that only logs or counts gets no plot.
            if busy > 0 {
                self.client.plot(thread.plot, 100.0 * share.min(1.0));
            }
        }
        for (&plot, total) in &mut frame.totals {
            self.client.plot(plot, std::mem::take(total));
        }
    }
}

struct ThreadZones {
    tracy: Arc<Tracy>,
    meter: Arc<Meter>,
    stack: Vec<Open>,
    /// The last seat that this thread had, and the plot of its debt.
    debt: Option<(u16, PlotName)>,
    /// The plots of timers and counters that this thread has used.
    plots: BTreeMap<format::SiteId, PlotName>,
}

struct Open {
    is_item: bool,
    /// Dropping it ends the zone.
    _zone: Option<Span>,
}

impl Follower for ThreadZones {
    fn tell(&mut self, event: Live<'_>) {
        // Our own features make Tracy drop all that comes while nobody is connected. With
        // `tracy-bare` the engine may keep it for a later capture.
        let is_kept = !cfg!(feature = "tracy-remote") || Client::is_connected();
        match event {
            Live::BeginItem {
                item,
                frame_number,
                now,
            } => {
                let zone = is_kept.then(|| self.item_zone(&item, frame_number));
                self.begin(true, zone, now);
            }
            Live::BeginSpan { kind, now } => {
                let zone = is_kept.then(|| self.span_zone(kind)).flatten();
                self.begin(false, zone, now);
            }
            Live::End { now } => {
                self.stack.pop();
                let in_item = self.stack.last().is_some_and(|open| open.is_item);
                self.meter.set_running(in_item, now);
            }
            _ if !is_kept => {}
            Live::Mark(MarkKind::Backlog(items)) => {
                let plot = self.tracy.plot_named("backlog", PlotFormat::Number);
                self.tracy.client.plot(plot, items.into());
            }
            Live::Mark(_) => {}
            Live::Timer(record) => self.plot_timer(record),
            Live::Counter(amount) => self.plot_counter(amount),
            Live::Log { level, text } => match level {
                Level::Error => self.tracy.client.color_message(text, ERROR_RGBA, 0),
                Level::Warn => self.tracy.client.color_message(text, WARNING_RGBA, 0),
                _ => self.tracy.client.message(text, 0),
            },
        }
    }
}

impl ThreadZones {
    fn begin(&mut self, is_item: bool, _zone: Option<Span>, now: Ticks) {
        self.stack.push(Open { is_item, _zone });
        self.meter.set_running(is_item, now);
    }

    fn item_zone(&mut self, item: &ItemStart, frame_number: Option<u64>) -> Span {
        let (tracy, site) = (&self.tracy, item.site);
        if let Some(seat) = item.seat {
            self.debt.take_if(|(last_seat, _)| *last_seat != seat);
            let new_plot = || tracy.plot_named(&format!("debt: seat {seat}"), PlotFormat::Number);
            let (_, plot) = *self.debt.get_or_insert_with(|| (seat, new_plot()));
            tracy.client.plot(plot, item.debt.into());
        }
        let name = site.short_name();
        let zone = (tracy.client.clone()).span_alloc(Some(name), name, site.file(), site.line(), 0);
        zone.emit_color(match item.priority {
            Priority::Background => BACKGROUND_COLOR,
            _ => FRAME_TIER_COLOR,
        });
        zone.emit_text(&describe(item, frame_number));
        zone
    }

    fn span_zone(&self, kind: SpanKind) -> Option<Span> {
        let (name, text) = label(kind)?;
        let zone = (self.tracy.client.clone()).span_alloc(Some(name), name, file!(), line!(), 0);
        zone.emit_color(match kind {
            SpanKind::Blocking => BLOCKING_COLOR,
            _ => WAIT_COLOR,
        });
        if !text.is_empty() {
            zone.emit_text(text);
        }
        Some(zone)
    }

    fn plot_of(&mut self, site: format::SiteId, suffix: &str, format: PlotFormat) -> PlotName {
        *self.plots.entry(site).or_insert_with(|| {
            let name = format!("{}{suffix}", Site::by_id(site).short_name());
            self.tracy.plot_named(&name, format)
        })
    }

    fn plot_timer(&mut self, record: Record) {
        if let Some(Note::Span(
            SpanKind::Timer(site) | SpanKind::External(site) | SpanKind::Pacing(site),
        )) = record.to_note()
        {
            let plot = self.plot_of(site, " (ms)", PlotFormat::Number);
            let nanos = record.written() - record.start();
            self.tracy.client.plot(plot, nanos as f64 / 1e6);
        }
    }

    fn plot_counter(&mut self, amount: Amount) {
        let format = match amount.unit {
            Unit::Bytes => PlotFormat::Memory,
            Unit::Percent => PlotFormat::Percentage,
            _ => PlotFormat::Number,
        };
        let plot = self.plot_of(amount.site, "", format);
        if amount.adds {
            *self.tracy.frame.lock().totals.entry(plot).or_default() += amount.value;
        } else {
            self.tracy.client.plot(plot, amount.value);
        }
    }
}
