//! The events of a trace, and the `.fwtrace` file that holds them.
//!
//! ```
//! use framewise_trace::format::{Event, Header, Key, Reader, Writer};
//!
//! let key = Event::Key(Key { key: "map".into(), value: "harbour".into() });
//! let mut writer = Writer::new(Vec::new(), &Header::default())?;
//! writer.write(&key)?;
//! let file = writer.finish()?;
//!
//! let mut reader = Reader::new(file.as_slice())?;
//! let events: Vec<Event> = reader.by_ref().collect();
//! assert_eq!(events, [key]);
//! assert!(reader.finish()?.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chunk;
mod damage;
mod error;
mod event;
mod header;
#[cfg(feature = "analysis")]
pub(crate) mod index;
mod limit;
mod measures;
mod reader;
mod scanner;
mod structure;
mod tail;
#[cfg(test)]
mod tests;
mod writer;

pub use damage::{Damage, Gap};
pub use error::ReadError;
pub use event::*;
pub use header::*;
pub use limit::Limit;
pub use measures::{
    CodeAddress, KernelWork, LockWait, Memory, Module, ModuleId, OtherThread, SlowElements, Stack,
    Transfers,
};
pub use reader::Reader;
pub use structure::{Awaitable, Awaited, Batch, BatchCut, Fork, LibraryTask, Scheduled, ScopeId};
pub use tail::Tail;
#[cfg(feature = "analysis")]
pub(crate) use writer::write_in_order;
pub use writer::{Writer, write_trace};

/// The format version that this crate writes, and the newest that it reads.
pub const VERSION: u16 = 1;

/// The name that the recorder gives to whatever is named after its limit on names is reached.
pub const TOO_MANY_NAMES: &str = "(too many names)";

/// The name of an item that is no job: a steal that ran destructors left with crossbeam-epoch.
pub const EPOCH_DESTRUCTORS: &str = "(crossbeam-epoch destructors)";
