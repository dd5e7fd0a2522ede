//! The times of millions of items, exactly, in a few bytes for each distinct one.

use super::Stats;
use crate::format::Nanos;

/// How many times may wait to be packed.
const MOST_LOOSE: usize = 1 << 16;

/// Times in no order. Two sets merge into one.
#[derive(Default)]
pub(super) struct Times {
    loose: Vec<Nanos>,
    /// Each is under half the size of the one before it, so a time is merged only a few times.
    packs: Vec<Pack>,
}

/// Rising times: each as its step from the one before and how often it occurs, both as varints.
struct Pack(Vec<u8>);

impl Pack {
    fn of(counted: impl Iterator<Item = (Nanos, u64)>) -> Pack {
        let (mut bytes, mut previous, mut counted) = (Vec::new(), 0, counted.peekable());
        while let Some((time, mut count)) = counted.next() {
            while let Some((_, more)) = counted.next_if(|next| next.0 == time) {
                count += more;
            }
            bytes = postcard::to_extend(&(time - previous, count), bytes).expect("a Vec has room");
            previous = time;
        }
        bytes.shrink_to_fit();
        Pack(bytes)
    }

    fn counted(&self) -> impl Iterator<Item = (Nanos, u64)> {
        let (mut rest, mut time) = (self.0.as_slice(), 0);
        std::iter::from_fn(move || {
            let (step, count): (Nanos, u64);
            ((step, count), rest) = postcard::take_from_bytes(rest).ok()?;
            time += step;
            Some((time, count))
        })
    }

    fn merged(&self, other: &Pack) -> Pack {
        let (mut ours, mut theirs) = (self.counted().peekable(), other.counted().peekable());
        Pack::of(std::iter::from_fn(|| {
            let sooner = |our: &(Nanos, u64)| theirs.peek().is_none_or(|their| our.0 <= their.0);
            ours.next_if(sooner).or_else(|| theirs.next())
        }))
    }
}

impl Times {
    #[inline]
    pub fn add(&mut self, time: Nanos) {
        self.loose.push(time);
        if self.loose.len() == MOST_LOOSE {
            self.pack();
        }
    }

    pub fn pack(&mut self) {
        let mut loose = std::mem::take(&mut self.loose);
        loose.sort_unstable();
        self.push(Pack::of(loose.into_iter().map(|time| (time, 1))));
    }

    pub fn append(&mut self, other: Times) {
        other.loose.into_iter().for_each(|time| self.add(time));
        other.packs.into_iter().for_each(|pack| self.push(pack));
    }

    fn push(&mut self, mut pack: Pack) {
        while let Some(last) = self.packs.pop_if(|last| last.0.len() <= 2 * pack.0.len()) {
            pack = last.merged(&pack);
        }
        self.packs.push(pack);
    }

    /// Their statistics, after showing `each` every distinct time with its count, in rising order.
    pub fn finish(mut self, mut each: impl FnMut(Nanos, u64)) -> Option<Stats> {
        self.pack();
        let all = self.packs.into_iter().rev().reduce(|a, b| a.merged(&b))?;
        let (mut count, mut total) = (0, 0.0);
        for (time, times) in all.counted() {
            each(time, times);
            count += times as usize;
            total += time as f64 * times as f64;
        }
        let (mut rest, mut passed, mut latest) = (all.counted(), 0, 0);
        Stats::ranked(count, total, |rank| {
            while passed <= rank
                && let Some((time, times)) = rest.next()
            {
                (passed, latest) = (passed + times as usize, time);
            }
            latest as f64
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_sets_have_the_statistics_of_all_their_times() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut merged, mut all) = (Times::default(), Vec::new());
        for size in [5, 0, MOST_LOOSE + 9, 300, 300, 1] {
            let mut part = Times::default();
            for _ in 0..size {
                let time = rng.u64(..1000) << rng.u32(..12);
                part.add(time);
                all.push(time as f64);
            }
            if size != 1 {
                part.pack();
            }
            merged.append(part);
        }
        assert_eq!(merged.finish(|_, _| ()), Stats::of(all));
        assert_eq!(Times::default().finish(|_, _| ()), None);
    }
}
