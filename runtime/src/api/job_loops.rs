//! Loops and reductions that borrow from their caller, and return when they are done.

use std::ops::Range;

use super::source::sealed::Elements;
use crate::recorder::gauges::stragglers::ElementCount;
use crate::{JobBuilder, Source, drivers};

/// The most parts that a reduction is cut into. It must never depend on the threads.
const PARTS: usize = 64;
/// Partial results of up to this many bytes each are kept on the stack.
const SMALL_PARTIAL: usize = 256;

impl JobBuilder<'_, '_> {
    /// Calls `f` with each element of `source`, in parallel, and returns when all have returned.
    ///
    /// While it waits, the thread runs only this loop's own work, so a lock may be held across the
    /// call. After a panic no more batches start, and the panic is resumed here.
    ///
    /// ```
    /// use framewise::{Scheduler, chunks, indexed};
    ///
    /// let jobs = Scheduler::builder().build().unwrap();
    /// let (mut a, b) = (vec![0; 100], vec![2; 100]);
    /// jobs.job("number").for_each(indexed(&mut a), |(i, a)| *a = i);
    /// jobs.job("scale").for_each((&mut a, &b), |(a, b)| *a *= b);
    /// jobs.job("flip rows").for_each(chunks(&mut a, 10), |row| row.reverse());
    /// assert_eq!(a[..3], [18, 16, 14]);
    /// ```
    ///
    /// # Panics
    /// Also if zipped sources differ in length, or if a dependency has failed.
    #[inline]
    pub fn for_each<S: Source>(self, source: S, f: impl Fn(S::Item) + Sync) {
        self.for_each_of(source, None, f);
    }

    /// `parts_of` says what the elements stand for, if they are parts of the caller's.
    #[inline]
    fn for_each_of<S: Source>(
        self,
        source: S,
        parts_of: Option<ElementCount>,
        f: impl Fn(S::Item) + Sync,
    ) {
        let elements = source.into_elements();
        let (per_index, total) = (1, elements.len());
        let count = parts_of.unwrap_or(ElementCount { per_index, total });
        // The batches below must lie within the source, whatever the count says.
        assert_eq!(count.indices(), total);
        let run = |batch: Range<usize>| {
            // A copy on this stack, which the compiler can see that `f` does not change.
            let copy = elements;
            // SAFETY: a loop's batches lie below its length and do not overlap.
            batch.for_each(|index| f(unsafe { copy.get(index) }));
        };
        let options = &self.options;
        options.assert_unbound();
        options
            .spawner
            .core
            .with_cx(|cx| drivers::run_loop(cx, &options.describe(cx), count, &run));
    }

    /// Folds `source` in parallel. The result is the same for any number of threads, also in
    /// floating point.
    ///
    /// The source is cut into at most 64 parts, by its length and [`batch`](Self::batch) alone. Each
    /// is folded in order from `identity()`, and the parts are then combined from left to right.
    ///
    /// ```
    /// let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let masses = vec![0.5f32; 1000];
    /// let total = jobs.job("weigh").reduce(&masses, || 0.0, |sum, mass| sum + mass, |a, b| a + b);
    /// assert_eq!(total, 500.0);
    /// ```
    ///
    /// # Panics
    /// As [`for_each`](Self::for_each).
    pub fn reduce<S: Source, T: Send>(
        mut self,
        source: S,
        identity: impl Fn() -> T + Sync,
        fold: impl Fn(T, S::Item) -> T + Sync,
        combine: impl FnMut(T, T) -> T,
    ) -> T {
        let elements = source.into_elements();
        let part = part_length(elements.len(), self.options.batch);
        self.options.batch = self.options.batch.map(|_| 1);
        let reduce = |partials: &mut [Option<T>]| {
            let count = ElementCount {
                per_index: part,
                total: elements.len(),
            };
            self.for_each_of(
                crate::indexed(&mut *partials),
                Some(count),
                |(index, partial)| {
                    let indices =
                        index * part..elements.len().min((index * part).saturating_add(part));
                    // SAFETY: the parts lie below the length and do not overlap, and each is folded once.
                    let part = indices.map(|index| unsafe { elements.get(index) });
                    *partial = Some(part.fold(identity(), &fold));
                },
            );
            partials
                .iter_mut()
                .filter_map(Option::take)
                .reduce(combine)
                .unwrap_or_else(&identity)
        };
        let parts = elements.len().div_ceil(part);
        if size_of::<T>() <= SMALL_PARTIAL {
            on_stack(parts, reduce)
        } else {
            reduce(
                &mut std::iter::repeat_with(|| None)
                    .take(parts)
                    .collect::<Vec<_>>(),
            )
        }
    }
}

pub(super) fn part_length(length: usize, batch: Option<usize>) -> usize {
    length.div_ceil(PARTS).max(batch.unwrap_or(1)).max(1)
}

/// Not inlined, so that a caller with large partial results does not reserve the stack for them.
#[inline(never)]
fn on_stack<T>(parts: usize, f: impl FnOnce(&mut [Option<T>]) -> T) -> T {
    f(&mut [const { None }; PARTS][..parts])
}
