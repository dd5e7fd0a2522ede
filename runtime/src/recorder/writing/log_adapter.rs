//! Captures what an engine logs through the `log` crate.

use std::fmt::{self, Write};

use arrayvec::ArrayString;
use framewise_trace::format::Level;
use log::{LevelFilter, Log, Metadata, Record};

use crate::recorder::Recorder;
use crate::recorder::storage::lane::MAX_LINE_BYTES;

/// A logger that records each line, and passes it on to the engine's existing logger.
///
/// A line is formatted once, since some values can be shown only once. The existing logger gets
/// the whole text, with the line's target, place and key-values.
///
/// ```
/// # struct EngineLogger;
/// # impl log::Log for EngineLogger {
/// #     fn enabled(&self, _: &log::Metadata) -> bool { true }
/// #     fn log(&self, _: &log::Record) {}
/// #     fn flush(&self) {}
/// # }
/// # fn install(recorder: &framewise::Recorder) -> Result<(), log::SetLoggerError> {
/// log::set_boxed_logger(Box::new(framewise::LogAdapter::new(recorder, EngineLogger)))?;
/// log::set_max_level(log::LevelFilter::Info);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct LogAdapter<L> {
    recorder: Recorder,
    next: L,
    level: LevelFilter,
}

impl<L: Log> LogAdapter<L> {
    /// Records every line that [`log::max_level`] lets through, whatever `next` does with it.
    pub fn new(recorder: &Recorder, next: L) -> Self {
        Self {
            recorder: recorder.clone(),
            next,
            level: LevelFilter::Trace,
        }
    }

    /// Records only lines at least this serious. The existing logger still gets them all.
    #[must_use]
    pub fn level(self, level: LevelFilter) -> Self {
        Self { level, ..self }
    }
}

impl<L: Log> Log for LogAdapter<L> {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= self.level || self.next.enabled(metadata)
    }

    fn log(&self, record: &Record<'_>) {
        if record.level() > self.level {
            return self.next.log(record);
        }
        let level = match record.level() {
            log::Level::Error => Level::Error,
            log::Level::Warn => Level::Warn,
            log::Level::Info => Level::Info,
            log::Level::Debug => Level::Debug,
            log::Level::Trace => Level::Trace,
        };
        if let Some(literal) = record.args().as_str() {
            self.recorder.log(level, literal);
            return self.next.log(record);
        }
        let mut text = Text::default();
        // An error means that a value gave up. Keep what there is.
        let _ = text.write_fmt(*record.args());
        self.recorder.log(level, text.as_str());
        let mut formatted = record.to_builder();
        let text = text.as_str();
        self.next
            .log(&formatted.args(format_args!("{text}")).build());
    }

    fn flush(&self) {
        self.next.flush();
    }
}

/// Text that stays on the stack unless it is longer than a recorded line.
#[derive(Default)]
struct Text {
    short: ArrayString<MAX_LINE_BYTES>,
    long: Option<String>,
}

impl Text {
    fn as_str(&self) -> &str {
        self.long.as_deref().unwrap_or(&self.short)
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.long.is_some() || self.short.try_push_str(text).is_err() {
            let long = self.long.get_or_insert_with(|| self.short.to_string());
            long.push_str(text);
        }
        Ok(())
    }
}
