//! Reads a file of any length a window at a time.
//!
//! `outline` finds the frames and judges them, at a small part of the cost of reading everything.
//! `load` adds the events of some of them, which makes a window: an ordinary [`Trace`], on which
//! every analysis works as it is. `survey` joins what all the windows measure.

mod cores;
mod load;
mod locate;
mod outline;
mod overview;
mod selection;
mod survey;
mod times;
mod trim;

use std::fmt;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

pub use overview::Overview;
pub use selection::Selection;

use super::{FrameInfo, Trace};
use crate::format::index::{Index, Source};
use crate::format::{Damage, ReadError, Reader};
use outline::Outline;

/// The events that a window owns, before compression: about 150,000 items.
const WINDOW_BYTES: u64 = 6 << 20;

/// A file of up to this many windows is read whole where that gives the same frames.
const SHORT: u64 = 4;

/// A `.fwtrace` file of which only what is asked for is read, in bounded memory and on all cores.
///
/// ```no_run
/// use framewise_trace::analysis::{Selection, TraceFile};
///
/// let file = TraceFile::open("hour.fwtrace")?;
/// println!("{} late", file.survey(&Selection::default())?.summary().late_frames);
/// if let Some((window, frame)) = file.around(&Selection::frames(1200..=1200))? {
///     print!("{}", window.explain(&frame));
/// }
/// # Ok::<(), framewise_trace::format::ReadError>(())
/// ```
pub struct TraceFile {
    index: Arc<Index>,
    bytes: u64,
    window_bytes: u64,
    progress: Progress,
}

type Progress = Box<dyn Fn(&str, f64) + Send + Sync>;

impl TraceFile {
    /// Reads the file's names, and the heads of its chunks.
    pub fn open(path: impl AsRef<Path>) -> Result<TraceFile, ReadError> {
        TraceFile::open_with_progress(path, |_, _| ())
    }

    /// The same. From now on, `progress` is often told what is being done and which part of it is.
    pub fn open_with_progress(
        path: impl AsRef<Path>,
        progress: impl Fn(&str, f64) + Send + Sync + 'static,
    ) -> Result<TraceFile, ReadError> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let (bytes, source): (_, Box<dyn Source>) = if metadata.is_file() {
            (metadata.len(), Box::new(file))
        } else {
            let bytes = read_pipe(file)?;
            (bytes.len() as u64, Box::new(Cursor::new(bytes)))
        };
        let passed = |offset| progress("indexing", offset as f64 / bytes as f64);
        Ok(TraceFile {
            index: Arc::new(Index::new(source, &passed)?),
            bytes,
            window_bytes: WINDOW_BYTES,
            progress: Box::new(progress),
        })
    }

    /// So that a test can have many windows in a small file.
    #[doc(hidden)]
    pub fn with_window_bytes(self, window_bytes: u64) -> TraceFile {
        TraceFile {
            window_bytes,
            ..self
        }
    }

    /// What could not be read of the parts that have been asked for.
    pub fn damage(&self) -> Damage {
        self.index.damage()
    }

    /// The selected frames with their verdicts, and no events.
    pub fn frames(&self, selection: &Selection) -> Result<Trace, ReadError> {
        let outline = Outline::read(self, selection)?;
        let chosen = selection.positions(&outline.trace);
        Ok(outline.finish(outline.start(selection, &chosen), &chosen))
    }

    /// The selected frames with their log lines; with all frames, every line.
    pub fn logs(&self, selection: &Selection) -> Result<Trace, ReadError> {
        let outline = Outline::read(self, selection)?;
        let chosen = selection.positions(&outline.trace);
        let mut builder = outline.start(selection, &chosen);
        let of = (!selection.is_everything()).then_some(&chosen[..]);
        outline.add_logs(&mut builder, of, &self.progress)?;
        Ok(outline.finish(builder, &chosen))
    }

    /// The selected frames with every event of their time, all in memory.
    pub fn details(&self, selection: &Selection) -> Result<Trace, ReadError> {
        if selection.is_everything() {
            return self.whole();
        }
        let outline = Outline::read(self, selection)?;
        let chosen = selection.positions(&outline.trace);
        outline.details(selection, &chosen, &self.progress)
    }

    /// The worst of the selected frames, and a trace with all that it takes to explain it. Of
    /// several frames with the one number asked for, it is the longest.
    pub fn around(&self, selection: &Selection) -> Result<Option<(Trace, FrameInfo)>, ReadError> {
        let outline = Outline::read(self, selection)?;
        let chosen = selection.positions(&outline.trace);
        let selected = outline.finish(outline.start(selection, &chosen), &chosen);
        let worst = match &selection.frames {
            Some(numbers) if numbers.start() == numbers.end() => {
                selected.frame_numbered(*numbers.start())
            }
            _ => selected.worst_frame(),
        };
        let Some(worst) = worst else {
            return Ok(None);
        };
        let window = match self.is_short() {
            true => self.whole()?,
            false => outline.window_with_logs(chosen[worst.position])?,
        };
        let frame = window.frame(worst.index).copied();
        Ok(frame.map(|frame| (window, frame)))
    }

    /// The selected frames with their metrics, jobs and summary, as if all had been read: enough for
    /// budgets and diffs. It may hold no items or other events, and so can give the causes of a
    /// frame but no whole explanation, and no entry for an [`EntryId`](super::EntryId).
    pub fn survey(&self, selection: &Selection) -> Result<Trace, ReadError> {
        if selection.is_everything() && self.is_short() {
            return self.whole();
        }
        survey::survey(self, Outline::read(self, selection)?, selection)
    }

    fn is_short(&self) -> bool {
        let sizes = self.index.chunks.iter().map(|chunk| chunk.inflated_bytes());
        sizes.sum::<u64>() <= SHORT * self.window_bytes
    }

    fn whole(&self) -> Result<Trace, ReadError> {
        let progress = |bytes| (self.progress)("reading", bytes as f64 / self.bytes as f64);
        self.index.rewound(|source| Trace::read(source, progress))?
    }
}

/// A pipe cannot be read twice, so it is kept in memory, once its start shows it to be a trace.
fn read_pipe(mut pipe: File) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    pipe.by_ref().take(1 << 10).read_to_end(&mut bytes)?;
    match Reader::new(bytes.as_slice()) {
        Ok(_) | Err(ReadError::NothingWhole) => pipe.read_to_end(&mut bytes)?,
        Err(error) => return Err(error),
    };
    Ok(bytes)
}

impl fmt::Debug for TraceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceFile")
            .field("bytes", &self.bytes)
            .finish_non_exhaustive()
    }
}
