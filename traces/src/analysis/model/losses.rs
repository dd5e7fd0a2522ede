//! Which times lack which events.

use std::ops::Range;

use foldhash::HashMap;

use crate::format::{Damage, Detail, Lost, LostOnly, Nanos};

#[derive(Debug)]
pub(super) struct Losses {
    /// The times from which any event may be missing.
    pub holes: Vec<Range<Nanos>>,
    /// Each list is in order of its starts, and no end is before an earlier one.
    details: HashMap<Detail, Vec<Range<Nanos>>>,
}

impl Losses {
    pub fn new(lost: &[Lost], narrowed: &[LostOnly], damage: &Damage) -> Self {
        let key = |lost: &Lost| (lost.thread, lost.count, lost.from, lost.to);
        // Two rings of a thread may lose as much at the same times, so each narrows only one loss.
        let mut kinds = HashMap::<_, Vec<Detail>>::default();
        for only in narrowed {
            kinds.entry(key(&only.lost)).or_default().push(only.detail);
        }
        let mut holes: Vec<_> = damage.gaps.iter().map(|gap| gap.from..gap.to).collect();
        let mut details = HashMap::<_, Vec<_>>::default();
        for lost in (lost.iter()).filter(|lost| lost.thread.is_some() && lost.count > 0) {
            let times = match kinds.get_mut(&key(lost)).and_then(Vec::pop) {
                Some(detail) => details.entry(detail).or_default(),
                None => &mut holes,
            };
            times.push(lost.from..lost.to);
        }
        for times in details.values_mut() {
            times.sort_by_key(|time| time.start);
            for at in 1..times.len() {
                times[at].end = times[at].end.max(times[at - 1].end);
            }
        }
        Self { holes, details }
    }

    pub fn overlap(&self, detail: Detail, time: Range<Nanos>) -> bool {
        self.details.get(&detail).is_some_and(|times| {
            let begun = &times[..times.partition_point(|lost| lost.start <= time.end)];
            begun.last().is_some_and(|lost| lost.end >= time.start)
        })
    }
}
