//! Loom's atomics, with a bound on out-of-date loads.
//!
//! Loom bounds preemptions, but tries every combination of old values that loads may return. For a
//! whole scheduler that is far too many, so a model says how many such loads one run may have.

use std::cell::Cell;
use std::marker::PhantomData;

pub(crate) use loom::sync::atomic::{Ordering, fence};
use parking_lot::Mutex;

pub(crate) type AtomicBool = Atomic<bool>;
pub(crate) type AtomicI32 = Atomic<i32>;
pub(crate) type AtomicI64 = Atomic<i64>;
pub(crate) type AtomicU32 = Atomic<u32>;
pub(crate) type AtomicU64 = Atomic<u64>;
pub(crate) type AtomicUsize = Atomic<usize>;
pub(crate) type AtomicPtr<T> = Atomic<*mut T>;

// All of a model's threads run on one real thread, and so share these.
std::thread_local! {
    /// How many more loads in this run may return an old value.
    pub(crate) static STALE_LOADS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    static LAST_THREAD_BIT: Cell<u8> = const { Cell::new(1) };
}

loom::thread_local! {
    static THREAD_BIT: u8 = {
        LAST_THREAD_BIT.set(LAST_THREAD_BIT.get().rotate_left(1));
        LAST_THREAD_BIT.get()
    };
}

/// A value that no atomic holds. An exchange that expects it fails, and so reads the newest value.
const NEVER_HELD: u64 = 0xA5A5_A5A5_A5A5_A5A5;

struct Word {
    atomic: loom::sync::atomic::AtomicU64,
    newest: Mutex<Newest>,
}

#[derive(Clone, Copy)]
struct Newest {
    value: u64,
    /// A bit for each thread that has read or written it.
    seen_by: u8,
    /// Whether the word has ever had a read-modify-write.
    updated: bool,
}

impl Word {
    fn load(&self, order: Ordering) -> u64 {
        let me = THREAD_BIT.with(|bit| *bit);
        let may_be_stale = self.newest.lock().seen_by & me == 0;
        let value = if may_be_stale && STALE_LOADS_LEFT.get() == 0 {
            let read = self.atomic.compare_exchange(NEVER_HELD, 0, order, order);
            read.unwrap_err()
        } else {
            self.atomic.load(order)
        };
        let mut newest = self.newest.lock();
        if value == newest.value {
            newest.seen_by |= me;
        } else if let Some(left) = STALE_LOADS_LEFT.get().checked_sub(1) {
            STALE_LOADS_LEFT.set(left);
        } else {
            // The write came while this thread was preempted, after it had chosen how to load.
            loom::skip_branch();
        }
        value
    }

    fn store(&self, value: u64, order: Ordering) {
        // Loom may order a store between another thread's read-modify-write and the value that it
        // read, which no processor does. It cannot do that to a swap.
        if self.newest.lock().updated {
            self.atomic.swap(value, order);
        } else {
            self.atomic.store(value, order);
        }
        self.wrote(value, false);
    }

    fn wrote(&self, value: u64, by_update: bool) {
        let mut newest = self.newest.lock();
        *newest = Newest {
            value,
            seen_by: THREAD_BIT.with(|bit| *bit),
            updated: newest.updated || by_update,
        };
    }
}

/// A value that fits in a word.
pub(crate) trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

macro_rules! bits {
    ($($type:ty $(where $generic:ident)? => $from_bits:expr),*) => {$(
        impl$(<$generic>)? Bits for $type {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits(bits: u64) -> Self {
                $from_bits(bits)
            }
        }
    )*};
    ($($type:ty),*) => { bits!($($type => |bits| bits as $type),*); };
}
bits!(i32, i64, u32, u64, usize);
bits!(bool => |bits| bits != 0, *mut T where T => |bits| bits as *mut T);

pub(crate) struct Atomic<T>(Word, PhantomData<fn(T) -> T>);

impl<T: Bits> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::from_bits(0))
    }
}

macro_rules! updates {
    ($($name:ident => $result:expr),*) => {$(
        pub(crate) fn $name(&self, operand: T, order: Ordering) -> T {
            let old = self.0.atomic.$name(operand.to_bits(), order);
            self.0.wrote($result(old, operand.to_bits()), true);
            T::from_bits(old)
        }
    )*};
}

// The scheduler need not use every operation at all times.
#[allow(dead_code)]
impl<T: Bits> Atomic<T> {
    pub(crate) fn new(value: T) -> Self {
        let value = value.to_bits();
        let newest = Mutex::new(Newest {
            value,
            seen_by: u8::MAX,
            updated: false,
        });
        let atomic = loom::sync::atomic::AtomicU64::new(value);
        Self(Word { atomic, newest }, PhantomData)
    }

    pub(crate) fn load(&self, order: Ordering) -> T {
        T::from_bits(self.0.load(order))
    }

    pub(crate) fn store(&self, value: T, order: Ordering) {
        self.0.store(value.to_bits(), order);
    }

    updates! {
        swap => |_, new| new,
        fetch_add => u64::wrapping_add,
        fetch_sub => u64::wrapping_sub,
        fetch_and => |old, mask| old & mask,
        fetch_or => |old, mask| old | mask,
        fetch_max => u64::max
    }

    pub(crate) fn compare_exchange(
        &self,
        old: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        let (word, old, new) = (&self.0, old.to_bits(), new.to_bits());
        let result = word.atomic.compare_exchange(old, new, success, failure);
        let result = result.inspect(|_| word.wrote(new, true));
        result.map(T::from_bits).map_err(T::from_bits)
    }

    pub(crate) fn fetch_update(
        &self,
        success: Ordering,
        failure: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(failure);
        while let Some(new) = change(old) {
            match self.compare_exchange(old, new, success, failure) {
                Ok(old) => return Ok(old),
                Err(now) => old = now,
            }
        }
        Err(old)
    }
}
