//! Captures an engine's `tracing` spans and events.

mod level_hint;
mod sites;
mod spans;

use std::fmt::{self, Debug};

use framewise_trace::format::Level;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, Field, LevelFilter, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use crate::{Name, Recorder};
use level_hint::LevelHint;
use spans::{Role, Spans};

/// A `tracing` layer that records each span as a timer, and each event as a log line.
///
/// A timer has its span's file and line, and runs from each entry to the matching exit. A span
/// with a `name` field takes that name. An event's line is its message, then its fields.
///
/// The subscriber's other layers see all that they did before. Beside layers that have filters of
/// their own, this one raises the process's level only as far as its own levels.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// # fn install(recorder: &framewise::Recorder) {
/// tracing_subscriber::registry()
///     .with(framewise::TracingLayer::new(recorder).frame_span("update"))
///     .init();
/// # }
/// ```
#[derive(Clone)]
pub struct TracingLayer {
    recorder: Recorder,
    span_level: LevelFilter,
    event_level: Option<LevelFilter>,
    /// The spans that are more than timers, by name.
    roles: Vec<(Name, Role)>,
    hint: LevelHint,
    spans: Spans,
}

impl TracingLayer {
    /// A layer that writes to `recorder`. Narrow it by target with [`Layer::with_filter`].
    pub fn new(recorder: &Recorder) -> Self {
        Self {
            recorder: recorder.clone(),
            span_level: LevelFilter::INFO,
            event_level: None,
            roles: Vec::new(),
            hint: LevelHint::default(),
            spans: Spans::new(recorder),
        }
    }

    /// Records only spans at least this serious. The default is `INFO`, and `OFF` records none.
    #[must_use]
    pub fn span_level(mut self, level: impl Into<LevelFilter>) -> Self {
        self.span_level = level.into();
        self
    }

    /// Records only events at least this serious. By default the layer asks for `INFO`, and also
    /// records the finer events that another layer has turned on.
    #[must_use]
    pub fn event_level(mut self, level: impl Into<LevelFilter>) -> Self {
        self.event_level = Some(level.into());
        self
    }

    /// Makes each entry of the span called `name` a [`Frame`](crate::Frame). Bevy's is `"update"`.
    ///
    /// [`span_level`](Self::span_level) does not hold it back.
    #[must_use]
    pub fn frame_span(self, name: impl Into<Name>) -> Self {
        self.with_role(name.into(), Role::Frame)
    }

    /// Records the span called `name` as an [`external_wait`](Recorder::external_wait).
    ///
    /// [`span_level`](Self::span_level) does not hold it back.
    #[must_use]
    pub fn wait_span(self, name: impl Into<Name>) -> Self {
        self.with_role(name.into(), Role::Wait)
    }

    /// Records the span called `name` as a [`pacing_wait`](Recorder::pacing_wait), such as a present.
    ///
    /// [`span_level`](Self::span_level) does not hold it back.
    #[must_use]
    pub fn pacing_span(self, name: impl Into<Name>) -> Self {
        self.with_role(name.into(), Role::Pacing)
    }

    fn with_role(mut self, name: Name, role: Role) -> Self {
        self.roles.push((name, role));
        self
    }

    /// A `name` field comes first, so that `frame_span("Main")` can pick one of
    /// many spans called "schedule".
    fn role_of(&self, span: &spans::Description<'_>) -> Option<Role> {
        let role_for = |name: &str| {
            let chosen = self.roles.iter().find(|role| role.0.as_str() == name);
            chosen.map(|role| role.1)
        };
        let is_timer = *span.metadata.level() <= self.span_level;
        (span.name.and_then(role_for))
            .or_else(|| role_for(span.metadata.name()))
            .or(is_timer.then_some(Role::Timer))
    }
}

impl<S: Subscriber> Layer<S> for TracingLayer {
    fn on_layer(&mut self, below: &mut S) {
        self.hint = LevelHint::above(below);
    }

    fn on_register_dispatch(&self, subscriber: &Dispatch) {
        self.hint.look_at(subscriber);
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let for_roles = (!self.roles.is_empty()).then_some(LevelFilter::INFO);
        let for_events = self.event_level.unwrap_or(LevelFilter::INFO);
        let wanted = Some(self.span_level.max(for_events)).max(for_roles);
        wanted.filter(|_| self.hint.is_safe())
    }

    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, _: Context<'_, S>) {
        if *span.metadata().level() <= self.span_level || !self.roles.is_empty() {
            self.spans.open(id, span, |span| self.role_of(span));
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        self.spans.rename(id, values, |span| self.role_of(span));
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        self.spans.enter(id, &self.recorder);
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        self.spans.exit(id);
    }

    fn on_id_change(&self, old: &Id, new: &Id, _: Context<'_, S>) {
        self.spans.copy(old, new);
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        self.spans.close(&id);
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        if self.event_level.is_some_and(|finest| level > finest) {
            return;
        }
        let level = match level {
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

impl Debug for TracingLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TracingLayer")
            .field("recorder", &self.recorder)
            .field("span_level", &self.span_level)
            .field("event_level", &self.event_level)
            .field("roles", &self.roles)
            .finish_non_exhaustive()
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
