//! What depends on the whole process: a `fork`, its limits, and its user.

use std::panic::{AssertUnwindSafe, catch_unwind};

use framewise::{JobError, Priority, RecorderReport};

use crate::props::in_child_process;
use crate::support::{
    Gate, builder, eventually, hold_workers, keep_reports, scheduler, with_workers,
};

fn assert_passes_alone(scenario: impl Fn()) {
    let output = in_child_process(|| with_workers([1], |_| scenario()));
    assert!(output.status.success(), "{output:?}");
}

/// Root is bound by neither priorities nor a limit on threads.
fn become_an_ordinary_user() {
    // SAFETY: none of these takes a pointer.
    unsafe {
        assert!(libc::getuid() != 0 || libc::setuid(61_234) == 0);
    }
}

fn set_limit(resource: rustix::process::Resource, value: u64) {
    let limit = rustix::process::Rlimit {
        current: Some(value),
        maximum: Some(value),
    };
    rustix::process::setrlimit(resource, limit).unwrap();
}

#[test]
fn after_a_fork_the_old_scheduler_fails_loudly_and_a_new_one_works() {
    assert_passes_alone(|| {
        let (jobs, alone) = (scheduler(2), scheduler(0));
        let works = |jobs: &framewise::Spawner| jobs.wait(jobs.job("job").spawn(|| ())).is_ok();
        let signal = jobs.signal("unset");
        assert!(works(&alone) && works(&jobs));
        eventually(|| crate::support::parked(&jobs) == 2);
        // SAFETY: the other threads are parked, and hold no lock. The child ends without unwinding.
        let child = unsafe { libc::fork() };
        if child == 0 {
            std::panic::set_hook(Box::new(|_| ()));
            let panic = catch_unwind(AssertUnwindSafe(|| works(&jobs))).err();
            let message = panic
                .as_ref()
                .and_then(|panic| panic.downcast_ref::<&str>());
            let is_loud = message.is_some_and(|message| message.contains("fork"));
            drop((signal, jobs));
            let is_right = is_loud && works(&alone) && works(&scheduler(2));
            // SAFETY: it takes no pointer.
            unsafe { libc::_exit(i32::from(!is_right)) };
        }
        let mut status = -1;
        // SAFETY: it writes one integer.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert!(status == 0 && works(&jobs));
    });
}

#[test]
fn an_ordinary_user_can_have_idle_workers_under_a_positive_nice() {
    assert_passes_alone(|| {
        set_limit(rustix::process::Resource::Nice, 0);
        become_an_ordinary_user();
        rustix::process::nice(1).unwrap();
        builder(1).idle_workers(1).build().unwrap();
    });
}

#[test]
fn a_cancelling_shutdown_hurries_a_job_at_idle_priority_or_else_leaves_it_behind() {
    assert_passes_alone(|| {
        // SAFETY: it takes no pointer.
        let is_idle = || unsafe { libc::sched_getscheduler(0) } == libc::SCHED_IDLE;
        // Returns whether a job that goes on for as long as it is at idle priority was left behind.
        let quit = || {
            let (settings, reports) = keep_reports(builder(1).idle_workers(1));
            let (jobs, started, over) = (settings.build().unwrap(), Gate::new(), Gate::new());
            let (held, arrive, ended) = (
                hold_workers(&jobs, 1, Priority::Normal),
                started.clone(),
                over.clone(),
            );
            jobs.job("compress")
                .priority(Priority::Background)
                .spawn(move || {
                    assert!(is_idle());
                    arrive.meet(1);
                    eventually(|| !is_idle() || ended.arrivals() > 0);
                });
            started.await_arrivals(1);
            drop(held);
            jobs.shutdown_cancelling();
            over.meet(1);
            reports.any(|report| matches!(report, RecorderReport::JobsLeftRunning { .. }))
        };
        set_limit(rustix::process::Resource::Nice, 0);
        let may_raise_priorities = std::thread::spawn(|| rustix::process::nice(-1).is_ok());
        assert_eq!(quit(), !may_raise_priorities.join().unwrap());
        become_an_ordinary_user();
        assert!(quit());
    });
}

#[test]
fn when_the_os_refuses_every_thread_a_wait_fails_and_says_so() {
    assert_passes_alone(|| {
        let (settings, reports) = keep_reports(builder(1));
        let jobs = settings.build().unwrap();
        become_an_ordinary_user();
        set_limit(rustix::process::Resource::Nproc, 1);
        let signal = jobs.signal("texture");
        let handle = signal.handle();
        let waiter = jobs
            .job("material")
            .spawn_task(move || framewise::current().unwrap().wait(handle));
        jobs.wait(jobs.job("load").spawn(|| signal.set())).unwrap();
        assert!(matches!(
            waiter.complete(),
            Ok(Err(JobError::OutOfThreads { .. }))
        ));
        drop(jobs);
        assert!(reports.any(|report| report.to_string().contains("could not start thread")));
    });
}
