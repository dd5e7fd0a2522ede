//! What libraries count on rayon for, with an engine's scheduler beneath it.

mod broadcast;
mod index;
mod libraries;
mod pools;
mod priority;
mod spawn;
mod trace;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use framewise::{Builder, Priority, Scheduler, Spawner};

/// It only catches a hang.
const HANG: Duration = Duration::from_secs(120);

/// Runs `test` on the frame thread of a new engine. There is one engine to a process, so one at a time.
fn in_engine(builder: Builder, test: impl FnOnce(&Scheduler) + Send + 'static) {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let (done, ended) = mpsc::channel::<()>();
    let frame_thread = thread::spawn(move || {
        let _done = done;
        let jobs = builder.build().unwrap();
        rayon_core::use_framewise(&jobs);
        test(&jobs);
    });
    let hung = ended.recv_timeout(HANG) == Err(mpsc::RecvTimeoutError::Timeout);
    assert!(!hung, "it hung");
    (frame_thread.join()).unwrap_or_else(|payload| std::panic::resume_unwind(payload));
}

fn with_workers(counts: impl IntoIterator<Item = usize>, test: fn(&Scheduler)) {
    for workers in counts {
        in_engine(Scheduler::builder().workers(workers), test);
    }
}

fn until(is_so: impl Fn() -> bool) {
    while !is_so() {
        thread::sleep(Duration::from_micros(100));
    }
}

/// Keeps every worker in a job that is none of rayon's, until it is dropped.
struct Busy(Arc<AtomicBool>);

impl Busy {
    fn new(jobs: &Spawner) -> Busy {
        let (stop, (started, starts)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
        for _ in 0..jobs.worker_count() {
            let (stop, started) = (Arc::clone(&stop), started.clone());
            jobs.job("busy").may_block().spawn(move || {
                started.send(()).unwrap();
                until(|| stop.load(SeqCst));
            });
        }
        starts.iter().take(jobs.worker_count()).for_each(drop);
        Busy(stop)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Runs `f` on the frame thread, in a frame job and in a background job, and behind busy workers.
fn from_everywhere(jobs: &Spawner, f: fn()) {
    f();
    for priority in [Priority::Normal, Priority::Background] {
        let job = jobs.job("caller").priority(priority).may_block().spawn(f);
        jobs.wait(job).unwrap();
    }
    let _busy = Busy::new(jobs);
    f();
}
