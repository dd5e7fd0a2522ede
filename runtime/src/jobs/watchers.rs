//! The sleepers that a job or a scope must rouse.

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed};

/// A set of sleepers, each as the bit of its index modulo 64. A bit too many only costs a wake-up.
#[derive(Default)]
pub(crate) struct Watchers(AtomicU64);

impl Watchers {
    pub(crate) fn add(&self, sleeper: u32) {
        // AcqRel: whoever takes the bit sees that the sleeper is asleep. The caller goes on to set
        // a flag or pass a handshake, which makes the bit visible in time.
        self.0.fetch_or(1 << (sleeper % 64), AcqRel);
    }

    /// Whether `sleeper` has been added since they were last taken.
    #[inline]
    pub(crate) fn has(&self, sleeper: u32) -> bool {
        // Relaxed: only a thread that is still awake asks, and it looks for itself before it sleeps.
        self.0.load(Relaxed) >> (sleeper % 64) & 1 == 1
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        // Relaxed: the caller has passed a handshake.
        self.0.load(Relaxed) == 0
    }

    pub(crate) fn take(&self) -> u64 {
        // AcqRel: pairs with `add`, and a sleeper that adds itself later sees what the caller did.
        self.0.swap(0, AcqRel)
    }
}
