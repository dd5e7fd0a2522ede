//! The graphs of a running engine, inside its own window.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use egui::{Rangef, RichText, Ui};
use framewise_trace::analysis::{Activity, FrameInfo, Graphs, Trace};
use framewise_trace::format::{Event, Header, Nanos};
use framewise_trace::lateness::CATCH_UP;

use crate::data::{FrameSeries, Recording};
use crate::plot::{Axis, Canvas, Graph, Window, units};
use crate::theme::Palette;
use crate::titles::cause_title;
use crate::tracks::{GUTTER, Scales, Tracks, frames, graphs, tooltip};
use crate::widgets::{prose, swatch};

/// Graphs of the last few seconds of a running engine: frame times, occupancy, debt, timers and
/// counters, under the cause of the last late frame.
///
/// ```
/// # use framewise_trace::format::{Event, Header};
/// # struct Recorder;
/// # impl Recorder {
/// #     fn header(&self) -> Header { Header::default() }
/// #     fn snapshot(&self, _: std::time::Duration) -> Vec<Event> { Vec::new() }
/// # }
/// # let recorder = Recorder;
/// let mut overlay = framewise_viewer::Overlay::new(std::time::Duration::from_secs(3));
/// let feed = overlay.feed();
///
/// // A few times a second, in a background job:
/// feed.push(recorder.header(), recorder.snapshot(feed.span()));
///
/// // On every frame:
/// # egui::__run_test_ui(|ui| {
/// overlay.ui(ui);
/// # });
/// ```
pub struct Overlay {
    feed: OverlayFeed,
    scales: Scales,
}

/// Gives an [`Overlay`] its events, from any thread.
#[derive(Clone)]
pub struct OverlayFeed {
    span: Duration,
    latest: Arc<Mutex<Option<Arc<Snapshot>>>>,
}

struct Snapshot {
    recording: Recording,
    last_late: Option<LateFrame>,
    /// The last that later frames can no longer excuse. It is kept after it has scrolled away.
    surely_late: Option<LateFrame>,
}

#[derive(Clone)]
struct LateFrame {
    start: Nanos,
    title: String,
    details: String,
}

impl OverlayFeed {
    /// How much time the overlay shows, and so how much a snapshot should cover.
    pub fn span(&self) -> Duration {
        self.span
    }

    /// Replaces what the overlay shows.
    ///
    /// The events are analysed on the calling thread, so call this off the frame thread.
    pub fn push(&self, header: Header, events: impl IntoIterator<Item = Event>) {
        let trace = Trace::from_events(header, events);
        let known = self
            .latest()
            .and_then(|snapshot| snapshot.surely_late.clone());
        let settled = trace.frames().len().saturating_sub(CATCH_UP + 1);
        let (older, newest) = trace.frames().split_at(settled);
        let surely_late = newly_late(&trace, older, known.as_ref()).or(known);
        let last_late = newly_late(&trace, newest, None).or_else(|| surely_late.clone());
        let graphs = Graphs::new(&trace);
        let snapshot = Arc::new(Snapshot {
            recording: Recording::new(trace, graphs),
            last_late,
            surely_late,
        });
        // The old one is freed after the lock is, so that drawing never waits for that.
        let _old = self
            .latest
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .replace(snapshot);
    }

