//! Time, summed by what is to blame for it.

use std::ops::Range;

use foldhash::HashMap;

use super::{CauseKind, Moment};
use crate::analysis::model::NameId;
use crate::analysis::model::off_core::{NOTICEABLE, OffCore, off_core};
use crate::analysis::{Entry, EntryId, FrameInfo, Lane, TimerSpan};
use crate::format::{Nanos, Release, SiteId};

/// A kind of cause and the name to blame. `SlowJob` stands for all computing by frame jobs.
pub(super) type Account = (CauseKind, Option<NameId>);

/// How many of the timers around some time are considered.
const MOST_TIMERS: usize = 64;

/// How many entries after a background item are searched for a frame job that it released.
const LOOK_AHEAD: usize = 8;

/// The time in one account.
#[derive(Clone, Debug)]
pub(super) struct Charge {
    pub time: Nanos,
    /// The part of it that was, or may have been, spent off the core without a cause of its own.
    pub asleep: Nanos,
    pub off_core: Nanos,
    pub unsampled: Nanos,
    /// The rest describes the longest single piece.
    pub longest: Nanos,
    pub span: Moment,
    pub site: Option<SiteId>,
    /// The job that had to wait.
    pub waiter: Option<EntryId>,
}

impl Charge {
    pub fn new(lane: Lane<'_>, time: Range<Nanos>, entry: Option<Entry<'_>>) -> Charge {
        Charge {
            time: time.end - time.start,
            asleep: 0,
            off_core: 0,
            unsampled: 0,
            longest: time.end - time.start,
            span: Moment {
                thread: lane.thread(),
                time,
                entry: entry.map(Entry::id),
            },
            site: entry.and_then(Entry::owner).and_then(Entry::site),
            waiter: None,
        }
    }

    /// The same place, for a different amount.
    pub fn of(&self, time: Nanos) -> Charge {
        Charge {
            time,
            longest: time,
            ..self.clone()
        }
    }

    pub fn absorb(&mut self, other: Charge) {
        self.time = self.time.saturating_add(other.time);
        self.asleep = self.asleep.saturating_add(other.asleep);
        self.off_core = self.off_core.saturating_add(other.off_core);
        self.unsampled = self.unsampled.saturating_add(other.unsampled);
        if other.longest > self.longest {
            (self.longest, self.span) = (other.longest, other.span);
            (self.site, self.waiter) = (other.site, other.waiter);
        }
    }
}

/// The part of some time in code for which that code did not compute.
#[derive(Clone, Copy, Default)]
pub(super) struct Excused {
    /// In a marked wait.
    pub external: Nanos,
    pub preempted: Nanos,
    /// It is to blame for this, but did no work.
    pub asleep: Nanos,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger(pub HashMap<Account, Charge>);

impl Ledger {
    pub fn time(&self, account: Account) -> Nanos {
        self.0.get(&account).map_or(0, |charge| charge.time)
    }

    pub fn total(&self) -> Nanos {
        let times = self.0.values().map(|charge| charge.time);
        times.fold(0, Nanos::saturating_add)
    }

    #[inline]
    pub fn add(&mut self, account: Account, charge: Charge) {
        match self.0.get_mut(&account) {
            Some(total) => total.absorb(charge),
            None if charge.time > 0 => drop(self.0.insert(account, charge)),
            None => {}
        }
    }

    /// Charges time in a frame job, or with no `item` in a thread's own code.
    pub fn add_code(
        &mut self,
        lane: Lane<'_>,
        time: Range<Nanos>,
        item: Option<Entry<'_>>,
    ) -> Excused {
        // Most of a large trace is short items, so they take a short cut.
        let length = time.end - time.start;
        if let Some(item) = item.filter(|_| length < NOTICEABLE)
            && let Some(total) = self.0.get_mut(&(CauseKind::SlowJob, Some(item.name_id())))
            && length <= total.longest
        {
            total.time = total.time.saturating_add(length);
            return Excused::default();
        }
        let mut excused = Excused::default();
        for (piece, timer) in timed_pieces(lane, time, item.is_some()) {
            if timer.is_some_and(|timer| timer.external) {
                excused.external += piece.end - piece.start;
            }
            let off = self.add_piece(lane, piece, item, timer);
            excused.preempted += off.preempted;
            excused.asleep += off.asleep;
        }
        excused
    }

