//! Values that do something when they are dropped, and a way to test what ends a process.

#[path = "../../../tests/launch.rs"]
mod launch;

use std::process::Output;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{env, thread};

use crate::support::quiet_panic;

/// Calls a closure when it is dropped.
pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(f: F) -> OnDrop<F> {
    OnDrop(Some(f))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// A job's closure that owns `value`, and so drops it whether it runs or not.
pub fn owning<T>(value: T) -> impl FnOnce() {
    move || drop(value)
}

/// Counts how often its tokens have been dropped.
#[derive(Clone, Default)]
pub struct Drops(Arc<AtomicUsize>);

impl Drops {
    pub fn token(&self) -> impl Send + Sync + use<> {
        let count = self.0.clone();
        on_drop(move || _ = count.fetch_add(1, SeqCst))
    }

    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Panics when it is dropped.
pub struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        quiet_panic("bomb");
    }
}

/// Runs `scenario` in a process of its own, which runs only the calling test.
pub fn in_child_process(scenario: impl FnOnce()) -> Output {
    const IS_CHILD: &str = "FRAMEWISE_TEST_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        scenario();
        std::process::exit(0);
    }
    launch::command(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap()
}
