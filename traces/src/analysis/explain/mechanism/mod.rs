//! Looks inside what was blamed: where exactly the time went, and by what mechanism.
//!
//! A `study` sets a job, or a stretch of a thread's own code, against the same in ordinary frames.
//! Each mechanism then has a test of its own, which gives nothing unless the numbers account for a
//! good part of the growth. `place` and `stack` say where, whatever the mechanism.

mod kernel;
mod locks;
mod output;
mod place;
mod scene;
mod stack;
mod study;
mod threads;

use std::cmp::Reverse;

use super::blame::Comparison;
use super::ledger::{Account, Charge};
use super::{Cause, CauseKind, Evidence, trend};
use crate::analysis::model::NameId;
use crate::format::Nanos;
use scene::Subject;
use study::Study;

/// Only so many of a frame's largest causes are looked into.
const MOST_STUDIED: usize = 4;

/// How a subject lost its time.
struct Mechanism {
    kind: CauseKind,
    sentence: String,
    remedy: String,
    evidence: Evidence,
    /// The job that held what the subject waited for.
    holder: Option<NameId>,
}

/// One cause, before it is put in words.
pub(super) struct Diagnosis<'t> {
    pub account: Account,
    pub charge: Charge,
    study: Option<Study<'t>>,
    mechanism: Option<Mechanism>,
}

impl Mechanism {
    fn new(kind: CauseKind, sentence: String, remedy: &str, evidence: Evidence) -> Self {
        Mechanism {
            kind,
            sentence,
            remedy: remedy.into(),
            evidence,
            holder: None,
        }
    }

    /// What was recorded outright comes before what is inferred, and the specific before the general.
    fn of(study: &Study<'_>) -> Option<Mechanism> {
        let tests = [
            output::panic,
            locks::recorded,
            output::logging,
            kernel::transfers,
            kernel::page_faults,
            locks::likely_convoy,
            threads::waited_on,
            locks::likely_holder,
            kernel::system_calls,
            place::straggler,
        ];
        tests
            .iter()
            .filter(|_| study.growth() > 0)
            .find_map(|test| test(study))
    }
}

/// The code that an account is about, and whether the account is about that code's own time.
fn subject_of(account: Account, charge: &Charge) -> Option<(Subject, bool)> {
    use CauseKind::*;
    Some(match account {
        (SlowJob | MoreWork | UndeclaredBlocking, Some(name)) => (Subject::Job(name), true),
        (OutsideJobs, timer) => (Subject::Outside(charge.span.thread, timer), true),
        (
            BackgroundOnFrameThread
            | WorkersInBackground
            | WaitedOnBackground
            | BackgroundDependency
            | WaitedOnBlocking,
            Some(name),
        ) => (Subject::Job(name), false),
        _ => return None,
    })
}

