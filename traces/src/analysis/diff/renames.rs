//! Matches the jobs and timers that changed their names.

use std::collections::{BTreeMap, BTreeSet};

use super::{Measure, Run};

/// A file, and a line in it.
type Place<'r> = (&'r str, u32);

/// The names that one side's runs measured, and where each is in the source.
struct Names<'r> {
    places: BTreeMap<&'r str, BTreeSet<Place<'r>>>,
    by_place: BTreeMap<Place<'r>, BTreeSet<&'r str>>,
}

/// An old name and its new one.
pub(super) struct Rename {
    pub old: String,
    pub new: String,
    /// Whether other names come from its line too, as they do from a loop over systems. One system
    /// may then have replaced another.
    pub is_a_guess: bool,
}

impl<'r> Names<'r> {
    fn of(runs: &'r [Run]) -> Names<'r> {
        let (places, by_place) = Default::default();
        let mut names = Names { places, by_place };
        for (name, places) in runs.iter().flat_map(|run| &run.places) {
            let known = names.places.entry(name).or_default();
            for place in places.iter().map(|(file, line)| (file.as_str(), *line)) {
                known.insert(place);
                names.by_place.entry(place).or_default().insert(name);
            }
        }
        names
    }

    /// The only name at `place` that `other` lacks.
    fn lone_at(&self, place: Place<'r>, other: &Names) -> Option<&'r str> {
        let names = self.by_place.get(&place)?.iter();
        let mut own = names.filter(|&name| !other.places.contains_key(name));
        own.next().filter(|_| own.next().is_none()).copied()
    }

    /// Where `place` may be in `new`. An edit higher up moves it as far as its nearest neighbours.
    fn moved(&self, place: Place<'r>, new: &Names) -> impl Iterator<Item = Place<'r>> {
        let (file, line) = place;
        let shift = |(&(_, from), names): (&Place, &BTreeSet<&str>)| {
            let places = names.iter().find_map(|name| new.places.get(name))?;
            let lines = places.iter().filter(|place| place.0 == file);
            let shifts = lines.map(|place| i64::from(place.1) - i64::from(from));
            shifts.min_by_key(|shift| shift.abs())
        };
        let above = self.by_place.range((file, 0)..=place).rev().find_map(shift);
        let below = (self.by_place.range(place..=(file, u32::MAX))).find_map(shift);
        let shifts = [above, below, Some(0)].into_iter().flatten();
        shifts.filter_map(move |shift| Some((file, (i64::from(line) + shift).try_into().ok()?)))
    }
}

/// Those of `given` that fit the runs, and then those that the source lines show.
pub(super) fn find(base: &[Run], new: &[Run], given: &[(String, String)]) -> Vec<Rename> {
    let (base, new) = (Names::of(base), Names::of(new));
    let given = given.iter().map(|(old, name)| (&**old, &**name, false));
    let given = given
        .filter(|(old, name, _)| base.places.contains_key(old) && new.places.contains_key(name));
    let by_line = base.by_place.keys().filter_map(|&place| {
        let old = base.lone_at(place, &new)?;
        let name = (base.moved(place, &new)).find_map(|place| new.lone_at(place, &base))?;
        Some((old, name, base.by_place[&place].len() > 1))
    });
    let (mut olds, mut news, mut renames) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (old, new, is_a_guess) in given.chain(by_line) {
        if !news.contains(new) && olds.insert(old) {
            news.insert(new);
            renames.push(Rename {
                old: old.to_owned(),
                new: new.to_owned(),
                is_a_guess,
            });
        }
    }
    renames
}

impl Run {
    /// The same run under the new names.
    pub(super) fn renamed(&self, renames: &[Rename]) -> Run {
        let names: BTreeMap<_, _> = renames.iter().map(|one| (&one.old, &one.new)).collect();
        let new_name = |measure: &Measure| {
            let name = measure.subject.as_ref().filter(|_| measure.has_a_place());
            Some(names.get(name?)?.to_string())
        };
        let mut run = self.clone();
        let moved = run
            .readings
            .extract_if(.., |old, _| new_name(old).is_some());
        for (mut measure, reading) in moved.collect::<Vec<_>>() {
            measure.subject = new_name(&measure);
            run.readings.insert(measure, reading);
        }
        for hitch in &mut run.hitches {
            if let Some(new) = names.get(&hitch.culprit) {
                hitch.culprit.clone_from(new);
            }
        }
        run
    }
}
