//! A job with declared data that runs on the thread that declares it.

use std::panic::resume_unwind;

use framewise_trace::format::WaitCall;

use crate::context::Cx;
use crate::error::panic_message;
use crate::graph::{self, Dependencies, NewJob};
use crate::jobs::key::Key;
use crate::jobs::transitions::Held;
use crate::pool::obligations::Target;
use crate::recorder::Releaser;
use crate::wait;
use crate::{JobError, dispatch};

/// Makes a job for `f`, tells `declare` of it, waits for its dependencies and runs it here.
///
/// If they fail, so does the job. That skips all that was declared after it, which is why it
/// may then finish before they have.
#[track_caller]
pub(crate) fn run_in_turn<R>(
    cx: Cx<'_>,
    job: &NewJob<'_>,
    declare: impl FnOnce(Key),
    f: impl FnOnce() -> R,
) -> R {
    let key = graph::submit_held(
        cx,
        &NewJob {
            after: &Dependencies::NONE,
            scope: None,
            ..*job
        },
        Held::Running,
    );
    declare(key);
    let name = graph::name_of(cx, key);
    let finish = || graph::finish_now(cx, key, Releaser::dependency(key.id()));
    let fail = |error| graph::fail_in(cx, job.scope.map(|scope| scope.key), key, error, None);
    if let Err(error) = wait_for_turn(cx, job.after, name) {
        fail(error.clone());
        finish();
        panic!("{error}");
    }
    let (result, _) = dispatch::seated(cx, || {
        // Whoever waits for the job beneath is waiting for this one too.
        let _forking = graph::begin_forking(cx);
        graph::publish_fork(cx, Target::Job(key));
        dispatch::run_here(cx, job, Some(key), |_| f())
    });
    if let Err(payload) = &result {
        fail(JobError::Panicked {
            job: name,
            message: panic_message(&**payload).into(),
        });
    }
    finish();
    result.unwrap_or_else(|payload| resume_unwind(payload))
}

/// It collects no panic, so that the scope resumes the real one rather than this job's.
fn wait_for_turn(cx: Cx<'_>, after: &Dependencies, name: &'static str) -> Result<(), JobError> {
    let turn = match *after.as_array() {
        [None, ..] => return Ok(()),
        [Some(only), None, ..] if only != Key::FOREIGN => only,
        _ => graph::link(cx, *after),
    };
    wait::until(cx, Target::Job(turn), WaitCall::Run).map_err(|stuck| stuck.error(name))?;
    (cx.core.failure_of(turn)).map_or(Ok(()), |error| Err(error.inherited_by(name)))
}
