//! One copy of Framewise in a process, and whether it can work on another's schedulers.
//!
//! A plugin may link its own copy of Framewise and of the standard library, each with its own
//! statics and thread-locals. So whatever needs those goes through a pointer that the host's copy
//! left in the scheduler, and the plugin's copy checks here, once, that it can follow it.

use std::hint::black_box;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::error::PluginError;

/// The way from a `Spawner` to `build` is through first fields only, so that any build finds it.
#[repr(C)]
pub(crate) struct Library {
    build: u64,
    next_block: fn() -> usize,
}

pub(crate) static THIS: Library = Library {
    build: include!(concat!(env!("OUT_DIR"), "/build.rs")),
    next_block,
};

/// The other copy that was accepted last. Relaxed: it is only compared.
static ACCEPTED: AtomicPtr<Library> = AtomicPtr::new(ptr::null_mut());

impl Library {
    #[inline]
    pub(crate) fn is_this(&self) -> bool {
        ptr::eq(self, &THIS)
    }

    /// Whether the calling copy can use what this one made.
    pub(crate) fn check(&'static self) -> Result<(), PluginError> {
        if self.is_this() || ptr::eq(self, ACCEPTED.load(Relaxed)) {
            return Ok(());
        }
        if self.build != THIS.build {
            return Err(PluginError::OtherBuild {});
        }
        if allocators_differ(self.next_block, THIS.next_block) {
            return Err(PluginError::OtherAllocator {});
        }
        ACCEPTED.store(ptr::from_ref(self).cast_mut(), Relaxed);
        Ok(())
    }

    /// [`check`](Self::check), for the first steps of calls that cannot return an error.
    #[inline]
    #[track_caller]
    pub(crate) fn insist(&'static self) {
        if !self.is_this()
            && let Err(error) = self.check()
        {
            panic!("{error}");
        }
    }
}

/// The address of a small block, which is free again.
fn next_block() -> usize {
    let block = black_box(Box::<[u8; 200]>::new_uninit());
    block.as_ptr().addr()
}

/// Most allocators give out the block that was freed last. If one side always does, and the other
/// never gets that block, they are not one heap. Where neither does, this cannot tell.
fn allocators_differ(a: fn() -> usize, b: fn() -> usize) -> bool {
    let keeps_its_block = |own: fn() -> usize, other: fn() -> usize| {
        (0..8).all(|_| {
            let blocks = [own(), own(), other(), own()];
            blocks.map(|block| block == blocks[0]) == [true, true, false, true]
        })
    };
    keeps_its_block(a, b) || keeps_its_block(b, a)
}
