//! Exits and panics, each in a process of its own.

use std::path::{Path, PathBuf};
use std::process::{self, Output};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{env, panic};

use framewise::{Builder, FlightRecorder, Scheduler, Spawner};
#[cfg(unix)]
use framewise::{Level, RecorderReport};
use tempfile::TempDir;

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

/// Runs `engine` in a child process, which ends as `main` would if that returns or unwinds.
fn after(engine: impl FnOnce()) -> (TempDir, Output) {
    if child_folder().is_some() {
        let unwound = panic::catch_unwind(panic::AssertUnwindSafe(engine)).is_err();
        process::exit(if unwound { 101 } else { 0 });
    }
    let folder = tempfile::tempdir().unwrap();
    let mut child = own_process(&this_test(), folder.path());
    let output = child.env("RUST_BACKTRACE", "0").output().unwrap();
    (folder, output)
}

fn engine(workers: usize) -> Builder {
    let flight = FlightRecorder::new("hitches").stall_after(None);
    let builder = builder(workers).frame_budget(HOUR);
    builder.flight_recorder(flight.min_interval(HOUR))
}

fn forever(builder: Builder) -> &'static Scheduler {
    Box::leak(Box::new(builder.build().unwrap()))
}

fn hitches(folder: &TempDir) -> Vec<PathBuf> {
    let hitches = folder.path().join("hitches");
    let names = file_names(&hitches);
    names.iter().map(|name| hitches.join(name)).collect()
}

fn last_line(path: &Path) -> String {
    let logs = all!(Trace::open(path), Log);
    logs.into_iter().max_by_key(|log| log.time).unwrap().message
}

/// The message of the panic that each file ends with.
fn saved_panics(folder: &TempDir) -> Vec<String> {
    let message = |path| last_line(path).lines().last().unwrap().to_owned();
    hitches(folder).iter().map(|path| message(path)).collect()
}

fn handled_panic(jobs: &Spawner, message: &'static str) {
    let _frame = jobs.begin_frame();
    let job = jobs.job("script").spawn(move || panic!("{message}"));
    jobs.complete(job).unwrap_err();
}

#[test]
#[cfg(unix)]
fn an_exit_completes_the_stream_and_the_hitch_that_was_being_saved() {
    let (folder, output) = after(|| {
        let jobs = forever(engine(1).record_to("run.fwtrace"));
        run_frame(jobs, 0, 5);
        jobs.set_frame_budget(Duration::ZERO);
        run_frame(jobs, 5, 5);
        jobs.set_frame_budget(HOUR);
        let _open = jobs.begin_frame();
        jobs.recorder().log(Level::Info, "goodbye");
        let _ = jobs.wait(jobs.job("quit").spawn(|| process::exit(7)));
    });
    assert_eq!(output.status.code(), Some(7));
    let [hitch] = &hitches(&folder)[..] else {
        panic!("{:?}", hitches(&folder));
    };
    assert!(hitch.to_str().unwrap().ends_with("-late-frame-1.fwtrace"));
    for path in [hitch, &folder.path().join("run.fwtrace")] {
        let trace = Trace::open(path);
        assert_eq!(
            (trace.items("work").len(), trace.item("quit").end),
            (10, None)
        );
        assert_eq!(last_line(path), "goodbye");
    }
}

#[test]
#[cfg(unix)]
fn an_exit_from_the_report_callback_does_not_wait_for_itself() {
    let (folder, output) = after(|| {
        let builder = engine(0).record_to("run.fwtrace");
        let jobs = forever(builder.on_recorder_report(|report| match report {
            RecorderReport::Saved { path, .. } if !path.ends_with("run.fwtrace") => {
                process::exit(7)
            }
            _ => {}
        }));
        jobs.recorder().log(Level::Info, "goodbye");
        jobs.recorder().request_save();
        std::thread::sleep(PATIENCE);
    });
    assert_eq!(output.status.code(), Some(7));
    assert_eq!(last_line(&folder.path().join("run.fwtrace")), "goodbye");
}

