//! All of a trace's late frames by cause, and the same mistakes in frames that were on time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::culprit::Culprit;
use super::ledger::Account;
use super::profile::Profile;
use super::words::{Time, named, remedy};
use super::{CauseKind, Charge, Surveyed, Trend, mail};
use crate::analysis::report::counted;
use crate::analysis::two_cores::both;
use crate::analysis::{Activity, Entry, FrameInfo, Trace};
use crate::format::{FrameIndex, Nanos, Release, SiteId};

/// A background item or a sleep shorter than this is no mistake.
const HARMLESS: Nanos = 500_000;

/// A pipelined engine runs jobs between its frames too, but not this share of them.
const MOSTLY: f64 = 0.9;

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
    /// What has grown steadily through the run.
    pub trends: Vec<Trend>,
    /// If nearly all the time of frame jobs lies between the frames instead of in them, its share.
    /// The frames then measure nothing, as after `let _ = jobs.begin_frame()`.
    pub work_outside_frames: Option<f64>,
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

/// What some of a trace's frames show. Those of the frames after them can be appended.
#[derive(Default)]
pub(crate) struct Findings {
    late: BTreeMap<Account, Group>,
    misuse: BTreeMap<Account, Group>,
    unexplained: Vec<u64>,
    pub(super) culprits: Vec<(FrameIndex, Culprit)>,
    /// The time of frame jobs in the frames, and between them.
    work_inside: f64,
    work_between: f64,
}

struct Group {
    /// Its words are about the worst frame. Its list of frames is still empty.
    finding: Finding,
    /// What it cost each frame, and that frame's number.
    costs: Vec<(Nanos, u64)>,
}

/// The frames in each account, with what it cost them.
type Charged<'t> = BTreeMap<Account, Vec<(&'t FrameInfo, Charge)>>;

impl Trace {
    /// Explains every late frame, and looks through the others for misuse.
    pub fn summary(&self) -> Summary {
        if let Some(surveyed) = Surveyed::of(self) {
            return surveyed.summary.clone();
        }
        let (first, second) = self.frames().split_at(self.frames().len() / 2);
        let (mut findings, second) = both(self, || self.findings(first), || self.findings(second));
        findings.append(second);
        findings.summary(self)
    }

    pub(crate) fn findings<'t>(&self, frames: impl IntoIterator<Item = &'t FrameInfo>) -> Findings {
        let (mut findings, mut late, mut misuse) = <(Findings, Charged, Charged)>::default();
        for frame in frames {
            let add = |groups: &mut Charged<'t>, account: Account, charge: &Charge| {
                groups
                    .entry(account)
                    .or_default()
                    .push((frame, charge.clone()));
            };
            if frame.late {
                let blamed = self.blame(frame);
                (findings.culprits).push((frame.index, Culprit::among(&blamed, frame)));
                match blamed.first() {
                    Some((account, charge)) => add(&mut late, *account, charge),
                    None => findings.unexplained.push(frame.number),
                }
            } else if frame.is_whole() && !frame.crowded {
                let profile = Profile::of_long_stretches(self, frame, HARMLESS);
                for (account, charge) in mistakes(self, &profile) {
                    add(&mut misuse, account, charge);
                }
            }
            if frame.is_whole() && !frame.crowded {
                findings.work_inside += self.frame_work_during(frame.time());
                findings.work_between += self.frame_work_during(frame.end..frame.until);
            }
        }
        (findings.late, findings.misuse) = (self.groups(late), self.groups(misuse));
        findings
    }

    fn frame_work_during(&self, time: Range<Nanos>) -> f64 {
        let lanes = self.lanes().zip(self.occupancy().iter());
        let spent = (lanes.filter(|(lane, _)| !lane.is_empty()))
            .map(|(lane, occupancy)| occupancy.between(lane, time.clone()));
        spent.map(|on| on.of(Activity::FrameWork) as f64).sum()
    }

    fn groups(&self, charged: Charged<'_>) -> BTreeMap<Account, Group> {
        let group = |((kind, name), frames): (Account, Vec<(&FrameInfo, Charge)>)| {
            let (worst_frame, worst) = frames.iter().min_by_key(|f| Reverse(f.1.time))?;
            let site = worst.site.filter(|_| name.is_some());
            let (sentence, remedy) = match self.causes(worst_frame).into_iter().next() {
                Some(first) => (first.sentence, first.remedy),
                None => (String::new(), remedy(self, worst_frame, kind, worst)),
            };
            let finding = Finding {
                kind,
                job: site.map(|site| self.name(site).to_owned()),
                site,
                frames: Vec::new(),
                worst: worst.time,
                time: 0,
                sentence,
                remedy,
            };
            let costs = frames.iter().map(|(frame, cost)| (cost.time, frame.number));
            let costs = costs.collect();
            Some(((kind, name), Group { finding, costs }))
        };
        charged.into_iter().filter_map(group).collect()
    }
}

