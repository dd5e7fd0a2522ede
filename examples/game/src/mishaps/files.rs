//! Files that are used in the frame.

use std::fs::File;
use std::io::{Read, Seek, Write};

use anyhow::Result;

use super::{System, a_little_work, run};
use crate::faults::{self, Fault};

const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS: usize = 16;

fn level_file() -> Result<File> {
    // A temporary folder may be in memory, and this must have a disk.
    let folder = std::env::current_exe()?.with_file_name("");
    let mut file = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile())?;
    file.write_all(&vec![1; CHUNKS * CHUNK_BYTES])?;
    file.sync_all()?;
    Ok(file)
}

/// Where the OS has no call for it, the file stays in the cache.
fn drop_from_cache(_file: &File) {
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(_file, 0, None, rustix::fs::Advice::DontNeed).ok();
}

pub fn level(fault: Fault) -> Result<System> {
    let (mut file, mut chunk) = (level_file()?, vec![1; CHUNK_BYTES]);
    let mut read_next = move || {
        if file.stream_position()? == (CHUNKS * CHUNK_BYTES) as u64 {
            file.rewind()?;
            if fault == Fault::DiskRead {
                drop_from_cache(&file);
            }
        }
        file.read_exact(&mut chunk) // guilty: cached-read disk-read
    };
    Ok(Box::new(move |jobs| {
        run!(jobs, "level", || {
            a_little_work();
            faults::repeat(fault, || read_next().expect("the level is readable"));
        });
    }))
}

pub fn save_game() -> Result<System> {
    let (mut file, state) = (level_file()?, vec![2; CHUNK_BYTES]);
    let mut save = move || {
        file.rewind()?;
        file.write_all(&state)?; // guilty: synced-save
        file.sync_all() // guilty: synced-save
    };
    Ok(Box::new(move |jobs| {
        run!(jobs, "save game", || {
            a_little_work();
            faults::repeat(Fault::SyncedSave, || save().expect("the disk has room"));
        });
    }))
}

pub fn hot_reload() -> Result<System> {
    let asset = std::env::current_exe()?;
    Ok(Box::new(move |jobs| {
        run!(jobs, "hot reload", || {
            a_little_work();
            faults::repeat(Fault::StatStorm, || asset.metadata().is_ok()); // guilty: stat-storm
        });
    }))
}
