//! A small engine that runs on Framewise.
#![forbid(unsafe_code)]
