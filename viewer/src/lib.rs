//! Graphs Framewise traces, as an app and as egui panels.
#![forbid(unsafe_code)]
