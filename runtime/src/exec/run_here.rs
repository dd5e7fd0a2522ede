//! Items that never pass through a queue, because their caller runs them where it stands.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use framewise_trace::format::{Source, WaitCall};

use super::Cx;
use super::active::Work;
use super::dependencies::Dependencies;
use super::submit::NewJob;
use super::wait::Stuck;
use crate::JobError;
use crate::error::panic_message;
use crate::jobs::group::Payload;
use crate::jobs::key::{FIRST_SLOTLESS, Key};
use crate::jobs::state::{Phase, Tier};
use crate::pool::obligations::Target;
use crate::recorder::{ItemStart, Releaser, Ticks};
use crate::sync::atomic::Ordering::Relaxed;

impl Cx<'_> {
    /// Runs `f` as an item of `job`, and passes it the time. Returns its result and how long it
    /// took. With no `key` it is a batch of a loop that has no slot.
    #[inline]
    pub(super) fn run_here<R>(
        self,
        job: &NewJob<'_>,
        key: Option<Key>,
        f: impl FnOnce(Ticks) -> R,
    ) -> (Result<R, Payload>, Ticks) {
        let (clock, log) = (&self.core.recorder, self.local.log.as_ref());
        let below = self.inherited_work();
        let mut work = Work {
            priority: job.priority,
            key: key.or(below.key),
            ..below
        };
        let (seat, debt) = self.charge_seat(Tier::of(job.priority));
        let mut start = clock.now();
        if let (Some(log), Some(site)) = (log, job.site) {
            let id = key.unwrap_or_else(|| self.slotless_key()).id();
            let begun = ItemStart {
                job: id,
                site,
                tag: job.tag,
                priority: job.priority,
                seat,
                ready: start,
                source: Source::Claimed,
                share: false,
                debt,
                batch: key.is_none(),
                frame: work.frame,
                released_by: self.as_releaser(),
            };
            let samples = log.samples_at(start);
            log.begin_item(start, || begun);
            // A sample takes microseconds, which would make a short loop look worth sharing.
            if samples {
                start = clock.now();
            }
            work.id = Some(id);
        }
        let result = self.enter(work, |_| catch_unwind(AssertUnwindSafe(|| f(start))));
        let end = clock.now();
        log.inspect(|log| log.end_item(end, result.is_err()));
        (result, end.saturating_sub(start))
    }

    fn slotless_key(self) -> Key {
        let count = &self.core.sleepers.record(self.local.index).slotless_loops;
        // Relaxed: only this thread uses it.
        let generation = count.load(Relaxed).checked_add(1).unwrap_or(1);
        count.store(generation, Relaxed);
        Key::new(FIRST_SLOTLESS + self.local.index, generation)
    }

    /// Makes a job for `f`, tells `declare` of it, waits for its dependencies and runs it here.
    ///
    /// If they fail, so does the job. That skips all that was declared after it, which is why it
    /// may then finish before they have.
    #[track_caller]
    pub(crate) fn run_in_turn<R>(
        self,
        job: &NewJob<'_>,
        declare: impl FnOnce(Key),
        f: impl FnOnce() -> R,
    ) -> R {
        let key = self.submit_held(
            &NewJob {
                after: &Dependencies::NONE,
                scope: None,
                ..*job
            },
            Phase::Running,
        );
        declare(key);
        let name = self.name_of(key);
        let finish = || {
            self.finish(key, self.recorded_time(), Releaser::dependency(key.id()));
            self.settle();
        };
        if let Err(error) = self.wait_for_turn(job.after, name) {
            self.fail(key, error.clone(), None);
            finish();
            panic!("{error}");
        }
        let (result, _) = self.seated(|| {
            // Whoever waits for the job beneath is waiting for this one too.
            self.top().inspect(|top| top.offer_all_halves());
            let obligations = self.obligations().len();
            self.publish_fork(Target::Job(key));
            let result = self.run_here(job, Some(key), |_| f());
            self.obligations().truncate(obligations);
            result
        });
        if let Err(payload) = &result {
            self.fail(
                key,
                JobError::Panicked {
                    job: name,
                    message: panic_message(&**payload).into(),
                },
                None,
            );
        }
        finish();
        result.unwrap_or_else(|payload| resume_unwind(payload))
    }

    /// It collects no panic, so that the scope resumes the real one rather than this job's.
    fn wait_for_turn(self, after: &Dependencies, name: &'static str) -> Result<(), JobError> {
        let turn = match *after.as_array() {
            [None, ..] => return Ok(()),
            [Some(only), None, ..] if only != Key::FOREIGN => only,
            _ => self.link(*after),
        };
        self.wait(Target::Job(turn), WaitCall::Run)
            .map_err(|Stuck| JobError::Deadlock { job: name })?;
        self.core
            .outcome(turn)
            .map_err(|error| error.inherited_by(name))
    }
}

#[cfg(all(test, target_os = "linux", not(loom)))]
mod tests {
    use std::panic::Location;
    use std::time::Duration;

    use framewise_trace::format::Event;

    use super::*;
    use crate::recorder::Site;

    #[test]
    fn a_usage_sample_does_not_count_as_the_time_of_a_loop() {
        let jobs = crate::Scheduler::builder().workers(0).build().unwrap();
        let job = NewJob {
            site: Some(Site::intern("loop".into(), Location::caller())),
            ..NewJob::link(&Dependencies::NONE)
        };
        // A thread's first item takes a sample.
        let (_, took) = jobs.core.with_cx(|cx| cx.run_here(&job, None, |_| ()));

        let events = jobs.recorder().snapshot(Duration::MAX);
        let recorded = events.iter().find_map(|event| match event {
            Event::Item(item) => Some(item.end? - item.start),
            _ => None,
        });
        // Rounding to whole nanoseconds may move each end by one.
        let at_least = Duration::from_nanos(recorded.unwrap().saturating_sub(4));
        assert!(took < jobs.recorder().ticks_in(at_least));
    }
}
