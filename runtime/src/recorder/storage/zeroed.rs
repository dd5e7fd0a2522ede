//! Memory for rings, which costs nothing until it is written.
//!
//! It comes straight from the OS. An allocator may clear used memory instead, as glibc does once the
//! program has freed a large block. That takes a new thread milliseconds, and makes all of it resident.

use crate::sync::atomic::AtomicU64;

cfg_select! {
    all(any(unix, windows), not(loom)) => {
        /// Atomic words that start out as zero, and stay at one address.
        pub(super) struct Zeroed(memmap2::MmapRaw);

        impl Zeroed {
            /// `None` if there is no memory for them.
            pub(super) fn new(count: usize) -> Option<Self> {
                let bytes = count.checked_mul(size_of::<AtomicU64>())?;
                Some(Self(memmap2::MmapMut::map_anon(bytes).ok()?.into()))
            }

            pub(super) fn words(&self) -> &[AtomicU64] {
                let count = self.0.len() / size_of::<AtomicU64>();
                // SAFETY: the mapping starts at a page, is writable, lives as long as `self`, and is
                // reached only through these atomics, for which zeros are valid.
                unsafe { std::slice::from_raw_parts(self.0.as_mut_ptr().cast(), count) }
            }
        }
    }
    _ => {
        pub(super) struct Zeroed(Vec<AtomicU64>);

        impl Zeroed {
            pub(super) fn new(count: usize) -> Option<Self> {
                let mut words = Vec::new();
                words.try_reserve_exact(count).ok()?;
                words.resize_with(count, || AtomicU64::new(0));
                Some(Self(words))
            }

            pub(super) fn words(&self) -> &[AtomicU64] {
                &self.0
            }
        }
    }
}

/// Calls `allocate` with some memory held back, so that rings never take the last of it: the next
/// ordinary allocation would then abort.
pub(super) fn leaving_room<T>(allocate: impl FnOnce() -> Option<T>) -> Option<T> {
    const ROOM: usize = if cfg!(all(any(unix, windows), not(loom))) {
        4 << 20
    } else {
        0
    };
    let _held = Zeroed::new(ROOM / size_of::<AtomicU64>())?;
    allocate()
}
