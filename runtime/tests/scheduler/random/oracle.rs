//! What must be true of a run, given its program.

use std::sync::atomic::Ordering::SeqCst;

use framewise::{JobError, Priority, RecorderReport};
use framewise_trace::format::Event;

use super::program::{Job, Kind, Program};
use super::runner::Report;

pub fn check(program: &Program, report: &Report) -> Vec<String> {
    let mut problems = report.run.problems.lock().unwrap().clone();
    let allowed =
        program.max_threads + program.idle_workers + usize::from(program.shutdown.is_inside_a_job);
    let gave_up = |report: &RecorderReport| {
        matches!(
            report,
            RecorderReport::OutOfThreads { .. } | RecorderReport::SignalGivenUp { .. }
        )
    };
    if report.reports.any(gave_up) {
        problems.push("the scheduler gave up on a wait".into());
    }
    if report.threads_left > 0
        || (report.most_threads > allowed && !report.reports.went_past_the_cap())
    {
        problems.push(format!(
            "{} threads at most, and {} left",
            report.most_threads, report.threads_left
        ));
    }
    for (id, job) in program.jobs.iter().enumerate() {
        let problem = check_job(program, report, id, job);
        problems.extend(
            problem.map(|problem| format!("job {id} ({:?}): {problem}", report.outcomes[id])),
        );
    }
    problems
}

fn check_job(program: &Program, report: &Report, id: usize, job: &Job) -> Option<&'static str> {
    let (facts, outcome) = (&report.run.facts[id], report.outcomes[id].as_ref()?);
    let started = facts.started.load(SeqCst);
    let indices = match job.kind {
        Kind::Plain | Kind::Future(_) => 1,
        Kind::Parallel(count) => count,
        Kind::Combined | Kind::Signal(..) => 0,
    };
    let dependency_failed = job
        .after
        .iter()
        .any(|&before| matches!(report.outcomes[before], Some(Err(_))));
    let is_dropped_signal = matches!(job.kind, Kind::Signal(false, _));
    let is_future = matches!(job.kind, Kind::Future(_));
    let shutdown_may_cancel = is_future
        || (program.shutdown.cancels
            && (job.priority == Priority::Background || matches!(job.kind, Kind::Signal(..))));
    let may_be_returned = job.on.is_some() && program.closes_mailboxes;
    let has_workers_throughout = program.workers > 0 && program.shutdown.after.is_none();
    let agrees = match outcome {
        Ok(()) => !dependency_failed && !job.panics && !is_dropped_signal && started == indices,
        Err(JobError::DependencyFailed { .. }) => dependency_failed && started == 0,
        Err(JobError::Panicked { .. }) => {
            !dependency_failed && job.panics && (1..=indices).contains(&started)
        }
        Err(JobError::Cancelled { .. }) => {
            !dependency_failed
                && (job.is_cancelled || is_dropped_signal || shutdown_may_cancel || may_be_returned)
                && started <= indices
        }
        Err(_) => false,
    };
    let is_its_item = |event: &&Event| matches!(event, Event::Item(item) if item.tag == Some(id as u64) && item.end.is_some());
    let items = report.events.iter().filter(is_its_item).count();
    let items_agree = match job.kind {
        // An await takes one more poll at most, and only if its job had not finished.
        Kind::Future(yields) => {
            (started * (1 + yields)..=1 + yields + job.awaits.len()).contains(&items)
        }
        _ => items == started,
    };
    let checks = [
        (agrees, "its outcome does not fit what ran"),
        (
            facts.closures_dropped.load(SeqCst) == facts.closures_made.load(SeqCst),
            "its closure was not dropped once",
        ),
        (
            !(job.may_block
                && job.on.is_none()
                && has_workers_throughout
                && facts.ran_outside.load(SeqCst)),
            "it may block, and ran outside",
        ),
        (!program.recording || items_agree, "the trace disagrees"),
    ];
    checks
        .into_iter()
        .find(|(holds, _)| !holds)
        .map(|(_, problem)| problem)
}
