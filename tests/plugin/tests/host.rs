//! An engine that loads game code, runs it on its scheduler, and unloads it.

mod support;

use std::collections::BTreeSet;

use framewise::{JobError, JobHandle, Scheduler, Spawner, Task};
use framewise_trace::format::{Event, Reader};
use support::Plugin;

fn scheduler(workers: usize) -> Scheduler {
    let builder = Scheduler::builder().workers(workers).profilers(false);
    builder.build().unwrap()
}

fn saved(jobs: &Spawner) -> Vec<u8> {
    let mut file = Vec::new();
    jobs.recorder().write_to(&mut file).unwrap();
    file
}

fn names_in(file: &[u8]) -> BTreeSet<String> {
    let name = |event| match event {
        Event::Site(site) => Some(site.name),
        _ => None,
    };
    Reader::new(file).unwrap().filter_map(name).collect()
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    let places = bytes.windows(old.len()).enumerate();
    let places: Vec<_> = places
        .filter(|(_, found)| *found == old)
        .map(|(at, _)| at)
        .collect();
    assert!(!places.is_empty());
    for at in places {
        bytes[at..][..new.len()].copy_from_slice(new);
    }
}

/// Unloads it, and checks that nothing has kept it in memory.
fn unload(plugin: Plugin) {
    let address = plugin.get::<fn() -> bool>("has_scheduler") as usize;
    let mapping = || {
        let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
        let holds_it = |line: &&str| {
            let mut bounds = line
                .split(['-', ' '])
                .map(|hex| usize::from_str_radix(hex, 16));
            (bounds.next().unwrap().unwrap()..bounds.next().unwrap().unwrap()).contains(&address)
        };
        Some(
            maps.lines()
                .find(holds_it)?
                .split_whitespace()
                .nth(5)?
                .to_owned(),
        )
    };
    let file = mapping();
    drop(plugin);
    assert!(file.is_none() || mapping() != file, "it is still loaded");
}

#[test]
fn names_are_right_in_both_libraries_and_outlive_a_reload() {
    let jobs = scheduler(1);
    jobs.wait(jobs.job("host job").spawn(|| ())).unwrap();
    let mut expected = BTreeSet::from(
        ["host job", "plugin phase", "plugin timer", "plugin counter"].map(String::from),
    );
    for edition in ["first edition", "later edition"] {
        let plugin = Plugin::edited(|file| replace(file, b"first edition", edition.as_bytes()));
        plugin.get::<fn(&Spawner)>("frame")(&jobs);
        expected.insert(edition.to_owned());

        let mut file = Vec::new();
        plugin.get::<fn(&Spawner, &mut Vec<u8>)>("save")(&jobs, &mut file);
        assert_eq!(names_in(&file), expected);
        unload(plugin);
        assert_eq!(names_in(&saved(&jobs)), expected);
    }

    let events: Vec<_> = Reader::new(saved(&jobs).as_slice()).unwrap().collect();
    let count = |is_it: fn(&Event) -> bool| events.iter().filter(|event| is_it(event)).count();
    assert_eq!(count(|event| matches!(event, Event::Thread(_))), 2);
    assert_eq!(
        count(|event| matches!(event, Event::Log(log) if log.job.is_some())),
        2
    );
}

#[test]
fn every_wait_ends_and_the_threads_that_it_started_outlive_the_plugin() {
    let jobs = scheduler(2);
    for _ in 0..3 {
        let plugin = Plugin::load();
        assert_eq!(
            plugin.get::<fn(&Spawner) -> usize>("wait_in_every_way")(&jobs),
            4950
        );
        unload(plugin);
        let block = || framewise::blocking(std::thread::yield_now);
        jobs.scope(|s| (0..8).for_each(|_| _ = s.job("host").may_block().spawn(block)));
    }
}

