//! Tells the engine's own code from what it is built on.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Call;
use crate::format::CodeAddress;

/// Parts of the paths at which the standard library, downloaded crates and the system's code lie.
const BORROWED_FOLDERS: [&str; 8] = [
    "/rustc/",
    "/rust/deps/",
    "/lib/rustlib/",
    "/registry/src/",
    "/git/checkouts/",
    "/usr/include/",
    "/sysdeps/",
    "/vctools/",
];
/// They may be used by path, so their folders are learnt from their functions.
const SCHEDULER_CRATES: [&str; 2] = ["framewise", "rayon_core"];
const STANDARD_CRATES: [&str; 5] = ["std", "core", "alloc", "hashbrown", "__rustc"];

/// The crate that a function's name begins with, as in `<game::World as Drop>::drop`.
fn crate_of(function: &str) -> Option<&str> {
    let (name, _) = function.trim_start_matches(['<', '&']).split_once("::")?;
    name.chars()
        .all(|c| c.is_alphanumeric() || c == '_')
        .then_some(name)
}

fn with_slashes(file: &str) -> String {
    file.replace('\\', "/")
}

impl Call {
    /// Whether its name shows it to be the scheduler's. An inlined call may have too short a name.
    pub(crate) fn is_schedulers(&self) -> bool {
        let function = self.function.as_deref().unwrap_or_default();
        // An engine may implement its own trait for one of the scheduler's types.
        crate_of(function).is_some_and(|name| SCHEDULER_CRATES.contains(&name))
            && !function.contains(" as ")
    }
}

/// The folder of a crate's source, from the file of a function that is the scheduler's.
fn scheduler_folder(outermost: &Call) -> Option<String> {
    outermost.is_schedulers().then_some(())?;
    let file = with_slashes(outermost.file.as_deref()?);
    Some(format!("{}/src/", file.rsplit_once("/src/")?.0))
}

pub(super) fn mark_own(calls: &mut HashMap<CodeAddress, Vec<Call>>) {
    let outermost = calls.values().filter_map(|calls| calls.last());
    let scheduler: BTreeSet<_> = outermost.filter_map(scheduler_folder).collect();
    let is_own_file = |call: &Call| {
        call.file.as_deref().map(with_slashes).is_some_and(|file| {
            !BORROWED_FOLDERS.iter().any(|folder| file.contains(folder))
                && !scheduler.iter().any(|folder| file.starts_with(folder))
        })
    };
    let mut any = false;
    for call in calls.values_mut().flatten() {
        call.own = is_own_file(call);
        any |= call.own;
    }
    // With no line tables there are only names, in which a downloaded crate looks like the engine.
    for call in calls
        .values_mut()
        .flatten()
        .filter(|call| !any && call.file.is_none())
    {
        let name = call.function.as_deref().and_then(crate_of);
        call.own = name.is_some_and(|name| {
            !SCHEDULER_CRATES.contains(&name) && !STANDARD_CRATES.contains(&name)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::ModuleId;

    fn own_among(calls: &[(&str, Option<&str>)]) -> Vec<String> {
        let call = |(offset, &(function, file)): (u64, &(&str, Option<&str>))| {
            let (function, file) = (Some(function.into()), file.map(Into::into));
            let call = Call {
                function,
                file,
                line: None,
                module: String::new(),
                offset,
                own: false,
            };
            (
                CodeAddress {
                    module: ModuleId(0),
                    offset,
                },
                vec![call],
            )
        };
        let mut calls = (0..).zip(calls).map(call).collect();
        mark_own(&mut calls);
        let own = calls.into_values().flatten().filter(|call| call.own);
        own.filter_map(|call| call.function).collect()
    }

    #[test]
    fn files_tell_the_engine_from_its_libraries() {
        let calls = [
            ("push", Some("/rustc/1234/library/alloc/src/vec/mod.rs")),
            (
                "decode",
                Some(r"C:\Users\a\.cargo\registry\src\index\png-1\src\lib.rs"),
            ),
            ("lock", Some("/vendor/fw/src/mutex.rs")),
            ("framewise::run", Some("/vendor/fw/src/dispatch/run.rs")),
            ("rapier3d::step", None),
            ("framewise_game::steer", Some("/game/src/crowd.rs")),
        ];
        assert_eq!(own_among(&calls), ["framewise_game::steer"]);
    }

    #[test]
    fn without_files_the_names_do() {
        let names = [
            "read",
            "<std::fs::File as std::io::Read>::read",
            "framewise::run",
            "game::load",
        ];
        assert_eq!(own_among(&names.map(|name| (name, None))), ["game::load"]);
    }
}
