//! Writes a first budget file, with limits that the noise of a good build does not break.

use std::collections::{BTreeMap, BTreeSet};

use super::check::warm_frames;
use super::{Bound, BudgetError, Budgets, Gauge, VERSION};
use crate::analysis::report::{counted, write_json};
use crate::analysis::{FrameInfo, Metric, MetricKind, Trace};
use crate::format::Priority;

/// Headroom is a share of at least this. Cold caches alone can double a shorter job.
const STEADY_NS: f64 = 1e6;

/// What a shared machine may add to one frame in twenty, and to its worst frame.
const COMMON_NOISE_NS: f64 = 5e6;
const RARE_NOISE_NS: f64 = 50e6;

/// What a cold disk may add to a call inside `blocking`.
const BLOCKING_NOISE_NS: f64 = 1e6;

/// Another run's median may be that of the slowest of this many stretches of this one.
const STRETCHES: usize = 5;

/// The share of its frames, and the least number, that a good run may have late by chance.
const CHANCE_LATE_SHARE: f64 = 0.01;
const CHANCE_LATE_FRAMES: f64 = 2.0;

/// Fewer frames have no percentiles to speak of. Where they are a minor phase, such as loading, its
/// jobs vary too much from run to run to be limited at all.
const LEAST_FRAMES_FOR_TAILS: usize = 40;

/// The text of a budget file that a good `trace` passes, with `headroom` to spare (0.5 is 50%).
/// [`Draft`] takes several traces.
pub fn draft(trace: &Trace, warmup_frames: u32, headroom: f64) -> Result<String, BudgetError> {
    let mut draft = Draft::new(warmup_frames, headroom);
    draft.add(trace)?;
    draft.text()
}

/// A budget file that some good runs all pass.
///
/// For each phase it limits the late frames, the worst frame and the frame time, and the time of
/// each frame job and timer that most frames have.
#[derive(Clone, Debug)]
pub struct Draft {
    warmup_frames: u32,
    headroom: f64,
    runs: usize,
    frames: usize,
    phases: BTreeSet<String>,
    /// In nanoseconds; for late frames, in percent.
    limits: BTreeMap<Limited, Vec<(Bound, f64)>>,
}

/// A phase, a metric (`None` for late frames) and its subject.
type Limited = (String, Option<MetricKind>, Option<String>);

impl Draft {
    /// Leaves out the first `warmup_frames` of each run, and spares `headroom` (0.5 is 50%).
    pub fn new(warmup_frames: u32, headroom: f64) -> Draft {
        Draft {
            warmup_frames,
            headroom,
            runs: 0,
            frames: 0,
            phases: BTreeSet::new(),
            limits: BTreeMap::new(),
        }
    }

    /// Raises the limits to fit one more run, and drops those on what it does not have.
    pub fn add(&mut self, trace: &Trace) -> Result<(), BudgetError> {
        let mut own = Draft::new(self.warmup_frames, self.headroom);
        let mut phases = BTreeMap::<_, Vec<_>>::new();
        let frames = warm_frames(trace, self.warmup_frames)?;
        for frame in frames.into_iter().filter(|frame| frame.is_whole()) {
            let phase = frame.phase.map_or("", |phase| trace.name(phase));
            phases.entry(phase).or_default().push(frame);
        }
        if phases.is_empty() {
            let problem = "the trace has no whole frame: all lost events";
            return Err(BudgetError::new(None, problem));
        }
        for (phase, frames) in &phases {
            own.add_phase(trace, phase, frames, phases.len() > 1);
        }
        // A trace that cannot be judged is no ground for budgets either.
        Budgets::read(own.text()?.as_bytes())?.check(trace)?;

        if self.runs == 0 {
            self.limits.clone_from(&own.limits);
        }
        self.limits.retain(|limited, limits| {
            let more = own.limits.get(limited).map_or(&[][..], Vec::as_slice);
            limits.retain_mut(|(bound, limit)| {
                let same = more.iter().find(|other| other.0 == *bound);
                same.map(|other| *limit = limit.max(other.1)).is_some()
            });
            !limits.is_empty()
        });
        self.runs += 1;
        self.frames += own.frames;
        self.phases.extend(own.phases);
        Ok(())
    }

    fn add_phase(&mut self, trace: &Trace, phase: &str, frames: &[&FrameInfo], has_others: bool) {
        self.frames += frames.len();
        self.phases.insert(phase.to_owned());
        let count = frames.len() as f64;
        let late = frames.iter().filter(|frame| frame.late).count() as f64;
        // A count of chance events varies by about its square root.
        let chance = 3.0 * late.sqrt() + CHANCE_LATE_FRAMES.max(CHANCE_LATE_SHARE * count);
        let share = (late * (1.0 + self.headroom) + chance) / count;
        let limits = vec![(Bound::Max, 100.0 * share.min(1.0))];
        self.limits.insert((phase.to_owned(), None, None), limits);

        let jobs = trace.jobs().iter();
        let background = jobs.filter(|job| job.priority == Priority::Background);
        let background: BTreeSet<_> = background.map(|job| job.name.as_str()).collect();
        let is_minor = has_others && frames.len() * 2 < trace.frames().len();
        let positions: Vec<_> = frames.iter().map(|frame| frame.position as u32).collect();
        for metric in trace.metrics().all() {
            let (kind, name) = (metric.kind(), metric.subject());
            if kind == MetricKind::JobTime && name.is_some_and(|job| background.contains(job)) {
                continue;
            }
            let limits = self.limits_of(metric, &positions, is_minor);
            let limited = (phase.to_owned(), Some(kind), name.map(str::to_owned));
            (self.limits).extend(limits.map(|limits| (limited, limits)));
        }
    }

