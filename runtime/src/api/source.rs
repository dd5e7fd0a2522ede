//! What a parallel loop can run over.

use std::marker::PhantomData;
use std::ops::Range;

use sealed::{Divisible, Elements};

/// What [`for_each`](crate::JobBuilder::for_each) and [`reduce`](crate::JobBuilder::reduce) run over.
///
/// | Source | Each element |
/// |---|---|
/// | `&mut [T]`, `&mut Vec<T>`, `&mut [T; N]` | `&mut T` |
/// | `&[T]`, `&Vec<T>`, `&[T; N]` | `&T` |
/// | `Range<usize>` | `usize` |
/// | a tuple of up to eight sources of one length | a tuple of their elements |
/// | [`indexed`]`(source)` | `(usize, element)` |
/// | [`chunks`]`(source, n)` | a slice or range of `n`, or a tuple of them |
///
/// Only this crate can implement it.
pub trait Source: Sized {
    /// One element.
    type Item;
    #[doc(hidden)]
    type Elements: Elements<Item = Self::Item>;
    #[doc(hidden)]
    fn into_elements(self) -> Self::Elements;
    /// Its argument cannot be named elsewhere, so no other crate can hand one borrow out twice.
    #[doc(hidden)]
    fn seal(_: sealed::Seal);
}

pub(super) mod sealed {
    use std::ops::Range;

    pub struct Seal;

    /// A source that several threads take from. Copies of it share one borrow.
    pub trait Elements: Copy + Sync {
        type Item;

        fn len(&self) -> usize;

        /// # Safety
        /// `index` is below the length, and is taken once from all copies, by this or by `part`.
        unsafe fn get(&self, index: usize) -> Self::Item;
    }

    pub trait Divisible: Elements {
        type Part;

        /// # Safety
        /// As for `get`, for each index in `range`.
        unsafe fn part(&self, range: Range<usize>) -> Self::Part;
    }
}

macro_rules! source {
    ([$($generics:tt)*] $source:ty => $elements:ty, |$this:ident| $convert:expr) => {
        impl<$($generics)*> Source for $source {
            type Item = <$elements as Elements>::Item;
            type Elements = $elements;

            #[inline]
            fn into_elements(self) -> $elements {
                let $this = self;
                $convert
            }

            fn seal(_: sealed::Seal) {}
        }
    };
}

