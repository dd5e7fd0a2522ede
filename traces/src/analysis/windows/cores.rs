//! Shares work among the cores, and takes its results in order.

use std::num::NonZero;
use std::sync::mpsc::sync_channel;
use std::thread;

use crate::format::ReadError;

/// Each thread holds a window, so this bounds the memory.
const MOST_THREADS: usize = 12;

/// Gives `take` the result of `work` on each task, and `progress` the part of them that is done.
/// No thread gets more than one result ahead.
pub(super) fn in_order<T: Sync, R: Send>(
    tasks: &[T],
    progress: impl Fn(f64),
    work: impl Fn(&T) -> Result<R, ReadError> + Sync,
    mut take: impl FnMut(R),
) -> Result<(), ReadError> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = cores.min(MOST_THREADS).min(tasks.len());
    thread::scope(|scope| {
        let start = |first: usize| {
            let (send, results) = sync_channel(1);
            let mut own = tasks[first..].iter().step_by(threads).map(&work);
            // It stops once the results are dropped, as they are after an error.
            let run = move || own.all(|result| send.send(result).is_ok());
            let started = (threads > 1).then(|| thread::Builder::new().spawn_scoped(scope, run));
            started?.ok().map(|_| results)
        };
        let helpers: Vec<_> = (0..threads).map(start).collect();
        for (done, (task, helper)) in (1..).zip(tasks.iter().zip(helpers.iter().cycle())) {
            let result = helper.as_ref().and_then(|results| results.recv().ok());
            take(result.unwrap_or_else(|| work(task))?);
            progress(f64::from(done) / tasks.len() as f64);
        }
        Ok(())
    })
}
