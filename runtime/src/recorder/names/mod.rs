//! Names, and the places in the engine that use them.

mod list;
pub(super) mod name;
pub(super) mod site;

use std::panic::Location;

use framewise_trace::format::SiteId;

use super::{Recorder, RecorderReport, Shared};
use name::Name;
use site::{Site, Sites};

/// The table that a recorder uses, which is that of the copy of Framewise that made it.
pub(super) struct Names {
    sites: &'static Sites,
    too_many: &'static Site,
}

impl Names {
    pub(super) fn new() -> Self {
        Self {
            sites: &site::SITES,
            too_many: &site::TOO_MANY,
        }
    }
}

impl Recorder {
    /// Finds or adds a site, with no lock. If names have run out, it calls the engine to say so.
    #[inline(always)]
    pub(crate) fn site(&self, name: Name, at: &Location<'_>) -> &'static Site {
        self.0.site(name, at)
    }

    /// A site for text that is not a literal. It is slow, so keep the result.
    pub(crate) fn site_described(&self, name: &str, file: &str, line: u32) -> &'static Site {
        self.0.site_described(name, file, line)
    }
}

impl Shared {
    #[inline(always)]
    pub(super) fn site(&self, name: Name, at: &Location<'_>) -> &'static Site {
        let known = Site::known(name, at, |sites| std::ptr::eq(sites, self.names.sites));
        known.unwrap_or_else(|| self.add_site(name, at))
    }

    #[cold]
    #[inline(never)]
    fn add_site(&self, name: Name, at: &Location<'_>) -> &'static Site {
        self.library.insist();
        self.or_too_many(self.names.sites.find_or_add_at(name, at))
    }

    /// A site for text that is not a literal. It is slow, so keep the result.
    #[cfg_attr(not(feature = "tracing"), allow(dead_code))]
    pub(super) fn site_described(&self, name: &str, file: &str, line: u32) -> &'static Site {
        self.library.insist();
        let column = 0;
        let place = site::Place { file, line, column };
        self.or_too_many(self.names.sites.find_or_add(name, place, || true))
    }

    /// It takes no lock and allocates nothing.
    pub(super) fn site_by_id(&self, id: SiteId) -> &'static Site {
        self.names.sites.by_id(id).unwrap_or(self.names.too_many)
    }

    fn or_too_many(&self, site: Option<&'static Site>) -> &'static Site {
        site.unwrap_or_else(|| {
            self.warn_once(&self.warned.names, || RecorderReport::TooManyNames {});
            self.names.too_many
        })
    }
}
