//! Saves a trace when the process crashes.
//!
//! The heap may be corrupt or exhausted, and any lock may be held for good. So all that a save needs
//! is set aside beforehand in a [`Kit`], and nothing here waits for a lock, allocates or frees once
//! the crash has happened.
//!
//! The handler may have only a few kilobytes of stack. It notes the time and the fault, and leaves
//! the writing to a thread that has slept until then. It waits for that thread, but not for ever:
//! the disk may be stuck, or the thread may crash too.

mod fault;
mod file;
mod kit;

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Barrier, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{io, process};

use crash_handler::{CrashContext, CrashEventResult, CrashHandler};

use crate::lock::{Mutex, MutexGuard};
use crate::recorder::Recorder;
use crate::recorder::output::savers;
use fault::Fault;
use kit::Kit;

/// crash-handler calls this of the C runtime's to end the process, and MinGW's runtime lacks it.
#[cfg(all(windows, target_env = "gnu"))]
// SAFETY: where a runtime does have it, it too never returns, and callers ignore no result.
#[unsafe(no_mangle)]
extern "C" fn _invoke_watson() -> ! {
    process::abort()
}

const TICK: Duration = Duration::from_millis(1);
/// How long a crash waits for its files.
const TICKS_FOR_SAVING: u32 = 10_000;
/// How long it waits for a scheduler that is just being built or dropped.
const TICKS_FOR_KITS: u32 = 200;
/// How long an exit leaves the crashed thread to end the process, once the files are saved.
const TIME_TO_DIE: Duration = Duration::from_millis(200);

const ALIVE: u8 = 0;
const CRASHED: u8 = 1;
const SAVED: u8 = 2;

/// Relaxed: the lock on `SCENE` orders the data, and the kernel has the files.
static STATE: AtomicU8 = AtomicU8::new(ALIVE);
static SCENE: Mutex<Scene> = Mutex::new(Scene {
    kits: Vec::new(),
    fault: None,
});
/// The thread that writes, and its process. A forked child has the handler but not the thread.
static RESCUER: OnceLock<(Thread, u32)> = OnceLock::new();

struct Scene {
    kits: Vec<Kit>,
    fault: Option<Fault>,
}

/// Until [`disarm`], a crash saves this recorder's trace.
pub(super) fn arm(recorder: &Recorder, settings: &super::FlightRecorder) -> io::Result<()> {
    install_handler()?;
    let kit = Kit::new(recorder, &settings.folder)?;
    SCENE.lock().kits.push(kit);
    Ok(())
}

/// The handler stays, since another may have been installed on top of it.
pub(super) fn disarm(recorder: &Recorder) {
    SCENE.lock().kits.retain(|kit| !kit.is_for(recorder));
}

/// The other threads run on during a save, and one may reach the end of `main`. That must neither
/// cut the file short nor turn the crash into a success.
pub(super) fn let_a_crash_come_first() {
    if STATE.load(Ordering::Relaxed) != ALIVE {
        wait_until_saved();
        thread::sleep(TIME_TO_DIE);
    }
}

fn install_handler() -> io::Result<()> {
    static IS_INSTALLED: Mutex<bool> = Mutex::new(false);
    let mut is_installed = IS_INSTALLED.lock();
    if *is_installed {
        return Ok(());
    }
    if RESCUER.get().is_none() {
        start_rescuer()?;
    }
    // SAFETY: `on_crash` is fit for a signal handler: see the top of this file.
    let event = unsafe { crash_handler::make_crash_event(on_crash) };
    let handler = CrashHandler::attach(event).map_err(io::Error::other)?;
    // Otherwise the crate lets any process attach to this one while the handler runs.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    handler.set_ptracer(Some(process::id()));
    std::mem::forget(handler);
    *is_installed = true;
    Ok(())
}

fn start_rescuer() -> io::Result<()> {
    // A thread allocates as it starts, so it must be past that.
    let started = Arc::new(Barrier::new(2));
    let rescue = {
        let started = started.clone();
        move || {
            started.wait();
            while STATE.load(Ordering::Relaxed) == ALIVE {
                thread::park();
            }
            save_all();
            // Ending would free memory.
            loop {
                thread::park();
            }
        }
    };
    let rescuer = savers::spawn("framewise-crash", rescue)?;
    started.wait();
    RESCUER.get_or_init(|| (rescuer.thread().clone(), process::id()));
    Ok(())
}

fn on_crash(context: &CrashContext) -> CrashEventResult {
    if let Some((rescuer, process)) = RESCUER.get()
        && *process == process::id()
        && STATE.load(Ordering::Relaxed) == ALIVE
        && let Some(mut scene) = try_scene()
    {
        scene.kits.iter_mut().for_each(Kit::note_the_time);
        scene.fault = Some(Fault::of(context));
        drop(scene);
        if cfg!(target_os = "macos") {
            // The handler has a thread of its own there, and all others are suspended.
            save_all();
        } else {
            STATE.store(CRASHED, Ordering::Relaxed);
            rescuer.unpark();
            wait_until_saved();
        }
    }
    // The crate puts the earlier handlers back, and the crash reaches them.
    CrashEventResult::Handled(false)
}

fn save_all() {
    if let Some(Scene { kits, fault }) = try_scene().as_deref_mut()
        && let Some(fault) = fault.take()
    {
        for kit in kits {
            if kit.save(&fault).is_err() {
                crash_handler::write_stderr("framewise: cannot save a trace of this crash\n");
            }
        }
    }
    STATE.store(SAVED, Ordering::Relaxed);
}

fn try_scene() -> Option<MutexGuard<'static, Scene>> {
    poll(TICKS_FOR_KITS, || SCENE.try_lock())
}

fn wait_until_saved() {
    poll(TICKS_FOR_SAVING, || {
        (STATE.load(Ordering::Relaxed) == SAVED).then_some(())
    });
}

fn poll<T>(ticks: u32, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    (0..ticks).find_map(|tick| {
        if tick > 0 {
            thread::sleep(TICK);
        }
        attempt()
    })
}
