//! Storage for fixed-size records, one to a cache line, that may be read while they are written.
//!
//! Every word is an atomic, so a racing read is not undefined: it gives a mixture of two records.
//! Each user of this module detects that in the manner of a sequence lock, and discards the read.

use std::ptr::NonNull;

use super::zeroed::Zeroed;
use crate::sync::atomic::{AtomicPtr, AtomicU64, Ordering, fence};

/// The words in a record.
pub(crate) const WORDS: usize = if cfg!(loom) { 2 } else { 8 };

pub(crate) type Words = [u64; 8];

pub(crate) struct Rows {
    /// The part of `_words` that starts at a cache line, kept to spare each item the arithmetic.
    aligned: NonNull<[[AtomicU64; WORDS]]>,
    _words: Zeroed,
}

// SAFETY: `aligned` only ever gives shared references to the atomics that `_words` owns.
unsafe impl Send for Rows {}
// SAFETY: as above.
unsafe impl Sync for Rows {}

impl Rows {
    /// `None` if there is no memory for them.
    pub(crate) fn new(count: usize) -> Option<Self> {
        let memory = Zeroed::new((count + 1).checked_mul(WORDS)?)?;
        let words = memory.words();
        let first = words.as_ptr().addr().wrapping_neg() / size_of::<AtomicU64>() % WORDS;
        Some(Self {
            aligned: NonNull::from(&words[first..].as_chunks().0[..count]),
            _words: memory,
        })
    }

    #[inline(always)]
    fn all(&self) -> &[[AtomicU64; WORDS]] {
        // SAFETY: it points into `_words`, which never moves, is never borrowed mutably, and lives
        // as long as `self`.
        unsafe { self.aligned.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Row<'_> {
        Row(&self.all()[index])
    }

    /// Makes the OS back a row with memory, and changes nothing. Any thread may call this.
    pub(crate) fn touch(&self, index: usize) {
        // Relaxed: it stores only what was there. The compiler would turn adding zero into a load.
        let _ =
            (self.get(index).first()).compare_exchange(0, 0, Ordering::Relaxed, Ordering::Relaxed);
    }
}

/// How many rows ahead the writer prefetches, so that a miss is over when it gets there.
const PREFETCH_DISTANCE: usize = 4;

/// Rows with a place that goes round them. The place is a pointer, which spares each item the
/// arithmetic and the checks of an index.
pub(crate) struct Circle {
    pub(crate) rows: Rows,
    /// Always one of `rows`. The writer's loads of it are Relaxed, as they are of its own stores.
    place: AtomicPtr<[AtomicU64; WORDS]>,
    last_address: usize,
}

impl Circle {
    /// `None` if there is no memory for the rows, or there are none.
    pub(crate) fn new(count: usize) -> Option<Self> {
        let rows = Rows::new(count)?;
        Some(Self {
            place: AtomicPtr::new(rows.aligned.as_ptr().cast()),
            last_address: std::ptr::from_ref(rows.all().last()?).addr(),
            rows,
        })
    }

    #[inline(always)]
    pub(crate) fn current(&self) -> Row<'_> {
        // SAFETY: every pointer stored is to one of the rows, which live as long as `self`.
        Row(unsafe { &*self.place.load(Ordering::Relaxed) })
    }

    /// Gives `finish` the current row, and then moves on to the next.
    #[inline(always)]
    pub(crate) fn advance(&self, finish: impl FnOnce(Row<'_>)) {
        let place = self.place.load(Ordering::Relaxed);
        prefetch(place.wrapping_add(PREFETCH_DISTANCE));
        // SAFETY: as in `current`.
        finish(Row(unsafe { &*place }));
        let mut next = place.wrapping_add(1);
        if place.addr() == self.last_address {
            std::hint::cold_path();
            next = self.rows.aligned.as_ptr().cast();
        }
        // Release: whoever looks at the new row sees all that `finish` did.
        self.place.store(next, Ordering::Release);
    }
}

/// The address need not be valid.
#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a>(&'a [AtomicU64; WORDS]);

impl<'a> Row<'a> {
    /// The first word: a ring's time of writing, or a stamp that guards the other words.
    #[inline(always)]
    pub(crate) fn first(self) -> &'a AtomicU64 {
        &self.0[0]
    }

    #[inline(always)]
    pub(crate) fn load(self) -> Words {
        let mut words = Words::default();
        for (word, atomic) in words.iter_mut().zip(self.0) {
            // Relaxed: the caller validates the copy.
            *word = atomic.load(Ordering::Relaxed);
        }
        words
    }

    /// Changes one word of a record, which stays whole.
    pub(crate) fn store_word(self, index: usize, word: u64) {
        // Relaxed: a reader may have the old word or the new.
        self.0[index].store(word, Ordering::Relaxed);
    }

    /// Stores all but the first word.
    #[inline(always)]
    pub(crate) fn store_rest(self, words: &Words) {
        // Whoever reads one of these words, and then fences, also sees the earlier store that
        // declared the old record dead. On x86 this only restrains the compiler.
        fence(Ordering::Release);
        for (word, atomic) in words[1..].iter().zip(&self.0[1..]) {
            atomic.store(*word, Ordering::Relaxed);
        }
    }

    /// Reads a row whose first word is a stamp, which never returns to an earlier value that
    /// stood for a record. `None` if the stamp changed meanwhile.
    pub(crate) fn load_stamped(self) -> Option<Words> {
        // Acquire pairs with the Release store that stamped the record.
        let stamp = self.first().load(Ordering::Acquire);
        let mut words = self.load();
        words[0] = stamp;
        // Pairs with the fence in `store_rest`.
        fence(Ordering::Acquire);
        // Acquire: the caller may look elsewhere for a record that has gone.
        (self.first().load(Ordering::Acquire) == stamp).then_some(words)
    }
}