#[test]
fn each_library_sees_the_job_that_the_other_runs() {
    let (jobs, plugin) = (scheduler(0), Plugin::load());
    assert_eq!(plugin.refusal(&jobs), None);
    let has_scheduler: fn() -> bool = plugin.get("has_scheduler");
    assert!(!has_scheduler());
    assert_eq!(
        jobs.job("host").spawn_task(has_scheduler).complete(),
        Ok(true)
    );

    let job = jobs
        .job("host")
        .spawn(|| assert!(framewise::current().is_some()));
    assert!(plugin.get::<fn(&Spawner, JobHandle) -> bool>("complete")(
        &jobs, job
    ));
}

#[test]
fn a_plugin_finds_the_global_scheduler_of_its_host() {
    const TEST: &str = "a_plugin_finds_the_global_scheduler_of_its_host";
    // A global scheduler would show in the other tests.
    if std::env::var_os(TEST).is_none() {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output = command.arg(TEST).env(TEST, "1").output().unwrap();
        return assert!(
            String::from_utf8_lossy(&output.stdout).contains("1 passed"),
            "{output:?}"
        );
    }
    let builder = Scheduler::builder().workers(0).profilers(false);
    let (jobs, plugin) = (builder.global(true).build().unwrap(), Plugin::load());
    assert_eq!(plugin.refusal(&jobs), None);
    let has_scheduler: fn() -> bool = plugin.get("has_scheduler");
    assert!(has_scheduler());
    drop(jobs);
    assert!(!has_scheduler());
}

#[test]
fn a_panic_fails_only_its_job_whichever_library_runs_it() {
    let (jobs, plugin) = (scheduler(0), Plugin::load());
    let job = jobs.job("host").spawn(|| panic!("planted in the host"));
    assert!(!plugin.get::<fn(&Spawner, JobHandle) -> bool>("complete")(
        &jobs, job
    ));

    let job = plugin.get::<fn(&Spawner) -> JobHandle>("spawn_panic")(&jobs);
    assert!(matches!(jobs.complete(job), Err(JobError::Panicked { .. })));
    drop(plugin);
    let error = jobs.complete(job).unwrap_err().to_string();
    assert_eq!(error, "job \"broken\" panicked: planted in the plugin");
}

#[test]
fn a_finished_task_can_be_collected_after_the_plugin_is_gone() {
    let (jobs, plugin) = (scheduler(1), Plugin::load());
    let task = plugin.get::<fn(&Spawner) -> Task<String>>("spawn_task")(&jobs);
    jobs.wait(&task).unwrap();
    unload(plugin);
    assert_eq!(task.complete().unwrap(), "hello");
}

#[test]
fn a_plugin_may_have_a_scheduler_of_its_own_as_well() {
    let (jobs, plugin) = (scheduler(0), Plugin::load());
    assert_eq!(
        plugin.get::<fn(&Spawner) -> usize>("with_own_scheduler")(&jobs),
        4
    );
    // Its thread-locals now have destructors, which must not outlive its code.
    std::mem::forget(plugin);
}

#[test]
fn a_plugin_from_another_build_is_refused() {
    let jobs = scheduler(0);
    // SAFETY: these first fields are the way that every build takes to the host's number: past the
    // counts of an `Arc`, to a core's recorder, and past them again to its library.
    let build = unsafe {
        let inside = |arc: *const *const u8, align: usize| (*arc).add(align).cast::<*const u8>();
        let core = inside(std::ptr::from_ref::<Spawner>(&jobs).cast(), 128);
        *(*inside(core, 128)).cast::<u64>()
    };
    let other = |file: &mut [u8]| replace(file, &build.to_ne_bytes(), &(!build).to_ne_bytes());
    let plugin = Plugin::edited(other);
    assert!(plugin.refusal(&jobs).unwrap().contains("same Framewise"));
    assert!(plugin.get::<fn(&Spawner) -> bool>("scheduling_panics")(
        &jobs
    ));
}
