//! The sentences.

use std::fmt;

use super::blame::{Comparison, Growth};
use super::ledger::{Account, Charge};
use super::{Cause, CauseKind, Evidence, mail};
use crate::analysis::report::{counted, quantity};
use crate::analysis::{Entry, FrameInfo, Trace};
use crate::format::{Nanos, SiteId, ThreadId, Unit, WaitCall};

/// Displays a duration in a fitting unit.
pub(super) struct Time(pub Nanos);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quantity(self.0 as f64, Unit::Nanoseconds))
    }
}

/// As in `"flocking" (src/boids.rs:41)`.
pub(super) fn named(trace: &Trace, site: SiteId) -> String {
    match trace.site(site).filter(|site| !site.file.is_empty()) {
        Some(site) => format!(
            "\"{}\" ({}:{})",
            site.name,
            short_path(&site.file),
            site.line
        ),
        None => format!("\"{}\"", trace.name(site)),
    }
}

/// A downloaded crate's file, from the crate's folder on. Any other path stays whole.
pub(super) fn short_path(file: &str) -> &str {
    let in_registry = [r"/registry/src/", r"\registry\src\"]
        .into_iter()
        .find_map(|folder| file.split_once(folder));
    let in_index = in_registry.and_then(|(_, rest)| rest.split_once(['/', '\\']));
    in_index.map_or(file, |(_, rest)| rest)
}

pub(super) fn thread(trace: &Trace, thread: ThreadId) -> String {
    let name = trace.lane(thread).map_or("", |lane| lane.name());
    format!("thread \"{name}\"")
}

pub(super) fn headline(frame: &FrameInfo, ordinary: Option<Nanos>) -> String {
    let (number, time, budget) = (frame.number, Time(frame.duration()), Time(frame.budget));
    let over = frame.duration().saturating_sub(frame.budget);
    let (gap, period) = (frame.time_between(), Time(frame.period));
    let took = format!("Frame {number} took {time}");
    let mut text = if frame.open {
        format!("Frame {number} had not ended after {time}; its budget is {budget}.")
    } else if !frame.late && over == 0 {
        format!("{took}, within its budget of {budget}.")
    } else if !frame.late {
        format!("{took} with its wait for the display, and was on time for its period of {period}.")
    } else if frame.interval.is_none() && gap > 0 {
        format!("{took}, and {} later no frame had followed.", Time(gap))
    } else if frame.missed && (gap > frame.period || over < frame.period / 10 && gap > over) {
        let felt = Time(frame.felt());
        format!("{took}, but it was {felt} until the next, which was due after {period}.")
    } else if over == 0 {
        format!("{took}, and missed a refresh of {period}.")
    } else {
        format!("{took}, {} over its budget of {budget}.", Time(over))
    };
    if let Some(ordinary) = ordinary {
        text += &format!(" An ordinary frame takes {}.", Time(ordinary));
    }
    text
}

impl Comparison<'_> {
    /// What can be said with no look inside it.
    pub fn plain_cause(&self, account: Account, charge: &Charge) -> Cause {
        let (kind, trace) = (account.0, self.trace);
        Cause {
            kind,
            job: (charge.site.filter(|_| kind != CauseKind::RingFull))
                .map(|site| trace.name(site).to_owned()),
            site: charge.site,
            time: charge.time,
            span: charge.span.clone(),
            evidence: Evidence::default(),
            stack: Vec::new(),
            stack_sentence: None,
            sentence: self.what_happened(account, charge) + &self.doubt(account),
            remedy: match self.slack.is_some_and(|slack| slack.account == account) {
                true => "This wait paces the frames, and ran past the refresh that was due. Look \
                         at the GPU's load, the driver and the compositor."
                    .into(),
                false => remedy(trace, self.frame, kind, charge),
            },
        }
    }

    fn what_happened(&self, account: Account, charge: &Charge) -> String {
        let trace = self.trace;
        let job = charge.site.map(|site| named(trace, site));
        let has_name = job.is_some();
        let job = job.unwrap_or_else(|| "a job".into());
        let thread = thread(trace, charge.span.thread);
        let waiter = charge.waiter.and_then(|id| trace.entry(id)?.site());
        let waiter = waiter.map(|site| named(trace, site));
        let time = Time(self.profile.path.time(account).max(charge.time));
        let entry = charge.span.entry.and_then(|id| trace.entry(id));
        let item_time = Time(entry.map_or(charge.time, Entry::duration));
        let usually = match self.baseline.usual(|other| other.path.time(account)) {
            0 => String::new(),
            usual => format!(", against {} in an ordinary frame", Time(usual)),
        };
        match account.0 {
            CauseKind::SlowJob | CauseKind::MoreWork => self.growth(account, &job),
            CauseKind::BackgroundOnFrameThread if let Some(ran) = mail::ran_long(trace, charge) => {
                ran
            }
            CauseKind::BackgroundOnFrameThread => format!(
                "While it waited for frame work, {thread} ran the background job {job}, whose \
                 longest item took {item_time}."
            ),
            CauseKind::WorkersInBackground => format!(
                "{} while {thread} was in the background job {job}, whose longest item took \
                 {item_time}.",
                waiter.map_or("Frame work went without help".into(), |job| format!(
                    "The frame job {job} stood ready"
                )),
            ),
            CauseKind::WaitedOnBackground if lost_patience(trace, charge) => format!(
                "The background job {job} had stood still for so many polls that `Deferred` \
                 finished it, which took {time}."
            ),
            CauseKind::WaitedOnBackground => format!(
                "{} waited {time} for the background job {job}.",
                waiter.map_or("The frame thread".into(), |job| format!(
                    "The frame job {job}"
                )),
            ),
            CauseKind::BackgroundDependency => format!(
                "{} depends on the background job {job}, and the frame waited {time} for it.",
                waiter.map_or("A frame job".into(), |job| format!("The frame job {job}")),
            ),
            CauseKind::WaitedOnBlocking => {
                format!(
                    "The frame waited for {job}, which spent {time} inside `blocking`{usually}."
                )
            }
            CauseKind::UndeclaredBlocking => format!(
                "The job {job} slept in the kernel for {time} without `blocking`{usually}, and \
                 held its seat meanwhile."
            ),
            CauseKind::Preempted => format!(
                "The OS kept the frame's threads off their cores for {time}{usually}. The longest \
                 stretch was on {thread}, {}.",
                match entry {
                    _ if has_name => format!("in {job}"),
                    None if self.frame.runs_on(charge.span.thread) => "in its own code".into(),
                    _ => "which had work to wake up for".into(),
                },
            ),
            CauseKind::RingFull => format!(
                "All {} job slots were in use, so {thread} spent {time} running jobs to make room.",
                trace.header().settings.capacity,
            ),
            CauseKind::OutOfThreads => format!(
                "{} stood ready for {time} with no thread to run it: `max_threads` is {}, and \
                 jobs such as {job} held them while they blocked or waited.",
                waiter.map_or("A job".into(), |job| format!("The job {job}")),
                trace.header().settings.max_threads,
            ),
            CauseKind::ExternalWait => format!(
                "{} waited {time} for {job}, outside the scheduler{usually}.",
                waiter.map_or("The frame".into(), |job| format!("The job {job}")),
            ),
            CauseKind::OutsideJobs if has_name => {
                format!("The timer {job} on {thread} covers {time} outside any job{usually}.")
            }
            CauseKind::OutsideJobs => {
                format!("The frame spent {time} on {thread} outside any job or timer{usually}.")
            }
            // A mechanism brings its own words.
            _ => String::new(),
        }
    }

    fn growth(&self, account: Account, job: &str) -> String {
        let Some(name) = account.1 else {
            return String::new();
        };
        let growth = Growth::new(name, self.profile, self.baseline);
        let (time, usual) = (Time(growth.time), Time(growth.usual_time));
        let items = counted(growth.items as usize, "item");
        let charge = self
            .profile
            .everywhere
            .0
            .get(&(CauseKind::SlowJob, Some(name)));
        let verb = match charge.is_some_and(|c| c.unsampled.max(c.off_core) > c.time / 2) {
            true => "ran",
            false => "computed",
        };
        let did = match account.0 {
            CauseKind::MoreWork => format!("The job {job} had {items}, which took {time}"),
            _ if growth.items > 1 => format!("The job {job} {verb} for {time} in {items}"),
            _ => format!("The job {job} {verb} for {time}"),
        };
        match account.0 {
            _ if self.baseline.is_empty() => format!("{did}."),
            _ if growth.usual_time == 0 => format!("{did}. An ordinary frame does not run it."),
            CauseKind::MoreWork => format!(
                "{did}, against {} and {usual} in an ordinary frame.",
                counted(growth.usual_items as usize, "item"),
            ),
            _ => format!("{did}, against {usual} in an ordinary frame."),
        }
    }

    /// What the samples of processor use add, or cannot tell.
    fn doubt(&self, account: Account) -> String {
        let Some(charge) = self.profile.path.0.get(&account) else {
            return String::new();
        };
        let much = |time: Nanos| time > charge.time / 4;
        if much(charge.unsampled) {
            " The trace has no processor times for it, so it may as well have slept or been \
             preempted."
                .into()
        } else if much(charge.off_core) {
            format!(
                " For {} of that it was off its core. This platform counts no context switches, \
                 so it either slept or was preempted.",
                Time(charge.off_core),
            )
        } else if much(charge.asleep) {
            format!(" It was asleep for {} of that.", Time(charge.asleep))
        } else {
            String::new()
        }
    }
}

