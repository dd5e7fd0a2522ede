//! Shares out the time by which a frame exceeded ordinary ones.

use super::CauseKind;
use super::baseline::Baseline;
use super::ledger::{Account, Charge, Ledger, background_account};
use super::path::is_background;
use super::profile::{Narrow, Profile};
use super::slack::Slack;
use crate::analysis::model::off_core::NOTICEABLE;
use crate::analysis::model::{NameId, scale};
use crate::analysis::{Activity, Entry, FrameInfo, Trace};
use crate::format::{Nanos, ThreadRole};

/// A cause that added less than one part in this many of the largest is left out.
pub(super) const NEGLIGIBLE: Nanos = 20;

/// An on-time frame is unusual if it exceeds an ordinary one by a fifth, and by at least one
/// part in this many of its budget.
const WORTH_A_LOOK: Nanos = 10;

/// A job needs this many more items than usual, and half as many again, to count as more work.
const FEWEST_EXTRA_ITEMS: u64 = 3;

/// A job's computing on all threads, in this frame and in an ordinary one.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    pub time: Nanos,
    pub usual_time: Nanos,
    pub items: u64,
    pub usual_items: u64,
}

impl Growth {
    pub fn new(name: NameId, profile: &Profile, baseline: &Baseline) -> Growth {
        let account = (CauseKind::SlowJob, Some(name));
        // A later frame's job counts only where this frame queued behind it.
        let time = |p: &Profile| p.everywhere.time(account).max(p.path.time(account));
        let items = |profile: &Profile| profile.items.get(&name).map_or(0, |&items| items);
        Growth {
            time: time(profile),
            usual_time: baseline.usual(time),
            items: items(profile),
            // With nothing to compare with, any number of items is the usual one.
            usual_items: match baseline.is_empty() {
                true => items(profile),
                false => baseline.usual(items),
            },
        }
    }

    /// The part of some of the job's time that is beyond the usual.
    fn beyond_usual(self, time: Nanos) -> Nanos {
        scale(time, self.time.saturating_sub(self.usual_time), self.time)
    }

    /// The part of its added time that is due to the number of items rather than their length.
    fn due_to_count(self, added: Nanos) -> Nanos {
        let extra = self.items.saturating_sub(self.usual_items);
        if extra < FEWEST_EXTRA_ITEMS.max(self.usual_items / 2) {
            return 0;
        }
        if self.usual_items == 0 || self.usual_time == 0 {
            return added;
        }
        // The two ratios multiply, so their logarithms add.
        let log_ratio = |now: u64, usual: u64| (now as f64 / usual as f64).ln();
        let share = log_ratio(self.items, self.usual_items) / log_ratio(self.time, self.usual_time);
        ((added as f64 * share.clamp(0.0, 1.0)) as Nanos).min(added)
    }
}

pub(super) struct Comparison<'a> {
    pub trace: &'a Trace,
    /// It ends where the next begins, if the time between them is in question.
    pub frame: &'a FrameInfo,
    pub profile: &'a Profile,
    pub baseline: &'a Baseline,
    pub slack: Option<Slack>,
}