    /// Returns how much of it the thread was off its core, unless it is a marked wait.
    #[inline]
    fn add_piece(
        &mut self,
        lane: Lane<'_>,
        time: Range<Nanos>,
        item: Option<Entry<'_>>,
        timer: Option<&TimerSpan>,
    ) -> OffCore {
        let mut charge = Charge::new(lane, time.clone(), item);
        let mut name = item.map(Entry::name_id);
        if let Some(timer) = timer {
            (charge.site, name) = (Some(timer.site), Some(lane.trace().names.of(timer.site)));
            if timer.external {
                charge.waiter = item.map(Entry::id);
                self.add((CauseKind::ExternalWait, name), charge);
                return OffCore::default();
            }
        }
        let off = off_core(lane, time);
        if off.preempted > 0 {
            self.add((CauseKind::Preempted, None), charge.of(off.preempted));
            charge.time -= off.preempted;
        }
        if item.is_none() {
            charge.asleep = off.asleep;
        } else if off.asleep > 0 {
            self.add((CauseKind::UndeclaredBlocking, name), charge.of(off.asleep));
            charge.time -= off.asleep;
        }
        (charge.off_core, charge.unsampled) = (off.either, off.unsampled);
        charge.longest = charge.time;
        let kind = item.map_or(CauseKind::OutsideJobs, |_| CauseKind::SlowJob);
        self.add((kind, name), charge);
        off
    }
}

/// Cuts some time in code by the marked waits in it and, outside a job, by the innermost timers.
/// The latest piece comes first.
pub(super) fn timed_pieces(
    lane: Lane<'_>,
    time: Range<Nanos>,
    in_job: bool,
) -> impl Iterator<Item = (Range<Nanos>, Option<&TimerSpan>)> {
    let matters = move |timer: &&TimerSpan| timer.external || !in_job;
    let mut left = time;
    std::iter::from_fn(move || {
        let end = Some(left.end).filter(|_| !left.is_empty())?;
        // A marked wait outranks a timer, and an inner timer an outer one.
        let around = lane.timers_in(end - 1..end).take(MOST_TIMERS);
        let timer = around.filter(matters).min_by_key(|timer| !timer.external);
        let from = timer.map_or(left.start, |timer| timer.start.max(left.start));
        left.end = match timer {
            Some(timer) if timer.external => from,
            _ => {
                let earlier = lane.timers_in(from..end).take(MOST_TIMERS).filter(matters);
                let ends = earlier.map(|timer| timer.end).filter(|&time| time < end);
                ends.fold(from, Nanos::max)
            }
        };
        Some((left.end..end, timer))
    })
}

/// The account for time that a background item took on a thread that the frame could have used.
pub(super) fn background_account(item: Entry<'_>, frame: &FrameInfo) -> Account {
    let kind = if item.duration() >= super::ender::PROMPT && released_frame_work(item, frame) {
        CauseKind::BackgroundDependency
    } else if frame.runs_on(item.lane().thread()) {
        CauseKind::BackgroundOnFrameThread
    } else {
        CauseKind::WorkersInBackground
    };
    (kind, Some(item.name_id()))
}

fn released_frame_work(item: Entry<'_>, frame: &FrameInfo) -> bool {
    let release = item.job().map(Release::Dependency);
    let lanes = item.lane().trace().lanes();
    let mut following = lanes.flat_map(|lane| {
        let next = lane.first_from(item.end());
        (next..next + LOOK_AHEAD).filter_map(move |index| lane.get(index))
    });
    following.any(|next| {
        next.release() == release
            && !super::path::is_background(next)
            && next.frame() == Some(frame.index)
            && next.start() < frame.end
    })
}