    fn limits_of(
        &self,
        metric: &Metric,
        positions: &[u32],
        is_minor: bool,
    ) -> Option<Vec<(Bound, f64)>> {
        use MetricKind as Kind;
        let is_short = positions.len() < LEAST_FRAMES_FOR_TAILS;
        let bounds: &[Bound] = match metric.kind() {
            Kind::FrameTime | Kind::FrameInterval if is_short && is_minor => &[Bound::Max],
            Kind::FrameInterval => &[Bound::P50, Bound::Max],
            Kind::FrameTime if is_short => &[Bound::P50, Bound::Max],
            Kind::FrameTime => &[Bound::P50, Bound::P95, Bound::Max],
            _ if is_short && is_minor => return None,
            Kind::BlockingTime => &[usual_call(metric, positions)?],
            Kind::JobTime | Kind::Timer | Kind::OutsideJobs => &[Bound::P50],
            _ => return None,
        };
        let stats = metric.stats_in(positions);
        let stats = stats.filter(|stats| bounds[0].of(stats) > 0.0)?;
        let with_headroom =
            |time: f64, noise: f64| round_up(time + noise.max(self.headroom * time.max(STEADY_NS)));
        let slowest_median = || {
            let stretches = positions.chunks(positions.len().div_ceil(STRETCHES));
            let medians = stretches.filter_map(|frames| Some(metric.stats_in(frames)?.p50));
            medians.fold(stats.p50, f64::max)
        };
        let limit = |bound: Bound| match bound {
            _ if metric.kind() == Kind::BlockingTime => {
                with_headroom(bound.of(&stats), BLOCKING_NOISE_NS)
            }
            Bound::P50 => with_headroom(slowest_median(), 0.0),
            Bound::Max => with_headroom(stats.max, RARE_NOISE_NS),
            _ => with_headroom(bound.of(&stats), COMMON_NOISE_NS),
        };
        Some(bounds.iter().map(|&bound| (bound, limit(bound))).collect())
    }

    /// The file. It fails if the runs have no phase in common.
    pub fn text(&self) -> Result<String, BudgetError> {
        if self.limits.is_empty() {
            let problem = "the traces have no phase in common: give runs of one scene";
            return Err(BudgetError::new(None, problem));
        }
        let mut text = format!(
            "# Budgets for `framewise check`, from {} in {} with {:.0}% of headroom.\n\
             version = {VERSION}\nwarmup_frames = {}\n\
             # A frame that was late because the OS took the core is not held against the build.\n\
             excuse_preemption = true\n",
            counted(self.frames, "frame"),
            counted(self.runs, "run"),
            100.0 * self.headroom,
            self.warmup_frames,
        );
        for ((phase, kind, name), limits) in &self.limits {
            let gauge = kind.map_or(Gauge::LateFrames, Gauge::Metric);
            text += &format!("\n[[budget]]\nmetric = \"{}\"\n", gauge.key());
            let phase = Some(phase).filter(|_| self.phases.len() > 1);
            for (key, value) in [("name", name.as_ref()), ("phase", phase)] {
                text.extend(value.map(|value| format!("{key} = {}\n", quoted(value))));
            }
            for (bound, limit) in limits {
                text += &match kind {
                    Some(_) => format!("{} = \"{}ms\"\n", bound.key(), limit / 1e6),
                    None => format!("{} = \"{}%\"\n", bound.key(), (10.0 * limit).ceil() / 10.0),
                };
            }
        }
        Ok(text)
    }
}

/// The lowest percentile that shows a usual call, of a job that may block in few frames.
fn usual_call(metric: &Metric, positions: &[u32]) -> Option<Bound> {
    let share = metric.cells_in(positions).0.len() as f64 / positions.len() as f64;
    let above = [
        (Bound::P50, 0.5),
        (Bound::P90, 0.1),
        (Bound::P95, 0.05),
        (Bound::P99, 0.01),
    ];
    let is_well_within = |&(_, above): &(Bound, f64)| share >= 1.5 * above;
    Some(above.into_iter().find(is_well_within)?.0)
}

/// A string of JSON is one of TOML too, and ours spells out all that a terminal would obey.
fn quoted(text: &str) -> String {
    let mut bytes = Vec::new();
    write_json(&mut bytes, &text).expect("a Vec has room");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

/// To two significant digits.
fn round_up(nanos: f64) -> f64 {
    let step = 10_f64.powi(nanos.log10() as i32 - 1).max(1.0);
    (nanos / step).ceil() * step
}
