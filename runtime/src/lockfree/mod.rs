//! Lock-free containers. They know nothing of jobs, and hold no `unsafe`.

mod bounded;
mod fifo;
mod slab;
mod table;

pub(crate) use bounded::{Bounded, VALUE_BITS};
pub(crate) use fifo::Fifo;
pub(crate) use slab::{FreeStack, Slab};
pub(crate) use table::Table;
