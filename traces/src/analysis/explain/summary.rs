//! All of a trace's late frames by cause, and the same mistakes in frames that were on time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ledger::Account;
use super::profile::Profile;
use super::words::{Time, named, remedy};
use super::{CauseKind, Charge};
use crate::analysis::report::counted;
use crate::analysis::two_cores::both;
use crate::analysis::{FrameInfo, Trace};
use crate::format::{Nanos, SiteId};

/// A background item or a sleep shorter than this is no mistake.
const HARMLESS: Nanos = 500_000;

/// A trace in a few numbers, and what made its frames late.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Its frames, cut and open ones too.
    pub frames: usize,
    /// Those of them that were late.
    pub late_frames: usize,
    /// Those of them that are cut.
    pub cut_frames: usize,
    /// Its items.
    pub items: u64,
    /// Those of them that were stolen.
    pub steals: u64,
    /// Those of them that were taken as the fairness share.
    pub share_takes: u64,
    /// The events that are known to be missing.
    pub lost_events: u64,
    /// The late frames by their first cause, most frames first.
    pub late_by_cause: Vec<Finding>,
    /// The numbers of the late frames that have no cause, mostly because they are cut.
    pub unexplained: Vec<u64>,
    /// Misuse in frames that were on time, most frames first.
    pub warnings: Vec<Finding>,
}

/// Frames that have one cause and one job in common.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The cause.
    pub kind: CauseKind,
    /// The job, as in [`Cause::job`](super::Cause::job). Preempted frames are not grouped by job.
    pub job: Option<String>,
    /// Where it was scheduled.
    pub site: Option<SiteId>,
    /// The frames' numbers, the one that it cost the most first.
    pub frames: Vec<u64>,
    /// What it cost that one.
    pub worst: Nanos,
    /// What it cost them all.
    pub time: Nanos,
    /// What happened: in the worst of late frames, or in all of those that were on time.
    pub sentence: String,
    /// What to do about it.
    pub remedy: String,
}

type Groups<'t> = BTreeMap<Account, Vec<(&'t FrameInfo, Charge)>>;

#[derive(Default)]
struct Sorted<'t> {
    late: Groups<'t>,
    misuse: Groups<'t>,
    unexplained: Vec<u64>,
}

impl Sorted<'_> {
    fn append(&mut self, later: Self) {
        for (groups, later) in [
            (&mut self.late, later.late),
            (&mut self.misuse, later.misuse),
        ] {
            for (account, frames) in later {
                groups.entry(account).or_default().extend(frames);
            }
        }
        self.unexplained.extend(later.unexplained);
    }
}

impl Trace {
    /// Explains every late frame, and looks through the others for misuse.
    pub fn summary(&self) -> Summary {
        let (first, second) = self.frames().split_at(self.frames().len() / 2);
        let (mut sorted, second) = both(self, || self.sort(first), || self.sort(second));
        sorted.append(second);
        let frames = || self.frames().iter();
        Summary {
            frames: frames().len(),
            late_frames: frames().filter(|frame| frame.late).count(),
            cut_frames: frames().filter(|frame| frame.cut).count(),
            items: self.item_count(),
            steals: self.counts.steals,
            share_takes: self.counts.share_takes,
            lost_events: self.lost_events(),
            late_by_cause: self.findings(sorted.late, |finding, worst| {
                if let Some(first) = self.causes(worst).into_iter().next() {
                    (finding.sentence, finding.remedy) = (first.sentence, first.remedy);
                }
            }),
            unexplained: sorted.unexplained,
            warnings: self.findings(sorted.misuse, |finding, _| {
                finding.sentence = warning(self, finding)
            }),
        }
    }

