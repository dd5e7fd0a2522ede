//! A run with no window.

use framewise_demo::Pacer;
use indicatif::{ProgressBar, ProgressStyle};

use crate::Arguments;

pub fn run(arguments: &Arguments, frames: u64) -> anyhow::Result<()> {
    let mut engine = arguments.start_engine(Some(frames))?;
    let style = ProgressStyle::with_template("{wide_bar} frame {pos}/{len}, {eta} left")?;
    let progress = ProgressBar::new(frames).with_style(style);
    let mut pacer = Pacer::new(arguments.period());
    for _ in 0..frames {
        pacer.wait();
        engine.step()?;
        progress.inc(1);
    }
    progress.finish_and_clear();
    arguments.finish(engine)
}
