//! Loom's atomics, with two changes to its search. `models::search` tests both.
//!
//! Loom bounds preemptions, but tries every combination of old values that loads may return. For a
//! whole scheduler that is far too many, so a model says how many such loads one run may have.
//!
//! Loom tries a write before the last access to its word, and before no other. So a thread that
//! loads and then writes, as each `fetch_update` does, hides the loads of other threads, and the
//! runs in which those see the write are never tried. Here each reader leaves a [`Trail`] too.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::OnceLock;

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

/// Loom tries two threads' visits to one trail in both orders. A visit synchronises nothing.
#[derive(Default)]
struct Trail(loom::sync::Condvar);

impl Trail {
    fn visit(&self) {
        self.0.notify_one();
    }
}

struct Word {
    atomic: loom::sync::atomic::AtomicU64,
    newest: Mutex<Newest>,
    /// One for each thread's bit.
    trails: [OnceLock<Trail>; u8::BITS as usize],
}

/// The last write, and what has happened since. Threads are bits.
#[derive(Default)]
struct Newest {
    value: u64,
    /// The threads that have written it or read it.
    seen_by: u8,
    /// The threads that have loaded from the word since, and the last of them.
    readers: u8,
    last_reader: u8,
    /// Whether the word has ever had a read-modify-write.
    updated: bool,
}

fn this_thread() -> u8 {
    THREAD_BIT.with(|bit| *bit)
}

impl Word {
    fn new(value: u64) -> Self {
        Self {
            atomic: loom::sync::atomic::AtomicU64::new(value),
            newest: Mutex::new(Newest {
                value,
                seen_by: u8::MAX,
                ..Newest::default()
            }),
            trails: Default::default(),
        }
    }

    fn trail(&self, thread: u8) -> &Trail {
        self.trails[thread.ilog2() as usize].get_or_init(Trail::default)
    }

    fn load_newest(&self, order: Ordering) -> u64 {
        let read = self.atomic.compare_exchange(NEVER_HELD, 0, order, order);
        read.unwrap_err()
    }

    fn load(&self, order: Ordering) -> u64 {
        let me = this_thread();
        self.trail(me).visit();
        let may_be_stale = self.newest.lock().seen_by & me == 0;
        let value = if may_be_stale && STALE_LOADS_LEFT.get() == 0 {
            self.load_newest(order)
        } else {
            self.atomic.load(order)
        };
        let mut newest = self.newest.lock();
        (newest.readers, newest.last_reader) = (newest.readers | me, me);
        if value == newest.value {
            newest.seen_by |= me;
        } else if newest.seen_by & me != 0 {
            // The case that `store` guards against, where the update came while it was preempted;
            // or it had read an old value that equals the newest. So it must acquire the newest yet.
            loom::skip_branch();
            drop(newest);
            self.load_newest(order);
            // In the first case loom itself is wrong about which value is the newest.
            return self.newest.lock().value;
        } else if let Some(left) = STALE_LOADS_LEFT.get().checked_sub(1) {
            STALE_LOADS_LEFT.set(left);
        } else {
            // The write came while this thread was preempted, after it had chosen how to load.
            loom::skip_branch();
        }
        value
    }

    /// The atomic, for a write, once loom knows of every load that the write races with.
    fn to_write(&self) -> &loom::sync::atomic::AtomicU64 {
        let hidden = {
            let newest = self.newest.lock();
            newest.readers & !newest.last_reader & !this_thread()
        };
        let threads = (0..u8::BITS).map(|at| 1 << at);
        for reader in threads.filter(|thread| hidden & thread != 0) {
            self.trail(reader).visit();
        }
        &self.atomic
    }

    fn store(&self, value: u64, order: Ordering) {
        // Loom may order a store between another thread's read-modify-write and the value that it
        // read, which no processor does. It cannot do that to a swap.
        if self.newest.lock().updated {
            self.to_write().swap(value, order);
        } else {
            self.to_write().store(value, order);
        }
        self.wrote(value, false);
    }

    fn wrote(&self, value: u64, by_update: bool) {
        let mut newest = self.newest.lock();
        *newest = Newest {
            value,
            seen_by: this_thread(),
            updated: newest.updated || by_update,
            ..Newest::default()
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
            let old = self.0.to_write().$name(operand.to_bits(), order);
            self.0.wrote($result(old, operand.to_bits()), true);
            T::from_bits(old)
        }
    )*};
}

// The scheduler need not use every operation at all times.
#[allow(dead_code)]
impl<T: Bits> Atomic<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Word::new(value.to_bits()), PhantomData)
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
        let result = word.to_write().compare_exchange(old, new, success, failure);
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
