//! Crashes, each in a process of its own whose allocator is unusable from then on.

#![cfg(all(feature = "crashes", any(target_os = "linux", windows), not(loom)))]

#[allow(dead_code, reason = "shared with the other tests of the recorder")]
#[path = "recording/support.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
#[cfg(unix)]
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{self, Command, Output};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use framewise::{Builder, FlightRecorder, Level, RecorderReport, Scheduler, Unit};
use framewise_trace::format::{Crash, SaveReason};
use support::*;
use tempfile::TempDir;

/// Once broken it never returns, like a heap whose lock a crashed thread holds.
struct Heap(AtomicBool);

#[global_allocator]
static HEAP: Heap = Heap(AtomicBool::new(false));

impl Heap {
    fn enter(&self) {
        while self.0.load(SeqCst) {
            thread::sleep(Duration::from_secs(1));
        }
    }
}

// SAFETY: it only delays the calls that it passes on.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.enter();
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        self.enter();
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn segfault() {
    HEAP.0.store(true, SeqCst);
    // SAFETY: none is wanted. The OS stops the write, and the process ends.
    unsafe { std::ptr::without_provenance_mut::<u8>(0x18).write_volatile(1) };
}

fn abort() {
    HEAP.0.store(true, SeqCst);
    cfg_select! {
        // Rust's own goes past every handler there. This is the one that a C library would call.
        windows => {
            unsafe extern "C" {
                safe fn abort() -> !;
            }
            abort()
        }
        _ => process::abort(),
    }
}

fn overflow(depth: u64) -> u64 {
    let frame = black_box([depth; 64]);
    match black_box(true) {
        true => overflow(depth + 1) + black_box(frame)[1],
        false => 0,
    }
}

/// What [`Ended::killed_by`] gives for each.
const SEGFAULT: i32 = cfg_select! { unix => libc::SIGSEGV, _ => 0xC000_0005_u32.cast_signed() };
const ABORT: i32 = cfg_select! { unix => libc::SIGABRT, _ => 3 };

struct Ended {
    folder: TempDir,
    output: Output,
}

fn after(engine: impl FnOnce()) -> Ended {
    after_with(|child| child, engine)
}

fn after_with(set_up: impl FnOnce(&mut Command) -> &mut Command, engine: impl FnOnce()) -> Ended {
    if child_folder().is_some() {
        #[cfg(unix)]
        // SAFETY: the pointer is valid for the call, and zero is a valid limit.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed())
        };
        engine();
        process::exit(0);
    }
    let folder = tempfile::tempdir().unwrap();
    let mut child = own_process(&this_test(), folder.path());
    let output = set_up(child.env("RUST_BACKTRACE", "0")).output().unwrap();
    Ended { folder, output }
}

impl Ended {
    fn killed_by(&self) -> Option<i32> {
        cfg_select! {
            unix => self.output.status.signal(),
            _ => self.output.status.code(),
        }
    }

    fn files(&self) -> Vec<PathBuf> {
        let folder = self.folder.path().join("hitches");
        let names = file_names(&folder);
        names.iter().map(|name| folder.join(name)).collect()
    }

    fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.output.stderr).into_owned()
    }

    /// Checks all that `play` should have left, and gives the cause.
    fn cause(&self, kind: &str) -> String {
        let [path] = &self.files()[..] else {
            panic!("{:?}\n{}", self.files(), self.stderr());
        };
        let name = format!("-{kind}-frame-200.fwtrace");
        assert!(path.to_str().unwrap().ends_with(&name), "{path:?}");
        let trace = Trace::open(path);
        // The lead-in may reach a few more of these short frames.
        let frames = trace.frame_numbers();
        assert!(
            frames.ends_with(&(80..=200).collect::<Vec<_>>()),
            "{frames:?}"
        );
        assert!(trace.items("work").len() >= 120 * 30 && trace.lost() == 0);
        assert_eq!(all!(trace, Key)[0].value.len(), 4096);
        assert_eq!(all!(trace, Counter).len(), 1);

        let (culprit, bystander) = (trace.item("culprit"), trace.item("bystander"));
        assert_eq!((culprit.end, bystander.end), (None, None));
        let last = all!(trace, Log).into_iter().max_by_key(|log| log.time);
        assert_eq!(last.unwrap().message, "é".repeat(1024));
        let Crash { thread, cause } = all!(trace, Crash).remove(0);
        assert_eq!(thread, Some(culprit.thread));
        cause
    }
}

