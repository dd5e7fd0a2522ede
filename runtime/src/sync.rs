//! The one place where loom's primitives replace the real ones, so that it checks the real code.

#[cfg(loom)]
pub(crate) use loom::sync::atomic;
#[cfg(not(loom))]
pub(crate) use std::sync::atomic;
