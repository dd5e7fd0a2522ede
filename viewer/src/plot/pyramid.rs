//! Summaries of a long list at every resolution, so that drawing costs follow pixels.

use std::ops::Range;

use framewise_trace::format::Nanos;

/// Entries under one node of the lowest level, and nodes under one of any other.
const LEAVES: usize = 8;
const BRANCHES: usize = 4;

/// What a stretch of a list looks like from too far away to see its entries.
pub trait Summary: Copy {
    fn start(&self) -> Nanos;
    fn end(&self) -> Nanos;
    /// The summary of this stretch followed by `next`.
    fn then(self, next: Self) -> Self;
}

/// A tree of summaries over a list sorted by time. The list itself is kept elsewhere, and is read
/// through a function from an index to that entry's summary.
#[derive(Debug)]
pub struct Pyramid<S> {
    len: usize,
    levels: Vec<Vec<S>>,
}

impl<S: Summary> Pyramid<S> {
    pub fn new(len: usize, entry: impl Fn(usize) -> S) -> Self {
        let mut levels = vec![summarize(len, LEAVES, entry)];
        while let Some(top) = levels.last().filter(|top| top.len() > BRANCHES) {
            levels.push(summarize(top.len(), BRANCHES, |index| top[index]));
        }
        Self { len, levels }
    }

    /// Covers what touches `view`, in order, with single entries and with summaries of stretches
    /// no longer than `grain`. So an entry longer than `grain` always comes out by itself.
    pub fn visit(
        &self,
        view: Range<Nanos>,
        grain: Nanos,
        entry: impl Fn(usize) -> S,
        emit: impl FnMut(S),
    ) {
        let top = self.levels.len() - 1;
        Walk {
            pyramid: self,
            view,
            grain,
            entry,
            emit,
        }
        .nodes(top, 0..self.levels[top].len());
    }
}

fn summarize<S: Summary>(len: usize, group: usize, entry: impl Fn(usize) -> S) -> Vec<S> {
    let summary = |first: usize| {
        let rest = first + 1..len.min(first + group);
        rest.map(&entry).fold(entry(first), S::then)
    };
    (0..len).step_by(group).map(summary).collect()
}

struct Walk<'a, S, Entry, Emit> {
    pyramid: &'a Pyramid<S>,
    view: Range<Nanos>,
    grain: Nanos,
    entry: Entry,
    emit: Emit,
}

impl<S: Summary, Entry: Fn(usize) -> S, Emit: FnMut(S)> Walk<'_, S, Entry, Emit> {
    fn touches(&self, summary: &S) -> bool {
        summary.end() >= self.view.start && summary.start() <= self.view.end
    }

    fn nodes(&mut self, level: usize, indices: Range<usize>) {
        let Pyramid { len, levels } = self.pyramid;
        let nodes = &levels[level][indices.start..];
        for (index, &node) in indices.zip(nodes) {
            if !self.touches(&node) {
                continue;
            }
            if node.end().saturating_sub(node.start()) <= self.grain {
                (self.emit)(node);
            } else if level > 0 {
                self.nodes(level - 1, index * BRANCHES..(index + 1) * BRANCHES);
            } else {
                // All are read before any is used, so that their cache misses overlap.
                let first = index * LEAVES;
                let entries: [S; LEAVES] =
                    std::array::from_fn(|leaf| (self.entry)((first + leaf).min(len - 1)));
                for entry in entries.into_iter().take(len - first) {
                    if self.touches(&entry) {
                        (self.emit)(entry);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Counted(Nanos, Nanos, usize);

    impl Summary for Counted {
        fn start(&self) -> Nanos {
            self.0
        }
        fn end(&self) -> Nanos {
            self.1
        }
        fn then(self, next: Self) -> Self {
            Self(self.0, next.1, self.2 + next.2)
        }
    }

    fn visit(len: usize, view: Range<Nanos>, grain: Nanos) -> Vec<Counted> {
        // Entry 70,001 lasts 9,000 ns, and all the others 5.
        let entry = |index: usize| {
            let start = |index: usize| index as Nanos * 10 + if index > 70_001 { 8995 } else { 0 };
            Counted(start(index), start(index + 1) - 5, 1)
        };
        let mut seen = Vec::new();
        Pyramid::new(len, entry).visit(view, grain, entry, |summary| seen.push(summary));
        seen
    }

    #[test]
    fn covers_every_entry_once() {
        for len in [0, 1, 8, 9, 33, 1000] {
            for grain in [0, 100, Nanos::MAX] {
                let seen = visit(len, 0..Nanos::MAX, grain);
                assert_eq!(seen.iter().map(|summary| summary.2).sum::<usize>(), len);
                assert!(seen.is_sorted_by_key(|summary| summary.0));
            }
        }
    }

    #[test]
    fn cost_follows_the_grain_and_a_long_entry_stands_alone() {
        let seen = visit(200_000, 0..2_010_000, 2_010_000 / 500);
        assert!(seen.len() < 4 * 500 + 50, "{}", seen.len());
        assert!(seen.contains(&Counted(700_010, 709_010, 1)));
    }

    #[test]
    fn leaves_out_what_is_not_in_view() {
        assert_eq!(
            visit(200_000, 701_000..702_000, 1),
            [Counted(700_010, 709_010, 1)]
        );
    }
}
