//! Another executor's waker is the user's code, and runs in the middle of finishing a job.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

use framewise::{Priority, Spawner};

use crate::reentrancy::use_everything;
use crate::support::{ALL_COUNTS, eventually, scheduler, with_workers};

/// As an executor that polls its task where it is woken.
struct Inline(Spawner, AtomicUsize);

impl Wake for Inline {
    fn wake(self: Arc<Self>) {
        use_everything(&self.0);
        self.1.fetch_add(1, SeqCst);
    }
}

#[test]
fn a_waker_can_schedule_and_wait() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let inline = Arc::new(Inline(jobs.spawner(), AtomicUsize::new(0)));
        let waker = Waker::from(Arc::clone(&inline));
        let priorities = [Priority::Normal, Priority::Background].repeat(10);
        for (round, priority) in priorities.into_iter().enumerate() {
            let start = jobs.signal("start");
            jobs.scope(|s| {
                let job = s.job("awaited").priority(priority).after(&start);
                let job = job.spawn(|| ());
                let next = s.job("next").after(job).spawn(|| ());
                let mut done = pin!(job.into_future());
                let context = &mut Context::from_waker(&waker);
                assert!(done.as_mut().poll(context).is_pending());
                start.set();
                jobs.complete(next).unwrap();
                eventually(|| inline.1.load(SeqCst) == round + 1);
            });
        }
    });
}
