//! Handles and tasks.

use std::sync::{Arc, mpsc};

use framewise::{JobError, JobHandle, Scheduler, Spawner, Task};

use crate::support::*;

#[test]
fn the_types_can_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn handle<T: Copy + Send + Sync>() {}
    fn error<T: std::error::Error + Send + Sync>() {}
    shared::<(
        Scheduler,
        Spawner,
        Task<std::cell::Cell<u8>>,
        framewise::Signal,
        framewise::BuildError,
    )>();
    handle::<JobHandle>();
    error::<JobError>();
}

#[test]
fn a_task_hands_over_its_value_once_and_drops_one_that_nobody_takes() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, value, start) = (
            scheduler(workers),
            Arc::new([7u8; 3]),
            mpsc::channel::<()>(),
        );
        let spawn = || {
            let value = value.clone();
            jobs.job("task").spawn_task(move || (value, [0u64; 40]))
        };
        let (mut taken, kept, dropped) = (spawn(), spawn(), spawn().handle());
        jobs.complete(jobs.combine(&[taken.handle(), kept.handle(), dropped]))
            .unwrap();
        assert_eq!(*taken.try_take().unwrap().unwrap().0, [7; 3]);
        assert!(taken.try_take().is_none());
        assert_eq!(Arc::strong_count(&value), 2);
        drop(kept);
        assert_eq!(Arc::strong_count(&value), 1);

        let text = String::from("borrowed");
        let word = jobs.scope(|s| {
            let mut task = s.job("scoped").spawn_task({
                let (text, go) = (&text, start.1);
                move || go.recv().map(|()| &text[..6])
            });
            assert!(task.try_take().is_none());
            start.0.send(()).unwrap();
            task
        });
        assert_eq!(word.complete(), Ok(Ok("borrow")));
    });
}
