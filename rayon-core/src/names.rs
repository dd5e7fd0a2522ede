//! Names work after the user's function, which the type of a closure gives away.
//!
//! An iterator's closures are rayon's own, but their type arguments hold the user's:
//! `rayon::…::helper<…, ForEachConsumer<game::steer::{{closure}}>>::{{closure}}`.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::atomic::{AtomicU8, AtomicUsize};

use framewise::foreign;
use parking_lot::Mutex;

use crate::host::Host;

pub(crate) type Key = [usize; 4];

const LIBRARIES: [&str; 5] = ["rayon", "rayon_core", "core", "alloc", "std"];
const CLOSURE: &str = "{{closure}}";

/// What is known of some work at no cost. It is turned into a [`Label`] only if it is recorded.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    type_name: &'static str,
    at: &'static Location<'static>,
}

/// The work of one source.
pub(crate) struct Label {
    /// `None` if the types hold no function of the user's, as in `par_sort()`.
    pub name: Option<foreign::Label>,
    /// How many calls in a row were too short to be worth sharing. Relaxed: it is an estimate.
    pub short_calls: AtomicU8,
    /// How many of its spawned tasks are running. Relaxed: the watchdog only takes it as a hint.
    pub running: AtomicUsize,
}

impl Source {
    #[inline]
    #[track_caller]
    pub fn of<T>() -> Source {
        Source {
            type_name: std::any::type_name::<T>(),
            at: Location::caller(),
        }
    }

    /// Equal keys mean equal sources, in the trace of one host.
    #[inline]
    pub fn key(self, host: &Host) -> Key {
        let (name, at) = (self.type_name, std::ptr::from_ref(self.at));
        [
            name.as_ptr().addr(),
            name.len(),
            at.addr(),
            std::ptr::from_ref(host).addr(),
        ]
    }

    /// It locks, so each thread keeps what it has looked up.
    pub fn label(self, host: &Host) -> &'static Label {
        static LABELS: Mutex<BTreeMap<Key, &Label>> = Mutex::new(BTreeMap::new());
        LABELS.lock().entry(self.key(host)).or_insert_with(|| {
            let name = function_in(self.type_name).map(|(function, is_caller)| {
                // A line in rayon's source would say nothing, and be the same for every iterator.
                let at = is_caller.then(|| (self.at.file(), self.at.line()));
                let (file, line) = at.unwrap_or_default();
                host.foreign.label(&function, file, line)
            });
            Box::leak(Box::new(Label {
                name,
                short_calls: AtomicU8::new(0),
                running: AtomicUsize::new(0),
            }))
        })
    }
}

/// The user's function in a type's name, and whether it is named outside all type arguments.
/// A closure's own function is preferred to one that is passed by name.
fn function_in(type_name: &str) -> Option<(String, bool)> {
    let mut paths = paths_in(type_name);
    paths.retain(|path| !LIBRARIES.contains(&path.segments[0]));
    let is_function = |path: &&Path<'_>| {
        let last = path.segments[1..].last();
        last.is_some_and(|last| last.starts_with(|first: char| first.is_lowercase()))
    };
    let closures = paths.iter().filter(|path| path.segments.contains(&CLOSURE));
    let outermost = |path: &&Path<'_>| path.depth;
    let found = closures.min_by_key(outermost);
    let found = found.or_else(|| paths.iter().filter(is_function).min_by_key(outermost))?;
    let named = found.segments.iter().take_while(|&&name| name != CLOSURE);
    let named: Vec<&str> = named.copied().collect();
    Some((named.join("::"), found.depth == 0))
}

/// A path without its type arguments, inside `depth` lists of them.
struct Path<'a> {
    segments: Vec<&'a str>,
    depth: usize,
}

/// Every path in a type's name. `<A as Trait>::run` is read as `A::run`.
fn paths_in(type_name: &str) -> Vec<Path<'_>> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_{}".contains(letter);
    let mut paths: Vec<Path<'_>> = Vec::new();
    // For each open `<`: the path that it interrupts, if any, and how many paths came before it.
    let mut open: Vec<(Option<usize>, usize)> = Vec::new();
    let (mut rest, mut current, mut continues) = (type_name, None::<usize>, false);
    while let Some(letter) = rest.chars().next() {
        let word = rest.find(|letter| !is_in_word(letter));
        let length = word.unwrap_or(rest.len()).max(letter.len_utf8());
        let token;
        (token, rest) = rest.split_at(length);
        match (token, current) {
            (":", _) => continues = true,
            ("<", _) => open.push((current.take(), paths.len())),
            ("-", _) => (rest, current) = (rest.trim_start_matches('>'), None),
            (">", _) => {
                let (interrupted, first) = open.pop().unwrap_or((None, paths.len()));
                let own_type = (first..paths.len()).find(|&at| paths[at].segments.len() > 1);
                current = interrupted.or(own_type);
                current.inspect(|&at| paths[at].depth = open.len());
            }
            _ if !is_in_word(letter) => (current, continues) = (None, false),
            (_, Some(at)) if continues => paths[at].segments.push(token),
            _ => {
                current = Some(paths.len());
                let (segments, depth) = (vec![token], open.len());
                paths.push(Path { segments, depth });
            }
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::function_in;

    #[test]
    fn the_users_function_is_found_among_rayons_types() {
        let in_iterator = |inner: &str| {
            format!(
                "rayon::iter::plumbing::helper<game::Boid, rayon::Map<{inner}>>::{{{{closure}}}}"
            )
        };
        for (inner, expected) in [
            ("game::steer::{{closure}}", Some("game::steer")),
            (
                "&game::steer::{{closure}}::{{closure}}",
                Some("game::steer"),
            ),
            (
                "game::Grid<f32>::fill<u8>::{{closure}}",
                Some("game::Grid::fill"),
            ),
            (
                "<game::Ai as ecs::System<'_>>::run::{{closure}}",
                Some("game::Ai::run"),
            ),
            (
                "<&mut game::Ai as core::Drop>::drop::{{closure}}",
                Some("game::Ai::drop"),
            ),
            (
                "game::ai::<impl game::Ai>::run::{{closure}}",
                Some("game::ai::run"),
            ),
            (
                "fn(u8) -> u8, game::größe::{{closure}}",
                Some("game::größe"),
            ),
            ("game::decode", Some("game::decode")),
            ("game::decode, game::load::{{closure}}", Some("game::load")),
            ("core::cmp::max<u32>, [f32; 3], (u8, &str)", None),
        ] {
            let expected = expected.map(|name| (name.to_owned(), false));
            assert_eq!(function_in(&in_iterator(inner)), expected, "{inner}");
        }
    }

    #[test]
    fn a_closure_passed_straight_in_names_the_caller() {
        let both = "(game::tick<game::draw::{{closure}}>::{{closure}}, game::tick::{{closure}})";
        assert_eq!(function_in(both), Some(("game::tick".to_owned(), true)));
    }
}
