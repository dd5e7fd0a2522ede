//! Graphs Framewise traces, as an app and as egui panels.
//!
//! - [`Overlay`] draws the last few seconds of a running engine inside its own egui window.
//! - [`Viewer`] is the whole viewer, for a tool that has its own window.
//! - With the `app` feature, which is on by default, `Viewer::run` opens it in a window.
//!
//! The crate only draws. Every figure comes from [`framewise_trace::analysis`].
#![forbid(unsafe_code)]

#[cfg(feature = "app")]
mod app;
mod commands;
mod data;
mod document;
mod figures;
mod focus;
mod latest;
mod live;
mod loading;
mod long_run;
mod overlay;
mod panels;
mod plot;
mod preferences;
mod search;
mod sources;
mod symbols;
mod task;
#[cfg(test)]
mod tests;
mod theme;
mod titles;
mod tracks;
mod viewer;
mod widgets;

#[cfg(feature = "app")]
pub use app::RunError;
pub use overlay::{Overlay, OverlayFeed};
pub use viewer::Viewer;