impl Comparison<'_> {
    /// Whether the frame was on time, and nothing to remark on.
    pub fn is_ordinary(&self) -> bool {
        let usual = self.baseline.usual(|other| self.without_slack(other));
        let excess = self.without_slack(self.profile).saturating_sub(usual);
        let least = (usual / 5).max(self.frame.budget / WORTH_A_LOOK);
        !self.frame.late && !self.frame.open && (excess < least || self.baseline.is_empty())
    }

    fn without_slack(&self, profile: &Profile) -> Nanos {
        let wait = self.slack.map(|slack| profile.path.time(slack.account));
        profile.duration.saturating_sub(wait.unwrap_or(0))
    }

    /// By how much the frame exceeded an ordinary one, or would have if no wait had given way.
    fn excess(&self) -> Nanos {
        let beyond_usual = |time: &dyn Fn(&Profile) -> Nanos| {
            time(self.profile).saturating_sub(self.baseline.usual(time))
        };
        beyond_usual(&|profile| profile.duration).max(beyond_usual(&|p| self.without_slack(p)))
    }

    /// How much longer an ordinary frame could work and still be on time.
    pub fn room(&self) -> Nanos {
        let usual = self.baseline.usual(|other| self.without_slack(other));
        (self.frame.budget.saturating_sub(usual)).max(self.frame.budget / 4)
    }

    /// The time that each account added, largest first.
    pub fn blame(&self, narrows: &[Narrow<'_>]) -> Vec<(Account, Charge)> {
        if self.is_ordinary() {
            return Vec::new();
        }
        let Comparison {
            profile, baseline, ..
        } = *self;
        let mut added = Ledger::default();
        // Time in frame jobs that their own growth does not account for: the same work was spread
        // over fewer threads.
        let mut serial = profile.queueing;
        for (&account, charge) in &profile.path.0 {
            let usual = baseline.usual(|other| other.path.time(account));
            let slack = self.slack.filter(|slack| slack.account == account);
            let excess = (charge.time).saturating_sub(usual.max(slack.map_or(0, |s| s.time)));
            if let (CauseKind::SlowJob, Some(name)) = account {
                let growth = Growth::new(name, profile, baseline);
                let grown = growth.beyond_usual(charge.time).min(excess);
                serial += charge.time - grown;
                add_growth(&mut added, name, growth, charge.of(grown));
            } else {
                added.add(account, charge.of(excess));
            }
        }
        let usual = baseline.usual(|other| other.queueing + time_in_jobs(&other.path));
        self.blame_other_threads(&mut added, serial.saturating_sub(usual), narrows);
        self.blame_crowding(&mut added);
        self.blame_full_ring(&mut added);
        self.rank(added)
    }

    /// Shares `serial` among whatever kept the other threads from helping.
    fn blame_other_threads(&self, added: &mut Ledger, serial: Nanos, narrows: &[Narrow<'_>]) {
        let elsewhere = self.elsewhere(narrows);
        let mut lost = Ledger::default();
        for (account, charge) in elsewhere.0 {
            match account {
                (CauseKind::SlowJob, Some(_)) if self.baseline.is_empty() => {}
                (CauseKind::SlowJob, Some(name)) => {
                    let growth = Growth::new(name, self.profile, self.baseline);
                    let grown = charge.of(growth.beyond_usual(charge.time));
                    add_growth(&mut lost, name, growth, grown);
                }
                _ => lost.add(account, charge),
            }
        }
        let total = lost.total();
        let seats = u64::from(self.trace.header().settings.workers) + 1;
        let serial = match self.baseline.is_empty() {
            true => total / seats,
            false => serial.min(total),
        };
        for (account, charge) in lost.0 {
            added.add(account, charge.of(scale(serial, charge.time, total)));
        }
    }

    /// What the threads that were not on the path did meanwhile.
    fn elsewhere(&self, narrows: &[Narrow<'_>]) -> Ledger {
        let mut ledger = Ledger::default();
        let worthwhile = |narrow: &&Narrow<'_>| narrow.time.end - narrow.time.start >= NOTICEABLE;
        for narrow in narrows.iter().filter(worthwhile) {
            let others = self.trace.lanes().filter(|&lane| lane != narrow.lane);
            for lane in others.filter(|lane| lane.role() != ThreadRole::IdleWorker) {
                for stretch in lane.stretches(narrow.time.clone()) {
                    let Some(entry) = stretch.entry else { continue };
                    let charge = Charge {
                        waiter: narrow.ready.map(Entry::id),
                        ..Charge::new(lane, stretch.time.clone(), Some(entry))
                    };
                    let could_help = narrow.ready.is_some() && lane.role() == ThreadRole::Worker;
                    if entry.is_item() && !is_background(entry) {
                        ledger.add_code(lane, stretch.time, Some(entry));
                    } else if entry.is_item()
                        && (narrow.ready.is_some() || !self.baseline.is_empty())
                    {
                        ledger.add(background_account(entry, self.frame), charge);
                    } else if could_help && entry.activity() == Activity::Idle {
                        ledger.add((CauseKind::Preempted, None), charge);
                    }
                }
            }
        }
        ledger
    }

    /// With more threads than cores, jobs that grow push each other off the cores. Nothing else can
    /// have had more of the cores than the recorded threads left free, so the rest of the preempted
    /// time is their own doing. Each job's growth takes its share of that.
    fn blame_crowding(&self, added: &mut Ledger) {
        let (preempted, cores) = (
            (CauseKind::Preempted, None),
            self.trace.header().hardware.cores,
        );
        if added.time(preempted) == 0 || cores == 0 || self.baseline.is_empty() {
            return;
        }
        let used = (self.trace.lanes()).map(|lane| lane.on_core(self.frame.time()));
        let used = used.fold(0, Nanos::saturating_add);
        let free = (self.profile.duration.saturating_mul(cores.into())).saturating_sub(used);
        let crowded =
            (self.profile.path.time(preempted).saturating_sub(free)).min(added.time(preempted));
        let mut grown = Ledger::default();
        for (&account, charge) in &self.profile.everywhere.0 {
            if let (CauseKind::SlowJob, Some(name)) = account {
                let growth = Growth::new(name, self.profile, self.baseline);
                let extra = charge.of(growth.beyond_usual(charge.time));
                add_growth(&mut grown, name, growth, extra);
            }
        }
        let all = used.max(grown.total());
        for (account, charge) in grown.0 {
            let moved = scale(crowded, charge.time, all);
            added.add(account, charge.of(moved));
            (added.0.entry(preempted)).and_modify(|charge| charge.time -= moved);
        }
    }

    /// While a thread makes room, the path may run through the same jobs on another thread.
    fn blame_full_ring(&self, added: &mut Ledger) {
        let ring = (CauseKind::RingFull, None);
        let Some(room) = self.profile.everywhere.0.get(&ring) else {
            return;
        };
        let usual = self.baseline.usual(|other| other.everywhere.time(ring));
        let unblamed = room
            .time
            .saturating_sub(usual)
            .saturating_sub(added.time(ring));
        let is_more_work = |account: &Account| account.0 == CauseKind::MoreWork;
        let extra = added
            .0
            .iter_mut()
            .filter(|(account, _)| is_more_work(account));
        if let Some((_, extra)) = extra.max_by_key(|(account, charge)| (charge.time, **account)) {
            let moved = unblamed.min(extra.time);
            extra.time -= moved;
            added.add(ring, room.of(moved));
        }
    }

    /// A cause on the path hides the ordinary work beside it, so together the causes may come to
    /// more than the frame's excess. They are then scaled down to it.
    fn rank(&self, added: Ledger) -> Vec<(Account, Charge)> {
        let (excess, total) = (self.excess(), added.total());
        let mut ranked: Vec<_> = added.0.into_iter().collect();
        for (_, charge) in &mut ranked {
            charge.time = scale(charge.time, excess.min(total), total);
        }
        ranked.sort_by_key(|(account, charge)| (std::cmp::Reverse(charge.time), *account));
        let largest = ranked.first().map_or(0, |(_, charge)| charge.time);
        ranked.retain(|(_, charge)| charge.time > largest / NEGLIGIBLE);
        ranked
    }
}

fn add_growth(ledger: &mut Ledger, name: NameId, growth: Growth, charge: Charge) {
    let more = growth.due_to_count(charge.time);
    ledger.add((CauseKind::MoreWork, Some(name)), charge.of(more));
    ledger.add(
        (CauseKind::SlowJob, Some(name)),
        charge.of(charge.time - more),
    );
}

fn time_in_jobs(ledger: &Ledger) -> Nanos {
    let jobs = (ledger.0.iter()).filter(|(account, _)| account.0 == CauseKind::SlowJob);
    jobs.map(|(_, charge)| charge.time).sum()
}
