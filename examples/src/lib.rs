//! A small engine that runs on Framewise: a flock of birds over streamed terrain.
//!
//! [`Engine::step`] is one frame, and the place to start reading. [`FrameGraph`] is its job graph,
//! and [`systems`] holds the computation, which knows nothing of any scheduler.

#![forbid(unsafe_code)]

mod camera;
mod clipmap;
mod config;
mod engine;
mod fault;
mod graph;
mod lighting;
mod navigation;
mod pacer;
mod render;
mod replay;
mod server;
pub mod systems;
mod terrain;
mod world;

pub use camera::Camera;
pub use config::Config;
pub use engine::{Engine, Scene};
pub use fault::{Fault, FaultKind};
pub use graph::{ExtraWork, FrameGraph, simulate};
pub use pacer::Pacer;
pub use render::Bird;
pub use world::World;

/// The manual's examples, as tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/scheduling.md")]
#[doc = include_str!("../../docs/graphs.md")]
#[doc = include_str!("../../docs/blocking.md")]
#[doc = include_str!("../../docs/late-frames.md")]
#[doc = include_str!("../../docs/from-rayon.md")]
struct Manual;