fn flight() -> FlightRecorder {
    FlightRecorder::new("hitches").stall_after(None)
}

fn engine(flight: FlightRecorder) -> Builder {
    let builder = builder(2).frame_budget(Duration::from_secs(3600));
    builder.flight_recorder(flight)
}

fn armed() -> Scheduler {
    engine(flight().on_crash(true)).build().unwrap()
}

/// Ends frame 200 with `end`, in a job on a worker.
fn play(jobs: &Scheduler, end: fn()) {
    let recorder = jobs.recorder().clone();
    recorder.set_key("build", "x".repeat(5000));
    (0..200).for_each(|_| run_frame(jobs, 0, 30));
    let _frame = jobs.begin_frame();
    let (started, has_started) = mpsc::channel();
    jobs.job("bystander").may_block().spawn(move || {
        started.send(()).unwrap();
        thread::sleep(PATIENCE);
    });
    has_started.recv().unwrap();
    let culprit = jobs.job("culprit").may_block().spawn(move || {
        recorder.counter("meshes", Unit::Count).set(3.0);
        recorder.log(Level::Error, "é".repeat(1024));
        end();
    });
    jobs.wait(culprit).unwrap();
}

#[test]
fn a_segfault_is_saved_and_still_ends_the_process() {
    let ended = after(|| play(&armed(), segfault));
    assert_eq!(ended.killed_by(), Some(SEGFAULT));
    assert_eq!(ended.cause("crash"), "a segmentation fault at address 0x18");
    let reason = all!(Trace::open(&ended.files()[0]), End)[0].reason;
    assert_eq!(reason, SaveReason::Crash);
}

#[test]
fn an_abort_is_saved() {
    let ended = after(|| play(&armed(), abort));
    assert_eq!(ended.killed_by(), Some(ABORT));
    assert_eq!(ended.cause("crash"), "an abort");
}

#[test]
fn a_stack_overflow_is_saved_and_rust_still_names_it() {
    let ended = after(|| play(&armed(), || _ = overflow(0)));
    assert!(ended.stderr().contains("has overflowed its stack"));
    assert_eq!(ended.cause("crash"), "a stack overflow");
}

#[test]
#[cfg(unix)]
fn running_out_of_memory_is_saved() {
    let ended = after(|| play(&armed(), || drop(black_box(vec![1u8; 1 << 60]))));
    assert!(ended.stderr().contains("memory allocation of"));
    assert_eq!(ended.cause("crash"), "an abort");
}

#[test]
#[cfg(unix)]
fn an_exit_in_mid_frame_is_saved() {
    let ended = after(|| play(&armed(), || process::exit(3)));
    assert_eq!(ended.output.status.code(), Some(3));
    assert_eq!(ended.cause("exit"), "a call to exit");
}

#[test]
fn an_exit_between_frames_is_not() {
    let ended = after(|| run_frame(Box::leak(Box::new(armed())), 0, 1));
    assert!(ended.output.status.success() && ended.files().is_empty());
}

#[test]
#[cfg(unix)]
fn the_crash_reaches_the_handler_that_was_there() {
    extern "C" fn reporter(_: libc::c_int) {
        // SAFETY: it may be called from a signal handler.
        unsafe { libc::_exit(42) }
    }
    let ended = after(|| {
        // SAFETY: the handler only ends the process.
        unsafe { libc::signal(libc::SIGSEGV, reporter as *const () as usize) };
        play(&armed(), segfault);
    });
    assert_eq!(ended.output.status.code(), Some(42));
    assert!(ended.cause("crash").starts_with("a segmentation fault"));
}

