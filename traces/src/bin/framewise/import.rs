//! `framewise import`.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use flate2::read::MultiGzDecoder;
use framewise_trace::analysis::import::{self, ImportError, Options};
use framewise_trace::analysis::report::counted;

use crate::output::{Failure, Outcome, create_whole, say};
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    /// A file in Chrome's trace format: .json, or .json.gz
    file: PathBuf,
    /// The span that is a frame, or some whole words of its name [default: the obvious one]
    #[arg(long, value_name = "SPAN")]
    frame: Option<String>,
    /// The trace to write [default: the file's name, with .fwtrace]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The process, by number or name, where several have frames
    #[arg(long)]
    process: Option<String>,
    /// A span that waits for vsync or the GPU, and so is not the engine's work
    #[arg(long, value_name = "SPAN")]
    wait: Vec<String>,
    /// The frame rate that the engine aims for [default: 60]
    #[arg(long, value_parser = frame_rate)]
    fps: Option<f64>,
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text
        .trim()
        .parse()
        .ok()
        .filter(|rate| (0.1..=1e5).contains(rate));
    rate.ok_or("expected a number of frames a second, such as 60 or 59.94")
}

struct Watched<P> {
    file: File,
    size: u64,
    done: u64,
    progress: P,
}

impl<P: Fn(&str, f64)> Read for Watched<P> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(into)?;
        self.done += length as u64;
        (self.progress)("reading", self.done as f64 / self.size as f64);
        Ok(length)
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let mut options = Options::default();
    (options.frame, options.process, options.waits) = (args.frame, args.process, args.wait);
    options.budget = args.fps.map(|fps| (1e6 / fps).ceil() as u64 * 1000);
    let path = &args.file;
    let is_packed = path
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    let unpacked = if is_packed {
        path.with_extension("")
    } else {
        path.clone()
    };
    let out = args
        .out
        .unwrap_or_else(|| unpacked.with_extension("fwtrace"));

    let file = File::open(path).map_err(|error| Failure::about(path, ImportError::Read(error)))?;
    let file = Watched {
        size: file.metadata().map_or(0, |about| about.len()),
        file,
        done: 0,
        progress: progress::of(path),
    };
    let source: Box<dyn Read> = if is_packed {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let imported = create_whole(&out, |file| match import::chrome(source, &options, file) {
        Ok(imported) => Ok(Ok(imported)),
        Err(ImportError::Write(error)) => Ok(Err(error)),
        Err(ImportError::Unusable(why, spans)) => {
            spans.iter().for_each(|span| say("span", span));
            Err(Failure::about(path, why))
        }
        Err(error) => Err(Failure::about(path, error)),
    })?;
    imported.notes.iter().for_each(|note| say("note", note));
    let (frames, spans) = (
        counted(imported.frames, "frame"),
        counted(imported.spans, "other span"),
    );
    say(
        "note",
        &format!("a frame is \"{}\", on {}", imported.frame, imported.thread),
    );
    say(
        "note",
        &format!("wrote {frames} and {spans} to {}", out.display()),
    );
    Ok(Outcome::Fine)
}
