//! The table of names and the places that use them.
//!
//! Sites are never freed, so an event needs only a site's id, and no ring can overwrite a name (R4).
//! They own their text, because the library that held a literal may be unloaded.

use std::hash::BuildHasher;
use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use framewise_trace::format::{self, SiteId};
use rustc_hash::FxBuildHasher;

use super::list::List;
use super::name::{Name, cut};

/// How many pairs of a name and a place are told apart.
pub(crate) const SITE_LIMIT: usize = 1 << 16;
/// Names made at run time get no site past this, which leaves the rest to literals.
const INTERNED_LIMIT: usize = SITE_LIMIT / 4 * 3;
const BUCKET_BITS: u32 = 14;
const MAX_PATH_BYTES: usize = 1024;

/// The table of the recorders that this copy of Framewise makes. A plugin's copy uses its host's.
pub(crate) static SITES: Sites = Sites {
    by_text: [const { List::new() }; _],
    by_id: [const { List::new() }; _],
    taken: AtomicU32::new(0),
};

/// Stands for every site that there was no room for.
pub(crate) static TOO_MANY: Site = Site {
    id: SiteId(0),
    name: Name::TOO_MANY.as_str(),
    place: Place {
        file: "",
        line: 0,
        column: 0,
    },
    cost: AtomicU32::new(0),
};

/// Spares the hashing of a site's text, by the addresses at which this copy has met it.
static SHORTCUTS: [List<Shortcut>; 1 << BUCKET_BITS] = [const { List::new() }; _];

pub(crate) struct Sites {
    by_text: [List<&'static Site>; 1 << BUCKET_BITS],
    by_id: [List<&'static Site>; SITE_LIMIT],
    taken: AtomicU32,
}

/// A name, with the place in the engine's source that used it.
pub(crate) struct Site {
    id: SiteId,
    name: &'static str,
    place: Place<'static>,
    /// The scheduler's estimate of what jobs from this site cost.
    pub(crate) cost: AtomicU32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Place<'a> {
    pub(crate) file: &'a str,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

struct Shortcut {
    /// The address of a `Location`, which may be gone.
    at: usize,
    sites: &'static Sites,
    site: &'static Site,
}

#[inline(always)]
fn shortcuts_for(name: Name, at: &Location<'_>) -> &'static List<Shortcut> {
    let [name, at] = [name.as_str().as_ptr().addr(), ptr::from_ref(at).addr()];
    let key = name as u64 ^ (at as u64).rotate_left(24);
    &SHORTCUTS[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKET_BITS)) as usize]
}

impl Site {
    /// The site that [`Sites::find_or_add_at`] gave for these before, if `is_wanted` takes its table.
    #[inline(always)]
    pub(crate) fn known(
        name: Name,
        at: &Location<'_>,
        is_wanted: impl Fn(&Sites) -> bool,
    ) -> Option<&'static Site> {
        // The addresses alone would not do: a reloaded library puts other text at the same ones.
        let found = shortcuts_for(name, at).find(|known| {
            known.at == ptr::from_ref(at).addr()
                && known.site.place.line == at.line()
                && known.site.name == name.as_str()
                && is_wanted(known.sites)
        });
        found.map(|known| known.site)
    }

    /// Only for code that runs in the copy of Framewise that made the recorder, as its threads and
    /// its profilers do. What a plugin can call must ask the recorder.
    pub(crate) fn by_id(id: SiteId) -> &'static Site {
        SITES.by_id(id).unwrap_or(&TOO_MANY)
    }

    #[inline]
    pub(crate) fn id(&self) -> SiteId {
        self.id
    }

    #[inline]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn short_name(&self) -> &'static str {
        cut(self.name, Name::MAX_BYTES)
    }

    pub(crate) fn file(&self) -> &'static str {
        cut(self.place.file, MAX_PATH_BYTES)
    }

    pub(crate) fn line(&self) -> u32 {
        self.place.line
    }

    pub(crate) fn definition(&self) -> format::Site {
        format::Site {
            id: self.id,
            name: self.short_name().to_owned(),
            file: self.file().to_owned(),
            line: self.line(),
        }
    }
}

impl Sites {
    pub(crate) fn find_or_add_at(
        &'static self,
        name: Name,
        at: &Location<'_>,
    ) -> Option<&'static Site> {
        let place = Place {
            file: at.file(),
            line: at.line(),
            column: at.column(),
        };
        let site = self.find_or_add(name.as_str(), place, || name.is_interned())?;
        shortcuts_for(name, at).push(Shortcut {
            at: ptr::from_ref(at).addr(),
            sites: self,
            site,
        });
        Some(site)
    }

    /// `None` if names have run out. Two threads that meet a site at once may each add it, which
    /// traces allow.
    pub(crate) fn find_or_add(
        &self,
        name: &str,
        place: Place<'_>,
        is_made_up: impl Fn() -> bool,
    ) -> Option<&'static Site> {
        let hash = FxBuildHasher.hash_one((name, place)) as usize;
        let bucket = &self.by_text[hash % self.by_text.len()];
        if let Some(known) = bucket.find(|site| site.name == name && site.place == place) {
            return Some(*known);
        }
        if name == TOO_MANY.name {
            return None;
        }
        let has_room = |id| id < INTERNED_LIMIT || (id < SITE_LIMIT && !is_made_up());
        let take = |taken: u32| has_room(taken as usize + 1).then_some(taken + 1);
        // Relaxed: the counter only has to give each id out once.
        let id = 1
            + (self
                .taken
                .try_update(Ordering::Relaxed, Ordering::Relaxed, take))
            .ok()?;
        let keep = |text: &str| &*Box::<str>::leak(text.into());
        let site = &*Box::leak(Box::new(Site {
            id: SiteId(id),
            name: keep(name),
            place: Place {
                file: keep(place.file),
                ..place
            },
            cost: AtomicU32::new(0),
        }));
        // In this order, because whoever finds the site may at once record its id.
        self.by_id[id as usize].push(site);
        bucket.push(site);
        Some(site)
    }

    /// It takes no lock and allocates nothing.
    pub(crate) fn by_id(&self, id: SiteId) -> Option<&'static Site> {
        self.by_id.get(id.0 as usize)?.find(|_| true).copied()
    }
}
