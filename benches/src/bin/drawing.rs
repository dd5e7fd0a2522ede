//! Times opening a large trace in the viewer, and building its view at every zoom.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use clap::Parser;
use cpu_time::ThreadTime;
use egui::{Context, Event, RawInput, Rect, pos2, vec2};
use framewise_benches::{large_trace, peak_memory};
use framewise_trace::analysis::report::quantity;
use framewise_trace::format::{Nanos, Unit};
use framewise_viewer::Viewer;

/// How many places in the trace are viewed at each zoom.
const PLACES: usize = 20;

/// Opens a large trace in the viewer, with no window, and builds views of 1920 by 1080 points.
#[derive(Parser)]
struct Options {
    /// The size of the trace to make, in millions of items
    #[arg(long, default_value_t = 10)]
    millions: u64,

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
    large_trace::write(&path, options.millions.saturating_mul(1_000_000))?;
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
    window.draw_while(|viewer| viewer.is_busy() && viewer.trace().is_none());
    let opened = start.elapsed();
    window.draw_while(Viewer::is_busy);
    let trace = window
        .viewer
        .trace()
        .context("the trace cannot be opened")?;
    let (items, extent) = (trace.item_count(), trace.extent());
    let late = trace.frames().iter().filter(|frame| frame.late);
    let late: Vec<_> = late.map(|frame| frame.number).take(PLACES).collect();
    println!(
        "{items} items: on screen after {opened:.2?}, every late frame explained after {:.2?}",
        start.elapsed()
    );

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
    let peak = peak_memory().map_or("unknown".into(), |bytes| {
        format!("{} MB", bytes / 1_000_000)
    });
    println!("worst view {worst:.2?} of processor time, peak memory {peak}");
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