    fn sort<'t>(&self, frames: &'t [FrameInfo]) -> Sorted<'t> {
        let mut sorted = Sorted::default();
        for frame in frames {
            let add = |groups: &mut Groups<'t>, account: Account, charge: &Charge| {
                groups
                    .entry(account)
                    .or_default()
                    .push((frame, charge.clone()));
            };
            if frame.late {
                match self.blame(frame).first() {
                    Some((account, charge)) => add(&mut sorted.late, *account, charge),
                    None => sorted.unexplained.push(frame.number),
                }
            } else if frame.is_whole() && !frame.crowded {
                let profile = Profile::of_long_stretches(self, frame, HARMLESS);
                for (account, charge) in mistakes(&profile) {
                    add(&mut sorted.misuse, account, charge);
                }
            }
        }
        sorted
    }

    fn findings(
        &self,
        groups: Groups<'_>,
        put_in_words: impl Fn(&mut Finding, &FrameInfo),
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for ((kind, name), mut frames) in groups {
            frames.sort_by_key(|(_, charge)| Reverse(charge.time));
            let (worst_frame, worst) = &frames[0];
            let site = worst.site.filter(|_| name.is_some());
            let mut finding = Finding {
                kind,
                job: site.map(|site| self.name(site).to_owned()),
                site,
                frames: frames.iter().map(|(frame, ..)| frame.number).collect(),
                worst: worst.time,
                time: frames
                    .iter()
                    .map(|f| f.1.time)
                    .fold(0, Nanos::saturating_add),
                sentence: String::new(),
                remedy: remedy(self, worst_frame, kind, worst),
            };
            put_in_words(&mut finding, worst_frame);
            findings.push(finding);
        }
        findings.sort_by_key(|finding| Reverse((finding.frames.len(), finding.time)));
        findings
    }
}

/// What a frame did that will make a frame late one day.
fn mistakes(profile: &Profile) -> impl Iterator<Item = (Account, &Charge)> {
    let on_path = profile
        .path
        .0
        .iter()
        .filter(|(account, charge)| match account.0 {
            CauseKind::WaitedOnBackground | CauseKind::BackgroundDependency => true,
            CauseKind::WaitedOnBlocking | CauseKind::WorkersInBackground => {
                charge.longest >= HARMLESS
            }
            _ => false,
        });
    let is_awaited = |name| {
        let kinds = [
            CauseKind::WaitedOnBackground,
            CauseKind::BackgroundDependency,
        ];
        kinds
            .iter()
            .any(|&kind| profile.path.time((kind, name)) > 0)
    };
    let anywhere = (profile.everywhere.0.iter()).filter(move |(account, charge)| match account.0 {
        CauseKind::RingFull => true,
        CauseKind::UndeclaredBlocking => charge.longest >= HARMLESS,
        CauseKind::BackgroundOnFrameThread => charge.longest >= HARMLESS && !is_awaited(account.1),
        _ => false,
    });
    on_path
        .chain(anywhere)
        .map(|(&account, charge)| (account, charge))
}

fn warning(trace: &Trace, finding: &Finding) -> String {
    let job = finding
        .site
        .map_or("a job".into(), |site| named(trace, site));
    let what = match finding.kind {
        CauseKind::BackgroundOnFrameThread => {
            format!("The frame thread ran the background job {job}")
        }
        CauseKind::WorkersInBackground => {
            format!("Frame work queued behind the background job {job}")
        }
        CauseKind::WaitedOnBackground => format!("The frame waited for the background job {job}"),
        CauseKind::BackgroundDependency => {
            format!("A frame job depended on the background job {job}")
        }
        CauseKind::WaitedOnBlocking => format!("The frame waited for {job} inside `blocking`"),
        CauseKind::UndeclaredBlocking => format!("The job {job} slept without `blocking`"),
        _ => "Scheduling had to make room in a full ring".into(),
    };
    let frames = counted(finding.frames.len(), "on-time frame");
    let (worst, number) = (Time(finding.worst), finding.frames[0]);
    format!("{what} in {frames}, for up to {worst} (frame {number}).")
}