impl<'t> Comparison<'t> {
    /// Refines what was blamed. Accounts that one mechanism explains become one cause.
    pub fn diagnose(&self, blamed: Vec<(Account, Charge)>) -> Vec<Diagnosis<'t>> {
        let mut found: Vec<Diagnosis<'t>> = Vec::new();
        for (rank, (account, charge)) in blamed.into_iter().enumerate() {
            let subject = subject_of(account, &charge);
            let own = subject.filter(|&(_, own)| own).map(|(subject, _)| subject);
            let holder = account.1.filter(|_| may_only_hold_a_lock(account.0));
            if let Some(known) = found.iter_mut().find(|known| known.covers(own, holder)) {
                known.charge.time += charge.time;
                continue;
            }
            let mut new = Diagnosis {
                account,
                charge,
                study: None,
                mechanism: None,
            };
            if rank < MOST_STUDIED {
                let blocked = holder.and_then(|holder| self.blocked_by(holder, &new.charge));
                new = blocked.unwrap_or_else(|| self.examine(new, subject));
            }
            match found
                .iter_mut()
                .find(|known| known.covers(new.explained(), None))
            {
                Some(known) => known.charge.time += new.charge.time,
                None => found.push(new),
            }
        }
        self.add_trends(&mut found);
        found.sort_by_key(|diagnosis| Reverse(diagnosis.charge.time));
        self.put_growth_before_preemption(&mut found);
        found
    }

    fn examine(&self, mut new: Diagnosis<'t>, subject: Option<(Subject, bool)>) -> Diagnosis<'t> {
        let Some((subject, own)) = subject else {
            return new;
        };
        let study = Study::new(self, subject, self.baseline.times());
        new.mechanism = own.then(|| Mechanism::of(&study)).flatten();
        if let Some(mechanism) = &new.mechanism {
            new.account.0 = mechanism.kind;
        }
        new.study = Some(study);
        new
    }

    /// A background job that holds a lock may seem only to occupy a worker, when in truth it keeps
    /// frame work asleep. The path cannot see that, so those who slept are asked.
    fn blocked_by(&self, holder: NameId, charge: &Charge) -> Option<Diagnosis<'t>> {
        let slept = |&(account, other): &(&Account, &Charge)| match account.0 {
            CauseKind::UndeclaredBlocking => other.time >= charge.time / 2,
            _ => other.asleep >= charge.time / 2,
        };
        let accounts = (self.profile.everywhere.0.iter()).chain(&self.profile.path.0);
        let mut sleepers: Vec<_> = accounts.filter(slept).collect();
        sleepers.sort_by_key(|&(account, other)| (Reverse(other.time), account));
        let examine = |(&account, sleeper): (&Account, &Charge)| {
            let new = Diagnosis {
                account,
                charge: sleeper.of(charge.time),
                study: None,
                mechanism: None,
            };
            self.examine(new, subject_of(account, sleeper))
        };
        let mut examined = sleepers.into_iter().take(MOST_STUDIED).map(examine);
        examined.find(|sleeper| sleeper.covers(None, Some(holder)))
    }

    /// The ordinary frames have drifted with a job that slows, so they hide most of its growth.
    fn add_trends(&self, found: &mut Vec<Diagnosis<'t>>) {
        for drift in trend::drifts(self) {
            let same = |known: &&mut Diagnosis<'t>| known.account == drift.account;
            let counted = found.iter_mut().find(same).map_or(0, |known| {
                let counted = known.charge.time.min(drift.already_blamed);
                known.charge.time -= counted;
                counted
            });
            let charge = drift
                .charge
                .of(drift.charge.time - drift.already_blamed + counted);
            let study = subject_of(drift.account, &charge)
                .map(|(subject, _)| Study::new(self, subject, drift.first_frames.iter().cloned()));
            let (sentence, remedy) = (drift.trend.sentence.clone(), &drift.trend.remedy);
            let mechanism = Some(Mechanism::new(
                CauseKind::Trend,
                sentence,
                remedy,
                Evidence::default(),
            ));
            found.push(Diagnosis {
                account: (CauseKind::Trend, drift.account.1),
                charge,
                study,
                mechanism,
            });
        }
        let largest = found.iter().map(|diagnosis| diagnosis.charge.time).max();
        found.retain(|diagnosis| {
            diagnosis.charge.time > largest.unwrap_or(0) / super::blame::NEGLIGIBLE
        });
    }

    /// On a crowded machine, whatever runs long is also preempted for long. If a cause would have
    /// used up most of the frame's room by itself, it is the one to mend.
    fn put_growth_before_preemption(&self, found: &mut [Diagnosis<'t>]) {
        if let [first, second, ..] = found
            && first.account.0 == CauseKind::Preempted
            && !self.baseline.is_empty()
            && second.charge.time >= self.room() / 2
        {
            std::mem::swap(first, second);
        }
    }

    pub fn cause(&self, diagnosis: Diagnosis<'t>, is_first: bool) -> Cause {
        let Diagnosis {
            account,
            charge,
            study,
            mechanism,
        } = diagnosis;
        let mut cause = self.plain_cause(account, &charge);
        if let Some(mechanism) = mechanism {
            (cause.sentence, cause.remedy) = (mechanism.sentence, mechanism.remedy);
            cause.evidence = mechanism.evidence;
        }
        if account.0 == CauseKind::Preempted {
            threads::name_rivals(self, &charge, &mut cause);
        }
        if let Some(study) = &study {
            place::narrow(study, &mut cause);
            output::mention_logging(study, &mut cause);
        }
        super::mail::mention_delay(self.trace, self.frame, &mut cause);
        if is_first && account.0 != CauseKind::Preempted {
            place::add_counters(self, &mut cause);
            stack::add(self.trace, study.as_ref(), &mut cause);
        }
        cause
    }
}

fn may_only_hold_a_lock(kind: CauseKind) -> bool {
    matches!(
        kind,
        CauseKind::WorkersInBackground | CauseKind::BackgroundOnFrameThread
    )
}

impl Diagnosis<'_> {
    /// Its subject, if a mechanism was found.
    fn explained(&self) -> Option<Subject> {
        self.mechanism
            .as_ref()
            .and(self.study.as_ref())
            .map(|study| study.subject)
    }

    /// Whether its mechanism is that subject's, or is a wait for that holder.
    fn covers(&self, subject: Option<Subject>, holder: Option<NameId>) -> bool {
        let held_by = self
            .mechanism
            .as_ref()
            .and_then(|mechanism| mechanism.holder);
        subject.is_some() && self.explained() == subject || holder.is_some() && held_by == holder
    }
}

/// Whether `part` is enough of some growth to be called its mechanism. The tests' figures are rough,
/// and mostly too low.
fn accounts_for(part: Nanos, growth: Nanos) -> bool {
    part > 0 && part >= growth / 3
}
