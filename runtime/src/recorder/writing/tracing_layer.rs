//! Captures what an engine logs through the `tracing` crate.

use std::fmt::{self, Debug};

use framewise_trace::format::Level;
use tracing_core::{Event, Field, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use crate::recorder::Recorder;

/// A `tracing` layer that records each event as a log line: its message, then its fields.
///
/// The subscriber's other layers see every event as before. Spans are not recorded.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// # fn install(recorder: &framewise::Recorder) {
/// tracing_subscriber::registry()
///     .with(framewise::TracingLayer::new(recorder))
///     .init();
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct TracingLayer {
    recorder: Recorder,
}

impl TracingLayer {
    /// A layer that writes to `recorder`. Narrow it with [`Layer::with_filter`].
    pub fn new(recorder: &Recorder) -> Self {
        let recorder = recorder.clone();
        Self { recorder }
    }
}

impl<S: Subscriber> Layer<S> for TracingLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = match *event.metadata().level() {
            tracing_core::Level::ERROR => Level::Error,
            tracing_core::Level::WARN => Level::Warn,
            tracing_core::Level::INFO => Level::Info,
            tracing_core::Level::DEBUG => Level::Debug,
            _ => Level::Trace,
        };
        self.recorder
            .log(level, fmt::from_fn(|f| write_fields(event, f)));
    }
}

fn write_fields(event: &Event<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (mut result, mut separator) = (Ok(()), "");
    event.record(&mut |field: &Field, value: &dyn Debug| {
        result = result.and_then(|()| match field.name() {
            "message" => write!(f, "{separator}{value:?}"),
            // Where a line came from, added by the bridge from `log`.
            name if name.starts_with("log.") => Ok(()),
            name => write!(f, "{separator}{name}={value:?}"),
        });
        separator = " ";
    });
    result
}