source!(['a, T: Sync] &'a [T] => &'a [T], |slice| slice);
source!(['a, T: Sync] &'a Vec<T> => &'a [T], |vec| vec);
source!(['a, T: Sync, const N: usize] &'a [T; N] => &'a [T], |array| array);
source!(['a, T: Send] &'a mut [T] => SliceMut<'a, T>, |slice| SliceMut(slice, PhantomData));
source!(['a, T: Send] &'a mut Vec<T> => SliceMut<'a, T>, |vec| vec.as_mut_slice().into_elements());
source!(['a, T: Send, const N: usize] &'a mut [T; N] => SliceMut<'a, T>, |array| array.as_mut_slice().into_elements());
source!([] Range<usize> => Indices, |range| Indices { start: range.start, length: range.len() });
source!([S: Source] Indexed<S> => Indexed<S::Elements>, |indexed| Indexed(indexed.0.into_elements()));
source!([S: Source<Elements: Divisible>] Chunks<S> => Chunks<S::Elements>, |chunks| Chunks {
    source: chunks.source.into_elements(),
    size: chunks.size,
});

impl<'a, T: Sync> Elements for &'a [T] {
    type Item = &'a T;

    #[inline]
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    #[inline]
    unsafe fn get(&self, index: usize) -> &'a T {
        // SAFETY: the index is below the length.
        unsafe { self.get_unchecked(index) }
    }
}

impl<'a, T: Sync> Divisible for &'a [T] {
    type Part = &'a [T];

    #[inline]
    unsafe fn part(&self, range: Range<usize>) -> &'a [T] {
        &self[range]
    }
}

#[doc(hidden)]
pub struct SliceMut<'a, T>(*mut [T], PhantomData<&'a mut [T]>);

// SAFETY: each element goes to one thread only, which `T: Send` allows.
unsafe impl<T: Send> Sync for SliceMut<'_, T> {}

impl<T> Copy for SliceMut<'_, T> {}

impl<T> Clone for SliceMut<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T: Send> Elements for SliceMut<'a, T> {
    type Item = &'a mut T;

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    unsafe fn get(&self, index: usize) -> &'a mut T {
        // SAFETY: the slice is borrowed for `'a`, and this is the only reference to this element.
        unsafe { &mut *self.0.cast::<T>().add(index) }
    }
}

impl<'a, T: Send> Divisible for SliceMut<'a, T> {
    type Part = &'a mut [T];

    #[inline]
    unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: the slice is borrowed for `'a`, and this is the only reference to these elements.
        unsafe { std::slice::from_raw_parts_mut(self.0.cast::<T>().add(range.start), range.len()) }
    }
}

#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Indices {
    start: usize,
    length: usize,
}

impl Elements for Indices {
    type Item = usize;

    #[inline]
    fn len(&self) -> usize {
        self.length
    }

    #[inline]
    unsafe fn get(&self, index: usize) -> usize {
        self.start + index
    }
}

impl Divisible for Indices {
    type Part = Range<usize>;

    #[inline]
    unsafe fn part(&self, range: Range<usize>) -> Range<usize> {
        self.start + range.start..self.start + range.end
    }
}

/// The result of [`indexed`].
#[derive(Clone, Copy, Debug)]
pub struct Indexed<S>(S);

/// Pairs each element of `source` with its index, counting from 0.
pub fn indexed<S: Source>(source: S) -> Indexed<S> {
    Indexed(source)
}

impl<E: Elements> Elements for Indexed<E> {
    type Item = (usize, E::Item);

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    unsafe fn get(&self, index: usize) -> Self::Item {
        // SAFETY: the caller's promise holds for the inner source too.
        (index, unsafe { self.0.get(index) })
    }
}

/// The result of [`chunks`].
#[derive(Clone, Copy, Debug)]
pub struct Chunks<S> {
    source: S,
    size: usize,
}

/// Cuts a slice, a range or a tuple of them into pieces of `size`. The last may be shorter.
///
/// # Panics
/// If `size` is zero.
#[track_caller]
pub fn chunks<S: Source>(source: S, size: usize) -> Chunks<S> {
    assert!(size > 0, "a chunk must hold at least one element");
    Chunks { source, size }
}

impl<E: Divisible> Elements for Chunks<E> {
    type Item = E::Part;

    #[inline]
    fn len(&self) -> usize {
        self.source.len().div_ceil(self.size)
    }

    #[inline]
    unsafe fn get(&self, index: usize) -> E::Part {
        let start = index * self.size;
        // SAFETY: different chunks do not overlap, and each ends within the source.
        unsafe {
            self.source
                .part(start..self.source.len().min(start.saturating_add(self.size)))
        }
    }
}

macro_rules! zip {
    ($($S:ident $at:tt),+) => {
        source!([$($S: Source),+] ($($S,)+) => ($($S::Elements,)+), |sources| {
            let zipped = ($(sources.$at.into_elements(),)+);
            let lengths = [$(zipped.$at.len()),+];
            assert!(lengths.iter().all(|&length| length == lengths[0]), "zipped sources differ in length: {lengths:?}");
            zipped
        });

        impl<$($S: Elements),+> Elements for ($($S,)+) {
            type Item = ($($S::Item,)+);

            #[inline]
            fn len(&self) -> usize {
                self.0.len()
            }

            #[inline]
            unsafe fn get(&self, index: usize) -> Self::Item {
                // SAFETY: all have one length, so the caller's promise holds for each.
                unsafe { ($(self.$at.get(index),)+) }
            }
        }

        impl<$($S: Divisible),+> Divisible for ($($S,)+) {
            type Part = ($($S::Part,)+);

            #[inline]
            unsafe fn part(&self, range: Range<usize>) -> Self::Part {
                // SAFETY: all have one length, so the caller's promise holds for each.
                unsafe { ($(self.$at.part(range.clone()),)+) }
            }
        }
    };
}

/// Calls a macro for each size of tuple from 1 to 8.
macro_rules! for_tuples {
    ($each:ident) => {
        $each!(A 0);
        $each!(A 0, B 1);
        $each!(A 0, B 1, C 2);
        $each!(A 0, B 1, C 2, D 3);
        $each!(A 0, B 1, C 2, D 3, E 4);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}
pub(super) use for_tuples;

for_tuples!(zip);
