//! Times opening a large trace in the viewer, and building its view at every zoom.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use clap::Parser;
use cpu_time::ThreadTime;
use egui::{Context, Event, RawInput, Rect, pos2, vec2};
use framewise_benches::{large_trace, peak_megabytes};
use framewise_trace::analysis::TraceFile;
use framewise_trace::analysis::report::quantity;
use framewise_trace::format::{Nanos, Unit};
use framewise_viewer::Viewer;

/// How many places in the trace are viewed at each zoom.
const PLACES: usize = 20;

/// The triangles of a few bars, and more than a progress bar gains.
const FEW_BARS: usize = 40;

/// Opens a large trace in the viewer, with no window, and builds views of 1920 by 1080 points.
#[derive(Parser)]
struct Options {
    /// The size of the trace to make, in millions of items. Much more than four is read in parts
    #[arg(long, default_value_t = 4)]
    millions: u64,

    /// Make this many frames of 300 items instead. An hour has 216,000
    #[arg(long, conflicts_with = "millions")]
    frames: Option<u32>,

    /// Measure this trace instead of making one
    #[arg(long)]
    trace: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if let Some(path) = options.trace {
        return measure(&path);
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("large.fwtrace");
    match options.frames {
        Some(frames) => large_trace::write_play(&path, frames)?,
        None => large_trace::write(&path, options.millions.saturating_mul(1_000_000))?,
    }
    // A fresh process, so that the peak is the viewer's alone.
    let status = Command::new(std::env::current_exe()?)
        .arg("--trace")
        .arg(&path)
        .status()?;
    ensure!(status.success(), "the measurement failed");
    Ok(())
}

/// The viewer, as a window would run it up to the point where the GPU takes over.
struct Window {
    ctx: Context,
    viewer: Viewer,
}

impl Window {
    /// Returns the processor time that one view took, and its triangles.
    fn draw(&mut self) -> (Duration, usize) {
        let start = ThreadTime::now();
        let input = RawInput {
            screen_rect: Some(Rect::from_min_size(pos2(0.0, 0.0), vec2(1920.0, 1080.0))),
            events: vec![Event::PointerMoved(pos2(800.0, 240.0))],
            ..RawInput::default()
        };
        let mut output = self.ctx.run_ui(input, |ui| self.viewer.ui(ui));
        let meshes = self
            .ctx
            .tessellate(std::mem::take(&mut output.shapes), output.pixels_per_point);
        output.drop_without_applying_deltas();
        let triangles = meshes.iter().map(|clipped| match &clipped.primitive {
            egui::epaint::Primitive::Mesh(mesh) => mesh.indices.len() / 3,
            _ => 0,
        });
        (start.elapsed(), triangles.sum())
    }

    fn draw_while(&mut self, condition: impl Fn(&Viewer) -> bool) {
        while condition(&self.viewer) {
            std::thread::sleep(Duration::from_millis(20));
            self.draw();
        }
    }
}

fn measure(path: &Path) -> anyhow::Result<()> {
    let mut window = Window {
        ctx: Context::default(),
        viewer: Viewer::new(),
    };
    let start = Instant::now();
    window.viewer.open(path);
    // Until a trace is open, all that is drawn is the strip of a long run, as it fills in.
    let (mut most_triangles, mut strip_grew) = (window.draw().1, Vec::new());
    while window.viewer.is_busy() && window.viewer.trace().is_none() {
        std::thread::sleep(Duration::from_millis(20));
        let (_, triangles) = window.draw();
        if triangles > most_triangles + FEW_BARS && window.viewer.trace().is_none() {
            most_triangles = triangles;
            strip_grew.push(start.elapsed());
        }
    }
    if let (Some(first), Some(last)) = (strip_grew.first(), strip_grew.last()) {
        println!("the strip begins after {first:.2?}, and is full after {last:.2?}");
    }
    println!("the worst frame is on screen after {:.2?}", start.elapsed());
    window.draw_while(Viewer::is_busy);
    println!(
        "the listed frames have causes after {:.2?}",
        start.elapsed()
    );
    let trace = window
        .viewer
        .trace()
        .context("the trace cannot be opened")?;
    let (items, extent) = (trace.item_count(), trace.extent());
    let late = trace.frames().iter().filter(|frame| frame.late);
    let late: Vec<_> = late.map(|frame| frame.number).take(PLACES).collect();
    println!("{items} items are held");

    println!(
        "{:>10} {:>10} {:>10} {:>10}",
        "in view", "median", "worst", "triangles"
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let mut worst = Duration::ZERO;
    let lengths = std::iter::successors(Some(extent.end - extent.start), |length| Some(length / 2));
    for length in lengths.take_while(|&length: &Nanos| length >= 200) {
        let views = (0..PLACES).map(|_| {
            let from = rng.u64(extent.start..=extent.end - length);
            window.viewer.set_view(from..from + length);
            window.draw()
        });
        worst = worst.max(report(&quantity(length as f64, Unit::Nanoseconds), views));
    }
    // Going to a frame also explains it.
    let steps = late.into_iter().map(|number| {
        window.viewer.go_to_frame(number);
        window.draw()
    });
    worst = worst.max(report("late frame", steps));
    println!("worst view {worst:.2?} of processor time");
    jump_about(&mut window, path)?;
    println!("peak memory {}", peak_megabytes());
    Ok(())
}

/// Goes to times all over the file, for which a long one must read other parts.
fn jump_about(window: &mut Window, path: &Path) -> anyhow::Result<()> {
    let (all, mut rng) = (TraceFile::open(path)?.extent(), fastrand::Rng::with_seed(1));
    let jump = |_| {
        let (start, time) = (Instant::now(), rng.u64(all.clone()));
        window.viewer.set_view(time..time + 1_000_000);
        let holds_it = |viewer: &Viewer| viewer.trace().is_some_and(|t| t.extent().contains(&time));
        window.draw_while(|viewer| viewer.is_busy() && !holds_it(viewer));
        start.elapsed()
    };
    let mut times: Vec<_> = (0..PLACES).map(jump).collect();
    times.sort();
    let (median, longest) = (times[PLACES / 2], times[PLACES - 1]);
    println!("a jump to any time takes {median:.2?}, and at worst {longest:.2?}");
    Ok(())
}

/// Prints a row of the table, and returns its worst time.
fn report(name: &str, views: impl Iterator<Item = (Duration, usize)>) -> Duration {
    let mut views: Vec<_> = views.collect();
    views.sort();
    let Some(&(longest, triangles)) = views.last() else {
        return Duration::ZERO;
    };
    let median = views[views.len() / 2].0;
    println!("{name:>10} {median:>10.2?} {longest:>10.2?} {triangles:>10}");
    longest
}