#[test]
fn a_fatal_panic_is_saved_soon_after_a_handled_one() {
    let (folder, _) = after(|| {
        let jobs = forever(engine(1));
        handled_panic(jobs, "handled");
        handled_panic(jobs, "limited");
        panic!("fatal");
    });
    assert_eq!(saved_panics(&folder), ["handled", "fatal"]);
}

/// Resuming a panic does not call the hook, so only the end of the scheduler shows it as fatal.
#[test]
fn a_jobs_panic_that_takes_the_frame_thread_down_is_saved_after_all() {
    let (folder, output) = after(|| {
        let jobs = engine(1).build().unwrap();
        handled_panic(&jobs, "handled");
        jobs.scope(|s| _ = s.job("physics").spawn(|| panic!("fatal")));
    });
    assert_eq!(output.status.code(), Some(101));
    assert_eq!(saved_panics(&folder), ["handled", "fatal"]);
}

#[test]
#[cfg(unix)]
fn a_panic_is_saved_if_the_engines_earlier_hook_exits() {
    let (folder, output) = after(|| {
        panic::set_hook(Box::new(|_| process::exit(7)));
        handled_panic(forever(engine(1)), "fatal");
    });
    assert_eq!(output.status.code(), Some(7));
    assert_eq!(saved_panics(&folder), ["fatal"]);
}

#[test]
fn a_jobs_panic_is_saved_if_the_engines_later_hook_aborts() {
    let (folder, _) = after(|| {
        let jobs = forever(engine(1));
        let ours = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            ours(info);
            process::abort();
        }));
        run_frame(jobs, 0, 3000);
        handled_panic(jobs, "fatal");
    });
    assert_eq!(saved_panics(&folder), ["fatal"]);
}

#[test]
fn a_panic_that_cannot_unwind_beats_the_limit_and_completes_the_stream() {
    extern "C" fn callback() {
        panic!("fatal");
    }
    let (folder, output) = after(|| {
        let jobs = forever(engine(1).record_to("run.fwtrace"));
        panic::catch_unwind(|| panic!("handled")).unwrap_err();
        let _ = jobs.wait(jobs.job("upload").spawn(|| callback()));
    });
    assert!(!output.status.success());
    let files = hitches(&folder);
    assert_eq!(files.len(), 2);
    for path in [&files[1], &folder.path().join("run.fwtrace")] {
        let trace = Trace::open(path);
        assert!(
            all!(trace, Log)
                .iter()
                .any(|l| l.message.ends_with("fatal"))
        );
        assert_eq!(trace.item("upload").end, None);
    }
}

#[test]
fn one_panic_in_every_frame_makes_one_file() {
    let (folder, output) = after(|| {
        let jobs = engine(1).build().unwrap();
        (0..20).for_each(|_| handled_panic(&jobs, "again"));
    });
    assert!(output.status.success());
    assert_eq!(saved_panics(&folder), ["again"]);
}

#[test]
fn a_jobs_panic_does_not_wait_for_its_save_which_still_shows_the_job_as_open() {
    let (folder, output) = after(|| {
        let (release, gate) = mpsc::channel::<()>();
        let (busy, is_busy) = mpsc::channel();
        let gate = Mutex::new(gate);
        // A panic that did wait would give up in the end, so this notes that too.
        let hold_up_saves = move |_| {
            let _ = busy.send(());
            let outcome = gate.lock().unwrap().recv_timeout(Duration::from_secs(9));
            if outcome == Err(mpsc::RecvTimeoutError::Timeout) {
                process::abort();
            }
        };
        let jobs = engine(0).on_recorder_report(hold_up_saves).build().unwrap();
        jobs.recorder().request_save();
        is_busy.recv().unwrap();
        handled_panic(&jobs, "handled");
        run_frame(&jobs, 0, 3);
        assert_eq!(
            file_names(&env::current_dir().unwrap().join("hitches")).len(),
            1
        );
        drop(release);
    });
    assert!(output.status.success(), "{output:?}");
    let trace = Trace::open(&hitches(&folder)[1]);
    assert_eq!(
        (trace.item("script").end, trace.frame_numbers()),
        (None, vec![0])
    );
}
