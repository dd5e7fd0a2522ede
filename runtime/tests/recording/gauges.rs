//! What is measured beside the scheduler's own events.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use framewise::locks::Mutex;

use crate::support::*;

#[test]
fn a_free_lock_records_nothing_and_survives_a_panic() {
    let jobs = scheduler(0);
    let lock = Mutex::new(0);
    let _frame = jobs.begin_frame();
    (0..1000).for_each(|_| *lock.lock() += 1);
    let fail = || {
        let _held = lock.lock();
        assert!(lock.try_lock().is_none());
        std::panic::resume_unwind(Box::new(()))
    };
    assert!(thread::scope(|s| s.spawn(fail).join()).is_err());
    assert_eq!(*lock.try_lock().unwrap(), 1000);
    assert_eq!(all!(Trace::of(&jobs), LockWait), []);
}

#[test]
fn a_wait_for_a_lock_names_it_its_holder_and_both_places() {
    let jobs = scheduler(1);
    let lock = Mutex::named("routes", ());
    let (mut held_at, mut waited_at) = (0, 0);
    // Nothing shows that a thread is waiting yet, so a round in which it came late is repeated.
    wait_until(|| {
        let _frame = jobs.begin_frame();
        let (taken, is_taken) = mpsc::channel();
        jobs.scope(|s| {
            s.job("holder").spawn(|| {
                let _held;
                (_held, held_at) = (lock.lock(), line!());
                taken.send(()).unwrap();
                thread::sleep(Duration::from_millis(5));
            });
            is_taken.recv().unwrap();
            (_, waited_at) = (lock.lock(), line!());
        });
        !all!(Trace::of(&jobs), LockWait).is_empty()
    });
    let trace = Trace::of(&jobs);
    let wait = all!(trace, LockWait)[0];
    let line = |id| {
        all!(trace, Site)
            .iter()
            .find(|site| site.id == id)
            .unwrap()
            .line
    };
    assert_eq!(trace.name(wait.site), "routes");
    assert_eq!(wait.thread, all!(trace, Frame)[0].begin_thread);
    assert_eq!(wait.holder, Some(trace.items("holder")[0].thread));
    assert_eq!(
        [wait.site, wait.holder_site.unwrap()].map(line),
        [waited_at, held_at]
    );
}

#[test]
fn a_slow_element_is_recorded_by_its_index_in_a_loop_and_in_a_reduction() {
    const SLOW: usize = 137;
    // Each is long enough to be timed alone. Any may also be preempted, and so be recorded too.
    let element =
        |index| thread::sleep(Duration::from_micros(if index == SLOW { 2000 } else { 10 }));
    for workers in [0, 2] {
        let found = |run: &dyn Fn(&framewise::Spawner)| {
            let jobs = scheduler(workers);
            run(&jobs);
            let slow = all!(Trace::of(&jobs), SlowElements).into_iter();
            let mut ranges = slow.map(|slow| slow.first..slow.first + slow.count);
            ranges.find(|range| range.contains(&(SLOW as u64)))
        };
        assert_eq!(
            found(&|jobs| jobs.job("each").for_each(0..200, element)),
            Some(137..138)
        );
        assert_eq!(
            found(&|jobs| jobs.job("fixed").batch(50).for_each(0..200, element)),
            Some(137..138)
        );
        let reduce = |jobs: &framewise::Spawner| {
            jobs.job("sum")
                .reduce(0..200, || (), |(), index| element(index), |(), ()| ())
        };
        assert_eq!(found(&reduce), Some(136..140), "its parts are of four");
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::hint::black_box;

    use super::*;

    /// Longer than the recorder ever leaves between two samples.
    fn let_samples_age() {
        thread::sleep(Duration::from_millis(2));
    }

    fn compute(time: Duration) {
        let used = || {
            let text = fs::read_to_string("/proc/thread-self/schedstat").unwrap();
            Duration::from_nanos(text.split(' ').next().unwrap().parse().unwrap())
        };
        let until = used() + time;
        while used() < until {}
    }

    #[test]
    fn fresh_pages_and_reads_fall_in_the_stretch_that_had_them() {
        const BYTES: usize = 64 << 20;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("level");
        fs::write(&path, vec![1; 1 << 20]).unwrap();
        let jobs = scheduler(0);
        let run = |name, work: &(dyn Fn() + Sync)| {
            let_samples_age();
            jobs.scope(|s| {
                s.job(name).spawn(|| (work(), let_samples_age()).0);
            });
        };
        run("touch", &|| drop(black_box(vec![1u8; BYTES])));
        run("read", &|| drop(fs::read(&path).unwrap()));

        let trace = Trace::of(&jobs);
        let (touch, read) = (trace.item("touch"), trace.item("read"));
        let work = all!(trace, KernelWork);
        let work = work
            .iter()
            .find(|work| Some(work.end) == touch.end)
            .unwrap();
        // Huge pages are of 2 MiB.
        assert!(work.start <= touch.start && work.minor_faults as usize >= BYTES >> 21);
        let transfers = all!(trace, Transfers);
        assert_eq!(transfers.len(), 1, "{transfers:?}");
        assert_eq!(
            (Some(transfers[0].end), transfers[0].read >> 20),
            (read.end, 1)
        );
    }

    #[test]
    fn frames_show_the_memory_and_the_threads_beside_the_scheduler() {
        let Some(_) = child_folder() else {
            let test = "gauges::linux::frames_show_the_memory_and_the_threads_beside_the_scheduler";
            assert_passes(&mut own_process(test, &std::env::temp_dir()));
            return;
        };
        const WORK: Duration = Duration::from_millis(20);
        // Every frame is long, and so is counted.
        let jobs = builder(1).frame_budget(Duration::ZERO).build().unwrap();
        drop(jobs.begin_frame());
        let frame = jobs.begin_frame();
        let kept = black_box(vec![1u8; 64 << 20]);
        let (stop, stopped) = mpsc::channel::<()>();
        let (done, is_done) = mpsc::channel();
        let job_done = done.clone();
        let decode = move || (compute(WORK), done.send(()), stopped.recv());
        let decoder = thread::Builder::new().name("decoder".into()).spawn(decode);
        is_done.recv().unwrap();
        jobs.job("own")
            .spawn(move || (compute(WORK), job_done.send(())).0);
        is_done.recv().unwrap();
        drop(frame);
        drop((stop, kept));
        let _ = decoder.unwrap().join().unwrap();

        let trace = Trace::of(&jobs);
        let mut others = all!(trace, OtherThread);
        others.retain(|other| other.cpu >= WORK.as_nanos() as u64 / 2);
        let names: Vec<_> = others.iter().map(|other| &other.name).collect();
        assert_eq!(names, ["decoder"]);
        let memory = all!(trace, Memory);
        assert!(memory.last().unwrap().resident > memory[0].resident + (60 << 20));

        // One that comes and goes between two counts has no name. A count that was itself
        // preempted cannot tell, so the frame is repeated.
        wait_until(|| {
            let frame = jobs.begin_frame();
            thread::spawn(|| compute(WORK)).join().unwrap();
            let_samples_age();
            drop(frame);
            let others = all!(Trace::of(&jobs), OtherThread);
            (others.iter()).any(|other| other.name.is_empty() && other.cpu > 10_000_000)
        });
    }
}
