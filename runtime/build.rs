//! Gives the crate a number that differs wherever the layout of its types may, so that a plugin
//! with another build of Framewise is refused rather than left to misread its host's memory.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let compiler = env::var_os("RUSTC").unwrap_or("rustc".into());
    hasher.write(&Command::new(compiler).arg("--version").output()?.stdout);
    hash_sources(Path::new("src"), &mut hasher)?;
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    for feature in features.split(',').filter(|name| may_change_layout(name)) {
        hasher.write(feature.as_bytes());
    }
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(
        Path::new(&out).join("build.rs"),
        hasher.finish().to_string(),
    )?;
    println!("cargo::rerun-if-changed=src");
    Ok(())
}

/// The adapters and the profilers add nothing to the types that two libraries share.
fn may_change_layout(feature: &str) -> bool {
    !matches!(feature, "default" | "log" | "tracing" | "puffin") && !feature.starts_with("tracy")
}

fn hash_sources(path: &Path, hasher: &mut impl Hasher) -> io::Result<()> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        return paths.iter().try_for_each(|path| hash_sources(path, hasher));
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        // By lines, because a checkout may have changed their endings.
        for line in fs::read_to_string(path)?.lines() {
            hasher.write(line.as_bytes());
        }
    }
    Ok(())
}
