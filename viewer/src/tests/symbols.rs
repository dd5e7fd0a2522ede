//! The stacks of a game that is not where it was recorded. This test's program plays the game.

use std::path::Path;

use framewise_trace::format::*;
use object::{Object, ObjectSymbol};

use super::driver::Driver;
use super::fixture::{self, MS};

const FUNCTION: &str = "trace_sampled_in_this_function";

#[inline(never)]
fn trace_sampled_in_this_function() -> Vec<u8> {
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let program = object::File::parse(&*program).unwrap();
    let is_it = |name: &str| name.contains(FUNCTION) && !name.contains("closure");
    let function = (program.symbols()).find(|symbol| symbol.name().is_ok_and(is_it));
    let module = ModuleId(0);
    let mut events = fixture::events(MS);
    events.push(Event::Module(Module {
        id: module,
        path: "/elsewhere/game".into(),
        build_id: program.build_id().unwrap().unwrap().to_vec(),
    }));
    let stack = fixture::stack_at(module, function.unwrap().address());
    events.push(Event::Stack(stack));
    fixture::file_of(&events)
}

/// The viewer, and the function that it gives for the sample.
fn opened_with(symbols: &Path, open: fn(&mut Driver, &Path)) -> (Driver, Option<String>) {
    let mut driver = Driver::empty();
    let path = driver.save("run.fwtrace", &trace_sampled_in_this_function());
    driver.viewer().use_symbols(symbols);
    open(&mut driver, &path);
    let trace = driver.document().trace();
    let stack = trace.stacks(ThreadId(1), trace.extent()).next().unwrap();
    let function = trace.calls(stack).last().unwrap().function.clone();
    (driver, function)
}

fn whole(driver: &mut Driver, path: &Path) {
    driver.viewer().open(path);
    driver.settle();
}

fn followed(driver: &mut Driver, path: &Path) {
    driver.viewer().follow(path);
    driver.step_until(|driver| driver.harness.state().trace().is_some());
}

#[test]
fn the_build_that_was_kept_names_the_calls() {
    for open in [whole, followed] {
        let (_, function) = opened_with(&std::env::current_exe().unwrap(), open);
        assert!(function.unwrap().ends_with(FUNCTION));
    }
}

#[test]
fn a_wrong_file_is_refused_and_the_trace_opens_without_names() {
    let notes = tempfile::NamedTempFile::new().unwrap();
    let (driver, function) = opened_with(notes.path(), whole);
    assert_eq!(function, None);
    driver.assert_shows("Cannot take symbols from");
}
