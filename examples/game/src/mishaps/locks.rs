//! Locks that are held for too long.

use std::sync::{Arc, Mutex, RwLock, mpsc};
use std::thread;

use anyhow::Result;
use framewise::{Priority, Spawner};

use super::{System, a_little_work, run, work_for};
use crate::faults::{self, Fault};

pub fn contacts() -> System {
    const PAIRS: u32 = 64;
    let events = Mutex::new(Vec::new());
    Box::new(move |jobs| {
        let pile_up = faults::strike(Fault::Convoy);
        jobs.job("contacts").for_each(0..PAIRS as usize, |pair| {
            a_little_work();
            if let Some(time) = pile_up {
                let mut events = events.lock().unwrap(); // guilty: convoy
                work_for(time / PAIRS);
                events.push(pair);
            }
        });
        events.lock().unwrap().clear();
    })
}

/// Starts a background job in the frame before the fault, so that it is under way by then.
#[track_caller]
fn start_early(
    jobs: &Spawner,
    name: &'static str,
    fault: Fault,
    work: impl FnOnce(std::time::Duration) + Send + 'static,
) {
    if let Some(time) = faults::strike_next(fault) {
        jobs.job(name)
            .priority(Priority::Background)
            .spawn(move || work(time));
    }
}

pub fn autosave() -> System {
    let quests = Arc::new(Mutex::new(0));
    Box::new(move |jobs| {
        run!(jobs, "quests", || {
            a_little_work();
            *quests.lock().unwrap() += 1; // guilty: lock-held
        });
        let quests = quests.clone();
        start_early(jobs, "autosave", Fault::LockHeld, move |time| {
            let _quests = quests.lock().unwrap();
            work_for(time);
        });
    })
}

pub fn atlas() -> System {
    let glyphs = Arc::new(framewise::locks::Mutex::named("glyphs", 0));
    Box::new(move |jobs| {
        run!(jobs, "text", || {
            a_little_work();
            *glyphs.lock() += 1; // guilty: recorded-lock
        });
        let glyphs = glyphs.clone();
        start_early(jobs, "repack atlas", Fault::RecordedLock, move |time| {
            let _glyphs = glyphs.lock();
            work_for(time);
        });
    })
}

pub fn mixer() -> Result<System> {
    let (bank, (reload, reloads)) = (Arc::new(RwLock::new(0)), mpsc::channel());
    let mixers_bank = bank.clone();
    thread::Builder::new().name("mixer".into()).spawn(move || {
        for time in reloads {
            let _bank = mixers_bank.write().unwrap();
            work_for(time);
        }
    })?;
    Ok(Box::new(move |jobs| {
        run!(jobs, "sounds", || {
            let _bank = bank.read().unwrap(); // guilty: mixer-lock
            a_little_work();
        });
        if let Some(time) = faults::strike_next(Fault::MixerLock) {
            reload.send(time).ok();
        }
    }))
}
