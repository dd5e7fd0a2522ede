//! A wait for vsync takes up whatever time is left, so its length is an effect and not a cause.

use super::CauseKind;
use super::baseline::Baseline;
use super::ledger::{Account, Charge};
use super::profile::Profile;
use crate::analysis::{FrameInfo, Trace};
use crate::format::Nanos;
use crate::lateness::DEFAULT_BUDGET;

/// The wait that paces a frame.
#[derive(Clone, Copy)]
pub(super) struct Slack {
    pub account: Account,
    /// How much of it is not to blame.
    pub time: Nanos,
}

impl Slack {
    pub fn find(
        trace: &Trace,
        frame: &FrameInfo,
        profile: &Profile,
        baseline: &Baseline,
    ) -> Option<Slack> {
        let marked_wait = |charge: &Charge, pacing| {
            let lane = trace.lane(charge.span.thread);
            let mut timers = (lane.into_iter()).flat_map(|l| l.timers_in(charge.span.time.clone()));
            timers.any(|timer| Some(timer.site) == charge.site && timer.pacing == pacing)
        };
        let waits = |pacing| {
            let waits = profile.path.0.iter();
            waits.filter(move |(account, charge)| {
                account.0 == CauseKind::ExternalWait && marked_wait(charge, pacing)
            })
        };
        let weight = |&(&account, charge): &(&Account, &Charge)| {
            let usual = baseline.usual(|other| other.path.time(account));
            (usual, charge.time, account)
        };
        let length = frame.until - frame.start;
        let likeliest = || {
            let wait = waits(false).max_by_key(weight)?;
            let is_paced = match baseline.is_empty() {
                true => is_near_a_multiple(length, frame.period),
                false => weight(&wait).0 > 0 && fills_a_period(baseline, frame.period),
            };
            is_paced.then_some(wait)
        };
        let (&account, wait) = waits(true).max_by_key(weight).or_else(likeliest)?;

        // A short time between frames is the loop's own code, which also delays the present.
        let between = Some(frame.time_between()).filter(|&time| time < frame.period);
        let ready_after = (frame.duration() + between.unwrap_or(0)).saturating_sub(wait.time);
        let slack = match frame.period.checked_sub(ready_after) {
            _ if !frame.late => wait.time,
            Some(left) if baseline.is_empty() => left,
            Some(left) => left.min(baseline.usual(|other| other.path.time(account))),
            // It had missed one refresh by then, and the next was up to a period away.
            None => frame.period.saturating_add(frame.period / 10),
        };
        let time = slack.min(wait.time);
        Some(Slack { account, time })
    }
}

/// Whether the ordinary frames, with their waits, last for one refresh.
fn fills_a_period(baseline: &Baseline, period: Nanos) -> bool {
    let usual = baseline.usual(|other| other.duration);
    [period, DEFAULT_BUDGET]
        .iter()
        .any(|&period| usual.abs_diff(period) <= period / 5)
}

fn is_near_a_multiple(length: Nanos, period: Nanos) -> bool {
    let periods = length as f64 / period.max(1) as f64;
    periods > 0.5 && (periods - periods.round()).abs() <= 0.1
}
