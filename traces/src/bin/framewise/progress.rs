//! Shows on standard error how far long work has come.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use framewise_trace::analysis::report::printable;

/// A terminal has one line that is written over. A log gets a new line each time, so fewer.
const ON_A_TERMINAL: Duration = Duration::from_millis(250);
const IN_A_LOG: Duration = Duration::from_secs(3);

/// With a smaller file, a delay is the machine's and no news.
const LEAST_BYTES: u64 = 8 << 20;

/// How many characters of the terminal's last line are ours.
static SHOWN: Mutex<usize> = Mutex::new(0);

/// What to call with each stage of the work on a file, and the part of it that is done.
pub fn of(path: &Path) -> impl Fn(&str, f64) + Send + Sync + use<> {
    let is_large = path.metadata().is_ok_and(|file| file.len() >= LEAST_BYTES);
    shown_if(is_large, path)
}

pub fn of_folder(path: &Path) -> impl Fn(&str, f64) + Send + Sync + use<> {
    shown_if(true, path)
}

fn shown_if(is_large: bool, path: &Path) -> impl Fn(&str, f64) + Send + Sync + use<> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (name, last) = (printable(&name).into_owned(), Mutex::new(Instant::now()));
    let is_terminal = io::stderr().is_terminal();
    let pause = if is_terminal { ON_A_TERMINAL } else { IN_A_LOG };
    move |stage, done| {
        let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_large || last.elapsed() < pause {
            return;
        }
        *last = Instant::now();
        let line = format!("{name}: {stage}, {:.0}%", 100.0 * done);
        match is_terminal {
            true => overwrite(&line),
            false => _ = writeln!(io::stderr(), "progress: {line}"),
        }
    }
}

/// Makes way for other output.
pub fn clear() {
    overwrite("");
}

fn overwrite(line: &str) {
    let mut shown = SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let width = std::mem::replace(&mut *shown, line.chars().count());
    if width + *shown > 0 {
        let _ = write!(io::stderr(), "\r{line:width$}\r");
    }
}
