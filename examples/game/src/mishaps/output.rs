//! Error paths that cost more than the work.

use std::backtrace::Backtrace;
use std::panic;

use super::{System, a_little_work, run};
use crate::faults::{self, Fault};

pub fn agents() -> System {
    Box::new(|jobs| {
        run!(jobs, "agents", || {
            a_little_work();
            let mut agents = 0..;
            let complain = || log::warn!("agent {:?} has no path", agents.next()); // guilty: log-flood
            faults::repeat(Fault::LogFlood, complain);
        });
    })
}

/// A mod's script may panic without ending the game. A crash reporter hears of it first.
pub fn scripts() -> System {
    let earlier_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        earlier_hook(info);
        faults::repeat(Fault::ScriptPanic, || {
            Backtrace::force_capture().to_string()
        });
    }));
    Box::new(|jobs| {
        let script = jobs.job("mod script").spawn_task(|| {
            a_little_work();
            if faults::strike(Fault::ScriptPanic).is_some() {
                panic!("no such item: rusty key"); // guilty: script-panic
            }
        });
        if let Err(error) = script.complete() {
            log::error!("a mod failed: {error}");
        }
    })
}
