//! rayon-core's public items.

pub mod broadcast;
pub mod builder;
pub mod configuration;
pub mod current;
pub mod join;
pub mod scope;
pub mod spawn;
pub mod thread_pool;
pub mod threads;

use std::ptr;

use crate::names::Source;
use crate::pool::{Context, Pool, enter};
use crate::task::Kind;

/// Calls `f` inside the pool: directly, if the thread is there already.
#[inline]
fn inside<R: Send>(pool: &Pool, source: Source, f: impl FnOnce(&Context<'_>) -> R + Send) -> R {
    Context::with(|context| match context {
        Some(context) if ptr::eq(context.held.pool, pool) => f(context),
        _ => enter(pool, source, Kind::Whole, f),
    })
}
