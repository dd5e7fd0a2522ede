//! The scheduler's modules call only those before them, as ARCHITECTURE.md says.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// Every other module, such as the recorder, comes before all of these.
const LAYERS: [&str; 9] = [
    "jobs", "pool", "context", "graph", "dispatch", "wait", "drivers", "api", "models",
];

/// A method needs no import, so one that a later layer added to these would hide who calls whom.
const OWNERS: [(&str, &str); 5] = [
    ("Pool", "pool"),
    ("Core", "context"),
    ("Cx", "context"),
    ("Local", "context"),
    ("Active", "context"),
];

/// The recorder's settings are methods of the one public builder.
const ALLOWED: [(&str, &str); 1] = [("recorder", "Builder")];

/// The tokens of `code` as text, without comments or unit tests.
fn tokens(code: &str) -> Vec<String> {
    fn flatten(stream: TokenStream, all: &mut Vec<String>) {
        for tree in stream {
            match tree {
                TokenTree::Group(_) if all.ends_with(&["mod".into(), "tests".into()]) => {}
                TokenTree::Group(group) => {
                    all.push("{".into());
                    flatten(group.stream(), all);
                    all.push("}".into());
                }
                other => all.push(other.to_string()),
            }
        }
    }
    let mut all = Vec::new();
    flatten(code.parse().expect("Rust source"), &mut all);
    all
}

/// The first name of each path that starts at the crate's root, in a module `depth` below it.
fn root_names(tokens: &[String], depth: usize) -> Vec<&str> {
    let starts = [vec!["crate", ":", ":"], ["super", ":", ":"].repeat(depth)];
    let mut names = Vec::new();
    for (at, start) in (0..tokens.len()).flat_map(|at| starts.iter().map(move |start| (at, start)))
    {
        if !tokens[at..].iter().take(start.len()).eq(start) {
            continue;
        }
        let mut nesting = 0;
        for pair in tokens[at + start.len() - 1..].windows(2) {
            match (pair[0].as_str(), pair[1].as_str()) {
                (_, "{") => nesting += 1,
                (_, "}") => nesting -= 1,
                (_, name) if nesting == 0 => names.push(name),
                ("{" | ",", name) if nesting == 1 => names.push(name),
                _ => {}
            }
            if nesting == 0 {
                break;
            }
        }
    }
    names
}

/// The module behind each name that the crate's root exports.
fn exports(root: &str) -> HashMap<String, String> {
    let mut exports = HashMap::new();
    for item in tokens(root).split(|token| token == ";") {
        let Some(at) = item.iter().position(|token| token == "use") else {
            continue;
        };
        for pair in item[at..]
            .windows(2)
            .filter(|pair| pair[1] == "," || pair[1] == "}")
        {
            exports.insert(pair[0].clone(), item[at + 1].clone());
        }
        exports.insert(item[item.len() - 1].clone(), item[at + 1].clone());
    }
    exports
}

/// What is wrong with `code`, as the file at `path` under `src`.
fn faults(path: &Path, code: &str, exports: &HashMap<String, String>) -> Vec<String> {
    let module = path.with_extension("");
    let parts: Vec<_> = module
        .iter()
        .filter_map(|part| part.to_str())
        .filter(|&part| part != "mod")
        .collect();
    let (own, tokens) = (parts[0], tokens(code));
    let rank = |module: &str| LAYERS.iter().position(|&layer| layer == module);
    let is_later = |name: &&str| {
        let module = rank(name).or_else(|| rank(exports.get(*name)?));
        module > rank(own) && !ALLOWED.contains(&(own, name))
    };
    let imports = root_names(&tokens, parts.len())
        .into_iter()
        .filter(is_later);
    let mut faults: Vec<_> = imports
        .map(|name| format!("{} uses {name}", path.display()))
        .collect();

    for header in tokens.split(|token| token == "{" || token == "}" || token == ";") {
        let has = |word: &str| header.iter().any(|token| token == word);
        let is_impl = has("impl") && !has("fn") && !has(":");
        for (name, _) in OWNERS
            .iter()
            .filter(|&&(name, owner)| is_impl && has(name) && owner != own)
        {
            faults.push(format!("{} adds methods to {name}", path.display()));
        }
    }
    faults
}

fn visit_files(folder: &Path, visit: &mut impl FnMut(&Path)) {
    for entry in fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            path if path.is_dir() => visit_files(&path, visit),
            path if path.extension().is_some_and(|ending| ending == "rs") => visit(&path),
            _ => {}
        }
    }
}

#[test]
fn no_module_uses_a_later_layer() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let exports = exports(include_str!("../src/lib.rs"));
    assert!(LAYERS.iter().all(|layer| src.join(layer).is_dir()));
    let mut found = Vec::new();
    visit_files(&src, &mut |file| {
        if !file.ends_with("lib.rs") && !file.ends_with("tests.rs") {
            let code = fs::read_to_string(file).unwrap();
            found.extend(faults(file.strip_prefix(&src).unwrap(), &code, &exports));
        }
    });
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_way_to_reach_a_later_layer_is_caught() {
    let exports = exports(include_str!("../src/lib.rs"));
    let count = |code| faults(Path::new("graph/finish.rs"), code, &exports).len();
    for wrong in [
        "use crate::wait;",
        "use crate::{Priority, jobs::{key, slot}, dispatch::run};",
        "use super::super::drivers::join;",
        "fn f() { crate::wait::until(); }",
        "use crate::Spawner;",
        "use crate::{JobError, Shared};",
        "#[cfg(unix)] impl<'a> Cx<'a> {}",
    ] {
        assert_eq!(count(wrong), 1, "{wrong}");
    }
    for right in [
        "use crate::{JobError, pool::{wake, wait}};",
        "use super::wait; // crate::wait",
        "fn f(g: impl Fn(Cx<'_>)) {}",
        "mod tests { use crate::Scheduler; }",
    ] {
        assert_eq!(count(right), 0, "{right}");
    }
}
