//! Lock-free containers. They know nothing of jobs, and hold no `unsafe`.

mod fifo;
mod pool;
mod ring;
mod table;

pub(crate) use fifo::Fifo;
pub(crate) use pool::{FreeStack, Pool};
pub(crate) use ring::VALUE_BITS;
pub(crate) use table::Table;
