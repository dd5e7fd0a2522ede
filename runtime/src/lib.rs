//! A job scheduler for game engines that keeps frames on time and, when one is late, says why.
//!
//! ```
//! use framewise::{Deferred, Priority, Scheduler};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let jobs = Scheduler::builder().frame_guard(true).build()?;
//! let (mut positions, mut velocities) = (vec![0.0f32; 1000], vec![0.0f32; 1000]);
//!
//! // Background work never holds up a frame. It is polled, not waited for.
//! let mut navigation = Deferred::new();
//! navigation.start(jobs.job("navigation").priority(Priority::Background).spawn_task(|| 42));
//!
//! for _ in 0..10 {
//!     let _frame = jobs.begin_frame();
//!     // Jobs declare their data, and run in parallel wherever that changes no result.
//!     jobs.scope(|s| {
//!         let (pos, vel) = (s.share(&mut positions), s.share(&mut velocities));
//!         s.job("steer").with(vel.write()).spawn(|vel| vel.fill(1.0));
//!         s.job("integrate").with((pos.write(), vel.read())).spawn(|(pos, vel)| {
//!             jobs.job("integrate batch").for_each((pos, vel), |(p, v)| *p += v);
//!         });
//!     });
//!     if let Some(mesh) = navigation.poll() {
//!         assert_eq!(mesh?, 42);
//!     }
//! }
//! assert_eq!(positions[0], 10.0);
//!
//! // The recorder was on all along. `framewise explain` reads what it saves.
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("run.fwtrace");
//! jobs.recorder().save(path)?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | set up the threads | [`Scheduler`], [`Builder`] |
//! | schedule and wait | [`Spawner`], [`JobBuilder`], [`JobHandle`], [`Task`] |
//! | borrow data in jobs | [`Spawner::scope`], [`Scope::share`], [`JobBuilder::for_each`], [`Spawner::join`] |
//! | run the same jobs every frame | [`Spawner::graph`], [`Graph`] |
//! | keep long work out of the frame | [`Priority::Background`], [`Deferred`], [`checkpoint`], [`Builder::frame_guard`] |
//! | do I/O | [`blocking`], [`JobBuilder::may_block`], [`Signal`] |
//! | run jobs on the main thread | [`Mailbox`], [`JobBuilder::on`] |
//! | run futures | `JobBuilder::spawn_future`, `Spawner::block_on` |
//! | write a library | [`join`], [`for_each`], [`reduce`], [`timer`], [`current`] |
//! | find out why a frame was late | [`Recorder`], [`Frame`], [`FlightRecorder`] |

mod api;
mod context;
mod dispatch;
mod drivers;
mod error;
mod graph;
mod jobs;
mod library;
mod lock;
mod lockfree;
#[cfg(all(test, loom))]
mod models;
mod os;
mod pool;
mod recorder;
mod sync;
mod unwind;
mod wait;

pub use api::builder::Builder;
pub use api::current::{
    blocking, checkpoint, current, current_seat, for_each, is_cancelled, join, reduce, timer,
};
pub use api::data::{
    Access, Lend, Lent, LocalAccess, NoData, Read, ReadOnly, Shared, Write, WriteLocal,
};
pub use api::deferred::Deferred;
#[doc(hidden)]
pub use api::foreign;
#[cfg(feature = "futures")]
pub use api::future::Completion;
pub use api::handle::JobHandle;
pub use api::job_builder::JobBuilder;
pub use api::mailbox::{Address, Mailbox};
pub use api::per_seat::{PerSeat, SeatValue};
pub use api::reusable::builder::GraphBuilder;
pub use api::reusable::input::{
    GraphInput, InputRead, InputWrite, InputWriteLocal, LentEach, LocalNodeAccess, NodeAccess,
    ReadOnlyNodeAccess,
};
pub use api::reusable::node::{GraphNode, NodeBuilder};
pub use api::reusable::{Graph, GraphRun};
pub use api::scheduler::Scheduler;
pub use api::scope::Scope;
pub use api::signal::Signal;
pub use api::source::{Chunks, Indexed, Source, chunks, indexed};
pub use api::spawner::Spawner;
pub use api::task::Task;
pub use error::{BuildError, GraphError, JobError, PluginError};
pub use framewise_trace::format::{Level, Priority, ThreadRole, Unit};
pub use pool::start::ThreadInfo;
#[cfg(feature = "log")]
pub use recorder::LogAdapter;
#[cfg(feature = "tracing")]
pub use recorder::TracingLayer;
pub use recorder::{
    Counter, EnteredFrame, FlightRecorder, Frame, Name, Recorder, RecorderReport, Stream, Timer,
};

/// A lock that tells the recorder who waited for whom.
// Not at the root, where it would clash in a program that imports `framewise::*` and `std::sync::*`.
pub mod locks {
    pub use crate::recorder::gauges::{Mutex, MutexGuard};
}