/// Whether the wait was `Deferred`'s, for a job that was being polled as it should be.
fn lost_patience(trace: &Trace, charge: &Charge) -> bool {
    let wait = charge.span.entry.and_then(|id| trace.entry(id)?.wait());
    wait.is_some_and(|wait| wait.call == WaitCall::Deferred)
}

pub(super) fn remedy(trace: &Trace, frame: &FrameInfo, kind: CauseKind, charge: &Charge) -> String {
    let has_name = charge.site.is_some();
    let (settings, cores) = (&trace.header().settings, trace.header().hardware.cores);
    let is_named = |name| charge.site.is_some_and(|site| trace.name(site) == name);
    let text = match kind {
        CauseKind::SlowJob if is_named(crate::format::EPOCH_DESTRUCTORS) => {
            "Another library has left a value with a slow destructor to crossbeam-epoch, which runs \
             it on any thread that steals work. Have that value send its contents to a background job."
        }
        CauseKind::SlowJob => {
            "See why it had more to do. If the work is needed, spread it over frames."
        }
        CauseKind::MoreWork => {
            "Cap the items of one frame and carry the rest over, or move them to the Background tier."
        }
        CauseKind::BackgroundOnFrameThread if mail::charged(trace, charge).is_some() => {
            "Give `run_for` a shorter slice. It cannot interrupt an item, so send long work as a \
             parallel job with a `batch`, or as a future that yields."
        }
        CauseKind::BackgroundOnFrameThread if settings.workers == 0 => {
            "With no workers the frame thread runs all background work. Add a worker, or split the \
             job into short batches."
        }
        CauseKind::BackgroundOnFrameThread if !frame.guard => {
            "Turn the frame guard on, so that the frame thread starts no background item."
        }
        CauseKind::BackgroundOnFrameThread => {
            "The guard lets the frame thread run background work that it waits for. Poll that work \
             instead."
        }
        CauseKind::WorkersInBackground if !frame.guard => {
            "Call `checkpoint` in it where it holds no lock, or turn the frame guard on and give it \
             short batches. If it cannot be cut up, use `idle_workers`."
        }
        CauseKind::WorkersInBackground => {
            "Call `checkpoint` in it where it holds no lock, or give it short batches, as the guard \
             does for a parallel job with no `batch`. If it cannot be cut up, use `idle_workers`."
        }
        CauseKind::WaitedOnBackground if lost_patience(trace, charge) => {
            "The background tier is behind: give it less work or more workers, leave idle time \
             between frames, or use `Deferred::with_patience`."
        }
        CauseKind::WaitedOnBackground => {
            "Poll it instead of completing it: `Deferred` hands the result over once it is ready."
        }
        CauseKind::BackgroundDependency => {
            "Drop the edge, and let the frame use the last finished result through `Deferred`. If \
             the frame does need this one, give the job a frame priority."
        }
        CauseKind::WaitedOnBlocking => {
            "Move the blocking call to a background job, and poll for its result."
        }
        CauseKind::UndeclaredBlocking => {
            "The trace does not show what it slept for; stacks would. Move that wait out of what the \
             frame needs. `blocking` around it frees the seat, but does not shorten the wait."
        }
        CauseKind::Preempted if cores > 0 && settings.workers >= cores => {
            return format!(
                "Use fewer workers: {} and the frame thread share {}. Then look for other busy \
                 threads and programs.",
                settings.workers,
                counted(cores as usize, "core"),
            );
        }
        CauseKind::Preempted => {
            "Look for busy threads outside the scheduler and for other programs, or use fewer workers."
        }
        CauseKind::RingFull => "Raise `capacity`, or schedule many small jobs as one parallel job.",
        CauseKind::OutOfThreads => {
            "Raise `max_threads`, move the jobs that block to the Background tier, or replace their \
             waits with `after`, which needs no thread."
        }
        CauseKind::ExternalWait => {
            "Look at what it waits for, or wait later, so that the wait overlaps other work."
        }
        CauseKind::OutsideJobs if has_name && charge.asleep > charge.time / 2 => {
            "The trace does not show what it slept for; stacks would. Poll instead of waiting, or \
             make that call on another thread."
        }
        CauseKind::OutsideJobs if has_name => {
            "Spread that work over frames, or move what need not be on this thread into jobs."
        }
        CauseKind::OutsideJobs => {
            "Put timers around the frame thread's own code or turn on stacks to find it, and mark its \
             waits with `external_wait`."
        }
        // A mechanism brings its own.
        _ => "",
    };
    text.to_owned()
}

#[test]
fn only_a_downloaded_crates_path_is_shortened() {
    let paths = [
        "/home/a/.cargo/registry/src/index/png-1/src/lib.rs",
        r"C:\cargo\registry\src\index\png-1\lib.rs",
        "src/game.rs",
    ];
    assert_eq!(
        paths.map(short_path),
        ["png-1/src/lib.rs", r"png-1\lib.rs", "src/game.rs"]
    );
}
