//! Everything that the command prints, and how it ends.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use framewise_trace::analysis::report::{Report, printable, quantity, write_json};
use framewise_trace::format::{Nanos, Unit};
use serde_json::{Value, json};

use crate::progress;

/// How a subcommand ended, with usable input.
pub enum Outcome {
    Fine,
    /// A budget is broken, or something regressed.
    Worse,
}

/// Why the input or the output was unusable.
pub struct Failure(pub String);

impl Failure {
    pub fn about(path: &Path, cause: impl Display) -> Failure {
        Failure(format!("{}: {cause}", path.display()))
    }
}

/// The form of a result.
#[derive(clap::Args, Clone, Copy)]
#[group(id = "form", multiple = false)]
#[command(next_display_order = 100)]
pub struct Form {
    /// Print JSON, with times in whole nanoseconds
    #[arg(long)]
    json: bool,
    /// Print Markdown, as for a pull request
    #[arg(long)]
    markdown: bool,
}

impl Form {
    pub fn print(
        self,
        json: impl FnOnce() -> Value,
        report: impl FnOnce() -> Report,
    ) -> Result<(), Failure> {
        to_stdout(|out| {
            if self.json {
                write_json(&mut *out, &json())?;
                writeln!(out)
            } else if self.markdown {
                write!(out, "{}", report().markdown())
            } else {
                write!(out, "{}", report())
            }
        })
    }
}

/// A reader that leaves early, as `head` does, changes no verdict. Any other error is a failure.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    progress::clear();
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            say("note", "the pipe was closed before the end of the output");
            Ok(())
        }
        Err(error) => Err(Failure(format!("cannot write the output: {error}"))),
    }
}

/// Never replaces a file, which may be someone's work, and never leaves half of one, which could
/// pass for the whole. `write` gives its own errors outside those of writing.
pub fn create_whole<T>(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<io::Result<T>, Failure>,
) -> Result<T, Failure> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Failure::about(path, "it exists already: remove it, or give another name")
        }
        _ => Failure::about(path, format!("cannot write it: {error}")),
    };
    if path.exists() {
        return Err(failed(io::ErrorKind::AlreadyExists.into()));
    }
    let folder = path.parent().unwrap_or(path);
    let file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name));
    let mut file = file.map_err(failed)?;
    let written = write(file.as_file_mut())?.map_err(failed)?;
    (file.persist_noclobber(path)).map_err(|error| failed(error.error))?;
    Ok(written)
}

/// Writes a line to standard error. If that is closed too, there is nobody left to tell.
pub fn say(level: &str, message: &str) {
    progress::clear();
    let _ = writeln!(io::stderr(), "{level}: {}", printable(message));
}

pub fn time(nanos: Nanos) -> String {
    quantity(nanos as f64, Unit::Nanoseconds)
}

/// A metric's value in JSON, where a time is always an integer.
pub fn number(value: f64, unit: Unit) -> Value {
    let is_whole = value.abs() < 9e18 && (unit == Unit::Nanoseconds || value.fract() == 0.0);
    if is_whole {
        json!(value.round() as i64)
    } else {
        json!(value)
    }
}

pub fn unit_key(unit: Unit) -> &'static str {
    match unit {
        Unit::Nanoseconds => "ns",
        Unit::Bytes => "bytes",
        Unit::Percent => "percent",
        _ => "count",
    }
}
