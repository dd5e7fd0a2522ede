//! The process-wide table of names and the places that use them.
//!
//! Sites are never freed, so an event needs only a site's id, and no ring can overwrite a name (R4).

use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use framewise_trace::format::{self, SiteId};

use super::name::{Name, cut};

/// How many pairs of a name and a place are told apart.
pub(crate) const SITE_LIMIT: usize = 1 << 16;
const BUCKET_BITS: u32 = 12;
const MAX_PATH_BYTES: usize = 1024;

static BUCKETS: [Link; 1 << BUCKET_BITS] = [const { Link::empty() }; _];
static BY_ID: [Link; SITE_LIMIT] = [const { Link::empty() }; _];
static NEXT_ID: AtomicU32 = AtomicU32::new(1);
static TOO_MANY: Site = Site::new(0, Name::TOO_MANY.as_str(), Location::caller());

/// A name, with the place in the engine's source that used it.
pub(crate) struct Site {
    id: SiteId,
    name: &'static str,
    at: &'static Location<'static>,
    /// The next site in its bucket.
    next: Link,
    /// The scheduler's estimate of what jobs from this site cost.
    pub(crate) cost: AtomicU32,
}

impl Site {
    const fn new(id: u32, name: &'static str, at: &'static Location<'static>) -> Self {
        Self {
            id: SiteId(id),
            name,
            at,
            next: Link::empty(),
            cost: AtomicU32::new(0),
        }
    }

    /// Finds or adds a site, with no lock. Only addresses are compared, so a name that the
    /// compiler emitted twice gets two sites, which traces allow.
    #[inline]
    pub(crate) fn intern(name: Name, at: &'static Location<'static>) -> &'static Site {
        let name = name.as_str();
        let key = name.as_ptr().addr() as u64 ^ (ptr::from_ref(at).addr() as u64).rotate_left(24);
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKET_BITS);
        let bucket = &BUCKETS[hash as usize];
        let mut next = bucket.get();
        while let Some(site) = next {
            if ptr::eq(site.name, name) && ptr::eq(site.at, at) {
                return site;
            }
            next = site.next.get();
        }
        Self::add(bucket, name, at)
    }

    /// Two threads that meet a site at once may each add it, which is harmless.
    #[cold]
    fn add(bucket: &Link, name: &'static str, at: &'static Location<'static>) -> &'static Site {
        let within_limit = |id| ((id as usize) < SITE_LIMIT).then_some(id + 1);
        // Relaxed: the counter only has to give each id out once.
        let Ok(id) = NEXT_ID.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit)
        else {
            return &TOO_MANY;
        };
        let site = Box::leak(Box::new(Site::new(id, name, at)));
        BY_ID[id as usize].push(site);
        bucket.push(site);
        site
    }

    pub(crate) fn by_id(id: SiteId) -> &'static Site {
        let link = BY_ID.get(id.0 as usize);
        link.and_then(Link::get).unwrap_or(&TOO_MANY)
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
        cut(self.at.file(), MAX_PATH_BYTES)
    }

    pub(crate) fn line(&self) -> u32 {
        self.at.line()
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

/// The head of a list of sites.
struct Link(AtomicPtr<Site>);

impl Link {
    const fn empty() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    fn get(&self) -> Option<&'static Site> {
        // SAFETY: the pointer is null or came from a `&'static Site` in `push`. Acquire pairs with
        // the Release stores there, so the site's fields are visible.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    fn push(&self, site: &'static Site) {
        // Acquire and Release: whoever finds `site` must also see the sites behind it.
        let _always_ok = self
            .0
            .fetch_update(Ordering::Release, Ordering::Acquire, |head| {
                site.next.0.store(head, Ordering::Release);
                Some(ptr::from_ref(site).cast_mut())
            });
    }
}
