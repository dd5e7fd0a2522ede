//! Capturing what an engine already logs.

#![cfg(any(feature = "log", feature = "tracing"))]

use std::sync::{Arc, Mutex};

use framewise::Level;
#[cfg(feature = "tracing")]
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::*;

/// The engine's existing logger.
#[derive(Clone, Default)]
struct Existing(Arc<Mutex<Vec<String>>>);

fn lines(jobs: &framewise::Spawner) -> Vec<(Level, String)> {
    let logs = all!(Trace::of(jobs), Log).into_iter();
    logs.map(|log| (log.level, log.message)).collect()
}

#[cfg(feature = "log")]
impl log::Log for Existing {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
#[cfg(feature = "log")]
fn log_lines_are_recorded_and_passed_on() {
    let (jobs, existing) = (scheduler(0), Existing::default());
    let adapter = framewise::LogAdapter::new(jobs.recorder(), existing.clone());
    let adapter = adapter.level(log::LevelFilter::Info);
    log::set_max_level(log::LevelFilter::Trace);
    log::warn!(logger: adapter, "{} textures missing", 3);
    log::debug!(logger: adapter, "detail");

    assert_eq!(lines(&jobs), [(Level::Warn, "3 textures missing".into())]);
    assert_eq!(
        *existing.0.lock().unwrap(),
        ["3 textures missing", "detail"]
    );
}

#[test]
#[cfg(feature = "log")]
fn a_line_is_formatted_once_and_passed_on_whole_with_its_place_and_key_values() {
    struct Whole(Existing);
    impl log::Log for Whole {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            assert_eq!(
                (record.target(), record.file_static()),
                ("assets", Some(file!()))
            );
            assert_eq!(record.key_values().count(), 1);
            self.0.log(record);
        }

        fn flush(&self) {}
    }
    let (jobs, existing) = (scheduler(0), Existing::default());
    let adapter = framewise::LogAdapter::new(jobs.recorder(), Whole(existing.clone()));
    log::set_max_level(log::LevelFilter::Trace);
    let texts = ["short".to_owned(), "é".repeat(5000)];
    for text in &texts {
        let once = std::cell::Cell::new(Some(text));
        let value = std::fmt::from_fn(|f| f.write_str(once.take().expect("formatted twice")));
        log::info!(logger: adapter, target: "assets", map = 3; "<{value}>");
    }

    assert_eq!(
        *existing.0.lock().unwrap(),
        texts.map(|text| format!("<{text}>"))
    );
    let lines = lines(&jobs);
    assert_eq!(lines[0].1, "<short>");
    assert!(lines[1].1.starts_with("<éé") && lines[1].1.ends_with("é…"));
}

#[cfg(feature = "tracing")]
impl<S: tracing::Subscriber> Layer<S> for Existing {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        self.0
            .lock()
            .unwrap()
            .push(event.metadata().level().to_string());
    }
}

#[test]
#[cfg(feature = "tracing")]
fn tracing_events_are_recorded_and_passed_on() {
    let (jobs, existing) = (scheduler(0), Existing::default());
    let subscriber = tracing_subscriber::registry()
        .with(framewise::TracingLayer::new(jobs.recorder()))
        .with(existing.clone());
    tracing::subscriber::with_default(subscriber, || {
        tracing::error!(count = 3, map = "harbour", "textures {}", "missing");
    });

    let expected = r#"textures missing count=3 map="harbour""#;
    assert_eq!(lines(&jobs), [(Level::Error, expected.into())]);
    assert_eq!(*existing.0.lock().unwrap(), ["ERROR"]);
}