impl Findings {
    pub fn append(&mut self, later: Findings) {
        for (groups, later) in [
            (&mut self.late, later.late),
            (&mut self.misuse, later.misuse),
        ] {
            for (account, later) in later {
                let Some(group) = groups.get_mut(&account) else {
                    groups.insert(account, later);
                    continue;
                };
                group.costs.extend(later.costs);
                if later.finding.worst > group.finding.worst {
                    group.finding = later.finding;
                }
            }
        }
        self.unexplained.extend(later.unexplained);
        self.culprits.extend(later.culprits);
        self.work_inside += later.work_inside;
        self.work_between += later.work_between;
    }

    /// `trace` has the frames that these were found in.
    pub(super) fn summary(self, trace: &Trace) -> Summary {
        let mut warnings = ranked(self.misuse);
        (warnings.iter_mut()).for_each(|finding| finding.sentence = warning(trace, finding));
        let between = self.work_between / (self.work_inside + self.work_between).max(1.0);
        let frames = || trace.frames().iter();
        Summary {
            frames: frames().len(),
            late_frames: frames().filter(|frame| frame.late).count(),
            cut_frames: frames().filter(|frame| frame.cut).count(),
            items: trace.item_count(),
            steals: trace.counts.steals,
            share_takes: trace.counts.share_takes,
            lost_events: trace.lost_events(),
            late_by_cause: ranked(self.late),
            unexplained: self.unexplained,
            warnings,
            trends: trace.trends().to_vec(),
            work_outside_frames: Some(between).filter(|&share| share >= MOSTLY),
        }
    }
}

fn ranked(groups: BTreeMap<Account, Group>) -> Vec<Finding> {
    let complete = |Group { finding, mut costs }| {
        costs.sort_by_key(|&(time, _)| Reverse(time));
        Finding {
            frames: costs.iter().map(|&(_, number)| number).collect(),
            time: (costs.iter().map(|&(time, _)| time)).fold(0, Nanos::saturating_add),
            ..finding
        }
    };
    let mut findings: Vec<_> = groups.into_values().map(complete).collect();
    findings.sort_by_key(|finding| Reverse((finding.frames.len(), finding.time)));
    findings
}

/// What a frame did that will make a frame late one day.
fn mistakes<'p>(
    trace: &Trace,
    profile: &'p Profile,
) -> impl Iterator<Item = (Account, &'p Charge)> {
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
        CauseKind::UndeclaredBlocking => {
            charge.longest >= HARMLESS && !waits_for_own_task(trace, charge)
        }
        CauseKind::BackgroundOnFrameThread if mail::charged(trace, charge).is_some() => false,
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

/// A library such as rapier spawns a task and blocks until that ends. Its user can do nothing about it.
fn waits_for_own_task(trace: &Trace, charge: &Charge) -> bool {
    let sleeper = charge.span.entry.and_then(|id| trace.entry(id)?.job());
    let is_its_task = |entry: Entry<'_>| {
        charge.span.time.contains(&entry.end())
            && entry.release() == sleeper.map(Release::Parent)
            && entry.job().is_some_and(|job| trace.is_library_task(job))
    };
    (trace.lanes()).any(|lane| lane.overlapping(charge.span.time.clone()).any(is_its_task))
}
