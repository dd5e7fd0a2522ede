//! Captures what an engine logs through the `log` crate.

use framewise_trace::format::Level;
use log::{LevelFilter, Log, Metadata, Record};

use crate::recorder::Recorder;

/// A logger that records each line, and passes it on to the engine's existing logger.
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
        if record.level() <= self.level {
            let level = match record.level() {
                log::Level::Error => Level::Error,
                log::Level::Warn => Level::Warn,
                log::Level::Info => Level::Info,
                log::Level::Debug => Level::Debug,
                log::Level::Trace => Level::Trace,
            };
            self.recorder.log(level, record.args());
        }
        self.next.log(record);
    }

    fn flush(&self) {
        self.next.flush();
    }
}
