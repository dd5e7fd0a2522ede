//! Writes a first budget file.

use std::collections::BTreeSet;

use super::check::warm_frames;
use super::{Bound, BudgetError, Budgets, VERSION};
use crate::analysis::report::counted;
use crate::analysis::{FrameInfo, MetricKind, Stats, Trace};
use crate::format::Priority;

/// One interrupt can cost this much, so a tighter limit would fail at random.
const LEAST_LIMIT_NS: f64 = 100_000.0;

/// Fewer frames have no percentiles to speak of, and only their median is limited. Where they are
/// a minor phase, such as loading, its jobs vary too much from run to run to be limited at all.
const LEAST_FRAMES_FOR_TAILS: usize = 40;

/// The text of a budget file that a good `trace` passes, with `headroom` to spare (0.5 is 50%).
///
/// For each phase it limits the frame time, and the time of each frame job and timer that most of
/// its frames have. The first `warmup_frames` of the run are left out.
pub fn draft(trace: &Trace, warmup_frames: u32, headroom: f64) -> Result<String, BudgetError> {
    let mut frames = warm_frames(trace, warmup_frames)?;
    frames.retain(|frame| frame.is_whole());
    if frames.is_empty() {
        return Err(BudgetError::new(
            None,
            "the trace has no whole frame: all lost events",
        ));
    }
    let mut text = format!(
        "# Budgets for `framewise check`, from {} with {:.0}% of headroom.\n\
         version = {VERSION}\nwarmup_frames = {warmup_frames}\n",
        counted(frames.len(), "frame"),
        100.0 * headroom,
    );
    let phase = |frame: &FrameInfo| frame.phase.map_or("", |phase| trace.name(phase));
    let phases: BTreeSet<_> = frames.iter().map(|frame| phase(frame)).collect();
    for &name in &phases {
        let frames: Vec<_> = frames
            .iter()
            .copied()
            .filter(|frame| phase(frame) == name)
            .collect();
        text += &phase_budgets(trace, &frames, (phases.len() > 1).then_some(name), headroom);
    }
    // A trace that cannot be judged is no ground for budgets either.
    Budgets::read(text.as_bytes())?.check(trace)?;
    Ok(text)
}

fn phase_budgets(
    trace: &Trace,
    frames: &[&FrameInfo],
    phase: Option<&str>,
    headroom: f64,
) -> String {
    let background = trace
        .jobs()
        .iter()
        .filter(|job| job.priority == Priority::Background);
    let background: BTreeSet<_> = background.map(|job| job.name.as_str()).collect();
    let is_short = frames.len() < LEAST_FRAMES_FOR_TAILS;
    let is_minor = frames.len() * 2 < trace.frames().len() && phase.is_some();
    let mut text = String::new();
    for metric in trace.metrics().all() {
        let bounds: &[Bound] = match metric.kind() {
            MetricKind::FrameTime if is_short => &[Bound::P50],
            MetricKind::FrameTime => &[Bound::P50, Bound::P95, Bound::P99],
            _ if is_short && is_minor => continue,
            MetricKind::JobTime if metric.subject().is_some_and(|job| background.contains(job)) => {
                continue;
            }
            MetricKind::JobTime | MetricKind::Timer => &[Bound::P50],
            _ => continue,
        };
        let stats = Stats::of(frames.iter().filter_map(|frame| metric.value(frame)));
        let Some(stats) = stats.filter(|stats| stats.p50 > 0.0) else {
            continue;
        };
        text += &format!("\n[[budget]]\nmetric = \"{}\"\n", metric.kind().key());
        for (key, value) in [("name", metric.subject()), ("phase", phase)] {
            text.extend(value.map(|value| format!("{key} = {}\n", toml::Value::from(value))));
        }
        for bound in bounds {
            let limit = round_up(bound.of(&stats) * (1.0 + headroom));
            text += &format!("{} = \"{}ms\"\n", bound.key(), limit / 1e6);
        }
    }
    text
}

/// To two significant digits.
fn round_up(nanos: f64) -> f64 {
    let nanos = nanos.max(LEAST_LIMIT_NS);
    let step = 10_f64.powi(nanos.log10() as i32 - 1);
    (nanos / step).ceil() * step
}
