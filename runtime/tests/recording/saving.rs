//! Saving to a file, and all that can go wrong with it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use framewise_trace::format::{Damage, Reader};

use crate::support::*;

#[test]
fn a_save_replaces_its_target_whatever_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mes données 日本.fwtrace");
    fs::write(&path, "old").unwrap();
    let jobs = scheduler(0);
    run_frame(&jobs, 0, 3);
    jobs.recorder().save(&path).unwrap();
    assert_eq!(Trace::open(&path).items("work").len(), 3);
    assert_eq!(file_names(folder.path()), ["mes données 日本.fwtrace"]);
}

#[test]
fn saves_made_while_jobs_run_hold_each_item_once() {
    let jobs = builder(2).ring_events(256).build().unwrap();
    let done = AtomicBool::new(false);
    run_frame(&jobs, 0, 20);
    let files: Vec<_> = std::thread::scope(|threads| {
        threads.spawn(|| {
            let frames = (1..).take_while(|_| !done.load(Ordering::Relaxed));
            frames.for_each(|frame| run_frame(&jobs, frame * 20, 20));
        });
        let save = |_| {
            let mut file = Vec::new();
            jobs.recorder().write_to(&mut file).map(|()| file)
        };
        let files = (0..15).map(save).collect();
        done.store(true, Ordering::Relaxed);
        files
    });
    for file in files {
        let items = Trace::read(&file.unwrap()).items("work");
        let tags: std::collections::HashSet<_> = items.iter().map(|item| item.tag).collect();
        assert_eq!(tags.len(), items.len());
    }
}

/// R5.
#[test]
fn a_saved_file_that_is_cut_or_damaged_gives_its_whole_chunks_and_says_what_is_lost() {
    let jobs = scheduler(0);
    run_frame(&jobs, 0, 10_000);
    let mut file = Vec::new();
    jobs.recorder().write_to(&mut file).unwrap();
    let whole = Trace::read(&file).events;
    let read = |file: &[u8]| -> (usize, Damage) {
        let mut reader = Reader::new(file).unwrap();
        let mut written = whole.iter();
        let mut count = 0;
        for event in reader.by_ref() {
            assert!(written.any(|other| *other == event), "{event:?} is made up");
            count += 1;
        }
        (count, reader.finish().unwrap())
    };

    let middle = file.len() / 2;
    let (kept, damage) = read(&file[..middle]);
    assert!(damage.truncated && kept > whole.len() / 4);
    for at in middle..middle + 8 {
        file[at] ^= 1;
        let (kept, damage) = read(&file);
        assert!(!damage.is_none() && kept > whole.len() / 2);
        assert_eq!(kept + damage.lost_events() as usize, whole.len());
        file[at] ^= 1;
    }
}

#[test]
fn a_path_that_cannot_be_written_is_named_in_the_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a file");
    fs::write(&file, "kept").unwrap();
    let jobs = scheduler(0);
    let missing = folder.path().join("missing/run.fwtrace");
    for path in [&missing, &file.join("run.fwtrace"), folder.path()] {
        let error = jobs.recorder().save(path).unwrap_err().to_string();
        let expected = format!("cannot save a trace to {}: ", path.display());
        assert!(error.starts_with(&expected), "{error}");
    }
    let error = jobs.recorder().save(&missing).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
    assert_eq!(file_names(folder.path()), ["a file"]);
}

#[test]
fn a_closed_pipe_is_an_error() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let jobs = scheduler(0);
    // More than a pipe holds, in case a process that another test is starting has it open.
    run_frame(&jobs, 0, 10_000);
    let error = jobs.recorder().write_to(writer).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::BrokenPipe);
}

#[test]
#[cfg(unix)]
fn a_save_through_a_link_keeps_the_link() {
    let folder = tempfile::tempdir().unwrap();
    let [target, link] = ["target", "link"].map(|name| folder.path().join(name));
    fs::create_dir(folder.path().join("links")).unwrap();
    std::os::unix::fs::symlink("../target", folder.path().join("links/inner")).unwrap();
    std::os::unix::fs::symlink("links/inner", &link).unwrap();
    // The links dangle at first.
    for items in [1, 2] {
        let jobs = scheduler(0);
        run_frame(&jobs, 0, items);
        jobs.recorder().save(&link).unwrap();
        assert!(link.is_symlink() && !target.is_symlink());
        assert_eq!(Trace::open(&target).items("work").len() as u64, items);
    }

    let ring = folder.path().join("ring");
    std::os::unix::fs::symlink("ring", &ring).unwrap();
    assert!(scheduler(0).recorder().save(&ring).is_err() && ring.is_symlink());
}

#[test]
#[cfg(unix)]
fn a_save_keeps_the_permissions_and_the_owner() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.fwtrace");
    let access = || {
        fs::metadata(&path)
            .map(|m| (m.mode(), m.uid(), m.gid()))
            .unwrap()
    };
    fs::write(&path, "old").unwrap();
    // Only root can.
    let _ = std::os::unix::fs::chown(&path, Some(1234), Some(1234));
    for mode in [0o600, 0o666, 0o750] {
        fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        let before = access();
        scheduler(0).recorder().save(&path).unwrap();
        assert_eq!(access(), before);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_core_count_is_not_that_of_a_pinned_thread_that_saves_first() {
    if !is_alone() {
        return;
    }
    let cores = std::thread::available_parallelism().unwrap().get();
    let jobs = scheduler(0);
    // SAFETY: an empty set is all zeroes, and the pointer is valid for the size given.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
    assert_eq!(Trace::of(&jobs).header.hardware.cores as usize, cores);
}

#[test]
#[cfg(unix)]
fn a_disk_that_fills_during_a_save_leaves_the_old_file() {
    let Some(folder) = child_folder() else {
        let folder = tempfile::tempdir().unwrap();
        let test = "saving::a_disk_that_fills_during_a_save_leaves_the_old_file";
        assert_passes(&mut own_process(test, folder.path()));
        return;
    };
    let jobs = scheduler(0);
    run_frame(&jobs, 0, 3);
    jobs.recorder().save("run.fwtrace").unwrap();
    run_frame(&jobs, 3, 5000);
    limit_file_size(8192);
    let error = jobs.recorder().save("run.fwtrace").unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::FileTooLarge, "{error}");
    assert_eq!(file_names(&folder), ["run.fwtrace"]);
    assert_eq!(Trace::open("run.fwtrace".as_ref()).items("work").len(), 3);
}