#[test]
#[cfg(unix)]
fn no_handler_is_installed_unless_asked_for() {
    let ended = after_with(
        |child| child.env("FRAMEWISE_CRASHES", "1"),
        || {
            let _jobs = engine(flight()).build().unwrap();
            // SAFETY: the default action runs no code.
            let handler = unsafe { libc::signal(libc::SIGABRT, libc::SIG_DFL) };
            assert_eq!(handler, libc::SIG_DFL);
            abort();
        },
    );
    assert_eq!(ended.killed_by(), Some(ABORT));
    assert!(ended.files().is_empty());
}

#[test]
fn the_environment_can_ask_for_it() {
    let ended = after_with(
        |child| child.env("FRAMEWISE_CRASHES", "1"),
        || {
            let builder = builder(2).frame_budget(Duration::from_secs(3600));
            play(&builder.allow_environment(true).build().unwrap(), abort);
        },
    );
    assert_eq!(ended.cause("crash"), "an abort");
}

#[test]
fn each_running_scheduler_is_saved_whichever_thread_crashes() {
    let ended = after(|| {
        drop(armed());
        let both = [armed(), armed()];
        both.iter().for_each(|jobs| run_frame(jobs, 0, 1));
        thread::spawn(segfault).join().unwrap();
    });
    let crash = |path: &PathBuf| all!(Trace::open(path), Crash).remove(0).thread;
    assert_eq!(
        ended.files().iter().map(crash).collect::<Vec<_>>(),
        [None, None]
    );
}

#[test]
#[cfg(unix)]
fn a_forked_child_that_crashes_leaves_its_parents_recorder_alone() {
    let ended = after(|| {
        let _jobs = armed();
        let mut status = 0;
        // SAFETY: the child only aborts, and the pointer is valid for the call.
        unsafe {
            match libc::fork() {
                0 => libc::abort(),
                child => libc::waitpid(child, &mut status, 0),
            }
        };
        assert_eq!(libc::WTERMSIG(status), libc::SIGABRT);
    });
    assert!(ended.output.status.success() && ended.files().is_empty());
}

#[test]
fn a_folder_that_is_gone_does_not_change_the_crash() {
    let ended = after(|| {
        let jobs = armed();
        fs::remove_dir("hitches").unwrap();
        play(&jobs, segfault);
    });
    assert_eq!(ended.killed_by(), Some(SEGFAULT));
    assert!(ended.stderr().contains("cannot save a trace of this crash"));
}

#[test]
fn a_game_that_crashes_at_every_start_stays_within_the_cap() {
    let ended = after(|| {
        fs::create_dir("hitches").unwrap();
        for time in 1..=5 {
            let name = format!("hitches/framewise-{time:016}-crash.fwtrace");
            fs::write(name, [0; 1000]).unwrap();
        }
        let _jobs = engine(flight().on_crash(true).max_bytes(2500)).build();
        abort();
    });
    assert_eq!(ended.files().len(), 3);
    assert!(
        ended.files()[0]
            .to_str()
            .unwrap()
            .ends_with("04-crash.fwtrace")
    );
}

#[test]
fn an_engine_that_has_attached_the_same_crate_is_told() {
    let ended = after(|| {
        // SAFETY: the closure does nothing.
        let event = unsafe { crash_handler::make_crash_event(|_| false.into()) };
        let _theirs = crash_handler::CrashHandler::attach(event).unwrap();
        let (_jobs, reports) = with_reports(engine(flight().on_crash(true)));
        let report = reports.try_recv().unwrap();
        assert!(matches!(report, RecorderReport::Failed { .. }));
        assert!(report.to_string().contains("cannot save crashes in"));
    });
    assert!(ended.output.status.success(), "{}", ended.stderr());
}