    fn latest(&self) -> Option<Arc<Snapshot>> {
        self.latest
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

fn newly_late(trace: &Trace, among: &[FrameInfo], known: Option<&LateFrame>) -> Option<LateFrame> {
    let frame = among.iter().rfind(|frame| frame.late && frame.is_whole())?;
    if known.is_some_and(|known| known.start == frame.start) {
        return None;
    }
    let explanation = trace.explain(frame);
    let mut title = format!(
        "Frame {} took {}",
        frame.number,
        units::duration(frame.felt())
    );
    if let Some(cause) = explanation.causes.first() {
        title = format!("{title}. {}", cause_title(cause));
    }
    Some(LateFrame {
        start: frame.start,
        title,
        details: explanation.to_string(),
    })
}

impl Overlay {
    /// An overlay that shows the last `span` of what it is fed.
    pub fn new(span: Duration) -> Self {
        Self {
            feed: OverlayFeed {
                span,
                latest: Arc::default(),
            },
            scales: Scales::default(),
        }
    }

    /// Where its events go in.
    pub fn feed(&self) -> OverlayFeed {
        self.feed.clone()
    }

    /// Draws the graphs across the width of `ui`, which should be 420 points or more.
    pub fn ui(&mut self, ui: &mut Ui) {
        let Some(snapshot) = self.feed.latest() else {
            ui.weak("Nothing has been recorded yet.");
            return;
        };
        ui.vertical(|ui| {
            match &snapshot.last_late {
                Some(late) => {
                    let title = RichText::new(&late.title).color(Palette::of(ui).late);
                    ui.add(
                        egui::Label::new(title)
                            .truncate()
                            .show_tooltip_when_elided(false),
                    )
                    .on_hover_text(prose(
                        ui,
                        &late.details,
                        Palette::of(ui).text,
                    ))
                }
                None => ui.label("No frame has been late."),
            };
            self.graphs(ui, &snapshot.recording);
        });
    }

    fn graphs(&mut self, ui: &mut Ui, recording: &Recording) {
        ui.spacing_mut().item_spacing.y = 2.0;
        let end = recording.trace.extent().end as f64;
        let window = Window {
            start: end - (self.feed.span.as_nanos() as f64).max(1.0),
            end,
        };
        let area = ui.available_rect_before_wrap();
        let axis = Axis::new(window, Rangef::new(area.left() + GUTTER, area.right()));
        let pointer = ui
            .pointer_hover_pos()
            .filter(|_| ui.rect_contains_pointer(ui.clip_rect()));
        let mut tracks = Tracks::new(ui, axis, pointer, &mut self.scales);
        let last_whole = recording
            .trace
            .frames()
            .iter()
            .rfind(|frame| frame.is_whole());
        tracks.reading_at = last_whole.map(|frame| frame.start);

        frame_times(ui, &mut tracks, recording);
        ui.horizontal_wrapped(|ui| {
            ui.strong("Occupancy");
            Activity::ALL
                .iter()
                .for_each(|&activity| swatch(ui, activity));
        });
        graphs::occupancy(ui, &tracks, recording);
        ui.strong("Background debt");
        graphs::debt(ui, &tracks, recording);
        if recording.metrics().next().is_some() {
            ui.strong("Timers and counters");
            graphs::metrics(ui, &mut tracks, recording);
        }
    }
}

fn frame_times(ui: &mut Ui, tracks: &mut Tracks, recording: &Recording) {
    let Some(track) = tracks.add(ui, "frame time", 64.0) else {
        return;
    };
    let (trace, all) = (&recording.trace, recording.trace.frames());
    let mut graph = Graph::new(tracks.axis);
    for frame in all {
        graph.add(FrameSeries::step(all, frame.position, frame.felt() as f64));
    }
    frames::bars(ui, tracks, &track, &graph, all);
    let mut marks = Canvas::new(&track.painter);
    for &place in tracks
        .axis
        .thinned(&recording.late, 4.0, |&place| all[place].start)
    {
        frames::mark_late(
            &mut marks,
            tracks,
            &track,
            tracks.axis.x(all[place].start.midpoint(all[place].end)),
        );
    }
    if let Some(frame) = tracks.reading_at.and_then(|time| trace.frame_at(time)) {
        track.reading(ui, &units::duration(frame.felt()));
    }
    if let Some(place) = track.pointer.and_then(|pointer| graph.pick(pointer.x)) {
        tooltip(ui, |ui| frames::describe(ui, trace, &all[place]));
    }
}

impl fmt::Debug for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overlay")
            .field("feed", &self.feed)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for OverlayFeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OverlayFeed")
            .field("span", &self.span)
            .finish_non_exhaustive()
    }
}
